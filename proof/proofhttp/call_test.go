package proofhttp_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/proof/issue"
	"github.com/proofkit/proofkit/proof/proofhttp"
)

// wantRefused checks for the answer to a call that could not be recorded.
func (r *rig) wantRefused(a answer, code string) {
	r.t.Helper()
	if r.url == r.upstream {
		_, typed := errors.AsType[*proofhttp.RefusedError](a.err)
		if !typed || !strings.Contains(a.err.Error(), "the upstream was not called") {
			r.t.Errorf("got %+v", a)
		}
	} else if a.status != http.StatusServiceUnavailable || a.header.Get("Retry-After") == "" ||
		a.id() != "" || !strings.Contains(a.body, code) {
		r.t.Errorf("got %+v", a)
	}
}

func TestNoCallWithoutAnIntent(t *testing.T) {
	eachWay(t, func(t *testing.T, w way) {
		r := newRig(t, w, func(http.ResponseWriter, *http.Request) { t.Error("the upstream was called") })
		r.issuer.Close(t.Context())
		r.wantRefused(r.post("charge"), "store_unavailable")
		if w.proxy && r.get("/healthz").status != http.StatusServiceUnavailable {
			t.Error("/healthz is well")
		}
	})
}

func TestCallsInFlightAreLimited(t *testing.T) {
	eachWay(t, func(t *testing.T, w way) {
		finish := make(chan struct{})
		r := newRig(t, w, func(w http.ResponseWriter, _ *http.Request) {
			send(w, event)
			<-finish
		}, func(_ *rig, t *proofhttp.Transport) { t.MaxCalls = 1 })
		first := r.open(r.request(http.MethodGet, "/", nil))
		r.wantRefused(r.get("/"), "overloaded")
		close(finish)
		r.verify(first.Header.Get(proofhttp.ProofHeader), "", string(must(io.ReadAll(first.Body))))
		if a := r.get("/"); a.body != event {
			t.Errorf("after the first call: got %+v", a)
		}
	})
}

func TestUnanswered(t *testing.T) {
	closed := must(net.Listen("tcp", "127.0.0.1:0"))
	closed.Close()
	refusing := &http.Transport{DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, closed.Addr().String())
	}}
	untraced := baseFunc(func(*http.Request) (*http.Response, error) { return nil, io.ErrClosedPipe })
	eachWay(t, func(t *testing.T, w way) {
		for _, test := range []struct {
			base http.RoundTripper
			want string
		}{{nil, "no_response"}, {refusing, "not_sent"}, {untraced, "no_response"}} {
			r := newRig(t, w, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
				func(_ *rig, t *proofhttp.Transport) {
					if test.base != nil {
						t.Base = test.base
					}
				})
			a := r.post("charge")
			id := receive(t, r.kept).proof.ID()
			if w.proxy && (a.status != http.StatusBadGateway || a.id() != id) || !w.proxy && a.err == nil {
				t.Errorf("%s: got %+v", test.want, a)
			}
			r.verifyUnanswered(id, "charge", test.want)
		}
	})
}

func TestOwnSealerHearsOnlyOfAnsweredCalls(t *testing.T) {
	r := newRig(t, proxied, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		beforeSeal(func() error {
			t.Error("the sealer was called")
			return nil
		}))
	if a := r.post("charge"); a.status != http.StatusBadGateway || a.id() != "" {
		t.Errorf("got %+v", a)
	}
}

func TestCallerLeavesBeforeTheResponse(t *testing.T) {
	t.Parallel()
	eachWay(t, func(t *testing.T, w way) {
		arrived, left := make(chan struct{}), make(chan struct{})
		r := newRig(t, w, func(w http.ResponseWriter, r *http.Request) {
			must(io.ReadAll(r.Body))
			arrived <- struct{}{}
			<-left
			if r.URL.Path == "/never" {
				<-r.Context().Done()
				panic(http.ErrAbortHandler)
			}
			time.Sleep(50 * time.Millisecond)
			send(w, "charged")
		})
		leave := func(path string) {
			ctx, cancel := context.WithCancel(t.Context())
			go func() {
				<-arrived
				cancel()
			}()
			a := r.do(r.request(http.MethodPost, path, strings.NewReader("charge")).WithContext(ctx))
			if !errors.Is(a.err, context.Canceled) {
				t.Errorf("got %+v", a)
			}
			left <- struct{}{}
		}
		leave("/soon")
		if v := r.verifyKept("charge", "charged"); v.Response.Truncated {
			t.Errorf("got %+v", v.Response)
		}
		leave("/never")
		r.verifyUnanswered(receive(t, r.kept).proof.ID(), "charge", "no_response")
	})
}

func TestClientTimeoutGetsTheGraceToo(t *testing.T) {
	t.Parallel()
	timedOut := make(chan struct{})
	r := newRig(t, wrapped, func(w http.ResponseWriter, _ *http.Request) {
		<-timedOut
		send(w, "charged")
	})
	r.client.Timeout = time.Second
	ctx, collector := proofhttp.Collect(t.Context())
	a := r.do(r.request(http.MethodGet, "/", nil).WithContext(ctx))
	close(timedOut)
	if timeout, ok := errors.AsType[net.Error](a.err); !ok || !timeout.Timeout() || len(collector.Proofs()) != 1 {
		t.Fatalf("got %+v, and collected %v", a, collector.Proofs())
	}
	r.verifyKept("", "charged")
}

func TestClosingTheIssuerCutsCallsOff(t *testing.T) {
	eachWay(t, func(t *testing.T, w way) {
		r := newRig(t, w, func(w http.ResponseWriter, r *http.Request) {
			send(w, event)
			<-r.Context().Done()
			panic(http.ErrAbortHandler)
		})
		resp := r.open(r.request(http.MethodGet, "/", nil))
		expect(t, resp.Body, event)
		if err := r.issuer.Close(t.Context()); err != nil {
			t.Fatal(err)
		}
		k := receive(t, r.kept)
		if _, err := io.ReadAll(resp.Body); err == nil || string(k.response) != event ||
			!strings.Contains(string(must(k.proof.MarshalJSON())), `"truncated":true`) {
			t.Errorf("got %v, and kept %q", err, k.response)
		}
	})
}

// Each attempt but the last reads a part of the body, as when an HTTP/2 server sends GOAWAY.
func TestRequestIsSentAgain(t *testing.T) {
	for _, w := range []way{wrapped, proxied} {
		for _, size := range []int{13, 3 << 20} {
			request := strings.Repeat("0123456789", size)[:size]
			r := newRig(t, w, nil, withBase(func(req *http.Request) (*http.Response, error) {
				body := req.Body
				for _, part := range []int{5, size / 2, size} {
					httptrace.ContextClientTrace(req.Context()).WroteHeaders()
					if got := must(io.ReadAll(io.LimitReader(body, int64(part)))); string(got) != request[:part] {
						t.Errorf("an attempt read %.20q", got)
					}
					body.Close()
					body = must(req.GetBody())
				}
				body.Close()
				return &http.Response{StatusCode: http.StatusNoContent}, nil
			}))
			for _, body := range []io.Reader{strings.NewReader(request), io.MultiReader(strings.NewReader(request))} {
				r.do(r.request(http.MethodPost, "/", body))
				if v := r.verifyKept(request, ""); v.Request.Truncated || v.Request.Attempts != 3 {
					t.Errorf("%s, %d bytes: got %+v", w.name, size, v.Request)
				}
			}
		}
	}
}

func TestBodyOfAnotherLengthIsNotSent(t *testing.T) {
	r := newRig(t, wrapped, func(http.ResponseWriter, *http.Request) { t.Error("the upstream was called") })
	for _, length := range []int64{3, 5} {
		req := r.request(http.MethodPost, "/", strings.NewReader("four"))
		req.ContentLength = length
		if a := r.do(req); a.err == nil || !strings.Contains(a.err.Error(), "stated length") {
			t.Errorf("got %+v", a)
		}
	}
}

func TestHostIsRecorded(t *testing.T) {
	r := newRig(t, wrapped, func(w http.ResponseWriter, r *http.Request) { send(w, r.Host) })
	req := r.request(http.MethodGet, "/", nil)
	req.Host = "bank.test"
	v := r.verify(r.do(req).id(), "", "bank.test")
	if v.Request.Host != "bank.test" || v.Request.Target != r.upstream+"/" || v.Facts.Seller != "127.0.0.1" {
		t.Errorf("recorded %+v", v)
	}
}

func TestRunHeader(t *testing.T) {
	eachWay(t, func(t *testing.T, w way) {
		r := newRig(t, w, func(w http.ResponseWriter, r *http.Request) { send(w, r.Header.Get(proofhttp.RunHeader)) })
		if a := r.get("/", proofhttp.RunHeader, "nightly"); a.err != nil || a.body != "" {
			t.Errorf("got %+v", a)
		}
		if r.issuer.EndRun(t.Context(), "other") == nil || r.issuer.EndRun(t.Context(), "nightly") != nil {
			t.Error("the call is not in the run that it named")
		}
	})
}

type panickingBody struct{}

func (panickingBody) Read([]byte) (int, error) { panic("in a body") }

func TestPanicsLeaveOneProof(t *testing.T) {
	var keepPanics atomic.Bool
	r := newRig(t, wrapped, nil, withBase(func(req *http.Request) (*http.Response, error) {
		if req.URL.Path == "/base" {
			panic("in the base")
		}
		body := io.MultiReader(strings.NewReader("part"), panickingBody{})
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(body)}, nil
	}), func(r *rig, t *proofhttp.Transport) {
		t.MaxCalls = 1 // so a call that kept its place would fail the next
		t.Keep = func(ctx context.Context, p *proof.Proof, request, response io.Reader) error {
			if keepPanics.Load() {
				panic("in Keep")
			}
			return r.keep(ctx, p, request, response)
		}
	})
	wantPanic := func(want string, req *http.Request) {
		defer func() {
			if got := recover(); got != want {
				t.Errorf("recovered %v, want %s", got, want)
			}
		}()
		r.do(req)
	}
	unsent := r.request(http.MethodPost, "/", panickingBody{})
	unsent.ContentLength = 1
	wantPanic("in a body", unsent)

	wantPanic("in the base", r.request(http.MethodGet, "/base", nil))
	r.verifyUnanswered(receive(t, r.kept).proof.ID(), "", "no_response")

	if a := r.get("/"); a.err == nil || !r.verifyKept("", "part").Response.Truncated {
		t.Errorf("got %+v", a)
	}
	keepPanics.Store(true)
	if failure, ok := errors.AsType[*proofhttp.StoreError](r.get("/").err); !ok || !failure.Sealed {
		t.Errorf("got %v", failure)
	}
}

// An overridingSealer has all of an issuer's methods, and a Seal of its own.
type overridingSealer struct {
	*issue.Issuer
	sealed atomic.Bool
}

func (s *overridingSealer) Seal(ctx context.Context, e issue.Exchange) (*proof.Proof, error) {
	s.sealed.Store(true)
	return s.Issuer.Seal(ctx, e)
}

func TestSealerThatEmbedsAnIssuerIsCalled(t *testing.T) {
	sealer := new(overridingSealer)
	r := newRig(t, wrapped, echo, func(r *rig, t *proofhttp.Transport) {
		sealer.Issuer = r.issuer
		t.Issuer = sealer
	})
	r.verify(r.post("hi").id(), "hi", "hi")
	if !sealer.sealed.Load() {
		t.Error("its Seal was bypassed")
	}
}
