package proofhttp_test

import (
	"context"
	"errors"
	"io"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"net/textproto"
	"os"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/proof/issue"
	"github.com/proofkit/proofkit/proof/proofhttp"
)

const publicURL = "https://api.example.com"

// A shop is a rig whose server is a handler in the middleware.
type shop struct {
	*rig
	// outer calls the middleware.
	outer  func(next http.Handler, w http.ResponseWriter, r *http.Request)
	served chan struct{} // gets one element for each request that is over
}

func eachProtocol(t *testing.T, test func(*testing.T, way)) {
	t.Helper()
	var all sync.WaitGroup
	for _, w := range []way{{name: "h1"}, {name: "h2", http2: true}} {
		all.Go(func() { t.Run(w.name, func(t *testing.T) { test(t, w) }) })
	}
	all.Wait()
}

func newShop(t *testing.T, w way, handler http.HandlerFunc, change ...func(*rig, *proofhttp.Transport)) *shop {
	t.Helper()
	issuer, closeIssuer := devIssuer("")
	t.Cleanup(closeIssuer)
	r := &rig{t: t, issuer: issuer, kept: make(chan kept, 64)}
	s := &shop{rig: r, outer: http.Handler.ServeHTTP, served: make(chan struct{}, 64)}
	transport := &proofhttp.Transport{
		Issuer: issuer, OwnerHeader: "Authorization", Keep: r.keep,
		Logger: slog.New(slog.NewTextHandler(r, &slog.HandlerOptions{Level: slog.LevelDebug})),
	}
	for _, f := range change {
		f(r, transport)
	}
	recorded := must(proofhttp.NewMiddleware(publicURL, handler, transport))
	next := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer func() { s.served <- struct{}{} }()
		s.outer(recorded, w, r)
	})
	server := httptest.NewUnstartedServer(&proofhttp.Handler{Issuer: issuer, Next: next})
	server.Config.ErrorLog = log.New(r, "", 0)
	server.EnableHTTP2 = w.http2
	if w.http2 {
		server.StartTLS()
	} else {
		server.Start()
	}
	t.Cleanup(server.Close)
	r.client, r.url = server.Client(), server.URL
	r.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return s
}

// onlyProof waits for the one call to be over, and returns the id of its one proof.
func (s *shop) onlyProof() string {
	s.t.Helper()
	receive(s.t, s.served)
	logged := strings.Split(s.logged(), "proof_id=")
	if len(logged) != 2 {
		s.t.Fatalf("want one proof:\n%s", s.logged())
	}
	return strings.Fields(logged[1])[0]
}

func write(w io.Writer, text string) { _, _ = io.WriteString(w, text) }

// responseShapes are handlers that end in every way that is not a failure.
func responseShapes() map[string]http.HandlerFunc {
	long := strings.Repeat("0123456789", 20_000)
	return map[string]http.HandlerFunc{
		"nothing": func(http.ResponseWriter, *http.Request) {},
		"html":    func(w http.ResponseWriter, _ *http.Request) { write(w, "<ht"); write(w, "ml>hi</html>") },
		"long":    func(w http.ResponseWriter, _ *http.Request) { write(w, long) },
		"stream":  func(w http.ResponseWriter, _ *http.Request) { send(w, event); send(w, event) },
		"500":     func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "no", http.StatusInternalServerError) },
		"204":     func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent); send(w, "x") },
		"304":     func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNotModified); send(w, "x") },
		"length": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", strconv.Itoa(len(long)))
			send(w, long)
		},
		"late-header": func(w http.ResponseWriter, _ *http.Request) {
			write(w, `{"a": 1}`)
			w.Header().Set("Content-Type", jsonType)
		},
		"trailers": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Trailer", "x-sum")
			write(w, "body")
			w.Header().Set("X-Sum", "1")
			w.Header().Set(http.TrailerPrefix+"X-Late", "2")
		},
		"gzip": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			write(w, gzipped(long))
		},
	}
}

func TestMiddlewareAnswersAsTheBareHandlerDoes(t *testing.T) {
	handlers := responseShapes()
	handler := func(w http.ResponseWriter, r *http.Request) { handlers[r.URL.Path[1:]](w, r) }
	eachProtocol(t, func(t *testing.T, w way) {
		s := newShop(t, w, handler)
		server := serve(t, w, http.HandlerFunc(handler))
		bare := &rig{t: t, client: server.Client(), url: server.URL}
		for name := range handlers {
			for _, method := range []string{http.MethodGet, http.MethodHead} {
				want := bare.do(bare.request(method, "/"+name, nil))
				got := s.do(s.request(method, "/"+name, nil))
				v := s.verify(got.id(), "", got.body)
				receive(t, s.kept)
				if v.Response.Status != got.status || v.Response.Truncated || v.Response.Bytes != sum(got.body) {
					t.Errorf("%s %s: recorded %+v", method, name, v.Response)
				}
				got.header.Del(proofhttp.ProofHeader)
				got.header.Del("Date")
				want.header.Del("Date")
				if !reflect.DeepEqual(got, want) {
					t.Errorf("%s %s:\n got %.80v\nwant %.80v", method, name, got, want)
				}
			}
		}
	})
}

// A spyWriter notes how much of a response has left the middleware.
type spyWriter struct {
	http.ResponseWriter
	begun atomic.Bool
	size  atomic.Int64
}

func (w *spyWriter) WriteHeader(int) { w.begun.Store(true) }

func (w *spyWriter) Write(p []byte) (int, error) {
	w.size.Add(int64(len(p)))
	return len(p), nil
}

func (w *spyWriter) Flush() {}

func TestMiddlewareWithholdsTheEnd(t *testing.T) {
	handlers := responseShapes()
	sent := map[string]int{"stream": 2 * len(event), "long": 200_000 - 8<<10, "length": 200_000 - 8<<10}
	handlers["json"] = func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", jsonType)
		send(w, "{}")
	}
	for _, coding := range []string{"identity", "gzip", "deflate", "zstd"} {
		pieces := compressed(coding, event, done)
		sent[coding+"-done"] = len(pieces[0])
		handlers[coding+"-done"] = func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", coding)
			for _, piece := range pieces {
				send(w, piece)
			}
		}
	}
	for name, handler := range handlers {
		synctest.Test(t, func(t *testing.T) {
			held := make(heldSealer)
			defer close(held)
			recorded := must(proofhttp.NewMiddleware(publicURL, handler, &proofhttp.Transport{Issuer: held}))
			w := &spyWriter{ResponseWriter: httptest.NewRecorder()}
			go recorded.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
			time.Sleep(10 * time.Second)
			if got := int(w.size.Load()); got != sent[name] || w.begun.Load() != (got > 0) {
				t.Errorf("%s: %d bytes left before the proof, want %d; header: %v", name, got, sent[name], w.begun.Load())
			}
		})
	}
}

func TestMiddlewareRefusals(t *testing.T) {
	s := newShop(t, way{}, func(http.ResponseWriter, *http.Request) { t.Error("the handler ran") },
		stallAfter(200*time.Millisecond))
	for request, status := range map[string]int{
		"GET / HTTP/1.1\r\nHost: a\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n": http.StatusNotImplemented,
		"CONNECT a:443 HTTP/1.1\r\nHost: a\r\n\r\n":                                      http.StatusMethodNotAllowed,
		"GET * HTTP/1.1\r\nHost: a\r\n\r\n":                                              http.StatusBadRequest,
		"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\nstall":                   http.StatusBadRequest,
	} {
		if a := s.raw(request); a.status != status || a.id() != "" {
			t.Errorf("%q: got %+v", request, a)
		}
	}
	s.issuer.Close(t.Context())
	s.wantRefused(s.get("/"), "store_unavailable")

	for _, address := range []string{"", "api.example.com", "ftp://a", "https://u:p@a", "https://a?k=1", "https://a#f"} {
		transport := &proofhttp.Transport{Issuer: s.issuer}
		if _, err := proofhttp.NewMiddleware(address, http.NotFoundHandler(), transport); err == nil {
			t.Errorf("took %q", address)
		}
	}
}

func TestMiddlewareNamesOnlyItsOwnHost(t *testing.T) {
	s := newShop(t, way{}, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Location", r.URL.Query().Get("to"))
		w.WriteHeader(http.StatusFound)
		write(w, r.Host+r.URL.Host)
	})
	for asked, want := range map[string]struct{ path, redirect string }{
		"/a%2Fb?to=/c":                        {"/a%2Fb", ""},
		"http://other.example/pay":            {"/pay", ""},
		"http://other.example":                {"/", ""},
		"//other.example/?to=//cdn.example/x": {"//other.example/", "https://cdn.example"},
	} {
		a := s.raw("GET " + asked + " HTTP/1.1\r\nHost: other.example\r\nX-Forwarded-Host: other.example\r\n\r\n")
		v := s.verify(a.id(), "", "api.example.com")
		if v.Request.Target != publicURL+want.path || v.Request.Host != "" || v.Facts.Seller != "api.example.com" ||
			v.Response.Redirect != want.redirect {
			t.Errorf("%s: recorded %s", asked, v.text)
		}
	}

	transport := &proofhttp.Transport{Issuer: s.issuer}
	mounted := http.StripPrefix("/v2/", must(proofhttp.NewMiddleware(publicURL+"/v2", http.NotFoundHandler(), transport)))
	w := httptest.NewRecorder()
	mounted.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/v2/pay?a=1", nil))
	s.verifyInput(w.Header().Get(proofhttp.ProofHeader),
		proofkit.Input{Expect: proofkit.Expect{Target: publicURL + "/v2/pay?a=1"}})
}

func TestMiddlewareParties(t *testing.T) {
	s := newShop(t, way{}, echo)
	s.outer = func(next http.Handler, w http.ResponseWriter, r *http.Request) {
		if ctx := r.Context(); r.URL.Path == "/set" {
			ctx = proofhttp.WithTransactionID(proofhttp.WithBuyer(ctx, "account"), "order-1")
			r = r.WithContext(issue.WithRunName(ctx, "sales"))
		}
		next.ServeHTTP(w, r)
	}
	header := []string{"Authorization", "Bearer key", proofhttp.RunHeader, "theirs", proofhttp.IdentityHeader, "agent"}
	id := s.get("/", header...).id()
	if v := s.verify(id, "", ""); v.Facts.Agent != "" {
		t.Errorf("recorded %+v", v.Facts)
	}
	for key, status := range map[string]int{"key": http.StatusOK, "other": http.StatusForbidden} {
		if a := s.get("/v1/proof/"+id+"/full", "Authorization", "Bearer "+key); a.status != status {
			t.Errorf("%s: got %+v", key, a)
		}
	}
	v := s.verify(s.get("/set", header...).id(), "", "")
	if v.Facts.TransactionID != "order-1" || v.Facts.Buyer != sum("account") {
		t.Errorf("recorded %+v", v.Facts)
	}
	for name, exists := range map[string]bool{"theirs": false, "agent": false, "sales": true} {
		if err := s.issuer.EndRun(t.Context(), name); (err == nil) != exists {
			t.Errorf("ending the run %s: %v", name, err)
		}
	}
}

func TestMiddlewareRecordsWhatTheHandlerDoesNotRead(t *testing.T) {
	eachProtocol(t, func(t *testing.T, w way) {
		s := newShop(t, w, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/ignore" {
				must(io.CopyN(io.Discard, r.Body, 3))
			}
			write(w, "ok")
			if r.URL.Path == "/flush" {
				w.(http.Flusher).Flush()
			}
		})
		body := strings.Repeat("0123456789", 40_000)
		for _, path := range []string{"/ignore", "/half", "/flush"} {
			// The second has no known length, and so is not read ahead.
			for _, source := range []io.Reader{strings.NewReader(body), io.MultiReader(strings.NewReader(body))} {
				if a := s.do(s.request(http.MethodPost, path, source)); a.err != nil || a.body != "ok" {
					t.Errorf("%s: got %+v", path, a)
				}
				if s.verifyKept(body, "ok").Request.Truncated {
					t.Errorf("%s: the request is truncated", path)
				}
			}
		}
	})
}

func TestMiddlewareUnderAnOuterBodyAndDeadline(t *testing.T) {
	s := newShop(t, way{}, func(w http.ResponseWriter, r *http.Request) {
		<-r.Context().Done()
		echo(w, r)
	})
	long := strings.Repeat("decompressed ", 10_000)
	s.outer = func(next http.Handler, w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), 300*time.Millisecond)
		defer cancel()
		r = r.WithContext(ctx)
		r.Body = io.NopCloser(strings.NewReader(long))
		next.ServeHTTP(w, r)
	}
	if a := s.post("short"); a.err != nil || a.body != long || s.verifyKept(long, long).Response.Truncated {
		t.Errorf("got status %d, %d bytes and %v", a.status, len(a.body), a.err)
	}
}

func TestMiddlewareDoesNotWaitForABodyThatNeverEnds(t *testing.T) {
	s := newShop(t, way{}, func(w http.ResponseWriter, _ *http.Request) { write(w, "ok") })
	a := s.raw("POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n")
	if a.body != "ok" || !s.verifyKept("ab", "ok").Request.Truncated {
		t.Errorf("got %+v", a)
	}
}

func TestMiddlewareEarlyHintsAndController(t *testing.T) {
	eachProtocol(t, func(t *testing.T, w way) {
		read := make(chan struct{})
		s := newShop(t, w, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Link", "</a.css>")
			w.WriteHeader(http.StatusEarlyHints)
			control := http.NewResponseController(w)
			later := time.Now().Add(time.Hour)
			err := errors.Join(control.SetReadDeadline(later), control.SetWriteDeadline(later), control.EnableFullDuplex())
			if _, _, refusal := control.Hijack(); err != nil || !errors.Is(refusal, http.ErrNotSupported) {
				t.Errorf("got %v, and from Hijack %v", err, refusal)
			}
			send(w, event)
			send(w, done) // which lingers, but not until the handler returns
			receive(t, read)
		})
		hints := make(chan string, 1)
		ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{
			Got1xxResponse: func(_ int, header textproto.MIMEHeader) error { hints <- header.Get("Link"); return nil },
		})
		response := s.open(s.request(http.MethodGet, "/", nil).WithContext(ctx))
		expect(t, response.Body, event+done)
		close(read)
		if v := s.verify(s.onlyProof(), "", event+done); v.Response.Status != http.StatusOK || receive(t, hints) == "" {
			t.Errorf("recorded %+v", v.Response)
		}
	})
}

func TestMiddlewareEndsACompleteResponseWhenItIsFlushed(t *testing.T) {
	eachProtocol(t, func(t *testing.T, w way) {
		for method, body := range map[string]string{http.MethodGet: "ok", http.MethodHead: ""} {
			answered := make(chan struct{})
			s := newShop(t, w, func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Length", "2")
				send(w, "ok")
				select {
				case <-answered:
				case <-time.After(patience):
					t.Error("the response waits for the handler to return")
				}
			})
			response := s.open(s.request(method, "/", nil))
			expect(t, response.Body, body)
			v := s.verify(response.Header.Get(proofhttp.ProofHeader), "", body)
			close(answered)
			s.onlyProof()
			if v.Response.Truncated {
				t.Errorf("%s: recorded %+v", method, v.Response)
			}
		}
	})
}

func recoverWith500(next http.Handler, w http.ResponseWriter, r *http.Request) {
	defer func() {
		if recover() != nil {
			http.Error(w, "recovered", http.StatusInternalServerError)
		}
	}()
	next.ServeHTTP(w, r)
}

func TestMiddlewareWithNoResponse(t *testing.T) {
	for name, test := range map[string]struct {
		handler http.HandlerFunc
		status  int
	}{
		"panic":       {func(http.ResponseWriter, *http.Request) { panic("early") }, 500},
		"unsent":      {func(w http.ResponseWriter, _ *http.Request) { write(w, "paid"); panic("late") }, 500},
		"upgrade":     {func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusSwitchingProtocols) }, 502},
		"stall":       {func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, 502},
		"short-write": {func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "9") }, 502},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShop(t, way{}, test.handler, stallAfter(500*time.Millisecond))
			s.outer = recoverWith500
			if a := s.get("/"); a.status != test.status || a.id() != s.onlyProof() {
				t.Errorf("got %+v", a)
			}
			k := receive(t, s.kept)
			s.verifyUnanswered(k.proof.ID(), "", "no_response")
			if len(k.response) > 0 {
				t.Errorf("kept %q", k.response)
			}
		})
	}
}

func TestMiddlewarePanicBreaksAResponseThatHasBegun(t *testing.T) {
	eachProtocol(t, func(t *testing.T, w way) {
		for _, outer := range []func(http.Handler, http.ResponseWriter, *http.Request){
			http.Handler.ServeHTTP, recoverWith500,
		} {
			s := newShop(t, w, func(w http.ResponseWriter, _ *http.Request) {
				send(w, event)
				write(w, "more")
				panic("late")
			}, keepNothing)
			s.outer = outer
			a := s.get("/")
			if a.err == nil || a.id() != s.onlyProof() || !s.verify(a.id(), "", a.body).Response.Truncated {
				t.Errorf("got %+v", a)
			}
		}
	})
}

func TestMiddlewareWhenTheCallerLeaves(t *testing.T) {
	for name, test := range map[string]struct {
		keep, stay bool
		rest       string // is written after the caller has left
		want       document
	}{
		"has it all":     {want: document{Status: 200, Bytes: sum(event)}},
		"rest is kept":   {keep: true, rest: "rest", want: document{Status: 200, Bytes: sum(event + "rest")}},
		"rest is lost":   {rest: "rest", want: document{Status: 200}},
		"handler is cut": {stay: true, want: document{Status: 200, Bytes: sum(event), Truncated: true}},
	} {
		t.Run(name, func(t *testing.T) {
			left := make(chan struct{})
			s := newShop(t, way{}, func(w http.ResponseWriter, r *http.Request) {
				send(w, event)
				<-left
				write(w, test.rest)
				if test.stay {
					<-r.Context().Done()
				}
			}, func(r *rig, transport *proofhttp.Transport) {
				if !test.keep {
					keepNothing(r, transport)
				}
			})
			s.outer = func(next http.Handler, w http.ResponseWriter, r *http.Request) {
				context.AfterFunc(r.Context(), func() { close(left) })
				next.ServeHTTP(w, r)
			}
			response := s.open(s.request(http.MethodGet, "/", nil))
			expect(t, response.Body, event)
			response.Body.Close()
			got := s.verifyInput(s.onlyProof(), proofkit.Input{}).Response
			got.Salt = ""
			if got != test.want {
				t.Errorf("recorded %+v, want %+v", got, test.want)
			}
		})
	}
}

func TestMiddlewareIsCutOffWhateverTheHandlerDoes(t *testing.T) {
	eachProtocol(t, func(t *testing.T, w way) {
		for _, flood := range []bool{false, true} {
			release := make(chan struct{})
			s := newShop(t, w, func(w http.ResponseWriter, _ *http.Request) {
				send(w, event)
				for block := make([]byte, 1<<20); flood; { // to a client that does not read
					if _, err := w.Write(block); err != nil {
						break
					}
				}
				<-release
			})
			response := s.open(s.request(http.MethodGet, "/", nil))
			expect(t, response.Body, event)
			err := s.issuer.Close(t.Context())
			close(release)
			document := string(must(receive(t, s.kept).proof.MarshalJSON()))
			if err != nil || !strings.Contains(document, `"truncated":true`) {
				t.Errorf("got %v and %s", err, document)
			}
			if _, err := io.Copy(io.Discard, response.Body); err == nil {
				t.Error("the response passes for whole")
			}
			s.onlyProof()
		}
	})
}

func TestMiddlewareStoreFailure(t *testing.T) {
	eachProtocol(t, func(t *testing.T, w way) {
		handlers := responseShapes()
		s := newShop(t, w, func(w http.ResponseWriter, r *http.Request) { handlers[r.URL.Path[1:]](w, r) },
			beforeSeal(func() error { return errors.New("disk full") }))
		if a := s.get("/html"); a.status != http.StatusFailedDependency {
			t.Errorf("got %+v", a)
		}
		for _, path := range []string{"/stream", "/length"} {
			if s.get(path).err == nil {
				t.Errorf("%s ended well", path)
			}
		}
	})
}

// BenchmarkMiddleware times a call of 1 KiB each way, with the store in memory if it can be.
func BenchmarkMiddleware(b *testing.B) {
	dir, err := os.MkdirTemp("/dev/shm", "proofkit-")
	if err != nil {
		dir = b.TempDir()
	}
	defer os.RemoveAll(dir)
	issuer, closeIssuer := devIssuer(dir)
	defer closeIssuer()
	bare := http.HandlerFunc(echo)
	recorded := must(proofhttp.NewMiddleware(publicURL, bare, &proofhttp.Transport{Issuer: issuer}))
	b.Run("bare", func(b *testing.B) { load(b, 1, jsonOf(1<<10), bare) })
	b.Run("proofs", func(b *testing.B) { load(b, 1, jsonOf(1<<10), recorded) })
}
