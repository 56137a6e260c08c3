package issue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/run"
)

// maxBackdating is how far back a proof may be dated before it joins a run
// apart. In any other it would count as a delay of the whole run.
const maxBackdating = time.Hour

// A runTarget is the run that a call asks for: a held one by its id, or else the open one of a name.
type runTarget struct {
	held  bool
	id    string
	name  string
	apart bool
}

type runKey struct{}

// WithRunName returns a context under which calls and seals join the open run of
// that name, or begin one. A name is at most 200 bytes of text with no control characters.
func WithRunName(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, runKey{}, runTarget{name: name})
}

// WithRunID returns a context under which calls and seals join a run that any
// process on the store holds, whatever name they give. If that has ended, they
// fail with [ErrRunEnded].
func WithRunID(ctx context.Context, id string) context.Context {
	return context.WithValue(ctx, runKey{}, runTarget{held: true, id: id})
}

// targetOf returns the run that a proof is to join, and refuses one that could pass for a checkpoint.
func targetOf(ctx context.Context, name string, facts *proof.Facts) (runTarget, error) {
	if facts.Seller == run.Seller {
		return runTarget{}, fmt.Errorf("the seller %s is reserved for checkpoints", run.Seller)
	}
	target, chosen := ctx.Value(runKey{}).(runTarget)
	target.apart = time.Since(facts.Time) > maxBackdating
	switch {
	case target.held && !run.IsID(target.id):
		return target, errors.New("a run's id is 32 lower-case hex digits")
	case target.held:
		return target, nil
	case name != "" || !chosen:
		target.name = cmp.Or(name, run.NameOf(facts.Identity.Agent))
	}
	return target, run.CheckName(target.name)
}

// A Run is a run that this process holds. It has no time limit and is never
// idle: it stays open until [Run.End], or until the issuer closes or dies.
type Run struct {
	issuer *Issuer
	id     string
}

// BeginRun begins a held run. Calls join it through [Run.Context], never by its
// name. If it ends with no steps, it leaves nothing in the store.
func (i *Issuer) BeginRun(ctx context.Context, name string) (*Run, error) {
	if err := run.CheckName(name); err != nil {
		return nil, err
	}
	if !i.admit() {
		return nil, ErrClosed
	}
	defer i.admitted.Done()
	held := &Run{issuer: i}
	err := i.persist(ctx, func(q queries, open *openBatch) error {
		if err := i.process.keepAlive(q); err != nil {
			return err
		}
		r, err := newRunSet(q, open.now).begin(runName{name: name})
		if err != nil {
			return err
		}
		r.holder = i.process.id
		held.id = r.id
		return open.saveRuns(q, []*runState{r})
	})
	if err != nil {
		return nil, fmt.Errorf("beginning the run: %w", err)
	}
	return held, nil
}

// ID returns the run's id, with which another process can join it: see [WithRunID].
func (r *Run) ID() string { return r.id }

// Context returns a context under which calls and seals join the run.
func (r *Run) Context(ctx context.Context) context.Context { return WithRunID(ctx, r.id) }

// End ends the run as asked, and returns once its last checkpoint has a witness.
// The run takes no more calls, and those in flight are cut off after
// [Options.StopTimeout]. It is safe to call again.
//
// After an error that matches [ErrWaiting] the end is on disk, and any issuer
// on the store will finish it. [ErrRunEnded] says that the run had ended for
// another reason, as when this process was taken for dead.
func (r *Run) End(ctx context.Context) error {
	ended, err := r.issuer.endAsAsked(ctx, func(q queries) ([]*runState, error) { return q.runsByID([]string{r.id}) })
	if err == nil && len(ended) > 0 && ended[0].ending != run.EndedAsked {
		return fmt.Errorf("%w as %s", ErrRunEnded, ended[0].ending)
	}
	return err
}

// EndRun is [Run.End] for the open run of a name, whichever process its calls go
// through. If the latest run of that name has ended, it only waits for the
// witness. It cannot end a held run, and returns [ErrNotFound] if no run has that name.
func (i *Issuer) EndRun(ctx context.Context, name string) error {
	if err := run.CheckName(name); err != nil {
		return err
	}
	var refusal error
	_, err := i.endAsAsked(ctx, func(q queries) ([]*runState, error) {
		runs, err := q.unfinishedOrLatestRuns(name)
		runs, refusal = endableByName(runs, name)
		return runs, err
	})
	return cmp.Or(err, refusal)
}

// endableByName leaves out the runs that a process holds, and says why if none is left.
func endableByName(runs []*runState, name string) ([]*runState, error) {
	if len(runs) == 0 {
		return nil, fmt.Errorf("a run named %s was %w", safetext.Quote(name), ErrNotFound)
	}
	if len(runs) == 1 && runs[0].ending == EndedByRestore {
		return nil, fmt.Errorf("the run %s was open in the backup that was restored, and can get no end: export it as it is",
			safetext.Quote(name))
	}
	runs = slices.DeleteFunc(runs, func(r *runState) bool { return r.holder != nobody && r.ending == "" })
	if len(runs) == 0 {
		return nil, fmt.Errorf("the run %s is held by a running process, and only that can end it", safetext.Quote(name))
	}
	return runs, nil
}

// endAsAsked ends runs, and has their calls in flight cut off.
func (b *openBatch) endAsAsked(q queries, runs []*runState) error {
	for _, r := range runs {
		r.cutOff = true
	}
	return b.endRuns(q, runs, run.EndedAsked)
}

// endAsAsked ends the runs that find returns, and waits until all their proofs have a witness.
func (i *Issuer) endAsAsked(ctx context.Context, find func(queries) ([]*runState, error)) ([]*runState, error) {
	var runs []*runState
	err := i.persist(ctx, func(q queries, open *openBatch) (err error) {
		runs, err = find(q)
		if err != nil {
			return err
		}
		if err := open.endAsAsked(q, runs); err != nil {
			return err
		}
		return i.closeIfDue(q, open)
	})
	if err != nil {
		return nil, fmt.Errorf("ending the run: %w", err)
	}
	_ = i.cutOffEndedRuns(ctx) // the next poll does it too
	for _, r := range runs {
		err := i.await(ctx, func() (bool, error) {
			return read(ctx, i.Store, func(q queries) (bool, error) { return q.runIsWitnessed(r.id) })
		})
		if err != nil {
			return nil, err
		}
	}
	return runs, nil
}
