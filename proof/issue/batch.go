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
)

// An openBatch is the proofs that are in no closed batch, as one transaction sees them.
type openBatch struct {
	span
	openedAt, lastClosedAt int64
	now                    int64
	closed                 []batchRow // by this transaction
}

func (b *openBatch) grow(proofs int) {
	if b.size() == 0 {
		b.openedAt = b.now
	}
	b.end += int64(proofs)
}

// since is an absolute difference, so that a clock that was set back delays no batch.
func (b *openBatch) since(t int64) time.Duration {
	return (time.Duration(b.now-t) * time.Millisecond).Abs()
}

// close makes a batch of the first proofs.
func (b *openBatch) close(q queries, proofs int64, l lease) error {
	batch := batchRow{span: span{b.first, b.first + min(proofs, b.size(), maxBatch)}, closedAt: b.now}
	leaves, err := q.leaves(batch.span)
	if err != nil {
		return err
	}
	batch.root = merkle.Root(leaves)
	b.first = batch.end
	b.lastClosedAt = b.now
	b.closed = append(b.closed, batch)
	return q.insertBatch(batch, b.openedAt, l)
}

func (b *openBatch) closeAll(q queries, l lease) (err error) {
	for err == nil && b.size() > 0 {
		err = b.close(q, b.size(), l)
	}
	return err
}

// writeOpenBatch runs change in a transaction, saves the open batch, and returns it.
func (s *Store) writeOpenBatch(ctx context.Context, change func(queries, *openBatch) error) (*openBatch, error) {
	var open *openBatch
	err := s.write(ctx, func(q queries) (err error) {
		open, err = q.openBatch()
		if err != nil {
			return err
		}
		if err := change(q, open); err != nil {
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

// due reports whether the open batch is full or old enough, and is allowed to close.
func (i *Issuer) due(q queries, open *openBatch) (bool, error) {
	ready := open.size() >= int64(i.opts.BatchSize) || open.size() > 0 && open.since(open.openedAt) >= i.opts.BatchAge
	if !ready || open.since(open.lastClosedAt) < i.opts.BatchGap {
		return false, nil
	}
	waiting, err := q.countUnwitnessed()
	return err == nil && waiting < maxUnwitnessed, err
}

// closeDue closes what is due. The proofs from firstNew on came with this
// transaction: a batch that they fill closes at exactly its size, and one that
// was already larger closes whole.
func (i *Issuer) closeDue(q queries, open *openBatch, firstNew int64) error {
	for {
		if due, err := i.due(q, open); !due {
			return err
		}
		proofs := int64(i.opts.BatchSize)
		if firstNew-open.first >= proofs {
			proofs = open.size()
		}
		if err := open.close(q, proofs, i.newLease()); err != nil {
			return err
		}
		if open.first >= firstNew {
			open.openedAt = open.now
		}
	}
}

// closeIfDue closes a batch that became due between seals. It checks before it takes the write lock.
func (i *Issuer) closeIfDue(ctx context.Context) error {
	due, err := read(ctx, i.Store, func(q queries) (bool, error) {
		open, err := q.openBatch()
		if err != nil {
			return false, err
		}
		return i.due(q, open)
	})
	if !due {
		return err
	}
	return i.changeOpenBatch(ctx, func(q queries, open *openBatch) error { return i.closeDue(q, open, open.end) })
}

// flush closes the open batch, and returns where it ended.
func (i *Issuer) flush(ctx context.Context) (end int64, err error) {
	err = i.changeOpenBatch(ctx, func(q queries, open *openBatch) error {
		end = open.end
		return open.closeAll(q, i.newLease())
	})
	if err != nil {
		return 0, fmt.Errorf("closing the open batch: %w", err)
	}
	return end, nil
}
