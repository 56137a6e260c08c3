package issue

import (
	"cmp"
	"database/sql"
	"errors"
	"time"

	"github.com/proofkit/proofkit/internal/sqlstore"
)

// errJobGone says that another replica finished a job, or that its proposal was withdrawn.
var errJobGone = errors.New("the job has changed")

// A lease tells other replicas to skip a job for a while. It only saves work:
// two that ask for the same witness submit the same proposal, and the first
// answer to be stored wins.
type lease struct {
	holder string
	until  int64
}

// A job is one missing witness of one batch.
type job struct {
	batchRow
	kind     string
	holder   string
	proposal []byte
}

// nextJobs returns the jobs that a replica may work on, longest untouched
// first. A batch waits until its checkpoints are signed.
func (q queries) nextJobs(kind, replica string, limit int) ([]job, error) {
	return sqlstore.All(q.tx, func(j *job) []any {
		return []any{&j.first, &j.closedAt, (*storedHash)(&j.root), &j.kind, &j.holder, &j.proposal}
	}, `SELECT batch, closed_at, root, witness, process, proposal
		FROM issuer_jobs JOIN issuer_batches ON first_seq = batch
		WHERE witness = $1 AND (process = $2 OR held_until <= $3)
		AND NOT EXISTS (SELECT 1 FROM issuer_drafts WHERE proof_seq >= first_seq AND proof_seq < end_seq)
		ORDER BY held_until, batch LIMIT $4`,
		kind, replica, time.Now().UnixMilli(), limit)
}

// leaseJob also moves j to the back of its queue.
func (q queries) leaseJob(j *job, l lease) error {
	return q.exec(`UPDATE issuer_jobs SET process = $3, held_until = $4 WHERE batch = $1 AND witness = $2`,
		j.first, j.kind, l.holder, l.until)
}

// takeOverJobs leases all jobs, or those whose process is gone.
func (q queries) takeOverJobs(l lease, all bool) error {
	return q.exec(`UPDATE issuer_jobs SET process = $1, held_until = $2
		WHERE $3 OR process NOT IN (SELECT id FROM issuer_processes)`, l.holder, l.until, all)
}

// witnessedUpTo reports whether the batches of the proofs before end have all their witnesses.
func (q queries) witnessedUpTo(end int64) (bool, error) {
	return sqlstore.Value[bool](q.tx, `SELECT NOT EXISTS (SELECT 1 FROM issuer_jobs WHERE batch < $1)`, end)
}

// propose stores a proposal unless j has one, and returns the one that it has then.
func (q queries) propose(j *job, proposal []byte, keyID string) ([]byte, error) {
	stored, err := sqlstore.Value[[]byte](q.tx, `UPDATE issuer_jobs
		SET proposal = coalesce(proposal, $3), proposer = coalesce(proposer, $4)
		WHERE batch = $1 AND witness = $2 RETURNING proposal`, j.first, j.kind, proposal, keyID)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, errJobGone
	}
	return stored, err
}

// withdrawProposal has j's proposal signed again.
func (q queries) withdrawProposal(j *job) error {
	return q.exec(`UPDATE issuer_jobs SET proposal = NULL, proposer = NULL WHERE batch = $1 AND proposal = $2`,
		j.first, j.proposal)
}

// finishJob stores an answer. Only the transaction that removes the job does,
// so a stored witness is never replaced.
func (q queries) finishJob(j *job, answer []byte, witnessedAt time.Time) error {
	removed, err := q.tx.Exec(`DELETE FROM issuer_jobs WHERE batch = $1 AND witness = $2 AND ($3 OR proposal = $4)`,
		j.first, j.kind, j.proposal == nil, j.proposal)
	if err != nil || removed == 0 {
		return cmp.Or(err, errJobGone)
	}
	err = q.exec(`INSERT INTO issuer_answers (batch, witness, answer) VALUES ($1, $2, $3)`, j.first, j.kind, answer)
	if err != nil {
		return err
	}
	if err := q.exec(`UPDATE issuer_batches SET witnessed = 1 WHERE first_seq = $1`, j.first); err != nil {
		return err
	}
	err = q.exec(`UPDATE issuer_keys SET witnessed_at = $1 WHERE retired_at IS NULL AND witnessed_at < $1`,
		witnessedAt.UnixMilli())
	if err != nil {
		return err
	}
	return q.finishRetirements()
}

// addTrust makes a trust file the newest in the list of past witnesses.
func (q queries) addTrust(file []byte, test bool) error {
	if err := q.exec(`DELETE FROM issuer_trust WHERE trust = $1`, string(file)); err != nil {
		return err
	}
	return q.exec(`INSERT INTO issuer_trust (test, trust) VALUES (CASE WHEN $1 THEN 1 ELSE 0 END, $2)`,
		test, string(file))
}

// trustFiles returns the list of past witnesses, newest first.
func (q queries) trustFiles() ([][]byte, error) {
	table := q.since2("issuer_trust", "proxy_witnesses")
	if exists, err := q.tx.HasTable(table); !exists {
		return nil, err
	}
	return sqlstore.All(q.tx, func(file *[]byte) []any { return []any{file} },
		`SELECT trust FROM `+table+` GROUP BY trust ORDER BY max(seq) DESC`)
}

// markedAsTest reports whether the listed witnesses are test witnesses. It is not valid if none is listed.
func (q queries) markedAsTest() (sql.NullBool, error) {
	return sqlstore.Value[sql.NullBool](q.tx, `SELECT max(test) = 1 FROM issuer_trust`)
}

// onlyStampedBy reports whether the store has timestamps, and all are from the
// named authority. It is not valid if the store has no proofs. It reads
// timestamps in the form in which schema version 1 wrote them.
func (q queries) onlyStampedBy(authority string) (sql.NullBool, error) {
	prefix := []byte(`{"status":"verified","provider":"` + authority + `",`)
	return sqlstore.Value[sql.NullBool](q.tx, `SELECT CASE WHEN end_seq > 0 THEN
		EXISTS (SELECT 1 FROM issuer_answers WHERE witness = 'stamp') AND
		NOT EXISTS (SELECT 1 FROM issuer_answers WHERE witness = 'stamp' AND substr(answer, 1, $1) <> $2)
		END FROM issuer_open`, len(prefix), prefix)
}
