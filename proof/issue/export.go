package issue

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/proofkit/proofkit/commit/digest"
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

// A Filter selects the proofs that match all of its members that are set.
type Filter struct {
	// IDs are the only proofs to look at, in this order.
	IDs []string
	// Agent is the identity that the proof states, whether or not it was verified.
	Agent         string
	Buyer         digest.Hash
	TransactionID string
	ChainHash     digest.Hash
	Period
}

// A Period is the time from Since to Until, both included, to the whole second
// like a proof's timestamp. A zero time leaves that end open.
type Period struct{ Since, Until time.Time }

// overlaps reports whether any second from first to last is in the period.
func (p Period) overlaps(first, last time.Time) bool {
	return (p.Since.IsZero() || last.Unix() >= p.Since.Unix()) && (p.Until.IsZero() || first.Unix() <= p.Until.Unix())
}

func (p Period) isSet() bool { return !p.Since.IsZero() || !p.Until.IsZero() }

func (p Period) check() error {
	if !p.Until.IsZero() && p.Until.Unix() < p.Since.Unix() {
		return errors.New("the period ends before it begins")
	}
	return nil
}

// matches applies all of the filter but its ids. It checks even the rows that it
// leaves out, since damage could be why they do not match.
func (f *Filter) matches(row *proofRow) (bool, error) {
	if row.isCheckpoint {
		return false, nil
	}
	facts, err := row.Facts()
	if err != nil {
		return false, row.damaged(err)
	}
	return wanted(f.Agent, facts.Identity.Agent) && wanted(f.TransactionID, facts.TransactionID) &&
		wanted(f.Buyer, row.Buyer) && wanted(f.ChainHash, row.ChainHash) && f.overlaps(facts.Time, facts.Time), nil
}

// wanted reports whether want is unset or is value.
func wanted[T comparable](want, value T) bool {
	var unset T
	return want == unset || want == value
}

// Export is [Store.Find] for the proofs with the given ids or, with none given, for all.
func (s *Store) Export(ctx context.Context, view View, ids ...string) iter.Seq2[*proof.Proof, error] {
	return s.Find(ctx, view, Filter{IDs: ids})
}

// Find yields the proofs that the store has now and that match the filter,
// oldest first and in bounded memory. Without ids it reads the whole store.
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
	if len(f.IDs) == 0 {
		return r.all(ctx)
	}
	return func(yield func(*proofRow, error) bool) {
		for _, id := range f.IDs {
			row, err := r.row(ctx, id)
			if !yield(&row, err) {
				return
			}
		}
	}
}

// all yields every row in order, and an error for each gap.
func (r *reading) all(ctx context.Context) iter.Seq2[*proofRow, error] {
	return func(yield func(*proofRow, error) bool) {
		var err error
		r.open, err = read(ctx, r.Store, queries.openSpan)
		if err != nil {
			yield(nil, err)
			return
		}
		for rest := (span{0, r.open.end}); rest.size() > 0; {
			page, err := read(ctx, r.Store, func(q queries) ([]proofRow, error) { return q.proofsFrom(rest) })
			if err == nil && len(page) == 0 {
				err = missingProofs(rest)
			}
			if err != nil {
				yield(nil, err)
				return
			}
			for n := range page {
				row := &page[n]
				if row.seq > rest.first && !yield(nil, missingProofs(span{rest.first, row.seq})) || !yield(row, nil) {
					return
				}
				rest.first = row.seq + 1
			}
		}
	}
}

func missingProofs(gap span) error {
	if gap.size() == 1 {
		return fmt.Errorf("%w: proof number %d is missing", errDamaged, gap.first)
	}
	return fmt.Errorf("%w: the proofs numbered %d to %d are missing", errDamaged, gap.first, gap.end-1)
}

// show returns a view of the row, or nil if it does not match f.
func (r *reading) show(ctx context.Context, row *proofRow, f *Filter, view View) (*proof.Proof, error) {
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
