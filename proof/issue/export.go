package issue

import (
	"context"
	"database/sql"
	"iter"

	"github.com/proofkit/proofkit/internal/sqlstore"
	"github.com/proofkit/proofkit/proof"
)

// A View says how much of a proof is shown.
type View int

const (
	// PublicView is what anyone may see.
	PublicView View = iota
	// OwnerView also holds the proof's secrets.
	OwnerView
)

// exportPage is how many proofs are read at a time. No transaction is open
// while they are yielded, so a slow consumer holds up nobody.
const exportPage = 64

// Export yields the proofs with the given ids or, with none given, every proof
// that the store has now, oldest first and in bounded memory.
//
// An error about one proof, such as [ErrNotFound], stands in its place, and the
// others follow if the caller goes on.
func (s *Store) Export(ctx context.Context, view View, ids ...string) iter.Seq2[*proof.Proof, error] {
	return func(yield func(*proof.Proof, error) bool) {
		show := func(p *proof.Proof, err error) bool {
			if err == nil && view != OwnerView {
				p, err = p.Public()
			}
			return yield(p, err)
		}
		if len(ids) == 0 {
			if err := s.exportAll(ctx, show); err != nil {
				yield(nil, err)
			}
		}
		for _, id := range ids {
			if p, _, err := s.Owner(ctx, id); !show(p, err) {
				return
			}
		}
	}
}

func (s *Store) exportAll(ctx context.Context, yield func(*proof.Proof, error) bool) error {
	var open *openBatch
	if err := s.db.Read(ctx, func(tx *sqlstore.Tx) (err error) {
		open, err = readOpenBatch(tx)
		return err
	}); err != nil {
		return err
	}
	for page := (span{}); page.end < open.end; {
		page = span{page.end, min(page.end+exportPage, open.end)}
		var rows []proofRow
		var batch *batchRow
		err := s.db.Read(ctx, func(tx *sqlstore.Tx) (err error) {
			if batch, err = readBatch(tx, page.first); err != nil {
				return err
			}
			if batch != nil { // a page lies in one batch
				page.end = min(page.end, batch.end)
			}
			return tx.Each(func(row *sql.Rows) error {
				var r proofRow
				err := row.Scan(&r.seq, &r.body)
				rows = append(rows, r)
				return err
			}, `SELECT seq, body FROM issuer_proofs WHERE seq >= $1 AND seq < $2 ORDER BY seq`, page.first, page.end)
		})
		if err != nil {
			return err
		}
		for _, row := range rows {
			if !yield(s.assemble(ctx, row, batch)) {
				return nil
			}
		}
	}
	return nil
}
