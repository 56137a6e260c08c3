package issue

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/run"
)

// A checkpoint is made in two steps, so that no transaction waits for a signer.
//
// The transaction that closes a batch gives each checkpoint its number, and puts
// it in the batch as a draft: a proof with no signature. That is enough for the
// batch's root, since a chain hash does not cover the signature. Then any issuer
// signs the drafts. So a crash loses no number, and changes no checkpoint.
//
// A batch goes to its witnesses only once it has no drafts, since a key that is
// newer than a witness could not sign them.

const (
	// checkpointPage is how many checkpoints are drafted or signed at a time.
	checkpointPage = 256
	// checkpointSigners is how many signatures a signer is asked for at once.
	checkpointSigners = 8
)

// A draft is a checkpoint that has its number and its place in a batch.
type draft struct {
	proof.Packed
	number   int64
	run      int64
	proofSeq int64
	isLast   bool // of its run
}

// addCheckpoints appends a draft for each of the runs.
func (b *openBatch) addCheckpoints(q queries, seqs []int64) error {
	for page := range slices.Chunk(seqs, checkpointPage) {
		runs, err := q.runsBySeq(page)
		if err != nil {
			return err
		}
		runs = slices.DeleteFunc(runs, func(r *runState) bool { return r.ending == EndedByRestore })
		drafts := make([]draft, len(runs))
		for n, r := range runs {
			b.checkpoints++
			drafts[n], err = draftCheckpoint(r, b.checkpoints, b.now)
			if err != nil {
				return err
			}
			drafts[n].proofSeq = b.end
			b.grow(1)
		}
		if err := q.insertDrafts(drafts); err != nil {
			return err
		}
		if err := b.saveRuns(q, runs); err != nil {
			return err
		}
	}
	return nil
}

func draftCheckpoint(r *runState, number, now int64) (draft, error) {
	c, err := r.checkpoint(number, now)
	if err != nil {
		return draft{}, err
	}
	request, err := c.Data()
	if err != nil {
		return draft{}, fmt.Errorf("%w: the run %q: %w", errDamaged, r.id, err)
	}
	packed, err := proof.Draft(NewID(), proof.Facts{
		RequestData: request, RequestHash: digest.Sum(request), ResponseHash: digest.Sum(canon.Value("null")),
		Seller: run.Seller, Time: time.UnixMilli(now), TransactionID: newTransactionID(),
	})
	return draft{Packed: packed, number: number, run: r.seq, isLast: c.Ended != ""}, err
}

// signCheckpoints signs all drafts, in the order of their numbers.
func (i *Issuer) signCheckpoints(ctx context.Context) error {
	for {
		drafts, err := read(ctx, i.Store, func(q queries) ([]draft, error) { return q.firstDrafts(checkpointPage) })
		if err != nil || len(drafts) == 0 {
			return err
		}
		k := i.signing.current.Load()
		err = i.signDrafts(ctx, drafts, k)
		if errors.Is(err, ErrKeyRetired) {
			err = i.replace(ctx, &i.signing, k)
		}
		if err != nil {
			return err
		}
		i.progress.send()
	}
}

func (i *Issuer) signDrafts(ctx context.Context, drafts []draft, k *key) error {
	signing, failed := errgroup.WithContext(ctx)
	signing.SetLimit(checkpointSigners)
	for n := range drafts {
		signing.Go(func() (err error) {
			if err := failed.Err(); err != nil {
				return err
			}
			drafts[n].Packed, err = drafts[n].Sign(i.watched(k), k.id)
			if err != nil && !errors.Is(err, errSigner) {
				return fmt.Errorf("%w: checkpoint number %d: %w", errDamaged, drafts[n].number, err)
			}
			return err
		})
	}
	if err := signing.Wait(); err != nil {
		return err
	}
	return i.write(ctx, func(q queries) error {
		if err := q.checkKey(k.id); err != nil {
			return err
		}
		return q.finishDrafts(drafts, k)
	})
}
