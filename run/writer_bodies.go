package run

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"runtime"

	"github.com/proofkit/proofkit/internal/ctxio"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/parallel"
	"github.com/proofkit/proofkit/proof/exchange"
)

// A keptBodies is what is needed to write a step's bodies once the list of steps is complete.
type keptBodies struct {
	number      int64
	proofID     string
	dir         fs.FS
	recorded    [len(sides)]recordedBody
	interrupted bool
}

// A keptBody is one body on its way into the file.
type keptBody struct {
	of   *keptBodies
	side side
	body *Body
	// err is why it could not be read or, once it has been compared, is not the recorded one.
	err error
}

// weight keeps large bodies apart, since JSON is hashed in memory.
func (k *keptBody) weight() int {
	const overhead = 2 << 10
	switch {
	case k.body == nil:
		return overhead
	case k.body.open != nil:
		return parallel.MaxAheadBytes
	}
	return overhead + cap(k.body.content)
}

func (w *Writer) writeBodies(ctx context.Context, run string, kept []*keptBodies) error {
	compare := func(_ context.Context, k *keptBody) (*keptBody, error) {
		if k.err == nil {
			k.err = k.body.recorded.match(k.side, k.body.comparable())
		}
		return k, nil
	}
	promised := lastOf(w.list.byRun[run]).Bodies
	write := func(k *keptBody) error {
		if err := w.writeBody(run, k, promised); err != nil {
			return fmt.Errorf("the %v of %s: %w", k.side, k.of.proofID, err)
		}
		return nil
	}
	return parallel.Each(ctx, runtime.GOMAXPROCS(0), loadBodies(ctx, kept), (*keptBody).weight, compare, write)
}

// loadBodies yields each body of which its step has a digest.
func loadBodies(ctx context.Context, kept []*keptBodies) iter.Seq[*keptBody] {
	const likelySize = 2 << 10
	return func(yield func(*keptBody) bool) {
		for _, step := range kept {
			for _, s := range sides {
				if step.recorded[s].hasNoDigest() {
					continue
				}
				body, err := loadBody(s, step.recorded[s], likelySize, func() (io.ReadCloser, error) {
					file, err := step.dir.Open(step.proofID + "." + s.String())
					return ctxio.NewReader(ctx, file), err
				})
				if !yield(&keptBody{step, s, body, err}) {
					return
				}
			}
		}
	}
}

// writeBody writes a body if it is the recorded one.
func (w *Writer) writeBody(run string, k *keptBody, promised bool) error {
	missing := errors.Is(k.err, fs.ErrNotExist)
	overLimit := errors.Is(k.err, jsonio.ErrTooLarge) || errors.Is(k.err, jsonio.ErrTooDeep)
	switch {
	case missing && (!promised || k.of.interrupted || !k.of.recorded[k.side].isDue()):
		return nil
	case missing || overLimit || errors.Is(k.err, exchange.ErrMismatch) || errors.Is(k.err, errUncovered):
		if w.OnBodyLeftOut != nil {
			w.OnBodyLeftOut(k.of.proofID, fmt.Errorf("the %v body is left out: %w", k.side, k.err))
		}
		return nil
	case k.err != nil:
		return k.err
	}
	if err := w.create(bodyName(run, k.of.number, k.side)); err != nil {
		return err
	}
	_, err := k.body.WriteTo(w.zip)
	return err
}
