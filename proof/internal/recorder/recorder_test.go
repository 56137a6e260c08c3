package recorder

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/privatefile"
	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/proof/event"
	"github.com/proofkit/proofkit/proof/exchange"
	"github.com/proofkit/proofkit/proof/issue"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A rig is a recorder whose one intent is a fake.
type rig struct {
	*Recorder
	t   *testing.T
	dir string // of the bodies, if they are kept

	begun       issue.Call
	sealed      []issue.Outcome
	filesAtSeal []string
}

func newRig(t *testing.T, keep bool) *rig {
	r := &rig{t: t}
	opts := Options{Issuer: new(issue.Issuer), TempDir: t.TempDir()}
	if keep {
		r.dir = t.TempDir()
		opts.Keep = must(OpenDirectory(r.dir)).Keep
	}
	r.Recorder = New(opts)
	r.begin = func(_ context.Context, call issue.Call) (intent, error) {
		r.begun = call
		return r, nil
	}
	t.Cleanup(func() {
		if r.inFlight.Load() != 0 || r.memory.spooled.Load() != 0 {
			t.Errorf("%d calls and %d bytes are still counted", r.inFlight.Load(), r.memory.spooled.Load())
		}
	})
	return r
}

func (r *rig) ID() string { return "id" }

func (r *rig) CutOff() context.Context { return context.Background() }

func (r *rig) Seal(_ context.Context, outcome issue.Outcome) (*proof.Proof, error) {
	r.sealed = append(r.sealed, outcome)
	if r.dir != "" {
		r.filesAtSeal = names(r.dir)
	}
	return new(proof.Proof), nil
}

func names(dir string) (list []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		list = append(list, entry.Name())
	}
	return list
}

// start begins a call with a whole request.
func (r *rig) start(request string) *Call {
	call := must(r.Admit(r.t.Context(), Description{}))
	r.t.Cleanup(call.Close)
	write(r.t, call.RequestBody(Format{}), request).Finish(true)
	check(r.t, call.Begin())
	return call
}

func write(t *testing.T, body *Body, text string) *Body {
	for chunk := range slices.Chunk([]byte(text), 10_007) {
		check(t, body.Write(chunk))
	}
	return body
}

func isSumOf(hash *digest.Hash, text string) bool {
	return hash != nil && *hash == digest.Sum([]byte(text))
}

func reasonOf(err error) event.Reason {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal.Reason
	}
	return ""
}

func TestBodiesAreKeptBeforeTheSeal(t *testing.T) {
	for _, response := range []string{"", strings.Repeat("long ", keptInMemory)} {
		r := newRig(t, true)
		call := r.start("request")
		if !isSumOf(r.begun.Request.Bytes, "request") || r.begun.BodyDir != r.dir {
			t.Errorf("the intent is %+v", r.begun)
		}
		write(t, call.ResponseBody(Format{}), response).Finish(true)
		result := call.Seal(Outcome{Status: 200})
		if result.BodiesLost != nil || !slices.Equal(r.filesAtSeal, []string{"id.request", "id.response"}) {
			t.Fatalf("at the seal there were %v (%v)", r.filesAtSeal, result.BodiesLost)
		}
		if kept := must(os.ReadFile(filepath.Join(r.dir, "id.response"))); string(kept) != response {
			t.Errorf("kept %d bytes of %d", len(kept), len(response))
		}
	}
}

func TestCloseSealsExactlyOnce(t *testing.T) {
	r := newRig(t, true)
	call := r.start("request")
	call.Close()
	call.Close()
	call.Seal(Outcome{Status: 200})
	if len(r.sealed) != 1 || r.sealed[0].Response.Unanswered != exchange.NoResponse || len(r.filesAtSeal) != 2 {
		t.Errorf("sealed %+v, with the files %v", r.sealed, r.filesAtSeal)
	}
}

func TestRefusedCallLeavesNothing(t *testing.T) {
	for cause, want := range map[error]event.Reason{
		issue.ErrInvalidCall: event.InvalidCall, issue.ErrRunEnded: event.RunEnded,
		issue.ErrClosed: event.StoreUnavailable,
	} {
		r := newRig(t, true)
		r.begin = func(context.Context, issue.Call) (intent, error) { return nil, cause }
		call := must(r.Admit(t.Context(), Description{}))
		err := call.Begin()
		call.Close()
		if reasonOf(err) != want || len(r.sealed) > 0 || len(names(r.dir)) > 0 {
			t.Errorf("%v: got %v, sealed %v, and left %v", cause, err, r.sealed, names(r.dir))
		}
	}
}

func TestSavingIsRetried(t *testing.T) {
	for _, repaired := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, true)
			call := r.start("request")
			obstacle := filepath.Join(r.dir, "id.response")
			check(t, os.Mkdir(obstacle, 0o700))
			if repaired {
				time.AfterFunc(5*time.Second, func() { os.Remove(obstacle) })
			}
			write(t, call.ResponseBody(Format{}), "response").Finish(true)
			result := call.Seal(Outcome{Status: 200})
			call.Close()
			if (result.BodiesLost == nil) != repaired || r.sealed[0].BodiesLost == repaired || len(names(r.dir)) != 2 {
				t.Errorf("repaired: %v; got %+v, and left %v", repaired, result, names(r.dir))
			}
		})
	}
}

func TestNoDigestOfBytesThatNobodyHas(t *testing.T) {
	for _, left := range []bool{false, true} {
		r := newRig(t, true)
		call := r.start("request")
		check(t, os.RemoveAll(r.dir))
		write(t, call.ResponseBody(Format{}), "response").Finish(true)
		abandoned := make(chan struct{})
		if left {
			close(abandoned)
		}
		call.Seal(Outcome{Status: 200, Abandoned: abandoned})
		if got := r.sealed[0]; !got.BodiesLost || isSumOf(got.Response.Bytes, "response") == left {
			t.Errorf("the caller left: %v; sealed %+v", left, got)
		}
	}
}

func TestWithoutMemory(t *testing.T) {
	text := `{"b": "` + strings.Repeat("x", 100_000) + `", "a": 1}`
	canonical := `{"a":1,"b":"` + strings.Repeat("x", 100_000) + `"}`
	r := newRig(t, false)
	onDisk, nowhere := r.start(""), r.start("")
	r.memory.reserve(spoolBudget)
	defer r.memory.release(spoolBudget)

	body := write(t, onDisk.ResponseBody(Format{JSON: true}), text)
	raw := make([]byte, len(text))
	must(body.spool.file.(*tempFile).file.ReadAt(raw, 0))
	middle := make([]byte, 7)
	must(body.spool.ReadAt(middle, int64(len(text)-len(middle))))
	if bytes.Contains(raw, []byte("xxxxxxxx")) || string(middle) != `"a": 1}` {
		t.Errorf("the temporary file is not encrypted, or ends in %q", middle)
	}
	body.Finish(true)
	if !isSumOf(body.digest.JSON, canonical) {
		t.Errorf("from a file: got %+v", body.digest)
	}

	check(t, os.RemoveAll(r.tempDir))
	body = write(t, nowhere.ResponseBody(Format{JSON: true}), text)
	body.Finish(true)
	if !isSumOf(body.digest.Bytes, text) || body.truncated {
		t.Errorf("with no room at all: got %+v", body.digest)
	}
	if checkFreeSpace(r.tempDir, 1) == nil {
		t.Skip("this system does not report free space")
	}
	if _, err := r.Admit(t.Context(), Description{}); reasonOf(err) != event.Overloaded {
		t.Errorf("a new call got %v", err)
	}
	if checkFreeSpace(t.TempDir(), math.MaxInt64) == nil {
		t.Error("a disk has endless room")
	}
}

func TestCallsFitTheDescriptors(t *testing.T) {
	for descriptors, want := range map[int]int{20: 1, 256: 32, 1024: 160, math.MaxInt32: maxCalls} {
		if got := callsFor(descriptors); got != want {
			t.Errorf("%d descriptors allow %d calls, want %d", descriptors, got, want)
		}
	}
}

func TestOnlyDeadPartialsAreRemoved(t *testing.T) {
	dir := t.TempDir()
	live := must(createPartial(dir))
	defer live.discard()
	for _, name := range []string{privatefile.Partial + "dead", "id.request"} {
		check(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	must(OpenDirectory(dir))
	if got := names(dir); !slices.Equal(got, []string{filepath.Base(live.Name()), "id.request"}) {
		t.Errorf("left %v", got)
	}
}

func TestOnlyTheDirectorysOwnKeepIsRecognized(t *testing.T) {
	first, second := must(OpenDirectory(t.TempDir())), must(OpenDirectory(t.TempDir()))
	if directoryOf(first.Keep) != first || directoryOf(second.Keep) != second {
		t.Error("a directory was not found")
	}
	wrapper := func(ctx context.Context, p *proof.Proof, request, response io.Reader) error {
		t.Error("the user's function was called")
		return first.Keep(ctx, p, request, response)
	}
	if directoryOf(wrapper) != nil || directoryOf(nil) != nil {
		t.Error("another function passed for a directory's")
	}
}
