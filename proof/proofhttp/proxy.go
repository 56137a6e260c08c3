package proofhttp

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"io/fs"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"time"
)

type proxy struct {
	reverse httputil.ReverseProxy
	logger  *slog.Logger
	stall   time.Duration // for a client
}

// NewProxy returns a reverse proxy that sends every request to upstream, a base
// URL, through t. It follows no redirect. If t has no Base, it connects to the
// upstream directly, whatever proxy the environment names. A nil logger logs nothing.
//
// With no response it answers 502. For a [*StoreError] it answers 424, which
// SDKs do not retry as they would a 5xx, or breaks the connection if the response
// has begun. A client that stalls is dropped after a minute, or t's StallTimeout if
// that is shorter, so the server needs no ReadTimeout or WriteTimeout.
func NewProxy(upstream string, t *Transport, logger *slog.Logger) (http.Handler, error) {
	base, err := url.Parse(upstream)
	switch { // no message repeats the URL, which may hold a secret
	case err != nil || base.Hostname() == "" || base.Scheme != "http" && base.Scheme != "https":
		return nil, errors.New("the upstream is not an http or https URL such as https://api.example.com")
	case base.User != nil:
		return nil, errors.New("the upstream URL has user info: clients must send their credentials in a header")
	case t == nil || t.Issuer == nil:
		return nil, errNoIssuer
	}
	transport := *t
	if transport.Base == nil {
		transport.Base = direct()
	}
	p := &proxy{logger: orDiscard(logger), stall: min(t.stallTimeout(), clientStall)}
	p.reverse = httputil.ReverseProxy{
		Rewrite:        func(r *httputil.ProxyRequest) { rewrite(r, base) },
		Transport:      &transport,
		BufferPool:     &chunks,
		ErrorLog:       log.New(io.Discard, "", 0), // its messages can quote headers
		ModifyResponse: answered,
		ErrorHandler:   p.fail,
	}
	return p, nil
}

func direct() *http.Transport {
	const idle = 256 // all to one host, for which the default is 2
	return &http.Transport{
		DialContext:           (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
		TLSHandshakeTimeout:   10 * time.Second,
		ExpectContinueTimeout: time.Second,
		IdleConnTimeout:       90 * time.Second,
		MaxIdleConnsPerHost:   idle,
		ForceAttemptHTTP2:     true,
		DisableCompression:    true, // the client chooses, and gets the upstream's own bytes
	}
}

func rewrite(r *httputil.ProxyRequest, base *url.URL) {
	out := r.Out.URL
	out.RawQuery = r.In.URL.RawQuery // ReverseProxy drops what it cannot parse
	// For one byte that should have been escaped, net/url escapes the whole path anew, and %2F becomes a slash.
	if out.RawPath != "" && out.EscapedPath() != out.RawPath {
		segments := strings.Split(out.RawPath, "/")
		for i, segment := range segments {
			segment, _ = url.PathUnescape(segment) // the server has done so already
			segments[i] = url.PathEscape(segment)
		}
		out.RawPath = strings.Join(segments, "/")
	}
	r.SetURL(base)
}

type clientKey struct{}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c := newClient(w, r, p.stall)
	aborted := true // until ReverseProxy returns, for it panics to break off a response
	defer func() {
		if c.download != nil {
			p.logProof(r.Context(), c.download)
		}
		c.finish(aborted)
	}()
	switch {
	case r.Method == http.MethodConnect:
		p.fail(c, r, errConnect)
	case needsUpgrade(r.Header):
		p.fail(c, r, errUpgrade)
	case r.URL.Opaque != "" || r.URL.Path == "*":
		p.fail(c, r, &refusal{http.StatusBadRequest, "invalid_target", "the request target is not a path"})
	default:
		in := r.WithContext(context.WithValue(r.Context(), clientKey{}, c))
		in.Body = c
		p.reverse.ServeHTTP(c, in)
	}
	aborted = false
}

// answered turns a failure to store into an error response, while there is time.
func answered(response *http.Response) error {
	d := response.Body.(*download)
	if failure := d.failed(); failure != nil {
		return failure
	}
	response.Header.Set(ProofHeader, d.call.sealing.ID) // in case the upstream's Connection header named it
	response.Request.Context().Value(clientKey{}).(*client).download = d
	return nil
}

// logProof logs the outcome of a download that was closed.
func (p *proxy) logProof(ctx context.Context, d *download) {
	if failure := d.failed(); failure != nil {
		p.logFailure(ctx, failure)
	} else if d.ended() {
		p.logger.LogAttrs(ctx, slog.LevelDebug, "proof issued", slog.String("proof_id", d.call.sealing.ID),
			slog.Int("status", d.response.StatusCode), slog.Bool("truncated", d.record.truncated))
	}
}

func (p *proxy) logFailure(ctx context.Context, failure *StoreError) {
	p.logger.ErrorContext(ctx, "the upstream was called, but storing failed",
		"proof_id", failure.ID, "status", failure.Status, "sealed", failure.Sealed, "error", failure.Err)
}

func (p *proxy) fail(w http.ResponseWriter, r *http.Request, err error) {
	if failure, ok := errors.AsType[*StoreError](err); ok {
		p.logFailure(r.Context(), failure)
		if failure.Sealed {
			w.Header().Set(ProofHeader, failure.ID)
		}
		w.Header().Set("X-Should-Retry", "false") // OpenAI's and Anthropic's SDKs obey it
		writeError(w, &refusal{http.StatusFailedDependency, "proof_not_stored", failure.summary()})
		return
	}
	why, ok := errors.AsType[*refusal](err)
	switch {
	case ok:
	case w.(*client).brokeOff():
		why = &refusal{http.StatusBadRequest, "request_broke_off", "the request body broke off or stalled"}
	default:
		why = &refusal{http.StatusBadGateway, "upstream_unavailable", "the upstream gave no response"}
	}
	p.logger.WarnContext(r.Context(), "no proof: "+why.message, "code", why.code, "cause", cause(err))
	writeError(w, why)
}

// cause describes err for a log. Other errors of net/http can quote a header or a query.
func cause(err error) string {
	if network, ok := errors.AsType[*net.OpError](err); ok {
		return network.Error()
	}
	if certificate, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return certificate.Error()
	}
	if file, ok := errors.AsType[*fs.PathError](err); ok {
		return file.Error()
	}
	if why, ok := errors.AsType[*refusal](err); ok {
		return why.message
	}
	timeout, ok := errors.AsType[net.Error](err)
	switch {
	case errors.Is(err, context.Canceled):
		return "the client left"
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return "the connection was closed"
	case ok && timeout.Timeout():
		return "timeout"
	}
	return "an error of the HTTP or TLS protocol"
}

func orDiscard(logger *slog.Logger) *slog.Logger {
	return cmp.Or(logger, slog.New(slog.DiscardHandler))
}
