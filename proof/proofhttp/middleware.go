package proofhttp

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/proofkit/proofkit/proof/event"
	"github.com/proofkit/proofkit/proof/exchange"
	"github.com/proofkit/proofkit/proof/internal/recorder"
)

var errPanicked = errors.New("the handler panicked")

type middleware struct {
	sender *sender
	base   *url.URL
	next   http.Handler
}

// NewMiddleware returns a handler that serves each request with next, and records
// it as t would, so that an API provider issues proofs of the calls that it serves.
// The Base of t is not used. Put a [Handler] in front to serve the proofs.
//
// publicURL is where callers reach next, such as https://api.example.com. A proof's
// target is that URL followed by the request's path, and its seller is that host.
// The caller has no say in this: next sees that host too, whatever Host was sent.
// [RunHeader] and [IdentityHeader] are ignored for the same reason. An outer
// handler sets the parties and the run on the request's context, with [WithBuyer],
// [WithTransactionID], [WithIdentity] and issue.WithRunName.
//
// next runs only once the call's intent is on disk, and the end of its response
// waits until the proof is. Its context is canceled a second after the caller
// leaves. It may use an [http.ResponseController], but not to hijack the
// connection. If it panics, the proof is sealed and the panic goes on.
// A call that cannot be recorded is answered as by [NewMultiProxy].
func NewMiddleware(publicURL string, next http.Handler, t *Transport) (http.Handler, error) {
	base, err := url.Parse(publicURL)
	switch {
	case err != nil || base.Hostname() == "" || base.Scheme != "http" && base.Scheme != "https":
		return nil, errors.New("the public URL is not an http or https URL such as https://api.example.com")
	case base.User != nil || base.RawQuery != "" || base.Fragment != "":
		return nil, errors.New("the public URL has user info, a query or a fragment")
	case next == nil:
		return nil, errors.New("the middleware needs a handler to wrap")
	case !t.hasIssuer():
		return nil, errNoIssuer
	}
	return &middleware{sender: t.ownSender(), base: base, next: next}, nil
}

// ServeHTTP returns when the call's proof is stored, so that a server that waits for its handlers loses none.
func (m *middleware) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	record, err := m.admit(r)
	if err != nil {
		answerError(w, r, err)
		return
	}
	defer record.Close()

	c := &servedCall{middleware: m, record: record, request: r}
	c.ctx, c.cancel = context.WithCancelCause(context.WithoutCancel(r.Context()))
	defer c.cancel(context.Canceled)
	c.stallTimer = time.AfterFunc(m.sender.stallTimeout, func() { c.cancel(errStalled) })
	defer c.stallTimer.Stop()
	c.response = newResponseWriter(w, c)
	if r.Body != nil && r.Body != http.NoBody {
		// The server closes the body. Closing it here could wait for the client.
		source := io.NopCloser(r.Body)
		body := record.RequestBody(formatOf(r.Header))
		c.upload = newUpload(source, body, record.NewSpool(), m.sender.recorder.Buffers())
		c.upload.progress = c.progress
		defer c.upload.free()
	}
	body, err := c.begin()
	if err != nil {
		answerError(w, r, err)
		return
	}
	c.serve(body)
}

// admit takes a request as a call to the public URL, or refuses it.
func (m *middleware) admit(r *http.Request) (*recorder.Call, error) {
	if r.URL.Opaque != "" || r.URL.Path == "*" {
		refusal := recorder.Refuse(event.InvalidTarget, "the request target is not a path")
		m.sender.recorder.ReportRefusal(r.Context(), "", traceparentOf(r), refusal)
		return nil, refusal
	}
	public := r.WithContext(r.Context())
	public.URL = m.targetOf(r.URL)
	public.Host = m.base.Host
	public.Header = r.Header.Clone()
	public.Header.Del(RunHeader)
	public.Header.Del(IdentityHeader) // it would name the run too
	return m.sender.describe(public, nil)
}

// targetOf returns the public URL of the path and query that were asked for.
func (m *middleware) targetOf(asked *url.URL) *url.URL {
	path := escapedPath(m.base)
	if rest := escapedPath(asked); rest != "" { // http.StripPrefix may leave nothing, or no slash
		path = strings.TrimSuffix(path, "/") + "/" + strings.TrimPrefix(rest, "/")
	}
	return (&upstream{url: m.base}).urlOf(path, asked)
}

// redirectOf returns the origin that a redirect names, if that is not the public one.
func (m *middleware) redirectOf(status int, header http.Header) string {
	text := header.Get("Location")
	if text == "" {
		return ""
	}
	named, err := parseLocation(text)
	if err != nil {
		return ""
	}
	location := m.base.ResolveReference(named)
	if exchange.Origin(location) == exchange.Origin(m.base) {
		return ""
	}
	return redirectOrigin(status, location)
}

// answerError answers as the proxy does when it has no response to pass on.
func answerError(w http.ResponseWriter, r *http.Request, err error) {
	(&forward{client: newClient(w, r, clientStallTimeout)}).fail(w, r, err)
}

// A servedCall is one request on its way through the middleware. The handler runs on
// the server's goroutine. Another one seals the call only if it is cut off meanwhile.
type servedCall struct {
	middleware *middleware
	record     *recorder.Call
	request    *http.Request // as it came
	upload     *upload       // nil if the request has no body
	response   *responseWriter

	// ctx outlives the request's by a moment. Canceling it cuts the call off.
	ctx        context.Context
	cancel     context.CancelCauseFunc
	stallTimer *time.Timer

	sealing sync.Once // sets the fields below
	result  recorder.Result
	failure error // why the response must not end well, or nil
}

// progress says that bytes have moved.
func (c *servedCall) progress() { c.stallTimer.Reset(c.middleware.sender.stallTimeout) }

// callerLeft does not count a deadline that an outer handler has set: the caller still gets what follows it.
func (c *servedCall) callerLeft() bool { return errors.Is(c.request.Context().Err(), context.Canceled) }

// bodyUnread reports whether the request has a body that was not read to its end.
func (c *servedCall) bodyUnread() bool {
	return c.upload != nil && (!recorder.IsClosed(c.upload.done) || !isEOF(c.upload.err))
}

// begin reads a short request body, and stores the intent. It returns the body that the handler is to read.
func (c *servedCall) begin() (io.ReadCloser, error) {
	if c.upload == nil {
		return c.request.Body, c.record.Begin()
	}
	if length := c.request.ContentLength; length >= 0 && length <= maxReadAhead {
		if refusal := c.readAhead(length); refusal != nil {
			return nil, c.record.Refuse(refusal)
		}
	}
	body, err := c.upload.open()
	if err != nil {
		return nil, c.record.Refuse(&recorder.Refusal{Reason: event.Overloaded, Err: err})
	}
	c.upload.stopReplays()
	return body, c.record.Begin()
}

// readAhead reads a body of a known length. The handler has had no chance to set a deadline for that.
func (c *servedCall) readAhead(length int64) *recorder.Refusal {
	if server, _ := c.ctx.Value(http.ServerContextKey).(*http.Server); server == nil || server.ReadTimeout <= 0 {
		_ = c.response.SetReadDeadline(time.Now().Add(min(c.middleware.sender.stallTimeout, clientStallTimeout)))
	}
	// The server enforces the length, so a body of another length is one that an outer handler has replaced.
	if refusal := c.upload.readAhead(length); refusal != nil && refusal.Reason != event.InvalidCall {
		return refusal
	}
	_ = c.response.SetReadDeadline(time.Time{}) // not every writer has deadlines
	return nil
}

// serve runs the handler, seals the call, and ends the response.
func (c *servedCall) serve(body io.ReadCloser) {
	ctx := c.ctx
	if deadline, ok := c.request.Context().Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline)
		defer cancel()
	}
	request := c.handlerRequest(ctx, body)
	stopWatching := c.watch()
	panicked := true // until the handler returns. To recover would lose the panic's stack.
	defer func() {
		if form := request.MultipartForm; form != nil && form != c.request.MultipartForm {
			_ = form.RemoveAll() // the server does this only for its own request
		}
		if panicked {
			c.response.flushIfBegun()
		} else {
			c.response.WriteHeader(http.StatusOK)
		}
		stopWatching()
		c.finish(panicked)
		c.respond(panicked)
	}()
	c.middleware.next.ServeHTTP(c.response, request)
	panicked = false
}

// handlerRequest returns the request as the handler gets it.
func (c *servedCall) handlerRequest(ctx context.Context, body io.ReadCloser) *http.Request {
	r := c.request.WithContext(ctx)
	r.Header = upstreamHeader(r.Header)
	r.Body = body
	// A handler that serves several hosts must answer as the one that the proof names.
	r.Host = c.middleware.base.Host
	r.URL = new(*r.URL)
	r.URL.Scheme = ""
	r.URL.Host = ""
	return r
}

// watch cuts the call off when it must end, whatever the handler is doing.
// The function that it returns stops that, and waits for a cut that is under way.
func (c *servedCall) watch() (stop func()) {
	unwatchRun := context.AfterFunc(c.record.CutOff(), func() { c.cancel(errCutOff) })
	unwatchCaller := context.AfterFunc(c.request.Context(), func() {
		if c.callerLeft() {
			time.AfterFunc(drainTime, func() { c.cancel(errDrainExpired) })
		}
	})
	sealed := make(chan struct{})
	unwatch := context.AfterFunc(c.ctx, func() {
		defer close(sealed)
		c.cut(context.Cause(c.ctx))
	})
	return func() {
		unwatchRun()
		unwatchCaller()
		if !unwatch() {
			<-sealed
		}
	}
}

// cut seals the call while the handler is still running, and wakes that if it waits for the client.
func (c *servedCall) cut(cause error) {
	if c.bodyUnread() {
		c.upload.end(cause)
		_ = c.response.SetReadDeadline(time.Now())
	}
	c.response.interrupt()
	c.seal(cause)
}

// finish seals the call after the handler has ended, with the part of the request that it did not read.
func (c *servedCall) finish(panicked bool) {
	cause := context.Cause(c.ctx)
	if panicked {
		cause = errPanicked
	}
	c.response.stop()
	if c.upload != nil {
		c.upload.drain()
		c.upload.wait()
	}
	c.seal(cause)
}

// seal stores the proof of a call whose response is stopped or complete, unless that is done.
// Cause is why the handler did not end the response, or nil.
func (c *servedCall) seal(cause error) {
	c.sealing.Do(func() {
		outcome, failure := c.response.outcome(cause)
		c.result = c.record.Seal(outcome)
		c.failure = failure
		// As in the proxy, bodies that are lost do not withhold the one copy of the response.
		if err := c.result.Err; err != nil && failure == nil {
			c.failure = &StoreError{ID: c.record.ID(), Status: outcome.Status, Sealed: c.result.Proof != nil, Err: err}
		}
	})
}

// respond ends the response of a call that is sealed.
func (c *servedCall) respond(panicked bool) {
	w := c.response
	if c.bodyUnread() {
		// The server would wait for the rest of the body with no deadline.
		_ = w.SetReadDeadline(time.Now().Add(drainTime))
		w.closeAfterReply()
	}
	switch {
	case c.failure == nil:
		w.end()
	case w.begun:
		w.abort()
		if !panicked {
			panic(http.ErrAbortHandler)
		}
	default:
		if c.result.ID != "" {
			nameProof(w.client.Header(), c.result.ID)
		}
		if !panicked { // otherwise the answer is for whoever recovers
			answerError(w.client, c.request, c.failure)
		}
	}
}
