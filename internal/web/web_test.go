package web

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// A transport answers in place of the network.
type transport func(*http.Request) (*http.Response, error)

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) { return t(r) }

func answer(status int, body io.Reader, header ...string) transport {
	return func(*http.Request) (*http.Response, error) {
		resp := &http.Response{StatusCode: status, Body: io.NopCloser(body), Header: http.Header{}}
		if header != nil {
			resp.Header.Set(header[0], header[1])
		}
		return resp, nil
	}
}

// A stalled body waits for the end of its call.
type stalled struct{ ctx context.Context }

func (s stalled) Read([]byte) (int, error) {
	<-s.ctx.Done()
	return 0, context.Cause(s.ctx)
}

func TestFailuresNameTheirCause(t *testing.T) {
	text := strings.NewReader
	for want, test := range map[string]struct {
		server    transport
		temporary bool
	}{
		`answered 404 Not Found: "gone\x1b[2J"`: {answer(404,
			text(`{"error":{"code":"c","message":"gone\u001b[2J"}}`)), false},
		`answered 400 Bad Request: "bad"`:     {answer(400, text(`{"code":400,"message":"bad"}`)), false},
		"(its rate limit), retry after 1m30s": {answer(429, text(""), "Retry-After", "90"), true},
		"Unavailable, retry after 1h0m0s": {answer(503, text(""), "Retry-After",
			"Sat, 01 Jan 2000 01:00:00 GMT"), true},
		"502 Bad Gateway with an HTML page": {answer(502, text("\n<html>")), true},
		"408 Request Timeout":               {answer(408, rand.Reader), true},
		"larger than the limit of 1024 KiB": {answer(200, rand.Reader), true},
		"too many redirects":                {answer(302, text(""), "Location", "/again"), true},
		"refused a redirect to plain http":  {answer(302, text(""), "Location", "http://service.test/"), true},
		`could not be reached: \u202e\u202e`: {func(*http.Request) (*http.Response, error) {
			return nil, errors.New(strings.Repeat("\u202e", 1e5))
		}, true},
		"was cut off: no answer within 10s": {func(r *http.Request) (*http.Response, error) {
			return answer(200, stalled{r.Context()})(r)
		}, true},
		"not be reached: no answer within 10s": {func(r *http.Request) (*http.Response, error) {
			_, err := stalled{r.Context()}.Read(nil)
			return nil, err
		}, true},
	} {
		synctest.Test(t, func(t *testing.T) {
			_, err := Do(t.Context(), &http.Client{Transport: test.server}, Request{URL: "https://service.test/"})
			if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "service.test") ||
				len(err.Error()) > 700 || Temporary(err) != test.temporary {
				t.Errorf("got %.800v, want %q", err, want)
			}
		})
	}
}

func TestDo(t *testing.T) {
	echo := transport(func(r *http.Request) (*http.Response, error) {
		head := strings.Join([]string{r.Method, r.UserAgent(), r.Header.Get("Accept"), ""}, " ")
		return answer(201, io.MultiReader(strings.NewReader(head), r.Body))(r)
	})
	for want, request := range map[string]Request{
		"GET proofkit application/json ": {},
		"POST proofkit text/plain body": {Method: "POST", Header: http.Header{"accept": {"text/plain"}},
			Body: []byte("body")},
	} {
		request.URL, request.Limit = "https://service.test/", len(want)
		if got, err := Do(t.Context(), &http.Client{Transport: echo}, request); err != nil ||
			string(got.Body) != want || got.Status != 201 {
			t.Errorf("got %v, %v, want %q", got, err, want)
		}
	}
}

func TestCheckSecure(t *testing.T) {
	for base, ok := range map[string]bool{
		"https://a.test/base": true, "http://127.0.0.1:80": true, "http://[::1]": true, "http://localhost:1": true,
		"": false, "a.test": false, "http://a.test": false, "ftp://localhost": false, "http://localhost.a.test": false,
		"http://127.0.0.1@a.test": false, "https://a.test?": false, "https://a.test#x": false, "https://a b": false,
	} {
		if err := CheckSecure(base); (err == nil) != ok {
			t.Errorf("%q: %v", base, err)
		}
	}
}

func TestBreakerCooldown(t *testing.T) {
	status := func(code int, retryAfter string) error {
		return &StatusError{Response: Response{Status: code, Header: http.Header{"Retry-After": {retryAfter}}}}
	}
	for failure, cooldown := range map[error]time.Duration{
		io.EOF: minCooldown, status(429, "120"): 2 * time.Minute, status(503, "999999"): maxCooldown, status(404,
			""): 0, nil: 0,
	} {
		synctest.Test(t, func(t *testing.T) {
			var b Breaker
			start := time.Now()
			_ = b.Do(t.Context(), func() error { return failure })
			for b.Do(t.Context(), func() error { return nil }) != nil {
				time.Sleep(time.Second)
			}
			if time.Since(start) != cooldown {
				t.Errorf("after %v the cooldown was %v, want %v", failure, time.Since(start), cooldown)
			}
		})
	}
}

func TestBreakerSparesWaitingCallers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b Breaker
		ctx, cancel := context.WithCancel(t.Context())
		_ = b.Do(ctx, func() error { cancel(); return ctx.Err() }) // not the service's fault
		var calls atomic.Int32
		var callers sync.WaitGroup
		for range 100 {
			callers.Go(func() {
				if err := b.Do(t.Context(), func() error {
					calls.Add(1)
					time.Sleep(time.Second)
					return io.EOF
				}); !errors.Is(err, io.EOF) {
					t.Error(err)
				}
			})
		}
		callers.Wait()
		if calls.Load() != maxCalls {
			t.Errorf("%d calls", calls.Load())
		}
	})
}
