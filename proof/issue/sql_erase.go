package issue

import (
	"context"
	"fmt"
	"slices"

	"github.com/proofkit/proofkit/internal/sqlstore"
)

// An erased proof has one of these in place of its data. No damage gives either.
const (
	erasedWhole = "\xee(erased)"
	// erasedButBodies lasts until the proof's bodies have been found.
	erasedButBodies = "\xee(erased but for its bodies)"
)

// forgottenName is the name of a run whose own was erased. A run cannot be given it, since it has a control character.
const forgottenName = "\x7f(erased)"

// scanSpan is how many proofs one statement may look through.
const scanSpan = 1 << 15

func (row *proofRow) isErased() bool {
	return string(row.Data) == erasedWhole || string(row.Data) == erasedButBodies
}

func tablesWithSecrets() []string { return []string{"issuer_proofs", "issuer_intents", "issuer_runs"} }

// writeAndYield is [Store.write] for one step of a long job beside a server.
func (s *Store) writeAndYield(ctx context.Context, change func(queries) error) error {
	return s.db.WriteAndYield(ctx, func(tx *sqlstore.Tx) error { return change(queries{tx}) })
}

// bytesLiteral returns value as SQL, for a statement whose parameters are taken by a set.
func (q queries) bytesLiteral(value string) string {
	if q.tx.Postgres() {
		return fmt.Sprintf(`decode('%x', 'hex')`, value)
	}
	return fmt.Sprintf(`X'%x'`, value)
}

// erase leaves of these proofs only what their batches and runs need.
func (q queries) erase(seqs []int64, marker string) error {
	_, err := sqlstore.AllIn(q.tx, oneNumber, `UPDATE issuer_proofs SET body = `+q.bytesLiteral(marker)+
		`, buyer = `+q.bytesLiteral("")+q.since2(`, signer = NULL, body_dir = NULL`, ``)+
		` WHERE seq IN (...) RETURNING seq`, seqs)
	return err
}

// rowStarts returns the proofs with these ids, with only enough of their data to see whether they are erased.
func (q queries) rowStarts(ids []string) ([]proofRow, error) {
	return sqlstore.AllIn(q.tx, func(row *proofRow) []any { return []any{&row.seq, &row.ID, &row.Data} },
		`SELECT seq, id, substr(body, 1, 64) FROM issuer_proofs WHERE id IN (...)`, ids)
}

// notErasedAmong returns those of the ids that are of an intent, or of a proof that is not erased.
func (q queries) notErasedAmong(ids []string) ([]string, error) {
	rows, err := q.rowStarts(ids)
	if err != nil {
		return nil, err
	}
	found, err := q.intentsAmong(ids)
	for _, row := range rows {
		if !row.isErased() {
			found = append(found, row.ID)
		}
	}
	return found, err
}

func (q queries) erasedButBodiesIn(s span) ([]int64, error) {
	return sqlstore.All(q.tx, oneNumber, `SELECT seq FROM issuer_proofs WHERE seq >= $1 AND seq < $2 AND body = $3`,
		s.first, s.end, []byte(erasedButBodies))
}

func oneText(text *string) []any { return []any{text} }

// intentRows returns the calls in flight.
func (q queries) intentRows() ([]proofRow, error) {
	if q.tx.Version < 2 {
		return nil, nil
	}
	return sqlstore.All(q.tx, func(row *proofRow) []any {
		return []any{&row.ID, looseBytes(row.Buyer[:]), &row.Data, &row.run}
	}, `SELECT id, buyer, body, run FROM issuer_intents`)
}

func (q queries) intentsAmong(ids []string) ([]string, error) {
	if q.tx.Version < 2 {
		return nil, nil
	}
	return sqlstore.AllIn(q.tx, oneText, `SELECT id FROM issuer_intents WHERE id IN (...)`, ids)
}

func (q queries) bodyDirPaths() ([]string, error) {
	if q.tx.Version < 2 {
		return nil, nil
	}
	return sqlstore.All(q.tx, oneText, `SELECT path FROM issuer_body_dirs ORDER BY seq`)
}

// runNames returns the different names that these runs have, in order.
func (q queries) runNames(seqs []int64) ([]string, error) {
	if q.tx.Version < 2 {
		return nil, nil
	}
	names, err := sqlstore.AllIn(q.tx, oneText, `SELECT DISTINCT name FROM issuer_runs WHERE seq IN (...)`, seqs)
	names = slices.DeleteFunc(names, func(name string) bool { return name == "" || name == forgottenName })
	slices.Sort(names)
	return slices.Compact(names), err
}

// runHasStepsOrDrafts reports whether a run has a step that is not erased, or a checkpoint that is not signed.
func (q queries) runHasStepsOrDrafts(seq int64) (bool, error) {
	return sqlstore.Value[bool](q.tx, `SELECT
		EXISTS (SELECT 1 FROM issuer_proofs WHERE run = $1 AND step IS NOT NULL AND body NOT IN ($2, $3)) OR
		EXISTS (SELECT 1 FROM issuer_drafts JOIN issuer_proofs ON seq = proof_seq WHERE run = $1)`,
		seq, []byte(erasedWhole), []byte(erasedButBodies))
}

func (q queries) forgetRunName(seq int64) error {
	return q.exec(`UPDATE issuer_runs SET name = $2 WHERE seq = $1`, seq, forgottenName)
}
