package issue

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/transparency-dev/merkle/compact"
	"github.com/transparency-dev/merkle/rfc6962"

	"github.com/proofkit/proofkit/internal/sqlstore"
	"github.com/proofkit/proofkit/run"
)

// A RunInfo is what a store says of a run. Nothing in it has been verified.
type RunInfo struct {
	ID    string `json:"run"`
	Name  string `json:"name"`
	Steps int64  `json:"steps"`
	// Follows is the id of the run of this name before it, unless that ended as asked.
	Follows string `json:"follows,omitzero"`
	// Ended is empty until the run has its last checkpoint, or is [EndedByRestore].
	Ended run.Ended `json:"ended,omitzero"`
	// FirstStepAt and LastStepAt are the earliest and the latest time of a step, or zero if there is none.
	FirstStepAt time.Time `json:"first_step_at,omitzero"`
	LastStepAt  time.Time `json:"last_step_at,omitzero"`
}

// A RunFilter selects the runs that match all of its members that are set.
type RunFilter struct {
	ID string
	// Name is a pointer because the calls that name no run and no agent join the run named "".
	Name *string
	// Period selects the runs that have a step in it.
	Period
}

// Runs yields the runs that match the filter, open ones too, in the order in
// which they began and in bounded memory. An error is the last element.
func (s *Store) Runs(ctx context.Context, f RunFilter) iter.Seq2[RunInfo, error] {
	return func(yield func(RunInfo, error) bool) {
		for row, err := range s.runRows(ctx, f) {
			if !yield(row.RunInfo, err) {
				return
			}
		}
	}
}

func (s *Store) runRows(ctx context.Context, f RunFilter) iter.Seq2[listedRun, error] {
	return func(yield func(listedRun, error) bool) {
		err := f.check()
		if err == nil {
			err = s.db.Read(ctx, func(tx *sqlstore.Tx) error { return queries{tx}.checkRunTables() })
		}
		for after := int64(-1); err == nil; {
			var page []listedRun
			page, err = read(ctx, s, func(q queries) ([]listedRun, error) { return q.runsAfter(after, &f) })
			if err == nil && len(page) == 0 {
				return
			}
			for _, row := range page {
				after = row.seq
				var match bool
				match, err = s.hasStepIn(ctx, &row, f.Period)
				if err != nil {
					break
				}
				if match && !yield(row, nil) {
					return
				}
			}
		}
		yield(listedRun{}, err)
	}
}

// hasStepIn reports whether a run has a step in the period, if that is set.
func (s *Store) hasStepIn(ctx context.Context, r *listedRun, p Period) (bool, error) {
	switch {
	case !p.isSet():
		return true, nil
	case r.Steps == 0 || !p.overlaps(r.FirstStepAt, r.LastStepAt):
		return false, nil
	case p.has(r.FirstStepAt) || p.has(r.LastStepAt):
		return true, nil
	}
	// The period lies inside the run, and may fall between two steps.
	for row, err := range s.steps(ctx, r) {
		if err != nil {
			return false, err
		}
		if match, err := (&Filter{Period: p}).matches(row); match || err != nil {
			return match, err
		}
	}
	return false, nil
}

// findRun returns the run with that number from a list in order, or nil.
func findRun(runs []listedRun, seq int64) *listedRun {
	n, ok := slices.BinarySearchFunc(runs, seq, func(r listedRun, seq int64) int { return cmp.Compare(r.seq, seq) })
	if !ok {
		return nil
	}
	return &runs[n]
}

// steps yields the rows of a run's steps in order, an error for each gap, and
// at the end an error if they are not the steps of its tree.
func (s *Store) steps(ctx context.Context, r *listedRun) iter.Seq2[*proofRow, error] {
	return func(yield func(*proofRow, error) bool) {
		tree := (&compact.RangeFactory{Hash: rfc6962.DefaultHasher.HashChildren}).NewEmptyRange(0)
		for row, err := range numbered(ctx, s, span{1, r.Steps + 1}, numbering{
			page:   func(q queries, rest span) ([]proofRow, error) { return q.stepsFrom(r.seq, rest) },
			number: func(row *proofRow) int64 { return row.step },
			noun:   "step",
			of:     " of run " + r.ID,
		}) {
			if !yield(row, err) {
				return
			}
			if err == nil {
				_ = tree.Append(rfc6962.DefaultHasher.HashLeaf(row.ChainHash[:]), nil) // cannot fail on a range from 0
			}
		}
		if int64(tree.End()) == r.Steps && !bytes.Equal(slices.Concat(tree.Hashes()...), r.tree) {
			yield(nil, fmt.Errorf("%w: the steps of run %s are not those that it listed", errDamaged, r.ID))
		}
	}
}
