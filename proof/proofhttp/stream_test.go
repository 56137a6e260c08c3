package proofhttp_test

import (
	"compress/gzip"
	"compress/zlib"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/proof/issue"
	"github.com/proofkit/proofkit/proof/proofhttp"
)

const (
	event = "data: {\"text\":\"hi\"}\n\n"
	done  = "data: [DONE]\n\n"
)

func expect(t *testing.T, body io.Reader, want string) {
	t.Helper()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(body, got); err != nil || string(got) != want {
		t.Fatalf("read %.80q, %v; want %.80q", got, err, want)
	}
}

// shapes answers in each of the ways in which a response can end.
func shapes(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/204", "/304":
		w.WriteHeader(must(strconv.Atoi(r.URL.Path[1:])))
	case "/empty":
	case "/short", "/head":
		w.Header().Set("Content-Length", "2")
		send(w, "ok")
	case "/long":
		w.Header().Set("Content-Length", strconv.Itoa(1<<20))
		send(w, strings.Repeat("x", 1<<20))
	case "/json":
		w.Header().Set("Content-Type", "application/json")
		send(w, "{}")
	case "/events":
		w.Header().Set("Content-Type", "text/event-stream")
		send(w, event)
	}
}

func eachShape(r *rig, test func(*http.Request)) {
	for _, path := range []string{"/204", "/304", "/empty", "/short", "/long", "/json", "/events"} {
		test(r.request(http.MethodGet, path, nil))
	}
	test(r.request(http.MethodHead, "/head", nil))
}

func TestEndWaitsForTheProof(t *testing.T) {
	t.Parallel()
	eachWay(t, func(t *testing.T, w way) {
		var stored atomic.Bool
		r := newRig(t, w, shapes, beforeSeal(func() error {
			time.Sleep(150 * time.Millisecond) // longer than any bytes linger
			stored.Store(true)
			return nil
		}))
		eachShape(r, func(req *http.Request) {
			stored.Store(false)
			resp := r.open(req)
			var body io.Reader = resp.Body
			if resp.ContentLength >= 0 { // a caller that counts never asks for the EOF
				body = io.LimitReader(body, resp.ContentLength)
			}
			var got []byte
			if req.Method != http.MethodHead && resp.StatusCode == http.StatusOK {
				got = must(io.ReadAll(body))
			}
			if !stored.Load() {
				t.Errorf("%s ended before its proof was stored", req.URL.Path)
			}
			r.verify(resp.Header.Get(proofhttp.ProofHeader), "", string(got))
		})
	})
}

func TestStoreFailure(t *testing.T) {
	full := errors.New("disk full")
	eachWay(t, func(t *testing.T, w way) {
		r := newRig(t, w, shapes, beforeSeal(func() error { return full }))
		eachShape(r, func(req *http.Request) {
			a := r.do(req)
			failure, typed := errors.AsType[*proofhttp.StoreError](a.err)
			switch {
			case !w.proxy:
				if !typed || failure.Sealed || !errors.Is(a.err, full) ||
					!strings.Contains(a.err.Error(), "the upstream was called") {
					t.Errorf("%s: got %v", req.URL.Path, a.err)
				}
			case a.status == http.StatusFailedDependency:
				if a.id() != "" || a.header.Get("X-Should-Retry") != "false" || strings.Contains(a.body, "disk") ||
					req.Method != http.MethodHead && !strings.Contains(a.body, "the upstream was called") {
					t.Errorf("%s: got %+v", req.URL.Path, a)
				}
			case a.err == nil || a.status != http.StatusOK || req.URL.Path == "/empty":
				t.Errorf("%s: got status %d and %v", req.URL.Path, a.status, a.err)
			}
		})
		if n := strings.Count(r.logged(), "disk full"); w.proxy && n != 8 {
			t.Errorf("logged %d failures of 8", n)
		}
	})
}

func TestEventsFlowAndEarlyCloseIsWhole(t *testing.T) {
	for media, parts := range map[string][]string{
		"text/event-stream": {event, event, done},
		"application/json":  {`[1`, `,2`, `]`},
	} {
		t.Run(media, func(t *testing.T) {
			t.Parallel()
			eachWay(t, func(t *testing.T, w way) {
				next := make(chan struct{}, 1)
				r := newRig(t, w, func(w http.ResponseWriter, _ *http.Request) {
					w.Header().Set("Content-Type", media)
					for _, part := range parts {
						send(w, part)
						<-next
					}
					send(w, "\n")
				})
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				resp := r.open(r.request(http.MethodGet, "/", nil).WithContext(ctx))
				for i, part := range parts {
					if expect(t, resp.Body, part); i == len(parts)-1 {
						cancel() // with no Close yet
						time.Sleep(20 * time.Millisecond)
					}
					next <- struct{}{}
				}
				if v := r.verifyKept("", strings.Join(parts, "")+"\n"); v.Response.Truncated {
					t.Error("the response is marked truncated")
				}
			})
		})
	}
}

// compressed returns a piece for each of texts, flushed, and one for the end of the stream.
func compressed(coding string, texts ...string) (pieces []string) {
	var out strings.Builder
	var w interface {
		io.WriteCloser
		Flush() error
	}
	switch coding {
	case "gzip":
		w = gzip.NewWriter(&out)
	case "deflate":
		w = zlib.NewWriter(&out)
	case "zstd":
		w = must(zstd.NewWriter(&out))
	default:
		return append(texts, "")
	}
	for _, text := range texts {
		must(io.WriteString(w, text))
		w.Flush()
		pieces = append(pieces, out.String())
		out.Reset()
	}
	w.Close()
	return append(pieces, out.String())
}

func TestDoneWaitsForTheProofInAnyCoding(t *testing.T) {
	streams := map[string][]string{}
	for _, coding := range []string{"", "gzip", "deflate", "zstd"} {
		streams[coding] = compressed(coding, event, "data: [DO", "NE]\n", "\n")
	}
	streams["x-gzip"] = []string{gzipped(event), gzipped("data: [DO"), gzipped("NE]\n\n")}
	for coding, pieces := range streams {
		synctest.Test(t, func(t *testing.T) {
			upstream, writer := io.Pipe()
			sealer := make(heldSealer)
			transport := &proofhttp.Transport{Issuer: sealer, Base: baseFunc(func(*http.Request) (*http.Response, error) {
				header := http.Header{"Content-Type": {"text/event-stream"}, "Content-Encoding": {coding}}
				return &http.Response{StatusCode: http.StatusOK, Header: header, Body: upstream}, nil
			})}
			req := must(http.NewRequest(http.MethodGet, "http://api.test", nil))
			resp, err := transport.RoundTrip(req) //nolint:bodyclose // it is closed below
			if err != nil {
				t.Fatal(err)
			}
			defer resp.Body.Close()
			var received atomic.Int64
			go func() {
				for one := make([]byte, 1); ; received.Add(1) {
					if _, err := io.ReadFull(resp.Body, one); err != nil {
						return
					}
				}
			}()
			check := func(when string, want int) {
				synctest.Wait()
				if received.Load() != int64(want) {
					t.Errorf("%q: %s the caller has %d bytes, want %d", coding, when, received.Load(), want)
				}
			}
			for _, piece := range pieces {
				must(io.WriteString(writer, piece))
			}
			beforeDone := len(pieces[0] + pieces[1])
			check("at [DONE]", beforeDone)
			writer.Close()
			time.Sleep(time.Second)
			check("during the seal", beforeDone)
			close(sealer)
			check("after the seal", len(strings.Join(pieces, "")))
		})
	}
}

// A heldSealer returns once it is closed.
type heldSealer chan struct{}

func (held heldSealer) Seal(context.Context, issue.Exchange) (*proof.Proof, error) {
	<-held
	return new(proof.Proof), nil
}

func TestProofIsThereAtAnyLastEvent(t *testing.T) {
	t.Parallel()
	const last = "event: message_stop\ndata: {}\n\n"
	eachWay(t, func(t *testing.T, w way) {
		asking := make(chan struct{})
		r := newRig(t, w, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			send(w, last)
			<-asking
			time.Sleep(50 * time.Millisecond)
		})
		ctx, collector := proofhttp.Collect(t.Context())
		resp := r.open(r.request(http.MethodGet, "/", nil).WithContext(ctx))
		expect(t, resp.Body, last)
		close(asking)
		id := resp.Header.Get(proofhttp.ProofHeader)
		if w.proxy {
			if a := r.get("/v1/proof/" + id); a.status != http.StatusOK {
				t.Errorf("got %+v", a)
			}
		} else if proofs := collector.Proofs(); len(proofs) != 1 {
			t.Errorf("collected %v", proofs)
		}
		r.verify(id, "", last)
	})
}

func TestTruncated(t *testing.T) {
	t.Parallel()
	eachWay(t, func(t *testing.T, w way) {
		read := make(chan struct{})
		r := newRig(t, w, func(w http.ResponseWriter, r *http.Request) {
			if send(w, event); r.URL.Path == "/breaks" {
				<-read
			} else {
				<-r.Context().Done()
			}
			panic(http.ErrAbortHandler)
		})
		resp := r.open(r.request(http.MethodGet, "/breaks", nil))
		expect(t, resp.Body, event)
		close(read)
		if _, err := io.ReadAll(resp.Body); err == nil || !r.verifyKept("", event).Response.Truncated {
			t.Errorf("a response that broke off passed for whole: %v", err)
		}

		resp = r.open(r.request(http.MethodGet, "/hangs", nil))
		expect(t, resp.Body, event)
		var readers sync.WaitGroup
		readers.Go(func() {
			if _, err := io.ReadAll(resp.Body); err == nil {
				t.Error("a body that was closed while it was read ended cleanly")
			}
		})
		readers.Go(func() { resp.Body.Close() })
		resp.Body.Close()
		if !w.proxy && len(r.kept) != 1 {
			t.Error("Close returned before the proof was stored")
		}
		readers.Wait()
		if !r.verifyKept("", event).Response.Truncated {
			t.Error("a response that never ended passed for whole")
		}
	})
}

// stallAfter connects to the upstream first, since on a loaded machine a TLS handshake alone can outlast d.
func stallAfter(d time.Duration) func(*rig, *proofhttp.Transport) {
	return func(r *rig, t *proofhttp.Transport) {
		if t.StallTimeout = d; t.Base != nil {
			req := r.request(http.MethodOptions, "", nil)
			req.URL.Opaque = "*"                     // which the server answers without its handler
			must(t.Base.RoundTrip(req)).Body.Close() //nolint:bodyclose // closed on this line
		}
	}
}

func TestStall(t *testing.T) {
	t.Parallel()
	const events = 60 // which take longer than the timeout, though none does
	eachWay(t, func(t *testing.T, w way) {
		r := newRig(t, w, func(w http.ResponseWriter, r *http.Request) {
			for i := 0; r.URL.Path == "/slow" && i < events; i++ {
				send(w, event)
				time.Sleep(20 * time.Millisecond)
			}
			<-r.Context().Done()
			panic(http.ErrAbortHandler)
		}, stallAfter(time.Second))
		var silent sync.WaitGroup
		silent.Go(func() {
			if a := r.get("/silent"); (a.id() != "") != w.proxy ||
				!strings.Contains(fmt.Sprint(a.err, a.body), "stalled") {
				t.Errorf("got %+v", a)
			}
		})
		a := r.get("/slow")
		if a.err == nil || !r.verify(a.id(), "", strings.Repeat(event, events)).Response.Truncated {
			t.Errorf("a stalled response passed for whole: %v", a.err)
		}
		silent.Wait()
	})
}

func TestCallerThatNeverReads(t *testing.T) {
	t.Parallel()
	eachWay(t, func(t *testing.T, w way) {
		r := newRig(t, w, func(w http.ResponseWriter, r *http.Request) {
			for r.Context().Err() == nil {
				send(w, strings.Repeat(event, 1000))
				time.Sleep(time.Millisecond) // or the drain would starve the other tests
			}
		}, stallAfter(time.Second), func(r *rig, t *proofhttp.Transport) {
			t.Keep = func(_ context.Context, p *proof.Proof, _, _ io.Reader) error {
				r.kept <- kept{proof: p}
				return nil
			}
		})
		if resp := r.open(r.request(http.MethodGet, "/", nil)); resp.StatusCode != http.StatusOK {
			t.Fatalf("got %s\n%s", resp.Status, r.logged())
		}
		if text := must(receive(t, r.kept).proof.MarshalJSON()); !strings.Contains(string(text), `"truncated":true`) {
			t.Errorf("got %s", text)
		}
	})
}

func TestRequestAndResponseStreamTogether(t *testing.T) {
	eachWay(t, func(t *testing.T, w way) {
		r := newRig(t, w, func(w http.ResponseWriter, r *http.Request) {
			_ = http.NewResponseController(w).EnableFullDuplex()
			for buf := make([]byte, 4); ; send(w, string(buf)) {
				if _, err := io.ReadFull(r.Body, buf); err != nil {
					return
				}
			}
		})
		body, writer := io.Pipe()
		go func() { must(io.WriteString(writer, "ping")) }()
		resp := r.open(r.request(http.MethodPost, "/", body))
		expect(t, resp.Body, "ping")
		must(io.WriteString(writer, "pong"))
		expect(t, resp.Body, "pong")
		writer.Close()
		if v := r.verifyKept("pingpong", "pingpong"); v.Request.Truncated || v.Response.Truncated {
			t.Errorf("got %+v", v)
		}
	})
}

func TestRequestThatTheUpstreamDoesNotRead(t *testing.T) {
	t.Parallel()
	refuse := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Connection", "close")
		w.Header().Set("Content-Length", "0")
		w.WriteHeader(http.StatusUnauthorized)
		send(w, "")
	}
	eachWay(t, func(t *testing.T, w way) {
		r := newRig(t, w, refuse)
		for _, ends := range []bool{true, false} {
			body, writer := io.Pipe()
			go func() {
				_, _ = io.WriteString(writer, "first")
				time.Sleep(100 * time.Millisecond)
				if _, _ = io.WriteString(writer, "second"); ends {
					writer.Close()
				}
			}()
			if a := r.do(r.request(http.MethodPost, "/", body)); a.status != http.StatusUnauthorized {
				t.Fatalf("got %+v", a)
			}
			writer.Close()
			if v := r.verifyKept("firstsecond", ""); v.Request.Truncated == ends {
				t.Errorf("the body ends: %v; got %+v", ends, v.Request)
			}
		}
	})
}
