package proofhttp

import (
	"cmp"
	"errors"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"time"

	"github.com/proofkit/proofkit/proof/event"
	"github.com/proofkit/proofkit/proof/exchange"
	"github.com/proofkit/proofkit/proof/internal/recorder"
)

const (
	// uvicorn, vLLM and Node close an idle connection after 5 seconds, and a POST
	// that crosses the close is lost. What terminates TLS waits far longer.
	plainIdleTimeout = 4 * time.Second
	tlsIdleTimeout   = 90 * time.Second
	// maxIdle is the most idle connections to one upstream. The default is 2.
	maxIdle = 256
)

type proxy struct {
	sender     *sender
	upstreams  Upstreams
	transports map[string]http.RoundTripper // by scheme
	quiet      *log.Logger                  // for ReverseProxy, whose messages can quote headers
}

// NewProxy returns the proxy of [NewMultiProxy] for one upstream, a base URL.
func NewProxy(upstream string, t *Transport, logger *slog.Logger) (http.Handler, error) {
	upstreams, err := ParseUpstreams(upstream)
	if err != nil {
		return nil, err
	}
	return NewMultiProxy(upstreams, t, logger)
}

// NewMultiProxy returns a reverse proxy that sends each request to one of upstreams,
// and records it as t would. If t has no Base, it obeys HTTP_PROXY, HTTPS_PROXY and
// NO_PROXY. A nil logger means t's. It follows no redirect, but rewrites one that
// leads into an upstream to lead there through the proxy.
//
// For a [*RefusedError] it answers 503 with Retry-After. With no response it answers
// 502, with the id of the proof that says so. For a [*StoreError] it answers 424, which
// SDKs do not retry as they would a 5xx, or breaks the connection if the response
// has begun. A client that stalls is dropped after a minute, or t's StallTimeout if
// that is shorter, so the server needs no ReadTimeout or WriteTimeout.
func NewMultiProxy(upstreams Upstreams, t *Transport, logger *slog.Logger) (http.Handler, error) {
	if len(upstreams.list) == 0 {
		return nil, errors.New("a proxy needs an upstream")
	}
	if !t.hasIssuer() {
		return nil, errNoIssuer
	}
	p := &proxy{
		sender:     t.newSender(cmp.Or(logger, t.Logger)),
		upstreams:  upstreams,
		transports: map[string]http.RoundTripper{"http": t.Base, "https": t.Base},
		quiet:      log.New(io.Discard, "", 0),
	}
	if t.Base == nil {
		// Idle connections take descriptors too.
		idle := min(maxIdle, max(p.sender.recorder.MaxCalls()/len(upstreams.list), 1))
		p.transports["http"] = newBaseTransport(idle, plainIdleTimeout)
		p.transports["https"] = newBaseTransport(idle, tlsIdleTimeout)
	}
	return p, nil
}

func newBaseTransport(idle int, idleTimeout time.Duration) *http.Transport {
	return &http.Transport{
		Proxy:                 http.ProxyFromEnvironment,
		DialContext:           (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
		TLSHandshakeTimeout:   10 * time.Second,
		ExpectContinueTimeout: time.Second,
		IdleConnTimeout:       idleTimeout,
		MaxIdleConnsPerHost:   idle,
		ForceAttemptHTTP2:     true,
		DisableCompression:    true, // the client chooses, and gets the upstream's own bytes
	}
}

// ServeHTTP returns when the call's proof is stored, so that a server that waits for its handlers loses none.
func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f := &forward{proxy: p, client: newClient(w, r, min(p.sender.stallTimeout, clientStallTimeout))}
	aborted := true // until ReverseProxy returns, for it panics to break off a response
	defer func() {
		if f.call != nil {
			f.call.abandon(http.ErrAbortHandler)
			<-f.call.done
		}
		f.client.finish(aborted)
	}()

	if refusal := cmp.Or(checkRequest(r), f.route(r)); refusal != nil {
		target := ""
		if f.target != nil {
			target = exchange.Target(f.target, f.upstream.url)
		}
		p.sender.recorder.ReportRefusal(r.Context(), target, traceparentOf(r), refusal)
		f.fail(f.client, r, refusal)
	} else {
		in := r.WithContext(r.Context())
		in.Body = f.client
		reverse := httputil.ReverseProxy{
			Rewrite: f.rewrite, Transport: f, ModifyResponse: f.modifyResponse, ErrorHandler: f.fail,
			BufferPool: p.sender.recorder.Buffers(), ErrorLog: p.quiet,
		}
		reverse.ServeHTTP(f.client, in)
	}
	aborted = false
}

// A forward is one request on its way through the proxy. Its methods are the hooks of a ReverseProxy.
type forward struct {
	proxy    *proxy
	client   *client
	upstream *upstream
	target   *url.URL
	call     *call // nil until the call is admitted
}

// route finds the upstream and the target, or refuses the request.
func (f *forward) route(r *http.Request) *recorder.Refusal {
	asked := r.URL
	if asked.Opaque != "" || asked.Path == "*" {
		return recorder.Refuse(event.InvalidTarget, "the request target is not a path")
	}
	if asked.Host != "" && !isLocalAddress(r) { // the absolute form, from a client that takes us for a forward proxy
		if asked = f.proxy.upstreams.reverse(asked, nil); asked == nil {
			return recorder.Refuse(event.InvalidTarget, "the request names a URL that is in none of this proxy's upstreams")
		}
	}
	upstream, path := f.proxy.upstreams.route(escapedPath(asked))
	if upstream == nil {
		return recorder.Refuse(event.NoUpstream, "the path starts with the prefix of no upstream")
	}
	f.upstream = upstream
	f.target = upstream.urlOf(path, asked)
	return nil
}

// isLocalAddress reports whether the URL of r names the address that r came to, or r came from no server.
func isLocalAddress(r *http.Request) bool {
	local, ok := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
	if !ok {
		return true
	}
	host, port, _ := net.SplitHostPort(local.String())
	named := r.URL.Hostname()
	defaultPort := "80"
	if r.URL.Scheme == "https" {
		defaultPort = "443"
	}
	return cmp.Or(r.URL.Port(), defaultPort) == port && (named == host || strings.EqualFold(named, "localhost"))
}

func (f *forward) rewrite(r *httputil.ProxyRequest) {
	r.Out.URL = f.target
	r.Out.Host = ""
	// ReverseProxy drops these. Behind a TLS front, they tell the upstream the URL that its callers use.
	for _, name := range [...]string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
		if values, ok := r.In.Header[name]; ok {
			r.Out.Header[name] = values
		}
	}
}

func (f *forward) RoundTrip(req *http.Request) (_ *http.Response, err error) {
	location := locationRewriter{f.proxy.upstreams, f.upstream, f.target, f.client.request}
	f.call, err = f.proxy.sender.admit(req, destination{
		transport: f.proxy.transports[f.target.Scheme], base: f.upstream.url,
		redirect: location.rewrite, ignoreLostBodies: true,
	})
	if err != nil {
		return nil, err
	}
	return f.call.roundTrip()
}

// modifyResponse turns a failure to store into an error response, while there is time.
func (f *forward) modifyResponse(response *http.Response) error {
	if failure := f.call.storeError(); failure != nil {
		return failure
	}
	nameProof(response.Header, f.call.record.ID()) // again, in case the upstream's Connection header named it
	return nil
}

// fail answers a request that has no response to pass on. The recorder has logged why.
func (f *forward) fail(w http.ResponseWriter, _ *http.Request, err error) {
	if f.call != nil {
		<-f.call.done
		if id := f.call.result.ID; id != "" {
			w.Header().Set(ProofHeader, id)
		}
	}
	answer := f.explain(err)
	switch answer.status {
	case http.StatusFailedDependency:
		w.Header().Set("X-Should-Retry", "false") // OpenAI's and Anthropic's SDKs obey it
	case http.StatusServiceUnavailable:
		w.Header().Set("Connection", "close") // which frees a descriptor
	}
	writeError(w, answer)
}

func (f *forward) explain(err error) *errorReply {
	if failure, ok := errors.AsType[*StoreError](err); ok {
		return &errorReply{http.StatusFailedDependency, "proof_not_stored", failure.summary()}
	}
	if refusal, ok := errors.AsType[*recorder.Refusal](err); ok {
		return refusalReply(refusal)
	}
	switch {
	case errors.Is(err, recorder.ErrTooCompressed):
		return refusalReply(&recorder.Refusal{Reason: event.BodyTooCompressed, Err: recorder.ErrTooCompressed})
	case errors.Is(err, errStalled):
		return &errorReply{http.StatusBadGateway, "upstream_stalled", errStalled.Error()}
	case errors.Is(err, errSwitched):
		return &errorReply{http.StatusBadGateway, "upstream_upgraded", errSwitched.Error()}
	case errors.Is(err, errCutOff):
		return &errorReply{http.StatusBadGateway, "cut_off", errCutOff.Error()}
	case f.client.brokeOff():
		return &errorReply{http.StatusBadRequest, string(event.RequestBrokeOff), brokeOff}
	}
	return &errorReply{http.StatusBadGateway, "upstream_unavailable", "the upstream gave no response"}
}

func refusalReply(refusal *recorder.Refusal) *errorReply {
	reply := &errorReply{http.StatusBadRequest, string(refusal.Reason), refusal.Error()}
	if refusal.Temporary() {
		return &errorReply{http.StatusServiceUnavailable, reply.code, notCalled}
	}
	switch refusal.Reason {
	case event.NoUpstream:
		reply.status = http.StatusNotFound
	case event.ConnectRefused:
		reply.status = http.StatusMethodNotAllowed
	case event.RunEnded:
		reply.status = http.StatusGone
	case event.BodyTooCompressed:
		reply.status = http.StatusRequestEntityTooLarge
	case event.TargetTooLong:
		reply.status = http.StatusRequestURITooLong
	case event.UpgradeRefused:
		reply.status = http.StatusNotImplemented
	}
	return reply
}
