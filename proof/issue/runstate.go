package issue

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/transparency-dev/merkle/compact"
	"github.com/transparency-dev/merkle/rfc6962"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/run"
)

const (
	// A run that nobody holds ends after idleTimeout with no call, and at maxRunAge or maxSteps.
	idleTimeout = time.Hour
	maxRunAge   = 24 * time.Hour
	maxSteps    = 1_000_000
	// checkpointInterval is how long after its last checkpoint a run gets another
	// though it has no new steps. With maxCheckpointWait and maxCheckpointGap it is under an hour.
	checkpointInterval = 45 * time.Minute
)

// The values of [runState.checkpointAt] that are no times.
const (
	atOnce int64 = 0
	never  int64 = math.MaxInt64
)

// nobody is the holder of a run that calls join by its name.
const nobody = ""

// A runName is what calls look an open run up by.
type runName struct {
	name string
	// apart marks a run for proofs that are dated far back.
	apart bool
}

// A runState is a run's row, and its methods are the rules of a run's life. A run
// is open, then ending while it still has calls in flight, and then gets its last checkpoint.
type runState struct {
	seq int64
	id  string
	runName
	holder  string
	follows string

	beganAt, lastCallAt int64
	// calls counts the intents and direct seals that have joined, and steps those that are sealed.
	calls, steps int64
	// tree is the compact range of the steps: one hash for each bit that is set in their number.
	tree            []byte
	firstAt, lastAt int64 // the earliest and latest time of a step
	bodies          bool

	ending run.Ended
	// cutOff says that someone asked for the end, so calls in flight must not delay it.
	cutOff bool
	// checkpointAt is when the run needs a checkpoint even if it has no new steps.
	checkpointAt int64

	// rescheduled says that the run is new, or that ending or checkpointAt has been set since it was read.
	rescheduled bool
}

// admit counts a call that joins the run.
func (r *runState) admit(now int64) {
	r.calls++
	r.lastCallAt = now
	r.expire(now)
}

// appendStep gives the proof of an admitted call its place.
func (r *runState) appendStep(e *entry, now int64) error {
	tree, err := r.compactRange()
	if err != nil {
		return err
	}
	if err := tree.Append(rfc6962.DefaultHasher.HashLeaf(e.ChainHash[:]), nil); err != nil {
		return err
	}
	r.tree = slices.Concat(tree.Hashes()...)
	at := e.facts.Time.UnixMilli()
	if r.steps == 0 {
		r.firstAt, r.lastAt = at, at
		r.schedule(now)
	}
	r.firstAt = min(r.firstAt, at)
	r.lastAt = max(r.lastAt, at)
	r.steps++
	r.bodies = r.bodies && e.bodyDir != 0 && !e.bodiesLost
	if !e.interrupted { // that call ended when its process died, perhaps long ago
		r.lastCallAt = now
	}
	if r.isComplete() {
		r.setCheckpointAt(atOnce)
	}
	return nil
}

func (r *runState) compactRange() (*compact.Range, error) {
	factory := &compact.RangeFactory{Hash: rfc6962.DefaultHasher.HashChildren}
	const size = len(digest.Hash{})
	tree, err := factory.NewRange(0, uint64(r.steps), slices.Collect(slices.Chunk(r.tree, size)))
	if err != nil || len(r.tree)%size != 0 {
		return nil, fmt.Errorf("%w: the tree of the run %s does not have its %d steps", errDamaged, r.id, r.steps)
	}
	return tree, nil
}

// isComplete reports whether the run is ending and has no call in flight.
func (r *runState) isComplete() bool { return r.ending != "" && r.steps == r.calls }

// expiry returns when and why the run ends by itself if no call comes.
func (r *runState) expiry() (int64, run.Ended) {
	idleAt := r.lastCallAt + idleTimeout.Milliseconds()
	limitAt := r.beganAt + maxRunAge.Milliseconds()
	switch {
	case r.holder != nobody || r.ending != "":
		return never, ""
	case r.calls >= maxSteps:
		return atOnce, run.EndedLimit
	case r.steps == r.calls && idleAt < limitAt:
		return idleAt, run.EndedIdle
	}
	return limitAt, run.EndedLimit
}

// expire ends the run if it is idle or at its limit.
func (r *runState) expire(now int64) {
	if at, why := r.expiry(); at <= now {
		r.end(why)
	}
}

// end has the run take no more calls. Only the first reason counts.
func (r *runState) end(why run.Ended) {
	if r.ending != "" {
		return
	}
	r.ending = why
	r.rescheduled = true
	if r.isComplete() {
		r.setCheckpointAt(atOnce)
	}
}

func (r *runState) setCheckpointAt(at int64) {
	r.checkpointAt = at
	r.rescheduled = true
}

// schedule sets the time of the next checkpoint, which is also when an expiry is noticed.
func (r *runState) schedule(now int64) {
	expiresAt, _ := r.expiry()
	r.setCheckpointAt(min(now+checkpointInterval.Milliseconds(), expiresAt))
}

// checkpoint returns the run's next checkpoint, which is its last if it is complete.
func (r *runState) checkpoint(number, now int64) (run.Checkpoint, error) {
	tree, err := r.compactRange()
	if err != nil {
		return run.Checkpoint{}, err
	}
	root, err := tree.GetRootHash(nil)
	if err != nil || r.steps == 0 {
		return run.Checkpoint{}, fmt.Errorf("%w: the run %s has no root", errDamaged, r.id)
	}
	c := run.Checkpoint{
		Salt: run.NewID(), Run: r.id, Name: r.name, Steps: r.steps, Root: digest.Hash(root),
		Number: number, Bodies: r.bodies, Follows: r.follows,
	}
	r.expire(now)
	r.schedule(now)
	if r.isComplete() {
		c.Ended = r.ending
		r.setCheckpointAt(never)
	}
	return c, nil
}
