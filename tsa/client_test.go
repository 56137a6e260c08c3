package tsa_test

import (
	"context"
	"crypto"
	"errors"
	"io"
	"math/big"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/digitorus/timestamp"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/web"
	"github.com/proofkit/proofkit/tsa"
	"github.com/proofkit/proofkit/tsa/tsatest"
)

// hosts answers requests in memory, by host name.
type hosts map[string]http.Handler

func (h hosts) RoundTrip(r *http.Request) (*http.Response, error) {
	handler, ok := h[r.URL.Host]
	if !ok {
		return nil, errors.New("connection refused")
	}
	recorder := httptest.NewRecorder()
	handler.ServeHTTP(recorder, r)
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return recorder.Result(), nil
}

// client returns a client of a bad service and then a good one, or of the first alone.
func client(good *tsatest.Authority, bad http.Handler, alone bool) *tsa.Client {
	services := hosts{"good.test": good}
	if bad != nil {
		services["bad.test"] = bad
	}
	c := &tsa.Client{URLs: []string{"http://bad.test"}, Authorities: []tsa.Authority{good.Trust()},
		HTTPClient: &http.Client{Transport: services}}
	if !alone {
		c.URLs = append(c.URLs, "http://good.test")
	}
	return c
}

func answering(answer func(*timestamp.Request) []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		must(w.Write(answer(must(timestamp.ParseRequest(must(io.ReadAll(r.Body)))))))
	}
}

func TestClientFailsOver(t *testing.T) {
	good := must(tsatest.New(tsatest.Options{}))
	issue := func(sum digest.Hash, nonce *big.Int) []byte {
		return must(good.Issue(sum, tsatest.TokenOptions{Nonce: nonce}))
	}
	for name, c := range map[string]struct {
		bad  http.Handler
		want string
	}{
		"down":      {nil, "could not be reached"},
		"not found": {http.NotFoundHandler(), "answered 404"},
		"silent": {http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			<-r.Context().Done()
		}), "could not be reached"},
		"stranger":  {must(tsatest.New(tsatest.Options{})), "no trusted authority"},
		"web page":  {answering(func(*timestamp.Request) []byte { return []byte("<html>") }), "not an RFC 3161 response"},
		"oversized": {answering(func(*timestamp.Request) []byte { return make([]byte, 1<<20) }), "larger than the limit"},
		"other hash": {answering(func(r *timestamp.Request) []byte {
			return issue(digest.Hash{}, r.Nonce)
		}), "another hash"},
		"no nonce":    {answering(func(*timestamp.Request) []byte { return issue(stamped, nil) }), "nonce"},
		"wrong nonce": {answering(func(*timestamp.Request) []byte { return issue(stamped, big.NewInt(1)) }), "nonce"},
		"bare token": {answering(func(r *timestamp.Request) []byte {
			return must(timestamp.ParseResponse(issue(stamped, r.Nonce))).RawToken
		}), "not an RFC 3161 response"},
		"refusal": {answering(func(*timestamp.Request) []byte {
			return must(timestamp.CreateErrorResponse(timestamp.Rejection, timestamp.SystemFailure))
		}), "did not grant"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				response, stamp, err := client(good, c.bad, true).Stamp(t.Context(), stamped)
				if response != nil || stamp != nil || err == nil || !strings.Contains(err.Error(), c.want) ||
					!strings.Contains(err.Error(), "bad.test") {
					t.Errorf("alone: got %v, %v; want an error with %q", stamp, err, c.want)
				}
				response, stamp, err = client(good, c.bad, false).Stamp(t.Context(), stamped)
				if err != nil {
					t.Fatal(err)
				}
				// With the root alone, this also shows that certificates were asked for.
				again, err := tsa.Verify(response, crypto.SHA256, stamped[:],
					[]tsa.Authority{{Name: "tsa.test", Roots: good.Trust().Roots}})
				if err != nil || *again != *stamp {
					t.Errorf("got %v, %v; want %v", again, err, stamp)
				}
			})
		})
	}
}

func TestClientJoinsCauses(t *testing.T) {
	c := client(must(tsatest.New(tsatest.Options{})), http.NotFoundHandler(), false)
	c.URLs = append(c.URLs, "http://user:secret@bad.test:port")
	c.Authorities = []tsa.Authority{{}}
	_, _, err := c.Stamp(t.Context(), stamped)
	if web.Status(err) != http.StatusNotFound || !errors.Is(err, tsa.ErrUnknownAuthority) ||
		strings.Contains(err.Error(), "secret") {
		t.Errorf("got %v", err)
	}
	for _, unfit := range []*tsa.Client{{Authorities: c.Authorities}, {URLs: c.URLs, HTTPClient: c.HTTPClient}} {
		if _, _, err := unfit.Stamp(t.Context(), stamped); err == nil ||
			!strings.Contains(err.Error(), "needs a URL and a trusted authority") {
			t.Errorf("got %v", err)
		}
	}
}

func TestClientStopsWhenCanceled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	c := client(must(tsatest.New(tsatest.Options{})),
		http.HandlerFunc(func(http.ResponseWriter, *http.Request) { cancel() }), false)
	if _, _, err := c.Stamp(ctx, stamped); !errors.Is(err, context.Canceled) || strings.Contains(err.Error(), "good.test") {
		t.Errorf("got %v", err)
	}
}

func TestClientHonorsRetryAfter(t *testing.T) {
	good := must(tsatest.New(tsatest.Options{}))
	for _, c := range []struct {
		status int
		header string
		wait   time.Duration
	}{
		{http.StatusTooManyRequests, "120", 2 * time.Minute},
		{http.StatusServiceUnavailable, "5", 5 * time.Second},
		{http.StatusServiceUnavailable, "99999999", time.Hour},
		{http.StatusServiceUnavailable, "", 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			var asked atomic.Int32
			busy := client(good, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				asked.Add(1)
				w.Header().Set("Retry-After", c.header)
				w.WriteHeader(c.status)
			}), true)
			stamp := func() {
				if _, _, err := busy.Stamp(t.Context(), stamped); web.Status(err) != c.status {
					t.Errorf("%v: got %v", c, err)
				}
			}
			stamp()
			if c.wait > 0 {
				time.Sleep(c.wait - time.Nanosecond)
				var callers sync.WaitGroup
				for range 4 {
					callers.Go(stamp)
				}
				callers.Wait()
				time.Sleep(time.Nanosecond)
			}
			before := asked.Load()
			stamp()
			if before != 1 || asked.Load() != 2 {
				t.Errorf("%v: asked %d times by the end of the wait and %d after, want 1 and 2", c, before, asked.Load())
			}
		})
	}
}
