package issue

import (
	"database/sql"
	"errors"
	"fmt"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/internal/sqlstore"
	"github.com/proofkit/proofkit/proof"
)

// A proofRow is a stored proof.
type proofRow struct {
	proof.Packed
	seq int64
	// run, step and bodyDir are numbers from 1, or 0 for none.
	run, step, bodyDir int64
	batch              *batchRow // nil while it is in the open batch
}

// isCheckpoint reports whether the row is a checkpoint, which cannot be unpacked while it is a draft.
func (row *proofRow) isCheckpoint() bool { return row.run != 0 && row.step == 0 }

// damaged names the row in an error of package proof.
func (row *proofRow) damaged(cause error) error {
	return fmt.Errorf("%w: the proof %s (number %d): %w", errDamaged, safetext.Quote(row.ID), row.seq, cause)
}

func (row *proofRow) erased() error { return fmt.Errorf("the proof %s was %w", row.ID, ErrErased) }

// A looseBytes scans into an array whatever fits. The proof then fails its own
// checks, and the query's other rows can still be read.
type looseBytes []byte

func (b looseBytes) Scan(value any) error {
	raw, _ := value.([]byte)
	if len(raw) == len(b) {
		copy(b, raw)
	}
	return nil
}

// proofRows returns the proofs that the clauses select, without their batches.
func (q queries) proofRows(clauses string, args ...any) ([]proofRow, error) {
	return sqlstore.All(q.tx, func(row *proofRow) []any {
		return []any{
			&row.seq, &row.ID, looseBytes(row.ChainHash[:]), looseBytes(row.Buyer[:]), &row.Data,
			looseBytes(row.Key[:]), &row.KeyID, &row.run, &row.step, &row.bodyDir,
		}
	}, `SELECT p.seq, id, chain, buyer, body, `+q.since2(
		// An Ed25519 key comes after 12 bytes of DER.
		`substr(public_der, 13), coalesce(kid, ''), coalesce(run, 0), coalesce(step, 0), coalesce(body_dir, 0)
			FROM issuer_proofs AS p LEFT JOIN issuer_keys AS k ON k.seq = signer `,
		`NULL, '', 0, 0, 0 FROM issuer_proofs AS p `)+clauses, args...)
}

// proof returns the proof with that id and its batch, or [ErrNotFound].
func (q queries) proof(id string) (row proofRow, err error) {
	var rows []proofRow
	if validID(id) { // PostgreSQL refuses some bytes in text
		rows, err = q.proofRows(`WHERE id = $1`, id)
	}
	if err != nil {
		return row, err
	}
	if len(rows) == 0 {
		return row, fmt.Errorf("the proof %s was %w", safetext.Quote(id), ErrNotFound)
	}
	row = rows[0]
	row.batch, err = q.batchOf(row.seq)
	return row, err
}

// proofsFrom returns the first page of the proofs of s.
func (q queries) proofsFrom(s span) ([]proofRow, error) {
	return q.proofRows(`WHERE p.seq >= $1 AND p.seq < $2 ORDER BY p.seq LIMIT $3`, s.first, s.end, pageSize)
}

// openSpan returns the numbers of the open batch, and checks that no proof comes after them.
func (q queries) openSpan() (span, error) {
	var open span
	var stored int64
	err := q.tx.Row(`SELECT first_seq, end_seq, (SELECT coalesce(max(seq) + 1, 0) FROM issuer_proofs) FROM issuer_open`).
		Scan(&open.first, &open.end, &stored)
	if errors.Is(err, sql.ErrNoRows) || err == nil && stored > open.end {
		err = fmt.Errorf("%w: its count of proofs is missing or too low", errDamaged)
	}
	return open, err
}

// batchOf returns the closed batch of a proof, or nil if the proof is in the open one.
func (q queries) batchOf(seq int64) (*batchRow, error) {
	b := new(batchRow)
	var jobs int
	err := q.tx.Row(`SELECT first_seq, end_seq, closed_at, root,
			(SELECT count(*) FROM issuer_jobs WHERE batch = b.first_seq), `+q.since2(
		`(SELECT count(*) FROM issuer_answers WHERE batch = b.first_seq)`,
		`CASE WHEN stamp IS NULL THEN 0 ELSE 1 END + CASE WHEN entry IS NULL THEN 0 ELSE 1 END`)+`
		FROM issuer_batches AS b WHERE first_seq <= $1 ORDER BY first_seq DESC LIMIT 1`, seq).
		Scan(&b.first, &b.end, &b.closedAt, (*storedHash)(&b.root), &jobs, &b.answers)
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return nil, err
	}
	if !b.has(seq) {
		open, err := q.openSpan()
		if err == nil && !open.has(seq) {
			err = fmt.Errorf("%w: the batch that begins with proof number %d is missing", errDamaged, b.end)
		}
		return nil, err
	}
	// Storing a witness removes its job, so a batch has one or the other of each kind.
	if jobs+b.answers != len(witnessKinds()) {
		return nil, fmt.Errorf("%w: a witness of %s is missing", errDamaged, b.id())
	}
	return b, nil
}

// batchContent is the decoded content of a batch's row.
type batchContent struct {
	leaves  []digest.Hash
	answers []answer
}

func (q queries) batchContent(b *batchRow) (content batchContent, err error) {
	content.leaves, err = q.leaves(b.span)
	if err != nil {
		return content, fmt.Errorf("%w (%s)", err, b.id())
	}
	content.answers, err = sqlstore.All(q.tx, func(a *answer) []any { return []any{&a.kind, &a.data} },
		`SELECT witness, answer FROM `+q.since2("issuer_answers", answersInVersion1)+` WHERE batch = $1`, b.first)
	return content, err
}
