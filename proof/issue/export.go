package issue

import (
	"context"
	"iter"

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
// while they are yielded, so a slow consumer blocks nobody.
const exportPage = 64

// Export yields the proofs with the given ids or, with none given, every proof
// that the store has now, oldest first and in bounded memory.
//
// An error about one proof, such as [ErrNotFound], is yielded in its place, and
// the others follow if the caller continues.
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
	open, err := read(ctx, s, queries.openBatch)
	if err != nil {
		return err
	}
	var page proofPage
	for page.end < open.end {
		next := span{page.end, min(page.end+exportPage, open.end)}
		page, err = read(ctx, s, func(q queries) (proofPage, error) { return q.proofsOfOneBatch(next) })
		if err != nil {
			return err
		}
		for _, row := range page.rows {
			if !yield(s.assemble(ctx, row)) {
				return nil
			}
		}
	}
	return nil
}
