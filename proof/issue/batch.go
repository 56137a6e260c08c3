package issue

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/commit/merkle"
	"github.com/proofkit/proofkit/internal/sqlstore"
)

const (
	// maxUnwitnessed is how many batches may lack both witnesses before no more close.
	maxUnwitnessed = 16
	// maxBatch bounds the memory of one tree. A batch that grew past it during
	// an outage closes in parts.
	maxBatch = 1 << 18
)

// A span is the proofs from first up to end, which it leaves out.
type span struct{ first, end int64 }

func (s span) size() int64 { return s.end - s.first }

// leaves returns the chain hashes in order of arrival.
func (s span) leaves(tx *sqlstore.Tx) ([]digest.Hash, error) {
	leaves := make([]digest.Hash, 0, s.size())
	err := tx.Each(func(row *sql.Rows) error {
		leaves = append(leaves, digest.Hash{})
		return row.Scan((*storedHash)(&leaves[len(leaves)-1]))
	}, `SELECT chain FROM issuer_proofs WHERE seq >= $1 AND seq < $2 ORDER BY seq`, s.first, s.end)
	if err == nil && int64(len(leaves)) != s.size() {
		err = fmt.Errorf("%w: a batch of %d proofs has %d left", errDamaged, s.size(), len(leaves))
	}
	return leaves, err
}

// An openBatch is the proofs that are in no closed batch, as one transaction sees them.
type openBatch struct {
	span
	openedAt, lastClosedAt int64
	now                    int64
	closed                 []batchRow // by this transaction
}

func readOpenBatch(tx *sqlstore.Tx) (*openBatch, error) {
	b := &openBatch{now: time.Now().UnixMilli()}
	return b, tx.Row(`SELECT first_seq, end_seq, opened_at, last_closed_at FROM issuer_open`).
		Scan(&b.first, &b.end, &b.openedAt, &b.lastClosedAt)
}

func (b *openBatch) save(tx *sqlstore.Tx) error {
	_, err := tx.Exec(`UPDATE issuer_open SET first_seq = $1, end_seq = $2, opened_at = $3, last_closed_at = $4`,
		b.first, b.end, b.openedAt, b.lastClosedAt)
	return err
}

func (b *openBatch) grow(proofs int) {
	if b.size() == 0 {
		b.openedAt = b.now
	}
	b.end += int64(proofs)
}

// since takes no notice of direction, so that a clock that was set back holds up no batch.
func (b *openBatch) since(t int64) time.Duration {
	return (time.Duration(b.now-t) * time.Millisecond).Abs()
}

// close makes a batch of the first proofs, and a job for each of its witnesses.
func (b *openBatch) close(tx *sqlstore.Tx, proofs int64, h hold) error {
	batch := batchRow{span: span{b.first, b.first + min(proofs, b.size(), maxBatch)}, closedAt: b.now}
	leaves, err := batch.leaves(tx)
	if err != nil {
		return err
	}
	batch.root = merkle.Root(leaves)
	if _, err := tx.Exec(`INSERT INTO issuer_batches (first_seq, end_seq, opened_at, closed_at, root) VALUES ($1, $2, $3, $4, $5)`,
		batch.first, batch.end, b.openedAt, b.now, batch.root[:]); err != nil {
		return err
	}
	b.first, b.lastClosedAt, b.closed = batch.end, b.now, append(b.closed, batch)
	return tx.Insert("issuer_jobs (batch, witness, holder, held_until)", [][]any{
		{batch.first, string(timestampWitness), h.holder, h.until},
		{batch.first, string(logWitness), h.holder, h.until},
	})
}

func (b *openBatch) closeAll(tx *sqlstore.Tx, h hold) error {
	for b.size() > 0 {
		if err := b.close(tx, b.size(), h); err != nil {
			return err
		}
	}
	return nil
}

// changeOpenBatch runs change in a transaction, and announces the batches that it closed.
func (i *Issuer) changeOpenBatch(ctx context.Context, change func(*sqlstore.Tx, *openBatch) error) error {
	var open *openBatch
	err := i.db.Write(ctx, func(tx *sqlstore.Tx) (err error) {
		if open, err = readOpenBatch(tx); err != nil {
			return err
		}
		if err := change(tx, open); err != nil {
			return err
		}
		return open.save(tx)
	})
	if err != nil {
		return err
	}
	for _, batch := range open.closed {
		i.log.InfoContext(ctx, "batch closed", "batch", batch.id(), "proofs", batch.size(), "root", batch.root.String())
		i.progress.send()
	}
	return nil
}

// due reports whether the open batch should close and may.
func (i *Issuer) due(tx *sqlstore.Tx, open *openBatch) (bool, error) {
	ripe := open.size() >= int64(i.opts.BatchSize) || open.size() > 0 && open.since(open.openedAt) >= i.opts.BatchAge
	if !ripe || open.since(open.lastClosedAt) < i.opts.BatchGap {
		return false, nil
	}
	var waiting int
	err := tx.Row(`SELECT count(*) ` + unwitnessed).Scan(&waiting)
	return err == nil && waiting < maxUnwitnessed, err
}

// closeDue closes what is due. The proofs from fresh on came with this
// transaction: a batch that they fill closes at exactly its size, and one that
// had to grow past that closes whole.
func (i *Issuer) closeDue(tx *sqlstore.Tx, open *openBatch, fresh int64) error {
	for {
		if due, err := i.due(tx, open); !due {
			return err
		}
		proofs := int64(i.opts.BatchSize)
		if fresh-open.first >= proofs {
			proofs = open.size()
		}
		if err := open.close(tx, proofs, i.hold()); err != nil {
			return err
		}
		if open.first >= fresh {
			open.openedAt = open.now
		}
	}
}

// closeIfDue closes a batch for which no seal comes by. It looks before it
// takes the write lock.
func (i *Issuer) closeIfDue(ctx context.Context) error {
	var due bool
	err := i.db.Read(ctx, func(tx *sqlstore.Tx) error {
		open, err := readOpenBatch(tx)
		if err == nil {
			due, err = i.due(tx, open)
		}
		return err
	})
	if err != nil || !due {
		return err
	}
	return i.changeOpenBatch(ctx, func(tx *sqlstore.Tx, open *openBatch) error { return i.closeDue(tx, open, open.end) })
}

// flush closes the open batch, and returns where it ended.
func (i *Issuer) flush(ctx context.Context) (end int64, err error) {
	err = i.changeOpenBatch(ctx, func(tx *sqlstore.Tx, open *openBatch) error {
		end = open.end
		return open.closeAll(tx, i.hold())
	})
	if err != nil {
		return 0, fmt.Errorf("closing the open batch: %w", err)
	}
	return end, nil
}
