package issue

import (
	"cmp"
	"context"
	"crypto"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/proofkit/proofkit/internal/sqlstore"
	"github.com/proofkit/proofkit/run"
	"github.com/proofkit/proofkit/signature"
	"github.com/proofkit/proofkit/trust"
)

// A store that is restored from a backup does not know what the original signed
// afterwards. So the first issuer on it makes sure that it contradicts none of that:
//
//   - A run that lacked its last checkpoint gets no more. The original may have
//     listed other steps next, and any end would deny those.
//   - A call in flight is sealed as interrupted, in a new run that follows its own.
//   - The steps of a run with no checkpoint move there too, since no run file could hold them otherwise.
//   - Checkpoint numbers skip ahead to the present time in microseconds, which neither
//     the original nor another restore of the same backup can have reached.
//   - The key history takes in that of the trust file, which may be newer.
//   - The directories of bodies count as the original's, until this store keeps a body there.

// EndedByRestore is the [RunInfo.Ended] of a run that was open when the backup was
// made from which its store was restored. No checkpoint says so: the run has no
// end, and its file verifies as incomplete, since later steps may have been lost.
//
// A run that had no checkpoint yet gets a new id instead, follows its old one, and ends as interrupted.
const EndedByRestore run.Ended = "restored"

// ErrNotSQLite says that [Store.Backup] was called on PostgreSQL.
var ErrNotSQLite = sqlstore.ErrNotSQLite

// Backup copies a SQLite store to a new file of mode 0600, beside running issuers.
// The copy is one snapshot, and is marked as by [Store.MarkRestored]. It holds
// no private key and no kept body. Package statedir backs up a whole state directory.
func (s *Store) Backup(ctx context.Context, path string) error { return s.db.Backup(ctx, path) }

// MarkRestored says that the store is an old copy, so that the next issuer uses no
// step or checkpoint number again: see [EndedByRestore]. Call it before that starts.
//
// It is needed after a restore of files or of a disk. An issuer recognizes by itself
// a copy from [Store.Backup], from pg_dump, or from PostgreSQL's point-in-time recovery.
func (s *Store) MarkRestored(ctx context.Context) error {
	observer, err := newProcess(s.db.File(), true)
	if err != nil {
		return err
	}
	return s.write(ctx, func(q queries) error {
		if alone, err := observer.isLastIssuer(q); !alone {
			return cmp.Or(err, errors.New("an issuer is running on the store: stop it first"))
		}
		return q.markRestored()
	})
}

// resumeIfRestored comes before an issuer adds anything to the store.
func (i *Issuer) resumeIfRestored(ctx context.Context) error {
	var restored bool
	var cut int
	err := i.write(ctx, func(q queries) (err error) {
		if err := i.opts.checkWitnesses(q); err != nil { // an issuer that is refused changes nothing
			return err
		}
		restored, err = q.isRestored(i.process)
		if err == nil {
			err = q.saveOrigin()
		}
		if err != nil || !restored {
			return err
		}
		cut, err = q.cutUnfinishedRuns()
		if err != nil {
			return err
		}
		return cmp.Or(q.skipCheckpointsTo(time.Now().UnixMicro()), i.adoptKeyHistory(q),
			q.markBodyDirsInherited(), q.unmarkRestored())
	})
	if err != nil {
		return err
	}
	if restored {
		i.log.WarnContext(ctx, "the store was restored from a backup: repeat each erasure that was made since, "+
			"and each retirement that the trust file does not show", "unfinished_runs", cut)
	}
	return nil
}

// An origin is where a PostgreSQL store lives. A member is empty if it is not known.
type origin struct {
	// table changes when a dump is restored, unless by chance in a new cluster, and system in any new cluster.
	table, system string
	// timeline changes in a point-in-time recovery and in a failover.
	timeline string
}

// isRestored reports whether the store is a copy on which no issuer has started.
func (q queries) isRestored(observer *process) (bool, error) {
	marked, err := q.isMarkedRestored()
	if err != nil || marked || q.tx.Version < 3 || !q.tx.Postgres() {
		return marked, err
	}
	saved, savedErr := q.savedOrigin()
	now, err := q.presentOrigin()
	differ := func(a, b string) bool { return a != "" && b != "" && a != b }
	switch {
	case savedErr != nil || err != nil:
		return false, cmp.Or(savedErr, err)
	case differ(saved.table, now.table) || differ(saved.system, now.system):
		return true, nil
	case differ(saved.timeline, now.timeline):
		return observer.isLastIssuer(q) // otherwise that one has carried on through a failover
	}
	return false, nil
}

// cutUnfinishedRuns sees to it that no run which lacks its last checkpoint gets another, and returns their number.
func (q queries) cutUnfinishedRuns() (int, error) {
	runs, err := q.unfinishedRuns()
	if err != nil {
		return 0, err
	}
	for _, r := range runs {
		listed, err := q.runHasCheckpoint(r.seq)
		switch {
		case err != nil:
		case r.calls == 0:
			err = q.deleteRun(r.seq)
		case listed:
			err = cmp.Or(q.moveCallsInFlight(r), q.cutRun(r.seq))
		default:
			r.follows = r.id
			r.id = run.NewID()
			r.ending = "" // even if its end was asked for, the original may have sealed its last calls otherwise
			r.end(run.EndedInterrupted)
			err = cmp.Or(q.deleteRun(r.seq), q.saveRuns([]*runState{r}))
		}
		if err != nil {
			return 0, err
		}
	}
	return len(runs), nil
}

// moveCallsInFlight gives those of r, if it has any, a new run that follows it.
func (q queries) moveCallsInFlight(r *runState) error {
	if r.calls == r.steps {
		return nil
	}
	next, err := newRunSet(q, time.Now().UnixMilli()).begin(r.runName)
	if err != nil {
		return err
	}
	next.follows = r.id
	next.calls = r.calls - r.steps
	next.end(run.EndedInterrupted)
	return cmp.Or(q.saveRuns([]*runState{next}), q.moveIntents(r.seq, next.seq))
}

// adoptKeyHistory adds the keys and the retirements that the trust file has and the store has lost.
func (i *Issuer) adoptKeyHistory(q queries) error {
	text, err := os.ReadFile(i.opts.TrustFile)
	if i.opts.TrustFile == "" || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var later trust.Trust
	if err == nil {
		later, err = trust.Parse(text)
	}
	if err != nil {
		return fmt.Errorf("%s may have later keys than the store, and cannot be read: %w", i.opts.TrustFile, err)
	}
	own, err := q.history()
	if err != nil || len(own.Keys) == 0 {
		return err
	}
	for _, issuer := range later.Issuers {
		if !slices.ContainsFunc(issuer.Keys, func(k signature.Key) bool { return k.Public == own.Keys[0].Public }) {
			continue // it is not this store's
		}
		adopt := func(id string, public crypto.PublicKey, window signature.Window) {
			if err == nil {
				err = q.adoptKey(id, public, window)
			}
		}
		for _, k := range issuer.Keys {
			adopt(k.ID, ed25519.PublicKey(k.Public[:]), k.Window)
		}
		for _, k := range issuer.RekorKeys {
			adopt(k.ID, k.Public, k.Window)
		}
	}
	return err
}
