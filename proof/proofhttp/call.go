package proofhttp

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/stack"
	"github.com/proofkit/proofkit/proof/exchange"
	"github.com/proofkit/proofkit/proof/internal/recorder"
)

const (
	// A call or a body that was abandoned goes on for this long, or this far.
	drainTime  = time.Second
	drainBytes = 64 << 20
)

// A destination says how a request is sent.
type destination struct {
	transport http.RoundTripper
	// base is the configured URL that the request is under, if there is one.
	base *url.URL
	// redirect, if not nil, may rewrite a response's Location. It returns the origin
	// that the response leads to, if that is away from the recorder.
	redirect func(*http.Response) string
	// ignoreLostBodies spares the caller the error for bodies that could not be kept.
	// A proxy could report it only by withholding the one copy of the response.
	ignoreLostBodies bool
}

// A call is one HTTP call. Its own goroutine, run, takes it from its intent to
// its proof, whatever the caller does meanwhile. The caller gets the response
// header through answers, and the body through relay.
type call struct {
	record      *recorder.Call
	destination destination
	buffers     *recorder.BufferPool
	caller      *http.Request // as the caller gave it
	request     *http.Request // as it is sent
	upload      *upload       // nil if the request has no body
	trace       sendTrace

	// ctx is the upstream's context. It outlives the caller's, so that an abandoned call can end.
	ctx           context.Context
	cancel        context.CancelCauseFunc
	stallTimeout  time.Duration
	stallTimer    *time.Timer
	unwatchCaller func() bool

	answers chan answer // gets exactly one
	relay   *relay

	done chan struct{} // closed when the call is over, and the fields below are set
	// result is zero if the call was refused.
	result  recorder.Result
	status  int
	trailer http.Header
}

// An answer is a response without its body, or why there is none.
type answer struct {
	response *http.Response
	err      error
	// empty marks a response whose header is its end, and buffered one that is
	// taken for a single message, unless it turns out to be slow or long.
	empty, buffered bool
}

// admit takes a request as a call, or refuses it and closes its body.
func (s *sender) admit(req *http.Request, to destination) (*call, error) {
	record, err := s.describe(req, to.base)
	if err != nil {
		closeBody(req)
		return nil, err
	}
	c := &call{
		record: record, destination: to, buffers: s.recorder.Buffers(), caller: req, stallTimeout: s.stallTimeout,
		answers: make(chan answer, 1), relay: newRelay(), done: make(chan struct{}),
	}
	c.ctx, c.cancel = context.WithCancelCause(context.WithoutCancel(req.Context()))
	c.request = req.WithContext(c.trace.attach(c.ctx))
	c.request.Header = upstreamHeader(req.Header)
	c.request.Cancel = nil //nolint:staticcheck // http.Client still sets it, and it would deny the call its grace
	if req.Body != nil && req.Body != http.NoBody {
		c.upload = newUpload(req.Body, record.RequestBody(formatOf(req.Header)), record.NewSpool(), c.buffers)
	}
	return c, nil
}

// describe puts to the recorder what is known of a request before its body.
func (s *sender) describe(req *http.Request, base *url.URL) (*recorder.Call, error) {
	ctx := req.Context()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	document := exchange.Request{Method: cmp.Or(req.Method, http.MethodGet), Target: exchange.Target(req.URL, base)}
	if refusal := checkRequest(req); refusal != nil {
		s.recorder.ReportRefusal(ctx, document.Target, traceparentOf(req), refusal)
		return nil, refusal
	}
	if req.Host != req.URL.Host {
		document.Host = req.Host
	}
	if req.URL.RawQuery != "" {
		document.Query = new(digest.Sum([]byte(req.URL.RawQuery)))
	}
	return s.recorder.Admit(ctx, recorder.Description{
		Request:     document,
		Seller:      req.URL.Hostname(),
		Buyer:       ownerOf(req.Header, s.ownerHeader),
		Agent:       req.Header.Get(IdentityHeader),
		Run:         req.Header.Get(RunHeader),
		Traceparent: traceparentOf(req),
	})
}

// roundTrip starts the call, and returns when the caller may have the response or has left.
func (c *call) roundTrip() (*http.Response, error) {
	c.watch()
	go c.run()
	var a answer
	select {
	case a = <-c.answers:
	case <-c.relay.abandoned:
		return nil, c.relay.abandonedBecause()
	}
	if panicked, ok := errors.AsType[*recorder.PanicError](a.err); ok {
		panic(panicked.Value) // on the caller's goroutine, where it belongs
	}
	if a.err != nil {
		return nil, a.err
	}

	if a.empty {
		<-c.done
	} else if a.buffered {
		c.relay.awaitFirstBytes()
	}
	if failure := c.storeError(); failure != nil {
		if a.empty || a.response.StatusCode/100 == 3 { // nobody reads these bodies
			return nil, failure
		}
		if c.result.ID == "" {
			a.response.Header.Del(ProofHeader)
		}
	}
	a.response.Body = &responseBody{call: c, trailer: &a.response.Trailer}
	c.record.Expect()
	return a.response, nil
}

// run is the whole course of a call.
func (c *call) run() {
	stack.Grow()
	err := recorder.Catch(c.begin)
	if err != nil {
		c.end()
		c.answers <- answer{err: err}
		return
	}
	cutOff := context.AfterFunc(c.record.CutOff(), func() { c.cut(errCutOff) })
	defer cutOff()

	upstream, err := c.send() //nolint:bodyclose // receive closes it
	if err != nil {
		c.seal(recorder.Outcome{Unanswered: c.trace.unanswered(), Cause: causeOf(err)})
		c.answers <- answer{err: err}
		return
	}
	outcome := recorder.Outcome{Status: upstream.StatusCode, Timestamp: dateOf(upstream.Header)}
	if c.destination.redirect != nil {
		outcome.Redirect = c.destination.redirect(upstream)
	}
	err = c.receive(upstream)
	c.seal(outcome)
	if c.result.Err != nil {
		c.relay.fail(c.storeError())
	} else {
		c.relay.end(err)
	}
}

// begin reads a short request body, and stores the intent.
func (c *call) begin() error {
	if c.upload == nil {
		return c.record.Begin()
	}
	if length := c.request.ContentLength; length > 0 && length <= maxReadAhead {
		if refusal := c.upload.readAhead(length); refusal != nil {
			return c.record.Refuse(refusal)
		}
	}
	return c.upload.whilePaused(c.record.Begin)
}

// send sends the request, unless the call is over already, and returns the response header.
func (c *call) send() (upstream *http.Response, err error) {
	if err := cmp.Or(c.relay.abandonedBecause(), context.Cause(c.ctx)); err != nil {
		c.cut(err)
		return nil, err
	}
	if c.upload != nil {
		c.request.GetBody = c.upload.open
		c.request.Body, _ = c.upload.open() // only a later attempt can fail
		defer c.upload.stopReplays()
	}
	c.trace.started.Store(true)
	err = recorder.Catch(func() (err error) {
		upstream, err = c.destination.transport.RoundTrip(c.request) //nolint:bodyclose // as in run
		if err == nil {
			normalize(upstream)
		}
		return err
	})
	if err != nil {
		return nil, cmp.Or(context.Cause(c.ctx), err)
	}
	if upstream.StatusCode == http.StatusSwitchingProtocols {
		upstream.Body.Close()
		return nil, errSwitched
	}
	c.progress()
	return upstream, nil
}

// receive gives the caller the response, and records and relays its body. It returns why that ended.
func (c *call) receive(upstream *http.Response) error {
	response := *upstream // reading the body sets the original's trailers
	response.Request = c.caller
	response.Header.Set(ProofHeader, c.record.ID())
	response.Trailer = upstream.Trailer.Clone()
	response.Trailer.Del(ProofHeader)
	format := formatOf(upstream.Header)
	d := download{source: upstream, relay: c.relay, progress: c.progress, buffered: isOneMessage(upstream, format)}
	format.Observer = &d.tail
	d.body = c.record.ResponseBody(format)
	c.answers <- answer{response: &response, empty: isEmpty(upstream, c.request.Method), buffered: d.buffered}

	closeUpstream := sync.OnceFunc(func() { upstream.Body.Close() })
	stop := context.AfterFunc(c.ctx, closeUpstream) // for a base transport that ignores the context
	buffer := c.buffers.Get()
	err := recorder.Catch(func() error { return d.copy(buffer) })
	c.buffers.Put(buffer)
	if !isEOF(err) {
		err = cmp.Or(context.Cause(c.ctx), err)
	}
	stop()
	closeUpstream()
	d.body.Finish(isEOF(err))
	c.trailer = upstream.Trailer
	return err
}

// seal ends a call that has begun.
func (c *call) seal(outcome recorder.Outcome) {
	c.cancel(context.Canceled)
	if c.upload != nil {
		c.upload.wait()
	}
	outcome.Attempts = int(c.trace.attempts.Load())
	outcome.Abandoned = c.relay.abandoned
	c.status = outcome.Status
	c.result = c.record.Seal(outcome)
	c.end()
}

// end frees all that the call holds.
func (c *call) end() {
	c.cancel(context.Canceled)
	c.stopWatching()
	if c.upload != nil {
		c.upload.free()
	}
	c.record.Close()
	close(c.done)
}

// watch starts the stall timer, and looks out for the caller's leaving.
func (c *call) watch() {
	c.stallTimer = time.AfterFunc(c.stallTimeout, func() { c.cut(errStalled) })
	if c.upload != nil {
		c.upload.progress = c.progress
	}
	ctx := c.caller.Context()
	c.unwatchCaller = context.AfterFunc(ctx, func() { c.abandon(context.Cause(ctx)) })
	if canceled := c.caller.Cancel; canceled != nil { //nolint:staticcheck // as above
		go func() {
			select {
			case <-canceled:
				c.abandon(cmp.Or(context.Cause(ctx), context.Canceled))
			case <-c.done:
			}
		}()
	}
}

func (c *call) stopWatching() {
	c.unwatchCaller()
	c.stallTimer.Stop()
}

// progress says that bytes have moved.
func (c *call) progress() { c.stallTimer.Reset(c.stallTimeout) }

// abandon is called when the caller closes the body or cancels its context. The
// upstream gets a moment to finish, unless the request is still waiting for a connection.
func (c *call) abandon(cause error) {
	c.record.Expect()
	if !c.relay.abandon(cause) || c.isDone() {
		return
	}
	if c.trace.unanswered() == exchange.NotSent {
		c.cut(cause)
		return
	}
	time.AfterFunc(drainTime, func() { c.cut(errDrainExpired) })
}

// cut breaks off the call, which is then sealed with what has come. The caller can still read all of that.
func (c *call) cut(cause error) {
	c.cancel(cause)
	c.relay.stopBlocking()
	if c.upload != nil {
		c.upload.end(cause)
	}
}

func (c *call) isDone() bool { return recorder.IsClosed(c.done) }

// storeError returns the failure to store the proof or its bodies, if the call is over and there was one.
func (c *call) storeError() *StoreError {
	if !c.isDone() {
		return nil
	}
	err := c.result.Err
	if err == nil && !c.destination.ignoreLostBodies {
		err = c.result.BodiesLost
	}
	if err == nil {
		return nil
	}
	return &StoreError{ID: c.record.ID(), Status: c.status, Sealed: c.result.Proof != nil, Err: err}
}
