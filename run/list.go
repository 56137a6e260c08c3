package run

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/transparency-dev/merkle/compact"
	"github.com/transparency-dev/merkle/rfc6962"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/plural"
)

// A listed is a checkpoint in a run file.
type listed struct {
	Checkpoint
	// witnessedAt is zero if no witness dates it.
	witnessedAt time.Time
}

// A checkpointList holds the checkpoints of a run file, each once.
type checkpointList struct {
	byNumber map[int64]*listed
	byRun    map[string][]*listed
}

func newCheckpointList() *checkpointList {
	return &checkpointList{byNumber: map[int64]*listed{}, byRun: map[string][]*listed{}}
}

// add lists a checkpoint, and says how it contradicts an earlier one, if it does.
func (l *checkpointList) add(c *listed) (err error) {
	twin := l.byNumber[c.Number]
	switch others := l.byRun[c.Run]; {
	case twin != nil && twin.Checkpoint == c.Checkpoint:
		twin.witnessedAt = earlier(twin.witnessedAt, c.witnessedAt)
		return nil
	case twin != nil:
		err = fmt.Errorf("two different checkpoints have the number %d", c.Number)
	case len(others) > 0 && others[0].Name != c.Name:
		err = fmt.Errorf("checkpoints %d and %d give run %s different names", others[0].Number, c.Number, c.Run)
	}
	l.byNumber[c.Number] = c
	l.byRun[c.Run] = append(l.byRun[c.Run], c)
	return err
}

// earlier returns the earlier of two times, either of which is zero if it is not known.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// A stepTree follows a run's steps, and compares their roots with its checkpoints.
type stepTree struct {
	tree *compact.Range
	// checkpoints is in order of size, and those before next have been compared.
	checkpoints []*listed
	next        int
	// matched is how many steps the last checkpoint before the first wrong root covers.
	matched int64
	wrong   *listed
}

func newStepTree(checkpoints []*listed) *stepTree {
	ranges := compact.RangeFactory{Hash: rfc6962.DefaultHasher.HashChildren}
	bySize := func(a, b *listed) int { return cmp.Or(cmp.Compare(a.Steps, b.Steps), byNumber(a, b)) }
	return &stepTree{tree: ranges.NewEmptyRange(0), checkpoints: slices.SortedFunc(slices.Values(checkpoints), bySize)}
}

func (t *stepTree) size() int64 { return int64(t.tree.End()) }

func (t *stepTree) add(chainHash digest.Hash) {
	// Neither call fails on a range that starts at 0.
	_ = t.tree.Append(rfc6962.DefaultHasher.HashLeaf(chainHash[:]), nil)
	for ; t.next < len(t.checkpoints) && t.checkpoints[t.next].Steps == t.size(); t.next++ {
		root, _ := t.tree.GetRootHash(nil)
		switch c := t.checkpoints[t.next]; {
		case t.wrong != nil:
		case digest.Hash(root) != c.Root:
			t.wrong = c
		default:
			t.matched = c.Steps
		}
	}
}

// check says where the steps that were added are not those of the checkpoints.
func (t *stepTree) check() error {
	if largest := t.checkpoints[len(t.checkpoints)-1]; largest.Steps > t.size() {
		return fmt.Errorf("a call is missing: checkpoint %d lists %s, and the file has %d%s",
			largest.Number, plural.Count(largest.Steps, "step"), t.size(), t.firstDifference())
	}
	if t.wrong != nil {
		return fmt.Errorf("a call was replaced, added or moved: the steps are not those that checkpoint %d lists%s",
			t.wrong.Number, t.firstDifference())
	}
	for _, c := range t.checkpoints {
		if c.Ended != "" && c.Steps < t.size() {
			return fmt.Errorf("a call was added: checkpoint %d ends the run after %s, and the file has %d",
				c.Number, plural.Count(c.Steps, "step"), t.size())
		}
	}
	return nil
}

// firstDifference narrows a fault down to the steps between two checkpoints.
func (t *stepTree) firstDifference() string {
	switch {
	case t.wrong == nil && t.matched == 0:
		return ""
	case t.wrong == nil:
		return fmt.Sprintf("; all is as listed up to step %d", t.matched)
	case t.wrong.Steps <= t.matched+1:
		return fmt.Sprintf("; the first difference is at step %d", t.wrong.Steps)
	}
	return fmt.Sprintf("; the first difference is in steps %d to %d", t.matched+1, t.wrong.Steps)
}

// lastOf returns the checkpoint with the highest number.
func lastOf(checkpoints []*listed) *listed { return slices.MaxFunc(checkpoints, byNumber) }

func byNumber(a, b *listed) int { return cmp.Compare(a.Number, b.Number) }
