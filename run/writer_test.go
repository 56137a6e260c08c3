package run_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"iter"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"testing/synctest"

	"github.com/proofkit/proofkit/internal/parallel"
	"github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/internal/runtest"
	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/proof/exchange"
	"github.com/proofkit/proofkit/run"
)

type Doc = prooftest.Doc

func newIssuer() *runtest.Issuer { return runtest.NewIssuer(prooftest.NewWorld()) }

func each[T any](list []T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for _, item := range list {
			if !yield(item, nil) {
				return
			}
		}
	}
}

// stored returns a run as a store holds it.
func stored(r *runtest.Run) (checkpoints []*proof.Proof, steps []run.StoredStep) {
	for _, c := range r.Checkpoints {
		checkpoints = append(checkpoints, prooftest.Must(proof.Parse(c.JSON())))
	}
	for _, step := range r.Steps {
		p := prooftest.Must(proof.Parse(step.Proof.JSON()))
		bodies := fstest.MapFS{}
		for extension, body := range map[string][]byte{".request": step.Request, ".response": step.Response} {
			if body != nil {
				bodies[p.ID()+extension] = &fstest.MapFile{Data: body}
			}
		}
		steps = append(steps, run.StoredStep{Proof: p, Bodies: bodies})
	}
	return checkpoints, steps
}

func write(tb testing.TB, w *run.Writer, id string, checkpoints []*proof.Proof, steps []run.StoredStep) error {
	tb.Helper()
	// The writer keeps its first error.
	_ = w.WriteCheckpoints(tb.Context(), each(checkpoints))
	_ = w.WriteRun(tb.Context(), id, each(steps))
	return w.Close()
}

// unzip reads a file with the standard library.
func unzip(t *testing.T, file []byte) runtest.Files {
	t.Helper()
	files := runtest.Files{}
	for _, f := range prooftest.Must(zip.NewReader(bytes.NewReader(file), int64(len(file)))).File {
		files[f.Name] = prooftest.Must(io.ReadAll(prooftest.Must(f.Open())))
	}
	return files
}

func TestWriter(t *testing.T) {
	issuer := newIssuer()
	r := runtest.NewRun("nightly")
	large := strings.Repeat("not JSON ", 300_000)
	unanswered := Doc{"unanswered": "no_response", "status": nil, "bytes_sha256": nil}
	issuer.Batch(r, Doc{"ended": "asked"},
		append(issuer.Calls(3), issuer.Call(`{}`, large), issuer.Call(`{}`, ``, nil, unanswered))...)
	r.Steps[1].Request = []byte(`{"edited":true}`)
	r.Steps[1].Response = nil
	checkpoints, steps := stored(r)
	steps[2] = run.StoredStep{Withheld: prooftest.ChainHash(r.Steps[2].Proof)}

	var out bytes.Buffer
	var leftOut []error
	w := run.NewWriter(&out)
	w.OnBodyLeftOut = func(_ string, err error) { leftOut = append(leftOut, err) }
	if err := write(t, w, r.ID, checkpoints, steps); err != nil {
		t.Fatal(err)
	}
	if len(leftOut) != 2 || !errors.Is(leftOut[0], exchange.ErrMismatch) || !errors.Is(leftOut[1], fs.ErrNotExist) {
		t.Errorf("left out: %v", leftOut)
	}
	report := run.Verify(t.Context(), zipped(out.Bytes()), optionsOf(issuer))
	if err := prooftest.Mismatch(report, "steps:pass complete:pass bodies:unavailable:body_missing"); err != nil {
		t.Error(err)
	}
	files := unzip(t, out.Bytes())
	if len(files) != 7 || string(files[r.Body(4, "response")]) != large {
		t.Errorf("got %d entries, want the list, the steps and five whole bodies", len(files))
	}
	lines := files.Lines(r.StepsName())
	if lines[0].Get("disclosed.transaction_id") == nil || lines[0].Get("request_data") == nil {
		t.Errorf("the first step is not opened: %s", lines[0].JSON())
	}
	if want := runtest.Withheld(r.Steps[2].Proof).JSON(); !bytes.Equal(lines[2].JSON(), want) {
		t.Errorf("the third step is %s, want %s", lines[2].JSON(), want)
	}
	for name, content := range files {
		for _, secret := range []string{"chain_data.buyer_fingerprint", "commitment_nonces.buyer_fingerprint"} {
			if bytes.Contains(content, []byte(r.Steps[0].Proof.Get(secret).(string))) {
				t.Errorf("%s gives away %s", name, secret)
			}
		}
	}
}

func TestWriterHoldsFewLargeSteps(t *testing.T) {
	const size = 200 << 10
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	issuer, r := newIssuer(), runtest.NewRun("large")
	issuer.Batch(r, Doc{}, issuer.Call(`{}`, `{}`, Doc{"target": "/" + strings.Repeat("a", size)}))
	checkpoints, steps := stored(r)
	synctest.Test(t, func(t *testing.T) {
		reader, stalled := io.Pipe()
		w := run.NewWriter(stalled)
		var drawn atomic.Int64
		go func() {
			_ = w.WriteCheckpoints(t.Context(), each(checkpoints)) // the writer keeps its first error
			_ = w.WriteRun(t.Context(), r.ID, func(yield func(run.StoredStep, error) bool) {
				for yield(steps[0], nil) {
					drawn.Add(1)
				}
			})
		}()
		synctest.Wait()
		if n := drawn.Load(); n == 0 || n*size > 2*parallel.MaxAheadBytes {
			t.Errorf("drew %d steps while the output was stalled", n)
		}
		reader.Close()
	})
}

func TestWriterKeepsEachProofsWitnesses(t *testing.T) {
	issuer := newIssuer()
	r := issuer.Run("", 2, 2)
	r.Steps[1].Proof = r.Steps[1].Proof.Without("timestamp_authority", "transparency_log")
	r.Steps[3].Proof = r.Steps[3].Proof.Without("transparency_log")
	checkpoints, steps := stored(r)
	var out bytes.Buffer
	if err := write(t, run.NewWriter(&out), r.ID, checkpoints, steps); err != nil {
		t.Fatal(err)
	}
	var want []byte
	for _, step := range steps {
		public := prooftest.Must(step.Proof.PublicExcept("buyer_fingerprint"))
		want = append(append(want, prooftest.Must(public.MarshalJSON())...), '\n')
	}
	if got := unzip(t, out.Bytes())[r.StepsName()]; !bytes.Equal(got, want) {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestWriterRefusesWhatWouldFail(t *testing.T) {
	issuer := newIssuer()
	r := issuer.Run("nightly", 2, 2)
	checkpoints, steps := stored(r)
	issuer.Number = 0
	twins, _ := stored(issuer.Run("other", 1))
	for _, c := range []struct {
		want        string
		checkpoints []*proof.Proof
		steps       []run.StoredStep
	}{
		{"lists 4 steps, and the file has 3", checkpoints, steps[:3]},
		{"in steps 3 to 4", checkpoints, []run.StoredStep{steps[0], steps[1], steps[3], steps[2]}},
		{"ends the run after 4 steps", checkpoints, slices.Concat(steps, steps[:1])},
		{"no checkpoint of it", twins, steps},
		{"have the number 1", slices.Concat(checkpoints, twins), steps},
		{"is missing", []*proof.Proof{steps[0].Proof}, steps},
	} {
		err := write(t, run.NewWriter(io.Discard), r.ID, c.checkpoints, c.steps)
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
	if run.NewWriter(io.Discard).Close() == nil {
		t.Error("a file with no run was written")
	}
}
