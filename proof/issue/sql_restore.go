package issue

import (
	"cmp"
	"crypto"
	"crypto/x509"

	"github.com/proofkit/proofkit/internal/sqlstore"
	"github.com/proofkit/proofkit/signature"
)

// restoredMark is a table that exists only in a copy on which no issuer has started. That works on every version.
const restoredMark = `issuer_restored (unused BIGINT)`

func (q queries) markRestored() error { return q.exec(`CREATE TABLE IF NOT EXISTS ` + restoredMark) }

func (q queries) unmarkRestored() error { return q.exec(`DROP TABLE IF EXISTS issuer_restored`) }

func (q queries) isMarkedRestored() (bool, error) { return q.tx.HasTable("issuer_restored") }

func (q queries) savedOrigin() (o origin, err error) {
	err = q.tx.Row(`SELECT table_id, system_id, timeline FROM issuer_origin`).Scan(&o.table, &o.system, &o.timeline)
	return o, err
}

func (q queries) saveOrigin() error {
	if !q.tx.Postgres() {
		return nil
	}
	o, err := q.presentOrigin()
	if err != nil {
		return err
	}
	return q.exec(`UPDATE issuer_origin SET table_id = $1, system_id = $2, timeline = $3`, o.table, o.system, o.timeline)
}

func (q queries) presentOrigin() (o origin, err error) {
	// A hosted service may lack or forbid a function.
	ask := func(query string, into *string) error {
		if err := q.exec(`SAVEPOINT origin`); err != nil {
			return err
		}
		if q.tx.Row(query).Scan(into) != nil {
			return q.exec(`ROLLBACK TO origin`)
		}
		return nil
	}
	err = cmp.Or(
		ask(`SELECT oid || '/' || CAST(CAST('issuer_origin' AS regclass) AS oid)
			FROM pg_database WHERE datname = current_database()`, &o.table),
		ask(`SELECT CAST(system_identifier AS TEXT) FROM pg_control_system()`, &o.system),
		ask(`SELECT substr(pg_walfile_name(pg_current_wal_lsn()), 1, 8)`, &o.timeline))
	return o, err
}

// unfinishedRuns returns the runs whose last checkpoint is not even drafted.
func (q queries) unfinishedRuns() ([]*runState, error) {
	return sqlstore.All(q.tx, runStateColumns, selectRuns+`WHERE ended = '' AND seq NOT IN (
		SELECT run FROM issuer_drafts JOIN issuer_proofs AS p ON p.seq = proof_seq WHERE is_last) ORDER BY seq`)
}

// runHasCheckpoint also counts one that is still to be signed.
func (q queries) runHasCheckpoint(seq int64) (bool, error) {
	return sqlstore.Value[bool](q.tx, `SELECT EXISTS (SELECT 1 FROM issuer_checkpoints WHERE run = $1) OR
		EXISTS (SELECT 1 FROM issuer_drafts JOIN issuer_proofs ON seq = proof_seq WHERE run = $1)`, seq)
}

func (q queries) moveIntents(fromRun, toRun int64) error {
	return q.exec(`UPDATE issuer_intents SET run = $2 WHERE run = $1`, fromRun, toRun)
}

func (q queries) cutRun(seq int64) error {
	return q.exec(`UPDATE issuer_runs SET ending = $2, ended = $2, calls = steps, checkpoint_at = $3 WHERE seq = $1`,
		seq, string(EndedByRestore), never)
}

// skipCheckpointsTo has the next checkpoint come after that number.
func (q queries) skipCheckpointsTo(number int64) error {
	return q.exec(`UPDATE issuer_open SET skipped_checkpoints = skipped_checkpoints + $1 - checkpoints, checkpoints = $1
		WHERE checkpoints < $1`, number)
}

// adoptKey adds a key to the history unless it is there, and closes its window no later than the given one.
func (q queries) adoptKey(id string, public crypto.PublicKey, window signature.Window) error {
	der, err := x509.MarshalPKIXPublicKey(public)
	if err != nil || id == "" {
		return err
	}
	err = q.exec(`INSERT INTO issuer_keys (kid, public_der, valid_from) VALUES ($1, $2, $3) ON CONFLICT (kid) DO NOTHING`,
		id, der, window.ValidFrom.UnixMilli())
	if err != nil || window.RetiredAt.IsZero() {
		return err
	}
	if _, err := q.stopKey(id, window.RetiredAt.UnixMilli()); err != nil {
		return err
	}
	return q.revokeKey(id, window.RetiredAt.UnixMilli())
}

func (q queries) markBodyDirsInherited() error {
	return q.exec(`UPDATE issuer_body_dirs SET inherited = TRUE`)
}

// originalsBodyDirs returns the directories that the store knows only from the one of which it is a copy.
func (q queries) originalsBodyDirs() ([]string, error) {
	switch notStarted, err := q.isRestored(new(process)); {
	case err != nil:
		return nil, err
	case notStarted:
		return q.bodyDirPaths()
	case q.tx.Version < 3:
		return nil, nil
	}
	return sqlstore.All(q.tx, oneText, `SELECT path FROM issuer_body_dirs WHERE inherited`)
}
