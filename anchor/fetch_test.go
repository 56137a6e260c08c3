package anchor_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/proofkit/proofkit/anchor"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/commit/digest"
	pt "github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/rekor/rekortest"
)

// hosts answers in memory, so that nothing is dialled and a test can run on a fake clock.
type hosts struct {
	handlers map[string]http.Handler
	mu       sync.Mutex
	calls    []time.Time
}

func (h *hosts) client() *http.Client { return &http.Client{Transport: h} }

func (h *hosts) RoundTrip(r *http.Request) (*http.Response, error) {
	h.mu.Lock()
	h.calls = append(h.calls, time.Now())
	h.mu.Unlock()
	handler, ok := h.handlers[r.URL.Host]
	if !ok {
		return nil, errors.New("no route")
	}
	recorder := httptest.NewRecorder()
	handler.ServeHTTP(recorder, r)
	return recorder.Result(), nil
}

func (h *hosts) wantCalls(t *testing.T, want int) {
	t.Helper()
	if len(h.calls) != want {
		t.Errorf("%d calls, want %d", len(h.calls), want)
	}
}

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

// unfetched returns the witnesses of h without their entry, and that entry.
func unfetched(h digest.Hash) (anchor.Witnesses, pt.Doc) {
	d := world.Witnesses(h)
	return witnessesOf(d.Without("transparency_log.entry")), d.Get("transparency_log.entry").(pt.Doc)
}

func TestFetchedEntries(t *testing.T) {
	w, entry := unfetched(hash)
	other, _ := unfetched(otherHash)
	network := &hosts{handlers: map[string]http.Handler{
		"log.test":     world.Log,
		"empty.test":   stranger.Log,
		"lying.test":   answer(200, string(entry.With("integratedTime", 1).JSON())),
		"mangled.test": answer(200, string(entry.With("logIndex", "1").JSON())),
	}}
	const down = "transparency_log:unavailable:log_unreachable"
	for names, want := range map[string]string{
		"log":        "transparency_log:pass",
		"empty log":  "transparency_log:pass",
		"down log":   "transparency_log:pass",
		"empty":      "transparency_log:unavailable:entry_not_found",
		"down":       down + " | no route",
		"down empty": down,
		"empty down": down,
		"lying":      down + " | the log's answer is not valid",
		"mangled":    down,
		"lying log":  "transparency_log:pass",
	} {
		var urls []string
		for name := range strings.FieldsSeq(names) {
			urls = append(urls, "https://"+name+".test")
		}
		t.Run(names, func(t *testing.T) {
			expect(t, anchor.NewVerifier(logsAt(urls...), false, network.client()), hash, w, want)
		})
	}
	expect(t, anchor.NewVerifier(logsAt(""), false, network.client()), hash, w,
		"transparency_log:unavailable:unknown_log | no url")

	trusted := logsAt("https://log.test")
	v := anchor.NewVerifier(trusted, false, network.client())
	expect(t, v, otherHash, other, "transparency_log:pass")
	expect(t, v, hash, other, "transparency_log:fail:witness_of_other_hash")
	other.Log.LogIndex = new(int64(0))
	expect(t, v, otherHash, other, "transparency_log:fail:entry_mismatch")
	trusted = logsAt("https://log.test")
	trusted.Logs[0].Key = stranger.Log.Trust().Key
	expect(t, anchor.NewVerifier(trusted, false, network.client()), hash, w, "transparency_log:unavailable:unknown_log")
	trusted = logsAt("https://log.test")
	trusted.Logs[0].RetiredAt = pt.SealedAt
	expect(t, anchor.NewVerifier(trusted, false, network.client()), hash, w, "transparency_log:fail:key_outside_window")
}

func TestNo404FailsADocument(t *testing.T) {
	w, _ := unfetched(hash)
	for _, body := range []string{"", "404 page not found", `{"code":404}`, "<html></html>"} {
		network := &hosts{handlers: map[string]http.Handler{"log.test": answer(404, body)}}
		v := anchor.NewVerifier(logsAt("https://log.test"), false, network.client())
		if f := expect(t, v, hash, w, "timestamp:pass"); f.Log.Status != check.StatusUnavailable {
			t.Errorf("%q: got %+v", body, f.Log)
		}
	}
}

// Anyone can submit the body of an entry to a second log, which then signs another index and time for it.
func TestACopyInAnotherLogFailsNothing(t *testing.T) {
	w, entry := unfetched(hash)
	second := pt.Must(rekortest.New(rekortest.Options{}))
	body := pt.Must(base64.StdEncoding.DecodeString(entry.Get("body").(string)))
	copied := pt.Must(second.Add(body, pt.LoggedAt.Add(time.Hour)))
	network := &hosts{handlers: map[string]http.Handler{
		"copy.test": answer(200, string(copied.JSON)),
		"log.test":  world.Log,
	}}
	verifier := func(logURL string, retired time.Time) *anchor.Verifier {
		trusted := logsAt("https://copy.test", logURL)
		trusted.Logs[0].Key, trusted.Logs[0].RetiredAt = second.Trust().Key, retired
		return anchor.NewVerifier(trusted, false, network.client())
	}
	long := w.Log.UUID
	for _, uuid := range []string{long, long[16:]} {
		w.Log.UUID = uuid
		for _, retired := range []time.Time{{}, pt.SealedAt} {
			expect(t, verifier("https://log.test", retired), hash, w, "transparency_log:pass")
			expect(t, verifier("https://down.test", retired), hash, w,
				"transparency_log:unavailable:log_unreachable | copy")
		}
	}
	w.Log.UUID, w.Log.LogIndex = long, new(int64(0))
	expect(t, verifier("https://log.test", time.Time{}), hash, w, "transparency_log:fail:entry_mismatch")
}

func TestAnUnverifiedAnswerExpires(t *testing.T) {
	w, entry := unfetched(hash)
	for want, first := range map[string]http.Handler{
		"entry_not_found":             answer(404, "{}"),
		"log_unreachable | 503":       answer(503, ""),
		"log_unreachable | not valid": answer(200, string(entry.With("integratedTime", 1).JSON())),
	} {
		synctest.Test(t, func(t *testing.T) {
			network := &hosts{handlers: map[string]http.Handler{"log.test": first}}
			v := anchor.NewVerifier(logsAt("https://log.test", "https://log.test"), false, network.client())
			for range 3 {
				expect(t, v, hash, w, want)
			}
			network.wantCalls(t, 1)
			network.handlers["log.test"] = world.Log
			for range 2 {
				time.Sleep(2 * time.Minute)
				expect(t, v, hash, w, "transparency_log:pass")
			}
			network.wantCalls(t, 2)
		})
	}
}

func TestCallersShareAFetchAndCancelIndependently(t *testing.T) {
	w, _ := unfetched(hash)
	synctest.Test(t, func(t *testing.T) {
		network := &hosts{handlers: map[string]http.Handler{"log.test": http.HandlerFunc(func(w http.ResponseWriter,
			r *http.Request) {
			time.Sleep(5 * time.Second)
			if r.Context().Err() == nil {
				world.Log.ServeHTTP(w, r)
			}
		})}}
		v := anchor.NewVerifier(logsAt("https://log.test"), false, network.client())
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if f, err := v.Verify(ctx, hash, w, anchor.AnySubmitter); err != nil ||
			f.Log.Reason != check.ReasonLogUnreachable {
			t.Errorf("got %+v, %v", f.Log, err)
		}
		var all sync.WaitGroup
		for range 50 {
			all.Go(func() { expect(t, v, hash, w, "transparency_log:pass") })
		}
		all.Wait()
		network.wantCalls(t, 1)
	})
}

func TestEmbed(t *testing.T) {
	w, _ := unfetched(hash)
	network := &hosts{handlers: map[string]http.Handler{"log.test": world.Log}}
	online := anchor.NewVerifier(logsAt("https://log.test"), false, network.client())
	offline := anchor.NewVerifier(logsAt("https://log.test"), true, network.client())
	embedded := pt.Must(online.Embed(t.Context(), w))
	expect(t, offline, hash, embedded, "timestamp:pass transparency_log:pass")
	if w.Log.Entry != nil || pt.Must(offline.Embed(t.Context(), w)) != w {
		t.Error("only the copy that was made online has the entry")
	}
	down := anchor.NewVerifier(logsAt("https://down.test"), false, network.client())
	for _, portable := range []anchor.Witnesses{embedded, {}} {
		if same, err := down.Embed(t.Context(), portable); err != nil || same != portable {
			t.Errorf("got %+v, %v", same, err)
		}
	}
	network.wantCalls(t, 1)
	if same, err := down.Embed(t.Context(), w); err == nil || same != w {
		t.Errorf("got %+v, %v", same, err)
	}
}

func TestUnverifiedAnswersAreBounded(t *testing.T) {
	w, entry := unfetched(hash)
	synctest.Test(t, func(t *testing.T) {
		network := &hosts{handlers: map[string]http.Handler{"log.test": answer(404, "{}")}}
		v := anchor.NewVerifier(logsAt("https://log.test"), false, network.client())
		const many = 1500
		for i := range many + 1 { // the last is the first again
			expect(t, v, hash, anchor.Witnesses{Log: &anchor.LogEntry{UUID: fmt.Sprintf("%064x", i%many)}},
				"entry_not_found")
		}
		network.wantCalls(t, many+1)

		network.handlers["log.test"] = answer(200,
			string(entry.With("verification.signedEntryTimestamp", make([]byte, 20<<10)).JSON()))
		expect(t, v, hash, w, "log_unreachable")
		expect(t, v, hash, w, "log_unreachable")
		network.wantCalls(t, many+3)
	})
}
