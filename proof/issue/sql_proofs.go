package issue

import (
	"fmt"
	"time"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/sqlstore"
)

// A span is the proofs numbered from first up to, but not including, end.
type span struct{ first, end int64 }

func (s span) size() int64 { return s.end - s.first }

func (s span) has(seq int64) bool { return s.first <= seq && seq < s.end }

// A batchRow is a closed batch.
type batchRow struct {
	span
	closedAt int64
	root     digest.Hash
	answers  int // how many witnesses it has
}

// id ends in digits of the root, since two batches can close in one millisecond.
func (b *batchRow) id() string {
	at := time.UnixMilli(b.closedAt).UTC()
	return fmt.Sprintf("%s%03d_%x", at.Format("batch_20060102_150405_"), b.closedAt%1000, b.root[:4])
}

// insertProofs numbers proofs from first on.
func (q queries) insertProofs(first int64, proofs []*entry) error {
	rows := make([][]any, len(proofs))
	for n, e := range proofs {
		var bodyDir any
		if e.bodyDir != 0 {
			bodyDir = e.bodyDir
		}
		rows[n] = []any{first + int64(n), e.ID, e.ChainHash[:], e.Buyer[:], e.Data, e.key.seq, e.run, e.step, bodyDir}
	}
	return q.tx.Insert("issuer_proofs (seq, id, chain, buyer, body, signer, run, step, body_dir)", rows)
}

// leaves returns the chain hashes of s in order.
func (q queries) leaves(s span) ([]digest.Hash, error) {
	leaves, err := sqlstore.All(q.tx, func(leaf *digest.Hash) []any { return []any{(*storedHash)(leaf)} },
		`SELECT chain FROM issuer_proofs WHERE seq >= $1 AND seq < $2 ORDER BY seq`, s.first, s.end)
	if err == nil && int64(len(leaves)) != s.size() {
		err = fmt.Errorf("%w: a batch of %d proofs has %d left", errDamaged, s.size(), len(leaves))
	}
	return leaves, err
}

func (q queries) openBatch() (*openBatch, error) {
	b := &openBatch{now: time.Now().UnixMilli(), checkpointAt: never}
	return b, q.tx.Row(`SELECT first_seq, end_seq, opened_at, last_closed_at, `+q.since2(`checkpoints`, `0`)+
		` FROM issuer_open`).Scan(&b.first, &b.end, &b.openedAt, &b.lastClosedAt, &b.checkpoints)
}

func (q queries) saveOpenBatch(b *openBatch) error {
	const update = `UPDATE issuer_open SET first_seq = $1, end_seq = $2, opened_at = $3, last_closed_at = $4`
	if q.tx.Version < 2 {
		return q.exec(update, b.first, b.end, b.openedAt, b.lastClosedAt)
	}
	return q.exec(update+`, checkpoints = $5`, b.first, b.end, b.openedAt, b.lastClosedAt, b.checkpoints)
}

// insertBatch adds a closed batch, and a job for each kind of witness.
func (q queries) insertBatch(b batchRow, openedAt, checkpoints int64, l lease) error {
	table := "issuer_batches (first_seq, end_seq, opened_at, closed_at, root"
	row := []any{b.first, b.end, openedAt, b.closedAt, b.root[:]}
	if q.tx.Version >= 2 {
		table += ", witnessed, checkpoints"
		row = append(row, 0, checkpoints)
	}
	if err := q.tx.Insert(table+")", [][]any{row}); err != nil {
		return err
	}
	var jobs [][]any
	for kind := range witnessKinds() {
		jobs = append(jobs, []any{b.first, kind, l.holder, l.until})
	}
	return q.tx.Insert("issuer_jobs (batch, witness, "+q.since2("process", "holder")+", held_until)", jobs)
}

// unwitnessed is the FROM clause of the closed batches whose proofs are still pending.
func (q queries) unwitnessed() string {
	return `FROM issuer_batches WHERE ` + q.since2(`witnessed = 0`, `stamp IS NULL AND entry IS NULL`)
}

func (q queries) countUnwitnessed() (int, error) {
	return sqlstore.Value[int](q.tx, `SELECT count(*) `+q.unwitnessed())
}

func (q queries) backlog() (b Backlog, err error) {
	for name, kind := range witnessKinds() {
		*kind.missing(&b), err = sqlstore.Value[int](q.tx, `SELECT count(*) FROM issuer_jobs WHERE witness = $1`, name)
		if err != nil {
			return b, err
		}
	}
	err = q.tx.Row(`SELECT CAST(coalesce(sum(proofs), 0) AS BIGINT), min(opened_at) FROM (
		SELECT end_seq - first_seq - `+q.since2("checkpoints", "0")+` AS proofs, opened_at `+q.unwitnessed()+`
		UNION ALL SELECT end_seq - first_seq, opened_at FROM issuer_open WHERE end_seq > first_seq) AS waiting`).
		Scan(&b.Proofs, (*storedTime)(&b.Since))
	return b, err
}
