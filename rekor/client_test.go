package rekor_test

import (
	"bytes"
	"context"
	"crypto"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sigstore/sigstore/pkg/cryptoutils"

	"github.com/proofkit/proofkit/internal/web"
	"github.com/proofkit/proofkit/rekor"
	"github.com/proofkit/proofkit/rekor/internal/wire"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func (f *fixture) client(t *testing.T, handler http.HandlerFunc) *rekor.Client {
	return &rekor.Client{URL: serve(t, handler) + "/", Logs: f.trusted}
}

func answer(status int, format string, args ...any) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprintf(w, format, args...)
	}
}

func TestSubmitAndFetch(t *testing.T) {
	f := newFixture()
	client := f.client(t, f.log.ServeHTTP)
	entry, record, err := client.Submit(t.Context(), f.proposal)
	if err != nil || len(entry.UUID) != 80 || !record.HasUUID(entry.UUID) {
		t.Fatalf("got %v, %v, %v", entry, record, err)
	}
	expect(t, passes, entry.JSON, f.trusted)
	for _, uuid := range []string{entry.UUID, entry.UUID[16:]} {
		fetched := must(client.Fetch(t.Context(), uuid))
		if r := expect(t, passes, fetched.JSON, f.trusted); fetched.UUID != entry.UUID || r.Index != record.Index {
			t.Errorf("fetched %s, %+v", fetched.UUID, r)
		}
	}
	if _, err := client.Fetch(t.Context(), sum.String()); !errors.Is(err, rekor.ErrNotFound) || web.Temporary(err) {
		t.Errorf("an entry that is not there: %v", err)
	}
}

func TestFetchKeepsOnlyTheEntry(t *testing.T) {
	f := newFixture()
	entry := f.entry()
	client := f.client(t, answer(http.StatusOK, "{\n %q: {\"attestation\": {}, %s\n}", entry.UUID, entry.JSON[1:]))
	if got := must(client.Fetch(t.Context(), entry.UUID)); !bytes.Equal(got.JSON, entry.JSON) {
		t.Errorf("got %s", got.JSON)
	}
}

func TestRetryAfterALostReplyGetsTheSameEntry(t *testing.T) {
	f := newFixture()
	var calls atomic.Int32
	client := f.client(t, func(w http.ResponseWriter, r *http.Request) {
		switch calls.Add(1) {
		case 1: // the log takes the entry, and its reply is lost
			f.log.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		case 3, 4: // after the 409, the entry is still on its way into the tree
			w.WriteHeader(http.StatusNotFound)
		default:
			f.log.ServeHTTP(w, r)
		}
	})
	for attempt := range 2 {
		if _, _, err := client.Submit(t.Context(), f.proposal); err == nil || !web.Temporary(err) ||
			errors.Is(err, rekor.ErrNotFound) {
			t.Fatalf("attempt %d: %v", attempt, err)
		}
	}
	entry, _, err := client.Submit(t.Context(), f.proposal)
	if err != nil || entry.UUID != f.entry().UUID {
		t.Fatalf("got %v, %v", entry, err)
	}
}

func TestOnlyTheUUIDIsTakenFromLocation(t *testing.T) {
	f := newFixture()
	uuid := f.entry().UUID
	twin := must(f.log.Add(must(rekor.Sign(f.key, sum)), noon))
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the client followed Location") })
	for name, location := range map[string]string{
		"none":           "",
		"another server": elsewhere + wire.EntriesPath + "/" + uuid,
		"with a query":   "/x/" + uuid + "?a=/b",
		"another route":  "../../publicKey",
		"another entry":  wire.EntriesPath + "/" + twin.UUID,
		"no such entry":  wire.EntriesPath + "/" + sum.String(),
	} {
		t.Run(name, func(t *testing.T) {
			client := f.client(t, func(w http.ResponseWriter, r *http.Request) {
				if r.Method == http.MethodPost {
					w.Header().Set("Location", location)
					w.WriteHeader(http.StatusConflict)
					return
				}
				if err := rekor.CheckUUID(strings.TrimPrefix(r.RequestURI, wire.EntriesPath+"/")); err != nil {
					t.Error(err)
				}
				f.log.ServeHTTP(w, r)
			})
			// The log hashes its own spelling of a proposal, not the one that was sent.
			respelled := bytes.ReplaceAll(f.proposal, []byte(":"), []byte(": "))
			if entry, _, err := client.Submit(t.Context(), respelled); err != nil || entry.UUID != uuid {
				t.Errorf("got %v, %v", entry, err)
			}
		})
	}
}

func TestBadAnswersAreErrorsOfTheService(t *testing.T) {
	f := newFixture()
	entry := f.entry()
	twin := must(f.log.Add(must(rekor.Sign(f.key, sum)), noon))
	for name, c := range map[string]struct {
		handler   http.HandlerFunc
		message   string
		temporary bool
	}{
		"another entry":             {answer(200, "{%q:%s}", twin.UUID, twin.JSON), "another entry", true},
		"another entry, bare":       {answer(200, "%s", twin.JSON), "another entry", true},
		"another body, same UUID":   {answer(200, "{%q:%s}", entry.UUID, twin.JSON), "does not hash", true},
		"no entry":                  {answer(200, "{}"), "no entry", true},
		"wrong type":                {answer(200, `{"body":1}`), "unreadable", true},
		"HTML":                      {answer(200, "<html>Sign in</html>"), "HTML", true},
		"HTML 404 from a gateway":   {answer(404, "<html>No route</html>"), "gateway", false},
		"HTML 502":                  {answer(502, "<html>Bad gateway</html>"), "502", true},
		"429":                       {answer(429, "slow down"), "rate limit", true},
		"400 that drives terminals": {answer(400, `{"message":"no\n\u001b[2J"}`), "400", false},
		"endless body": {func(w http.ResponseWriter, _ *http.Request) {
			for err := error(nil); err == nil; {
				_, err = w.Write(make([]byte, 1<<16))
			}
		}, "limit", true},
	} {
		t.Run(name, func(t *testing.T) {
			client := f.client(t, c.handler)
			_, fetchErr := client.Fetch(t.Context(), entry.UUID)
			_, _, submitErr := client.Submit(t.Context(), f.proposal)
			for _, err := range []error{fetchErr, submitErr} {
				if classify(err) != fails || errors.Is(err, rekor.ErrNotFound) ||
					!strings.Contains(err.Error(), c.message) || web.Temporary(err) != c.temporary {
					t.Errorf("got %v, want %q with temporary %v", err, c.message, c.temporary)
				}
				checkMessage(t, err)
			}
		})
	}
}

func TestSubmitVerifiesOnReceipt(t *testing.T) {
	f := newFixture()
	backdated := f.edited(func(e *wire.Entry, _ *wire.InclusionProof) { *e.IntegratedTime-- })
	for want, handler := range map[outcome]http.HandlerFunc{
		fails:   answer(http.StatusCreated, "{%q:%s}", f.entry().UUID, backdated),
		unknown: newFixture().log.ServeHTTP,
	} {
		if entry, _, err := f.client(t, handler).Submit(t.Context(), f.proposal); classify(err) != want || entry != nil {
			t.Errorf("got %v, %v, want %s", entry, err, want)
		}
	}
}

func TestSubmitTakesOnlyItsOwnEntry(t *testing.T) {
	f := newFixture()
	for name, change := range map[string]func(*wire.Rekord){
		"algorithm": func(r *wire.Rekord) { r.Hash, r.Sum = crypto.SHA512, make([]byte, 64) },
		"digest":    func(r *wire.Rekord) { r.Sum[0] ^= 1 },
		"key":       func(r *wire.Rekord) { r.KeyPEM = must(cryptoutils.MarshalPublicKeyToPEM(newKey().Public())) },
		"body":      func(r *wire.Rekord) { r.Sum = nil },
	} {
		other := must(wire.ParseRekord(f.proposal))
		change(other)
		client := f.client(t, answer(http.StatusCreated, "%s", f.logged(must(other.Body()))))
		if _, _, err := client.Submit(t.Context(), f.proposal); err == nil ||
			!strings.Contains(err.Error(), "than the one submitted") {
			t.Errorf("another %s: %v", name, err)
		}
	}
}

func TestOnlyAConflictIsFollowedByAFetch(t *testing.T) {
	f := newFixture()
	client := f.client(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost {
			t.Errorf("sent %s %s", r.Method, r.URL)
		}
		w.WriteHeader(http.StatusBadRequest)
	})
	if _, _, err := client.Submit(t.Context(), f.proposal); web.Status(err) != http.StatusBadRequest {
		t.Errorf("got %v", err)
	}
}

func TestRetryAfterReachesTheCaller(t *testing.T) {
	f := newFixture()
	client := f.client(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "7")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	if _, _, err := client.Submit(t.Context(), f.proposal); web.RetryAfter(err) != 7*time.Second {
		t.Errorf("got %v", err)
	}
}

func TestBadCallsSendNothing(t *testing.T) {
	f := newFixture()
	client := f.client(t, func(_ http.ResponseWriter, r *http.Request) { t.Errorf("sent %s %s", r.Method, r.URL) })
	for _, uuid := range []string{"", "../publicKey", strings.ToUpper(sum.String()),
		sum.String()[:30] + "/" + sum.String()[31:]} {
		if _, err := client.Fetch(t.Context(), uuid); err == nil {
			t.Errorf("fetched %q", uuid)
		}
	}
	if _, _, err := client.Submit(t.Context(), []byte("a secret")); classify(err) != fails {
		t.Errorf("a bad proposal: %v", err)
	}
	if _, _, err := (&rekor.Client{URL: client.URL}).Submit(t.Context(), f.proposal); err == nil {
		t.Error("submitted with no trusted log")
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := client.Fetch(ctx, sum.String()); !errors.Is(err, context.Canceled) {
		t.Errorf("a canceled call: %v", err)
	}
	if _, err := new(rekor.Client).Fetch(ctx, sum.String()); err == nil || !strings.Contains(err.Error(), "no URL") {
		t.Errorf("a client with no URL: %v", err)
	}
}

type faultySigner struct {
	crypto.Signer
	err error
}

func (s faultySigner) Sign(io.Reader, []byte, crypto.SignerOpts) ([]byte, error) {
	return []byte("not a signature"), s.err
}

func TestSignRefusesAFaultySigner(t *testing.T) {
	for _, signer := range []crypto.Signer{nil, faultySigner{newKey(), nil}, faultySigner{newKey(), io.EOF}} {
		if proposal, err := rekor.Sign(signer, sum); err == nil {
			t.Errorf("%v signed %s", signer, proposal)
		}
	}
}
