package issue

import (
	"context"
	"fmt"
	"time"

	"github.com/proofkit/proofkit/commit/merkle"
)

const (
	// maxUnwitnessed is how many batches may lack both witnesses before no more close.
	maxUnwitnessed = 16
	// maxBatch bounds the memory of one tree. A batch that grew past it during
	// an outage closes in parts.
	maxBatch = 1 << 18
	// A run that needs a checkpoint waits for a batch for the batch age, and then
	// for the gap, but for no longer than these.
	maxCheckpointWait = 10 * time.Minute
	maxCheckpointGap  = time.Minute
)

// An openBatch is the proofs that are in no closed batch, as one transaction sees
// them. They are all steps: checkpoints join a batch as it closes.
type openBatch struct {
	span
	openedAt, lastClosedAt int64
	checkpoints            int64 // the number of the store's latest
	checkpointAt           int64 // the earliest at which a run that the transaction has seen needs a checkpoint
	now                    int64
	closed                 []batchRow // by this transaction
}

func (b *openBatch) grow(proofs int) {
	if b.size() == 0 && proofs > 0 {
		b.openedAt = b.now
	}
	b.end += int64(proofs)
}

// since is an absolute difference, so that a clock that was set back delays no batch.
func (b *openBatch) since(t int64) time.Duration {
	return (time.Duration(b.now-t) * time.Millisecond).Abs()
}

// close closes the batch with a checkpoint of each run that has steps in it or
// needs one by now. With stepsApart, the checkpoints follow in a batch of their
// own, so that the steps are witnessed even if nobody can sign those.
func (b *openBatch) close(q queries, l lease, stepsApart bool) error {
	stepsEnd := b.end
	runs, err := q.runsToCheckpoint(b.span, b.now)
	if err == nil && stepsApart {
		err = b.closeProofs(q, l, stepsEnd)
	}
	if err != nil {
		return err
	}
	b.checkpointAt = never
	if err := b.addCheckpoints(q, runs); err != nil {
		return err
	}
	return b.closeProofs(q, l, stepsEnd)
}

// closeProofs puts all proofs of the open batch in closed ones. Those from stepsEnd on are checkpoints.
func (b *openBatch) closeProofs(q queries, l lease, stepsEnd int64) error {
	for b.size() > 0 {
		batch := batchRow{span: span{b.first, b.first + min(b.size(), maxBatch)}, closedAt: b.now}
		leaves, err := q.leaves(batch.span)
		if err != nil {
			return err
		}
		batch.root = merkle.Root(leaves)
		checkpoints := max(batch.end-max(batch.first, stepsEnd), 0)
		if err := q.insertBatch(batch, b.openedAt, checkpoints, l); err != nil {
			return err
		}
		b.first = batch.end
		b.lastClosedAt = b.now
		b.closed = append(b.closed, batch)
	}
	return nil
}

// writeOpenBatch runs change in a transaction, saves the open batch, and returns it.
func (s *Store) writeOpenBatch(ctx context.Context, change func(queries, *openBatch) error) (*openBatch, error) {
	var open *openBatch
	err := s.write(ctx, func(q queries) (err error) {
		open, err = q.openBatch()
		if err != nil {
			return err
		}
		before := open.span
		if err := change(q, open); err != nil || open.span == before {
			return err
		}
		return q.saveOpenBatch(open)
	})
	return open, err
}

// changeOpenBatch is writeOpenBatch, and also announces the batches that were closed.
func (i *Issuer) changeOpenBatch(ctx context.Context, change func(queries, *openBatch) error) error {
	open, err := i.writeOpenBatch(ctx, change)
	if err != nil {
		return err
	}
	for _, batch := range open.closed {
		i.log.InfoContext(ctx, "batch closed", "batch", batch.id(), "proofs", batch.size(), "root", batch.root.String())
		i.progress.send()
	}
	return nil
}

// persist is changeOpenBatch for a caller that waits, so it retries passing faults. Change may run several times.
func (i *Issuer) persist(ctx context.Context, change func(queries, *openBatch) error) error {
	return i.retryPassingFaults(ctx, func() error { return i.changeOpenBatch(ctx, change) })
}

// due reports whether the open batch is full or old enough, or a run has waited
// long enough for its checkpoint, and whether a batch is allowed to close.
func (i *Issuer) due(q queries, open *openBatch) (bool, error) {
	gap := i.opts.BatchGap
	ready := open.size() >= int64(i.opts.BatchSize) || open.size() > 0 && open.since(open.openedAt) >= i.opts.BatchAge
	if open.checkpointAt <= open.now-min(i.opts.BatchAge, maxCheckpointWait).Milliseconds() {
		ready = true
		gap = min(gap, maxCheckpointGap)
	}
	if !ready || open.since(open.lastClosedAt) < gap {
		return false, nil
	}
	waiting, err := q.countUnwitnessed()
	return err == nil && waiting < maxUnwitnessed, err
}

func (i *Issuer) closeIfDue(q queries, open *openBatch) error {
	if due, err := i.due(q, open); !due {
		return err
	}
	return i.closeBatch(q, open)
}

func (i *Issuer) closeBatch(q queries, open *openBatch) error {
	return open.close(q, i.newLease(), i.health.signer.err() != nil)
}

// closeOnTime closes a batch that became due between commits. It checks before it takes the write lock.
func (i *Issuer) closeOnTime(ctx context.Context) error {
	due, err := read(ctx, i.Store, func(q queries) (bool, error) {
		open, err := q.openBatch()
		if err == nil {
			open.checkpointAt, err = q.firstCheckpointAt()
		}
		if err != nil {
			return false, err
		}
		return i.due(q, open)
	})
	if !due {
		return err
	}
	return i.changeOpenBatch(ctx, func(q queries, open *openBatch) (err error) {
		open.checkpointAt, err = q.firstCheckpointAt()
		if err != nil {
			return err
		}
		return i.closeIfDue(q, open)
	})
}

// flush closes the open batch, and returns where it ended.
func (i *Issuer) flush(ctx context.Context) (end int64, err error) {
	err = i.persist(ctx, func(q queries, open *openBatch) error {
		err := i.closeBatch(q, open)
		end = open.end
		return err
	})
	if err != nil {
		return 0, fmt.Errorf("closing the open batch: %w", err)
	}
	return end, nil
}
