package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"reflect"
	"time"

	"github.com/proofkit/proofkit/anchor"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/ctxio"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/zipfile"
	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/proof/exchange"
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

	// witnesses is those of the last proof that was written.
	witnesses     anchor.Witnesses
	witnessesJSON []byte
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
	return w.writeProof(public)
}

// writeProof writes one line. Most of it is the witnesses, which are encoded once for each batch.
func (w *Writer) writeProof(public *proof.Proof) error {
	line, err := public.WithWitnesses(anchor.Witnesses{}).MarshalJSON()
	if err != nil {
		return err
	}
	if witnesses := public.Witnesses(); !reflect.DeepEqual(witnesses, w.witnesses) {
		if w.witnessesJSON, err = jsonio.Marshal(witnesses); err != nil {
			return err
		}
		w.witnesses = witnesses
	}
	var rest []byte
	if len(w.witnessesJSON) > len("{}") { // join the two objects
		line[len(line)-1] = ','
		rest = w.witnessesJSON[1:]
	}
	if len(line)+len(rest) >= jsonio.MaxDocument {
		return jsonio.TooLarge(jsonio.MaxDocument)
	}
	for _, part := range [...][]byte{line, rest, []byte("\n")} {
		if _, err := w.zip.Write(part); err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) create(name string) error {
	if w.zip.Entries() == maxEntries {
		return ErrTooManyEntries
	}
	return w.zip.Create(name)
}

// A keptBodies is what is needed to write a step's bodies once the list of steps is complete.
type keptBodies struct {
	number      int64
	proofID     string
	dir         fs.FS
	recorded    [len(sides)]recordedBody
	interrupted bool
}

// WriteRun writes the steps of a run in the order of its tree, and then their
// bodies. Each step opens every field but the buyer's fingerprint.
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
	for step, err := range steps {
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		chainHash, err := w.writeStep(step)
		if err != nil {
			return fmt.Errorf("step %d: %w", tree.size()+1, err)
		}
		tree.add(chainHash)
		if step.Proof != nil && step.Bodies != nil {
			kept = append(kept, keptBodiesOf(tree.size(), step))
		}
	}
	if err := tree.check(); err != nil {
		return err
	}
	promised := lastOf(w.list.byRun[id]).Bodies
	for _, k := range kept {
		for _, s := range sides {
			if err := w.writeBody(ctx, id, k, s, promised); err != nil {
				return fmt.Errorf("the %v of %s: %w", s, k.proofID, err)
			}
		}
	}
	return nil
}

func (w *Writer) writeStep(step StoredStep) (chainHash digest.Hash, err error) {
	if step.Proof == nil {
		_, err := fmt.Fprintf(w.zip, "{\"withheld\":%q}\n", digest.Prefixed(step.Withheld))
		return step.Withheld, err
	}
	public, err := step.Proof.PublicExcept("buyer_fingerprint")
	if err != nil {
		return digest.Hash{}, err
	}
	return digest.Hash(public.ChainHash()), w.writeProof(public)
}

func keptBodiesOf(number int64, step StoredStep) *keptBodies {
	_, response, recorded := readSides(step.Proof.UnverifiedSides())
	return &keptBodies{number, step.Proof.ID(), step.Bodies, recorded, isInterrupted(response)}
}

// writeBody writes a body if it is the recorded one.
func (w *Writer) writeBody(ctx context.Context, run string, k *keptBodies, s side, promised bool) error {
	recorded := k.recorded[s]
	if recorded.hasNoDigest() {
		return nil
	}
	const likelySize = 2 << 10
	body, err := loadBody(s, recorded, likelySize, func() (io.ReadCloser, error) {
		file, err := k.dir.Open(k.proofID + "." + s.String())
		return ctxio.NewReader(ctx, file), err
	})
	if err == nil {
		err = recorded.match(s, body.comparable())
	}
	missing := errors.Is(err, fs.ErrNotExist)
	overLimit := errors.Is(err, jsonio.ErrTooLarge) || errors.Is(err, jsonio.ErrTooDeep)
	switch {
	case missing && (!promised || k.interrupted || !recorded.isDue()):
		return nil
	case missing || overLimit || errors.Is(err, exchange.ErrMismatch) || errors.Is(err, errUncovered):
		if w.OnBodyLeftOut != nil {
			w.OnBodyLeftOut(k.proofID, fmt.Errorf("the %v body is left out: %w", s, err))
		}
		return nil
	case err != nil:
		return err
	}
	if err := w.create(bodyName(run, k.number, s)); err != nil {
		return err
	}
	_, err = body.WriteTo(w.zip)
	return err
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
