package proofhttp_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/proof/issue"
	"github.com/proofkit/proofkit/proof/proofhttp"
)

// patience is how long a test waits for what must happen.
const patience = 30 * time.Second

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A way is one way of getting proofs.
type way struct {
	name         string
	proxy, http2 bool
}

var (
	wrapped = way{name: "transport"}
	proxied = way{name: "proxy", proxy: true}
	ways    = []way{wrapped, proxied, {"transport-h2", false, true}, {"proxy-h2", true, true}}
)

func eachWay(t *testing.T, test func(*testing.T, way)) {
	t.Helper()
	var all sync.WaitGroup // these mostly wait, so they need not share out the cores
	for _, w := range ways {
		all.Go(func() { t.Run(w.name, func(t *testing.T) { test(t, w) }) })
	}
	all.Wait()
}

// A rig is an upstream, an issuer, and a client that gets proofs.
type rig struct {
	t        *testing.T
	issuer   *issue.Issuer
	client   *http.Client
	url      string // for the client
	upstream string
	kept     chan kept
	// beforeSeal can delay a seal, or fail it.
	beforeSeal func() error

	mu  sync.Mutex
	log bytes.Buffer
}

type kept struct {
	proof             *proof.Proof
	request, response []byte
}

func newRig(t *testing.T, w way, upstream http.HandlerFunc, change ...func(*rig, *proofhttp.Transport)) *rig {
	t.Helper()
	issuer, closeIssuer := devIssuer("")
	t.Cleanup(closeIssuer)
	r := &rig{t: t, issuer: issuer, kept: make(chan kept, 64)}
	server := serve(t, w, upstream)
	r.upstream, r.url = server.URL, server.URL
	transport := &proofhttp.Transport{Issuer: issuer, OwnerHeader: "Authorization", Keep: r.keep}
	if w.http2 || !w.proxy {
		transport.Base = server.Client().Transport
	}
	for _, f := range change {
		f(r, transport)
	}
	r.client = &http.Client{Transport: transport}
	if w.proxy {
		logger := slog.New(slog.NewTextHandler(r, &slog.HandlerOptions{Level: slog.LevelDebug}))
		next := must(proofhttp.NewProxy(server.URL, transport, logger))
		front := serve(t, w, &proofhttp.Handler{
			Issuer: issuer, OwnerHeader: transport.OwnerHeader, Next: next, Logger: logger,
		})
		r.client, r.url = front.Client(), front.URL
	}
	r.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return r
}

func serve(t *testing.T, w way, handler http.Handler) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.EnableHTTP2 = w.http2
	if w.http2 {
		server.StartTLS()
	} else {
		server.Start()
	}
	t.Cleanup(server.Close)
	return server
}

func keepNothing(_ *rig, t *proofhttp.Transport) { t.Keep = nil }

func keepIn(dir string) func(*rig, *proofhttp.Transport) {
	return func(_ *rig, t *proofhttp.Transport) { t.Keep = must(proofhttp.KeepIn(dir)) }
}

// beforeSeal makes the rig a Sealer of the user's own, which calls f first.
func beforeSeal(f func() error) func(*rig, *proofhttp.Transport) {
	return func(r *rig, t *proofhttp.Transport) {
		r.beforeSeal = f
		t.Issuer = r
	}
}

func (r *rig) Seal(ctx context.Context, e issue.Exchange) (*proof.Proof, error) {
	if err := r.beforeSeal(); err != nil {
		return nil, err
	}
	return r.issuer.Seal(ctx, e)
}

func (r *rig) keep(_ context.Context, p *proof.Proof, request, response io.Reader) error {
	r.kept <- kept{p, must(io.ReadAll(request)), must(io.ReadAll(response))}
	return nil
}

func (r *rig) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(p)
}

func (r *rig) logged() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.String()
}

// request makes a request. Header is names and values in turn.
func (r *rig) request(method, path string, body io.Reader, header ...string) *http.Request {
	req := must(http.NewRequestWithContext(r.t.Context(), method, r.url+path, body))
	for i := 0; i < len(header); i += 2 {
		req.Header.Set(header[i], header[i+1])
	}
	return req
}

// An answer is a response that was read to its end, or to an error.
type answer struct {
	status          int
	header, trailer http.Header
	body            string
	err             error
}

func (a answer) id() string { return a.header.Get(proofhttp.ProofHeader) }

func (r *rig) do(req *http.Request) answer {
	resp, err := r.client.Do(req)
	if err != nil {
		return answer{err: err}
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return answer{resp.StatusCode, resp.Header, resp.Trailer, string(body), err}
}

// An unread is a response that is closed when the test ends, at the latest.
type unread struct{ *http.Response }

func (r *rig) open(req *http.Request) unread {
	r.t.Helper()
	resp, err := r.client.Do(req)
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() { resp.Body.Close() })
	return unread{resp}
}

func (r *rig) get(path string, header ...string) answer {
	return r.do(r.request(http.MethodGet, path, nil, header...))
}

func (r *rig) post(body string, header ...string) answer {
	return r.do(r.request(http.MethodPost, "/", strings.NewReader(body), header...))
}

func receive[T any](t *testing.T, c <-chan T) T {
	t.Helper()
	select {
	case v := <-c:
		return v
	case <-time.After(patience):
		t.Fatal("timed out")
		panic("unreachable")
	}
}

// A view is the part of an owner's view that tests look at.
type view struct {
	Request  document `json:"request_data"`
	Response document `json:"response_data"`
	Facts    struct {
		Buyer         string `json:"buyer_fingerprint"`
		Seller        string `json:"seller"`
		Date          string `json:"upstream_timestamp"`
		TransactionID string `json:"transaction_id"`
		Agent         string `json:"agent_identity"`
		Verified      bool   `json:"agent_identity_verified"`
		DIDStatus     string `json:"did_resolution_status"`
	} `json:"chain_data"`
	text string
}

type document struct {
	Method, Target, Salt              string
	Began, Host, Unanswered, Redirect string
	Status, Attempts                  int
	Truncated                         bool
	Query                             string `json:"query_sha256"`
	JSON                              string `json:"json_sha256"`
	Bytes                             string `json:"bytes_sha256"`
}

// verify anchors a stored proof, and checks it against two bodies.
func (r *rig) verify(id, request, response string) view {
	r.t.Helper()
	return r.verifyInput(id, proofkit.Input{
		Request: append([]byte{}, request...), Response: append([]byte{}, response...),
	})
}

// verifyUnanswered checks a proof that has no response against its request.
func (r *rig) verifyUnanswered(id, request, why string) {
	r.t.Helper()
	v := r.verifyInput(id, proofkit.Input{Request: append([]byte{}, request...)})
	if want := (document{Salt: v.Response.Salt, Unanswered: why}); v.Response != want {
		r.t.Errorf("recorded the response %+v, want %s", v.Response, why)
	}
}

func (r *rig) verifyInput(id string, input proofkit.Input) view {
	r.t.Helper()
	ctx := r.t.Context()
	if _, _, err := r.issuer.Owner(ctx, id); err != nil {
		r.t.Fatalf("proof %q: %v", id, err)
	}
	p, verifier := anchored(ctx, r.issuer, id)
	data := must(p.MarshalJSON())
	input.Document = data
	if _, err := verifier.Verify(ctx, input); err != nil {
		r.t.Fatalf("%v\n%s", err, data)
	}
	v := view{text: string(data)}
	if err := json.Unmarshal(data, &v); err != nil {
		r.t.Fatal(err)
	}
	return v
}

// verifyKept waits for the next proof, whose kept bodies must be these.
func (r *rig) verifyKept(request, response string) view {
	r.t.Helper()
	k := receive(r.t, r.kept)
	if string(k.request) != request || string(k.response) != response {
		r.t.Fatalf("kept %.80q and %.80q, want %.80q and %.80q", k.request, k.response, request, response)
	}
	return r.verify(k.proof.ID(), request, response)
}

// send writes text at once.
func send(w http.ResponseWriter, text string) {
	_, _ = io.WriteString(w, text)
	w.(http.Flusher).Flush()
}

// echo answers with the request's body, type and coding.
func echo(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	w.Header()["Content-Type"] = r.Header["Content-Type"]
	w.Header()["Content-Encoding"] = r.Header["Content-Encoding"]
	_, _ = w.Write(body)
}

func gzipped(text string) string {
	var out strings.Builder
	w := gzip.NewWriter(&out)
	must(io.WriteString(w, text))
	w.Close()
	return out.String()
}
