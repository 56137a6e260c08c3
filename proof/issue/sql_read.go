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

// sift returns the parts of s outside which no proof matches f, as far as columns
// can tell. If a proof of s is missing, that is all of s, whose reader then names it.
func (q queries) sift(s span, f *Filter) ([]span, error) {
	where, args := `seq >= $1 AND seq < $2`, []any{s.first, s.end}
	stored, err := sqlstore.Value[int64](q.tx, `SELECT count(*) FROM issuer_proofs WHERE `+where, args...)
	if err != nil || stored != s.size() {
		return []span{s}, err
	}
	and := func(condition string, value any) {
		args = append(args, value)
		where += ` AND ` + fmt.Sprintf(condition, len(args))
	}
	if f.Buyer != (digest.Hash{}) {
		and(`buyer = $%d`, f.Buyer[:])
	}
	if f.ChainHash != (digest.Hash{}) {
		and(`chain = $%d`, f.ChainHash[:])
	}
	if f.asksForSecrets() {
		and(`body <> $%d`, []byte(erasedWhole))
	}
	// Only its run's times say anything of a proof's. They are in milliseconds, and a period is in whole seconds.
	const notInRunWith = `NOT EXISTS (SELECT 1 FROM issuer_runs AS r WHERE r.seq = p.run AND `
	if q.tx.Version >= 2 && !f.Since.IsZero() {
		and(notInRunWith+`last_at < $%d)`, 1000*f.Since.Unix())
	}
	if q.tx.Version >= 2 && !f.Until.IsZero() {
		and(notInRunWith+`first_at >= $%d)`, 1000*(f.Until.Unix()+1))
	}
	seqs, err := sqlstore.All(q.tx, oneNumber, `SELECT seq FROM issuer_proofs AS p WHERE `+where+` ORDER BY seq`, args...)
	return spansOf(seqs), err
}

// spansOf covers ascending numbers with spans. It bridges gaps that cost less to read than another query does.
func spansOf(seqs []int64) (spans []span) {
	const shortGap = 16
	for _, seq := range seqs {
		if len(spans) == 0 || seq > spans[len(spans)-1].end+shortGap {
			spans = append(spans, span{first: seq})
		}
		spans[len(spans)-1].end = seq + 1
	}
	return spans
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
