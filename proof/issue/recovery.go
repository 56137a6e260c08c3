package issue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/run"
)

// recoveryPage is how many intents of a dead process are sealed at once.
const recoveryPage = 64

// heartbeat keeps the process alive until ctx ends. It has no backoff, since a
// lease must be renewed as soon as the database is back.
func (i *Issuer) heartbeat(ctx context.Context) {
	var renewal condition
	for sleep(ctx, i.opts.pollInterval(), nil) {
		err := i.renewIfDue(ctx)
		if ctx.Err() == nil {
			renewal.report(i.log, "renewing the lease of this process", err)
		}
	}
}

func (i *Issuer) renewIfDue(ctx context.Context) error {
	if i.process.lostLock() {
		return i.write(ctx, i.process.renew)
	}
	own, err := read(ctx, i.Store, func(q queries) (processRow, error) { return q.process(i.process.id) })
	if err != nil || !own.needsRenewal() {
		return err
	}
	return i.write(ctx, i.process.keepAlive)
}

// recoverDead finishes what dead processes have left.
func (i *Issuer) recoverDead(ctx context.Context) error {
	dead, errs := read(ctx, i.Store, i.process.deadOthers)
	for _, id := range dead {
		errs = errors.Join(errs, i.recoverProcess(ctx, id))
	}
	return errs
}

// recoverProcess ends the runs that a dead process held, seals its intents as
// interrupted, and then forgets it. It stops if the process wakes up. Any number
// of issuers may do this at once.
func (i *Issuer) recoverProcess(ctx context.Context, id string) error {
	for {
		var intents []proof.Packed
		err := i.changeOpenBatch(ctx, func(q queries, open *openBatch) error {
			row, err := q.process(id)
			if err != nil || row.id == "" {
				return err
			}
			if dead, err := i.process.isDead(row); !dead {
				return err
			}
			held, err := q.openRunsHeldBy(id)
			if err != nil {
				return err
			}
			if err := open.endRuns(q, held, run.EndedInterrupted); err != nil {
				return err
			}
			intents, err = q.intentsOf(id, recoveryPage)
			if err != nil || len(intents) > 0 {
				return err
			}
			if err := q.deleteProcess(id); err != nil {
				return err
			}
			i.process.removeStaleLocks()
			return q.takeOverJobs(i.newLease(), false)
		})
		if err != nil || len(intents) == 0 {
			return err
		}
		errs := make([]error, len(intents))
		var seals sync.WaitGroup
		for n, intent := range intents {
			seals.Go(func() { errs[n] = i.sealInterrupted(ctx, intent) })
		}
		seals.Wait()
		if err := cmp.Or(errs...); err != nil {
			return err
		}
	}
}

// sealInterrupted seals an intent as it was stored, and dates it now.
func (i *Issuer) sealInterrupted(ctx context.Context, intent proof.Packed) error {
	facts, err := intent.Facts()
	if err != nil {
		return fmt.Errorf("%w: the intent %q: %w", errDamaged, intent.ID, err)
	}
	facts.Time = time.Now()
	e := &entry{ctx: ctx, kind: sealIntent, facts: facts, interrupted: true}
	e.ID = intent.ID
	err = i.signAndCommit(e)
	if errors.Is(err, errNoIntent) {
		return nil
	}
	if err == nil {
		i.reportInterrupted(ctx, intent.ID, facts)
	}
	return err
}

// leave takes a closing issuer off the store. The last one ends the open runs as
// stopped. Whatever else it leaves is finished like that of a dead process.
func (i *Issuer) leave(ctx context.Context) error {
	othersErr := i.recoverDead(ctx)
	err := i.persist(ctx, func(q queries, open *openBatch) error {
		if err := i.process.leave(q); err != nil || i.opts.Transient {
			return err
		}
		if last, err := i.process.isLastIssuer(q); !last {
			return err
		}
		runs, err := q.openRunsHeldBy(nobody, i.process.id)
		if err != nil {
			return err
		}
		return open.endRuns(q, runs, run.EndedStopped)
	})
	if err != nil {
		return err
	}
	return errors.Join(othersErr, i.recoverProcess(ctx, i.process.id))
}
