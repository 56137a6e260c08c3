package issue

import (
	"context"
	"crypto"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/proofkit/proofkit/anchor"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/proof/event"
)

const (
	// catchUp is how many batches a witness is asked for at once after it has
	// answered. Until then it is asked for one at a time, however many wait.
	catchUp = 4
	// maxBehind is how long before its batch closed a witness may be dated.
	// With maxAhead, it makes up the 5 minutes that verifiers allow.
	maxBehind = 4 * time.Minute
)

// A witnessKind is all that the issuer knows about one kind of witness.
type witnessKind struct {
	// label names it in logs and errors.
	label string
	// event names it to an observer, and in [Stats].
	event event.Witness
	// propose, if not nil, signs the request with the Rekor key. The result is
	// stored, so that every attempt and every replica sends the same bytes.
	propose func(crypto.Signer, digest.Hash) ([]byte, error)
	// obtain makes one attempt, and returns the verified answer and its time.
	obtain func(context.Context, *anchor.Client, *job) (answer any, at time.Time, err error)
	// member points to where a proof carries the answer.
	member func(*anchor.Witnesses) any
	// missing points to the count of batches that lack it.
	missing func(*Backlog) *int
}

// witnessKinds returns the witnesses that each batch gets, by their names in the store.
func witnessKinds() map[string]witnessKind {
	return map[string]witnessKind{
		"stamp": {
			label: "timestamp",
			event: event.Timestamp,
			obtain: func(ctx context.Context, c *anchor.Client, j *job) (any, time.Time, error) {
				return c.Timestamp(ctx, j.root)
			},
			member:  func(w *anchor.Witnesses) any { return &w.Timestamp },
			missing: func(b *Backlog) *int { return &b.MissingTimestamps },
		},
		"entry": {
			label:   "log entry",
			event:   event.LogEntry,
			propose: anchor.Propose,
			obtain: func(ctx context.Context, c *anchor.Client, j *job) (any, time.Time, error) {
				return c.Submit(ctx, j.proposal)
			},
			member:  func(w *anchor.Witnesses) any { return &w.Log },
			missing: func(b *Backlog) *int { return &b.MissingLogEntries },
		},
	}
}

func (i *Issuer) newLease() lease {
	return lease{i.process.id, time.Now().Add(i.opts.leaseTime()).UnixMilli()}
}

// witnessStep returns the step that makes one attempt at the next jobs of a
// kind. It fails only if all of them fail, so that a batch that is always
// refused does not slow the others.
func (i *Issuer) witnessStep(name string, kind witnessKind) func(context.Context) error {
	limit := 1
	return func(ctx context.Context) error {
		for {
			errs, err := i.attemptNext(ctx, name, kind, limit)
			if err != nil || len(errs) == 0 {
				return err
			}
			if slices.Contains(errs, nil) {
				limit = catchUp
				return nil
			}
			limit = 1
			// A rate limit is no fault: it is waited out here, and leaves the backoff as it is.
			wait := anchor.TooSoon(errs[0])
			failures := slices.DeleteFunc(errs, func(err error) bool { return anchor.TooSoon(err) > 0 })
			if len(failures) > 0 || !sleep(ctx, wait, nil) {
				return errors.Join(failures...)
			}
		}
	}
}

// attemptNext tries up to limit jobs at once, and returns the result of each.
func (i *Issuer) attemptNext(ctx context.Context, name string, kind witnessKind, limit int) ([]error, error) {
	jobs, err := read(ctx, i.Store, func(q queries) ([]job, error) { return q.nextJobs(name, i.process.id, limit) })
	if err != nil {
		return nil, err
	}
	errs := make([]error, len(jobs))
	var attempts sync.WaitGroup
	for n := range jobs {
		attempts.Go(func() { errs[n] = i.attempt(ctx, kind, &jobs[n]) })
	}
	attempts.Wait()
	return errs, nil
}

// attempt tries j once. If that fails, it moves j to the back of the queue.
func (i *Issuer) attempt(ctx context.Context, kind witnessKind, j *job) error {
	takeLease := func(q queries) error { return q.leaseJob(j, i.newLease()) }
	if j.holder != i.process.id {
		if err := i.write(ctx, takeLease); err != nil {
			return err
		}
	}
	err := i.obtain(ctx, kind, j)
	if anchor.TooSoon(err) > 0 {
		return err
	}
	if ctx.Err() == nil && !errors.Is(err, errJobGone) {
		i.observe(func(o event.Observer) { o.WitnessAsked(kind.event, err) })
	}
	if err != nil && !errors.Is(err, errJobGone) {
		return errors.Join(fmt.Errorf("%s: %w", j.id(), err), i.write(ctx, takeLease))
	}
	if err == nil {
		i.log.InfoContext(ctx, "batch witnessed", "batch", j.id(), "witness", kind.label)
	}
	i.progress.send()
	return nil
}

// obtain asks for j's witness and stores it.
func (i *Issuer) obtain(ctx context.Context, kind witnessKind, j *job) error {
	for kind.propose != nil && j.proposal == nil {
		k := i.logging.current.Load()
		err := i.propose(ctx, kind, j, k)
		if errors.Is(err, ErrKeyRetired) {
			err = i.replace(ctx, &i.logging, k)
		}
		if err != nil {
			return err
		}
	}
	answer, at, err := kind.obtain(ctx, i.client, j)
	if err != nil {
		return err
	}
	// A witness dated before the proofs would make them fail forever, and a log
	// would answer the same proposal with the same time.
	if behind := time.UnixMilli(j.closedAt).Sub(at); behind > maxBehind {
		return errors.Join(
			fmt.Errorf("the %s is dated %v before the batch closed: this machine's clock or the witness's is wrong",
				kind.label, behind.Round(time.Second)),
			i.write(ctx, func(q queries) error { return q.withdrawProposal(j) }))
	}
	text, err := packAnswer(&j.batchRow, j.kind, answer)
	if err != nil {
		return err
	}
	return i.write(ctx, func(q queries) error { return q.finishJob(j, text, at) })
}

// propose gives j its stored proposal, which k signs unless another replica was first.
func (i *Issuer) propose(ctx context.Context, kind witnessKind, j *job, k *key) error {
	signed, err := kind.propose(i.watched(k), j.root)
	if err != nil {
		return err
	}
	var stored []byte
	err = i.write(ctx, func(q queries) error {
		err := q.checkKey(k.id)
		if err == nil {
			stored, err = q.propose(j, signed, k.id)
		}
		return err
	})
	if err == nil {
		j.proposal = stored
	}
	return err
}
