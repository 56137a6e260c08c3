package issue

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/proofkit/proofkit/internal/safetext"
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

// pageSize is how many proofs are read at a time. No transaction is open while
// they are yielded, so a slow consumer blocks nobody.
const pageSize = 128

// siftSpan is how many proofs the database looks through at a time. They fit in SQLite's page cache.
const siftSpan = 2048

// Export is [Store.Find] for the proofs with the given ids or, with none given, for all.
func (s *Store) Export(ctx context.Context, view View, ids ...string) iter.Seq2[*proof.Proof, error] {
	return s.Find(ctx, view, Filter{IDs: ids})
}

// Find yields the proofs that the store has now and that match the filter,
// oldest first and in bounded memory. Without ids or a run it searches the whole
// store. It never yields a checkpoint, and leaves out the proofs that were erased.
// For an id in the filter, that is an error that matches [ErrErased].
//
// An error about one proof or batch, such as [ErrNotFound] or damage to the
// store, is yielded in its place, and the others follow if the caller continues.
func (s *Store) Find(ctx context.Context, view View, f Filter) iter.Seq2[*proof.Proof, error] {
	return func(yield func(*proof.Proof, error) bool) {
		if err := f.check(); err != nil {
			yield(nil, err)
			return
		}
		r := reading{Store: s}
		var reported string
		for row, err := range r.candidates(ctx, &f) {
			var p *proof.Proof
			if err == nil {
				p, err = r.show(ctx, row, &f, view)
			}
			// A damaged batch gives the same error for each of its proofs.
			if errors.Is(err, errDamaged) {
				if err.Error() == reported {
					continue
				}
				reported = err.Error()
			}
			if (p != nil || err != nil) && !yield(p, err) {
				return
			}
		}
	}
}

// A reading is one pass over many proofs, which looks up a batch once for its neighbouring proofs.
type reading struct {
	*Store
	// open is the open batch at the start, if that has been read.
	open span
	// batch is that of the last proof, and batchErr the damage that was found in it.
	batch    *batchRow
	batchErr error
}

// candidates yields the rows that may match f.
func (r *reading) candidates(ctx context.Context, f *Filter) iter.Seq2[*proofRow, error] {
	return func(yield func(*proofRow, error) bool) {
		runs, err := r.runsCalled(ctx, f.Run)
		if err == nil && len(f.IDs) == 0 {
			r.open, err = read(ctx, r.Store, queries.openSpan)
		}
		switch {
		case err != nil:
			yield(nil, err)
		case len(f.IDs) > 0:
			r.byID(ctx, f.IDs, runs)(yield)
		case runs == nil && f.hasColumns():
			r.sifted(ctx, f)(yield)
		case runs == nil:
			r.proofsIn(ctx, span{0, r.open.end})(yield)
		default:
			for n := range runs {
				for row, err := range r.steps(ctx, &runs[n]) {
					if !yield(row, err) {
						return
					}
				}
			}
		}
	}
}

// runsCalled returns the run with that id, or else those of that name. For "" it returns nil.
func (s *Store) runsCalled(ctx context.Context, idOrName string) (runs []listedRun, err error) {
	if idOrName == "" {
		return nil, nil
	}
	for _, f := range []RunFilter{{ID: idOrName}, {Name: &idOrName}} {
		for r, err := range s.runRows(ctx, f) {
			if err != nil {
				return nil, err
			}
			runs = append(runs, r)
		}
		if runs != nil {
			return runs, nil
		}
	}
	return nil, fmt.Errorf("the run %s was %w", safetext.Quote(idOrName), ErrNotFound)
}

// byID yields the rows with these ids that are in one of the runs, or in any if that is nil.
func (s *Store) byID(ctx context.Context, ids []string, runs []listedRun) iter.Seq2[*proofRow, error] {
	return func(yield func(*proofRow, error) bool) {
		for _, id := range ids {
			row, err := s.row(ctx, id)
			if err == nil && row.isCheckpoint() {
				err = fmt.Errorf("the proof %s was %w: that is a checkpoint, which only a run file holds", id, ErrNotFound)
			}
			if (err != nil || runs == nil || findRun(runs, row.run) != nil) && !yield(&row, err) {
				return
			}
		}
	}
}

// sifted yields, in order, the rows that the database cannot rule out for f, and an error for each gap.
func (r *reading) sifted(ctx context.Context, f *Filter) iter.Seq2[*proofRow, error] {
	return func(yield func(*proofRow, error) bool) {
		for first := int64(0); first < r.open.end; first += siftSpan {
			part := span{first, min(first+siftSpan, r.open.end)}
			spans, err := read(ctx, r.Store, func(q queries) ([]span, error) { return q.sift(part, f) })
			if err != nil {
				yield(nil, err)
				return
			}
			for _, s := range spans {
				for row, err := range r.proofsIn(ctx, s) {
					if !yield(row, err) || err != nil && !errors.Is(err, errDamaged) {
						return
					}
				}
			}
		}
	}
}

// proofsIn yields the rows of a span in order, and an error for each gap.
func (s *Store) proofsIn(ctx context.Context, all span) iter.Seq2[*proofRow, error] {
	return numbered(ctx, s, all, numbering{
		page:   queries.proofsFrom,
		number: func(row *proofRow) int64 { return row.seq },
		noun:   "proof number",
	})
}

// A numbering is an order of rows that has no gaps unless the store is damaged.
type numbering struct {
	// page returns the first rows of a span.
	page   func(queries, span) ([]proofRow, error)
	number func(*proofRow) int64
	// noun and of come before and after a number in an error.
	noun, of string
}

// numbered yields the rows of a span in order, and an error for each gap.
func numbered(ctx context.Context, s *Store, all span, order numbering) iter.Seq2[*proofRow, error] {
	return func(yield func(*proofRow, error) bool) {
		for rest := all; rest.size() > 0; {
			page, err := read(ctx, s, func(q queries) ([]proofRow, error) { return order.page(q, rest) })
			if err == nil && len(page) == 0 {
				err = order.missing(rest)
			}
			if err != nil {
				yield(nil, err)
				return
			}
			for n := range page {
				gap := span{rest.first, order.number(&page[n])}
				if gap.size() > 0 && !yield(nil, order.missing(gap)) || !yield(&page[n], nil) {
					return
				}
				rest.first = gap.end + 1
			}
		}
	}
}

func (n numbering) missing(gap span) error {
	if gap.size() == 1 {
		return fmt.Errorf("%w: %s %d%s is missing", errDamaged, n.noun, gap.first, n.of)
	}
	return fmt.Errorf("%w: %ss %d to %d%s are missing", errDamaged, n.noun, gap.first, gap.end-1, n.of)
}

// show returns a view of the row, or nil if it does not match f.
func (r *reading) show(ctx context.Context, row *proofRow, f *Filter, view View) (*proof.Proof, error) {
	if row.isErased() && len(f.IDs) > 0 {
		return nil, row.erased()
	}
	if row.isErased() && !row.isCheckpoint() && f.OnErased != nil &&
		!f.asksForSecrets() && wanted(f.ChainHash, row.ChainHash) {
		f.OnErased(row.ID)
	}
	if match, err := f.matches(row); !match {
		return nil, err
	}
	p, err := r.owner(ctx, row)
	if err != nil || view == OwnerView {
		return p, err
	}
	return p.Public()
}

// owner returns the owner's view of a row, whose batch it looks up if need be.
func (r *reading) owner(ctx context.Context, row *proofRow) (*proof.Proof, error) {
	if row.batch != nil || r.open.has(row.seq) {
		return r.assemble(ctx, row)
	}
	if r.batch == nil || !r.batch.has(row.seq) {
		r.batch, r.batchErr = read(ctx, r.Store, func(q queries) (*batchRow, error) { return q.batchOf(row.seq) })
		if r.batch != nil {
			_, r.batchErr = r.tree(ctx, r.batch)
		}
	}
	if r.batchErr != nil {
		return nil, r.batchErr
	}
	row.batch = r.batch
	return r.assemble(ctx, row)
}
