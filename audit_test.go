package proofkit_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/check"
	pt "github.com/proofkit/proofkit/internal/prooftest"
)

func audit(t *testing.T, v *proofkit.Verifier, inputs iter.Seq[proofkit.Input]) (reports []*check.Report) {
	for report, err := range v.Audit(t.Context(), inputs) {
		reports = append(reports, pt.Must(report, err))
	}
	return reports
}

// repeat yields its input forever, and counts how often.
func repeat(in proofkit.Input, drawn *atomic.Int64) iter.Seq[proofkit.Input] {
	return func(yield func(proofkit.Input) bool) {
		for drawn.Add(1); yield(in); drawn.Add(1) {
			continue
		}
	}
}

func TestAuditKeepsOrderAndMarksDuplicates(t *testing.T) {
	owner := world.Proof("3.1")
	edited, pending := owner.With("seller", "b.example"), owner.With("batch_anchor", pt.Doc{"status": "pending"})
	documents := []struct {
		text      []byte
		want      string
		duplicate bool
	}{
		{edited.JSON(), "failed", false}, // so a forgery cannot make the real one a duplicate
		{pending.JSON(), "waiting", false},
		{owner.JSON(), "verified", false},
		{[]byte("<html>"), "malformed", false},
		{world.Proof("3.1").With("proof_id", owner["proof_id"]).JSON(), "verified", false},
		{pt.Public(owner).With("proof_id", "prf_renamed").JSON(), "verified", true},
		{edited.JSON(), "failed", false},
	}
	inputs := make([]proofkit.Input, 1200) // more than an audit holds at once
	for i := range inputs {
		inputs[i].Source = fmt.Sprint(i)
		if i < len(documents) {
			inputs[i].Document = documents[i].text
		}
	}
	reports := offline().Audit(t.Context(), slices.Values(inputs))
	for range 2 { // each run starts afresh
		i := 0
		for report, err := range reports {
			if err != nil || report.Source != fmt.Sprint(i) {
				t.Fatalf("report %d is %+v, %v", i, report, err)
			}
			if i < len(documents) {
				expect(t, report, documents[i].want)
				if report.Duplicate != documents[i].duplicate {
					t.Errorf("report %d: duplicate is %v", i, report.Duplicate)
				}
			}
			i++
		}
		if i != len(inputs) {
			t.Errorf("%d reports of %d inputs", i, len(inputs))
		}
	}
}

func TestAuditFetchesOnceABatchAndSideBySide(t *testing.T) {
	var inputs []proofkit.Input
	for range 4 {
		for _, text := range world.PublicBatch(20) {
			document := served(pt.ParseDoc(text)).JSON()
			inputs = append(inputs, proofkit.Input{Document: document, Source: fmt.Sprint(len(inputs))})
		}
	}
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int64
		v := inMemory(func(r *http.Request) (*http.Response, error) {
			time.Sleep(time.Duration(5-calls.Add(1)) * time.Second) // the first to be asked is the last to come
			return recorded(world.Log, r)
		})
		for range 2 {
			i, start := 0, time.Now()
			for _, report := range audit(t, v, slices.Values(inputs)) {
				expect(t, report, "verified transparency_log:pass")
				if report.Source != fmt.Sprint(i) {
					t.Fatalf("report %d is of input %s", i, report.Source)
				}
				i++
			}
			if took := time.Since(start); i != len(inputs) || calls.Load() != 4 || took > 5*time.Second {
				t.Fatalf("%d reports after %d calls and %v", i, calls.Load(), took)
			}
			time.Sleep(time.Hour)
		}
	})
}

// In the tests under synctest, a goroutine that is left behind or waits forever fails the test.

func TestAuditDoesNotWaitForTheNextInput(t *testing.T) {
	line := append(world.Proof("3.1").JSON(), '\n')
	synctest.Test(t, func(t *testing.T) {
		r, w := io.Pipe()
		next, stop := iter.Pull2(offline().Audit(t.Context(), proofkit.ReadStream("-", r)))
		defer stop()
		defer w.Close()
		for range 3 {
			go func() { pt.Must(w.Write(line)) }()
			report, _, _ := next()
			expect(t, report, "verified")
		}
	})
}

func TestAuditHoldsLittleAndStopsOnABreak(t *testing.T) {
	for most, size := range map[int64]int{2000: 0, 40: 1 << 20, 3: 40 << 20} {
		in := proofkit.Input{Document: make([]byte, size)}
		synctest.Test(t, func(t *testing.T) {
			var drawn atomic.Int64
			seen := 0
			for _, err := range offline().Audit(t.Context(), repeat(in, &drawn)) {
				synctest.Wait()
				seen++
				if seen == 2 || err != nil {
					break
				}
			}
			for _, err := range offline().BundleAll(t.Context(), repeat(proofkit.Input{}, new(atomic.Int64))) {
				seen++
				if seen == 4 || err != nil {
					break
				}
			}
			synctest.Wait()
			if drawn.Load() > most || seen != 4 {
				t.Errorf("%d inputs of %d bytes were drawn for %d results", drawn.Load(), size, seen)
			}
		})
	}
}

func TestACancelledAuditEndsWithItsCause(t *testing.T) {
	good, slow := inputOf(world.Proof("3.1")), inputOf(served(world.Proof("3.1")))
	cause := errors.New("interrupted")
	for _, after := range [][]proofkit.Input{{slow, good}, nil} { // while it waits for a log, and for an input
		synctest.Test(t, func(t *testing.T) {
			v := inMemory(func(r *http.Request) (*http.Response, error) {
				<-r.Context().Done()
				return nil, r.Context().Err()
			})
			ctx, cancel := context.WithTimeoutCause(t.Context(), time.Second, cause)
			defer cancel()
			inputs := func(yield func(proofkit.Input) bool) {
				slices.Values(append([]proofkit.Input{good}, after...))(yield)
				time.Sleep(time.Minute)
			}
			var got []string
			start := time.Now()
			for report, err := range v.Audit(ctx, inputs) {
				got = append(got, fmt.Sprint(report != nil, err))
			}
			for b, err := range v.BundleAll(ctx, inputs) {
				got = append(got, fmt.Sprint(b.Report != nil, err))
			}
			want := []string{"true <nil>", "false interrupted", "false interrupted"}
			if !slices.Equal(got, want) || time.Since(start) != time.Second {
				t.Errorf("got %q after %v, want %q", got, time.Since(start), want)
			}
			time.Sleep(time.Hour) // for the call and the input that were under way
		})
	}
}

func outcomes(t *testing.T, inputs iter.Seq[proofkit.Input]) string {
	var list []string
	for _, report := range audit(t, offline(), inputs) {
		list = append(list, filepath.Base(report.Source)+"="+string(report.Verdict))
	}
	return strings.Join(list, " ")
}

func TestReadingFilesAndStreams(t *testing.T) {
	owner := world.Proof("3.1")
	line := string(owner.JSON())
	indented := strings.ReplaceAll(line, `,"`, ",\r\n  \"")
	dir := t.TempDir()
	for name, text := range map[string]string{
		"a.JSON":        pt.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(indented)),
		"b.jsonl":       "\ufeff" + line + "\r\n\r\n{broken\n" + line,
		"c.json":        "[" + line + ", 1]",
		"d.json":        indented + indented,
		"e.json":        "",
		"f.json":        line + " trailing",
		"g.txt":         line,
		"h.json/i.json": line,
	} {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	stream := func(text string) iter.Seq[proofkit.Input] { return proofkit.ReadStream("-", strings.NewReader(text)) }
	for _, c := range []struct {
		inputs iter.Seq[proofkit.Input]
		want   string
	}{
		{proofkit.ReadPath(dir), "a.JSON=verified b.jsonl:1=verified b.jsonl:3=malformed " +
			"b.jsonl:4=verified c.json#1=verified c.json#2=malformed " +
			"d.json#1=verified d.json#2=verified e.json=malformed f.json=malformed i.json=verified"},
		{proofkit.ReadPath(filepath.Join(dir, "g.txt")), "g.txt=verified"},
		{proofkit.ReadPath(filepath.Join(dir, "missing.json")), "missing.json=malformed"},
		{stream(line + "\nnot JSON\n" + line), "-:1=verified -:2=malformed -:3=verified"},
		{stream(indented), "-=verified"},
		{proofkit.ReadStream("-", iotest.ErrReader(io.ErrClosedPipe)), "-=malformed"},
	} {
		if got := outcomes(t, c.inputs); got != c.want {
			t.Errorf(" got %s\nwant %s", got, c.want)
		}
	}
	for in := range proofkit.ReadPath(filepath.Join(dir, "missing.json")) {
		verify(t, offline(), in, "malformed unreadable | missing.json")
	}
	for stopAt := range 11 { // an iterator that goes on after a break panics
		for range proofkit.ReadPath(dir) {
			stopAt--
			if stopAt < 0 {
				break
			}
		}
	}
}
