package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"runtime"
	"time"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/parallel"
	"github.com/proofkit/proofkit/internal/zipfile"
	"github.com/proofkit/proofkit/proof"
)

// ErrTooManyEntries says that the runs do not fit in one file. Write fewer, or leave out their bodies.
var ErrTooManyEntries = errors.New("a run file has at most 2,100,000 entries, one for each run and each body")

// A StoredStep is a step as its issuer holds it.
type StoredStep struct {
	// Proof is the owner's view, with its batch and witnesses. It is nil for a step that is withheld.
	Proof *proof.Proof
	// Withheld is the chain hash of a step that was erased or is held back.
	Withheld digest.Hash
	// Bodies, if not nil, has the proof's bodies as ID.request and ID.response.
	// They are opened after the run's last step has been written.
	Bodies fs.FS
}

// A Writer writes a run file as a ZIP stream. Call [Writer.WriteCheckpoints] once,
// [Writer.WriteRun] for each run to show, and [Writer.Close].
//
// It checks the steps against their checkpoints and the bodies against their steps,
// though no signature or witness. After any error the output lacks the end of a
// ZIP file and must be discarded. It keeps some 250 bytes for each step that has bodies.
type Writer struct {
	// OnBodyLeftOut, if not nil, is called for each body that is left out because it
	// is not the recorded one, or is missing though the run's bodies were kept.
	// In the second case the error matches [fs.ErrNotExist].
	OnBodyLeftOut func(proofID string, err error)

	zip     *zipfile.Writer
	list    *checkpointList
	written map[string]bool
	err     error
}

// NewWriter returns a writer of a run file. It buffers what it writes to out.
func NewWriter(out io.Writer) *Writer {
	return &Writer{zip: zipfile.NewWriter(out, time.Now()), written: map[string]bool{}}
}

// do runs one call, unless an earlier one failed.
func (w *Writer) do(call func() error) error {
	if w.err == nil {
		w.err = call()
	}
	return w.err
}

// WriteCheckpoints writes the owner's views of checkpoints, in any order: all
// those of the runs to show, and any of other runs, which are then listed.
func (w *Writer) WriteCheckpoints(ctx context.Context, checkpoints iter.Seq2[*proof.Proof, error]) error {
	return w.do(func() error {
		if w.list != nil {
			return errors.New("the checkpoints have been written already")
		}
		w.list = newCheckpointList()
		if err := w.create(ListName); err != nil {
			return err
		}
		for p, err := range checkpoints {
			if err := cmp.Or(err, ctx.Err()); err != nil {
				return err
			}
			if err := w.writeCheckpoint(p); err != nil {
				return fmt.Errorf("checkpoint %s: %w", p.ID(), err)
			}
		}
		return nil
	})
}

func (w *Writer) writeCheckpoint(p *proof.Proof) error {
	request, _ := p.UnverifiedSides()
	c, err := ParseCheckpoint(request.Data)
	if err != nil {
		return err
	}
	if err := w.list.add(&listed{Checkpoint: c}); err != nil {
		return err
	}
	public, err := p.Public("request_hash", "seller")
	if err != nil {
		return err
	}
	line, err := encodeLine(public)
	if err != nil {
		return err
	}
	return w.writeLine(line)
}

// encodeLine returns a proof as a line of a run file.
func encodeLine(public *proof.Proof) ([]byte, error) {
	line, err := public.MarshalJSON()
	if len(line) >= jsonio.MaxDocument {
		return nil, jsonio.TooLarge(jsonio.MaxDocument)
	}
	return line, err
}

func (w *Writer) writeLine(line []byte) error {
	_, _ = w.zip.Write(line) // the next write has its error
	_, err := w.zip.Write([]byte("\n"))
	return err
}

func (w *Writer) create(name string) error {
	if w.zip.Entries() == maxEntries {
		return ErrTooManyEntries
	}
	return w.zip.Create(name)
}

// WriteRun writes the steps of a run in the order of its tree, and then their
// bodies. Each step opens every field but the buyer's fingerprint. It uses every
// core, so the steps are drawn and the bodies opened in another goroutine.
func (w *Writer) WriteRun(ctx context.Context, id string, steps iter.Seq2[StoredStep, error]) error {
	return w.do(func() error {
		if err := w.writeRun(ctx, id, steps); err != nil {
			return fmt.Errorf("run %s: %w", id, err)
		}
		return nil
	})
}

func (w *Writer) writeRun(ctx context.Context, id string, steps iter.Seq2[StoredStep, error]) error {
	switch {
	case w.list == nil || w.list.byRun[id] == nil:
		return errors.New("no checkpoint of it has been written")
	case w.written[id]:
		return errors.New("it has been written already")
	}
	w.written[id] = true
	if err := w.create(stepsName(id)); err != nil {
		return err
	}
	tree := newStepTree(w.list.byRun[id])
	var kept []*keptBodies
	err := parallel.Each(ctx, runtime.GOMAXPROCS(0), numbered(steps), numberedStep.weight, encodeStep,
		func(step encodedStep) error {
			tree.add(step.chainHash)
			if step.kept != nil {
				kept = append(kept, step.kept)
			}
			return w.writeLine(step.line)
		})
	if err != nil {
		return err
	}
	if err := tree.check(); err != nil {
		return err
	}
	return w.writeBodies(ctx, id, kept)
}

// A numberedStep is a step, or why it could not be had.
type numberedStep struct {
	StoredStep
	number int64
	err    error
}

// weight is that of a proof with its line. Only its two documents vary much in size.
func (s numberedStep) weight() int {
	const usual = 16 << 10
	if s.Proof == nil {
		return usual
	}
	request, response := s.Proof.UnverifiedSides()
	return usual + 2*(len(request.Data)+len(response.Data))
}

// numbered ends at the first error.
func numbered(steps iter.Seq2[StoredStep, error]) iter.Seq[numberedStep] {
	return func(yield func(numberedStep) bool) {
		var number int64
		for step, err := range steps {
			number++
			if !yield(numberedStep{step, number, err}) || err != nil {
				return
			}
		}
	}
}

type encodedStep struct {
	line      []byte
	chainHash digest.Hash
	kept      *keptBodies // nil for a step with no place to look for bodies
}

func encodeStep(_ context.Context, step numberedStep) (encoded encodedStep, err error) {
	if step.err != nil {
		return encoded, step.err
	}
	if step.Proof == nil {
		line := fmt.Appendf(nil, `{"withheld":%q}`, digest.Prefixed(step.Withheld))
		return encodedStep{line: line, chainHash: step.Withheld}, nil
	}
	public, err := step.Proof.PublicExcept("buyer_fingerprint")
	if err == nil {
		encoded.line, err = encodeLine(public)
	}
	if err != nil {
		return encoded, fmt.Errorf("step %d: %w", step.number, err)
	}
	encoded.chainHash = digest.Hash(public.ChainHash())
	if step.Bodies != nil {
		_, response, recorded := readSides(step.Proof.UnverifiedSides())
		encoded.kept = &keptBodies{step.number, step.Proof.ID(), step.Bodies, recorded, isInterrupted(response)}
	}
	return encoded, nil
}

// Close ends the file, which must show at least one run. It does not close the underlying writer.
func (w *Writer) Close() error {
	err := w.do(func() error {
		if len(w.written) == 0 {
			return errors.New("a run file must show at least one run")
		}
		return w.zip.Close()
	})
	w.err = cmp.Or(err, fs.ErrClosed)
	return err
}
