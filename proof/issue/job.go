package issue

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/proofkit/proofkit/internal/sqlstore"
)

// errJobGone says that another replica finished a job, or that its proposal was withdrawn.
var errJobGone = errors.New("the job has changed")

// A hold tells other replicas to leave a job alone for a while. It only saves
// work: if two ask for the same witness, they submit the same proposal, and the
// first answer to be stored stands.
type hold struct {
	holder string
	until  int64
}

func (i *Issuer) hold() hold { return hold{i.replica, time.Now().Add(i.opts.lease()).UnixMilli()} }

// A job is one missing witness of one batch.
type job struct {
	batchRow
	witness  witness
	holder   string
	proposal []byte
	// witnessedAt is the time that the witness gave, once it has.
	witnessedAt time.Time
}

// takeJobs returns the next jobs that this issuer holds, or that nobody does any more.
func (i *Issuer) takeJobs(ctx context.Context, w witness, limit int) (jobs []job, err error) {
	foreign := false
	err = i.db.Read(ctx, func(tx *sqlstore.Tx) error {
		return tx.Each(func(row *sql.Rows) error {
			j := job{witness: w}
			err := row.Scan(&j.first, &j.closedAt, (*storedHash)(&j.root), &j.holder, &j.proposal)
			jobs, foreign = append(jobs, j), foreign || j.holder != i.replica
			return err
		}, `SELECT batch, closed_at, root, holder, proposal FROM issuer_jobs JOIN issuer_batches ON first_seq = batch
			WHERE witness = $1 AND (holder = $2 OR held_until <= $3) ORDER BY held_until, batch LIMIT $4`,
			string(w), i.replica, time.Now().UnixMilli(), limit)
	})
	if err == nil && foreign {
		err = i.holdJobs(ctx, jobs)
	}
	return jobs, err
}

func (i *Issuer) holdJobs(ctx context.Context, jobs []job) error {
	return i.db.Write(ctx, func(tx *sqlstore.Tx) error {
		h := i.hold()
		for _, j := range jobs {
			if _, err := tx.Exec(`UPDATE issuer_jobs SET holder = $3, held_until = $4 WHERE batch = $1 AND witness = $2`,
				j.first, string(j.witness), h.holder, h.until); err != nil {
				return err
			}
		}
		return nil
	})
}

// keep stores an answer. Only the transaction that removes the job may, so a
// stored witness is never replaced.
func (i *Issuer) keep(ctx context.Context, j *job, answer []byte) error {
	defer i.progress.send()
	err := i.db.Write(ctx, func(tx *sqlstore.Tx) error {
		query, args := `DELETE FROM issuer_jobs WHERE batch = $1 AND witness = $2`, []any{j.first, string(j.witness)}
		if j.proposal != nil {
			query, args = query+` AND proposal = $3`, append(args, j.proposal)
		}
		if removed, err := tx.Exec(query, args...); err != nil {
			return err
		} else if removed == 0 {
			return errJobGone
		}
		if _, err := tx.Exec(`UPDATE issuer_batches SET `+string(j.witness)+` = $2 WHERE first_seq = $1`, j.first, answer); err != nil {
			return err
		}
		if _, err := tx.Exec(`UPDATE issuer_keys SET witnessed_at = $1 WHERE retired_at IS NULL AND witnessed_at < $1`, j.witnessedAt.UnixMilli()); err != nil {
			return err
		}
		return finishRetirements(tx)
	})
	if err == nil {
		i.log.InfoContext(ctx, "batch witnessed", "batch", j.id(), "witness", j.witness.String())
	}
	return err
}
