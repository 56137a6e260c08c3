package proofhttp

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/proofkit/proofkit/proof/exchange"
	"github.com/proofkit/proofkit/proof/issue"
)

// A call is one exchange, from its request to its proof.
type call struct {
	transport  *Transport
	request    *http.Request
	collectors []*Collector
	sealing    issue.Exchange
	document   exchange.Request

	// ctx is the upstream's context. It outlives the caller's, so that a response can be drained.
	ctx      context.Context
	cancel   context.CancelCauseFunc
	watchdog *time.Timer
	unwatch  func() bool // stops watching the caller's context

	mu       sync.Mutex
	uploads  []*upload // the body, and each replay of it
	download *download
	left     error // why the caller left before there was a download
	released bool
}

// newCall refuses what could not be proved afterwards, while the upstream has not been called.
func (t *Transport) newCall(req *http.Request) (*call, error) {
	switch {
	case t.Issuer == nil || t.Issuer == (*issue.Issuer)(nil):
		return nil, errNoIssuer
	case req.Method == http.MethodConnect:
		return nil, errConnect
	case needsUpgrade(req.Header):
		return nil, errUpgrade
	case req.Context().Err() != nil:
		return nil, context.Cause(req.Context())
	}
	c := &call{transport: t, request: req}
	if err := c.describe(); err != nil {
		return nil, err
	}
	c.ctx, c.cancel = context.WithCancelCause(context.WithoutCancel(req.Context()))
	c.watchdog = time.AfterFunc(t.stallTimeout(), c.stalled)
	c.unwatch = context.AfterFunc(req.Context(), func() { c.leave(context.Cause(req.Context())) })
	return c, nil
}

// outgoing returns the request for the base transport.
func (c *call) outgoing() *http.Request {
	out := c.request.WithContext(c.ctx)
	out.Header = readableEncodings(declineUpgrade(out.Header))
	if out.Body == nil || out.Body == http.NoBody {
		return out
	}
	out.Body = c.upload(out.Body)
	if replay := out.GetBody; replay != nil {
		out.GetBody = func() (io.ReadCloser, error) {
			body, err := replay()
			if err != nil {
				return nil, err
			}
			return c.upload(body), nil
		}
	}
	return out
}

func (c *call) upload(body io.ReadCloser) io.ReadCloser {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.released {
		return body
	}
	u := &upload{source: body, progress: c.progress, done: make(chan struct{}), record: c.transport.record(c.request.Header)}
	c.uploads = append(c.uploads, u)
	return u
}

// sent returns the recording of the request body: the last that is whole, or else the last.
func (c *call) sent() *recording {
	c.mu.Lock()
	uploads := c.uploads
	c.mu.Unlock()
	var last *recording
	for _, u := range slices.Backward(uploads) {
		record := u.wait()
		if !record.truncated {
			return record
		}
		last = cmp.Or(last, record)
	}
	if last == nil {
		last = c.transport.record(nil)
		last.finish(true)
	}
	return last
}

func (c *call) answered(upstream *http.Response) *download {
	c.progress()
	c.sealing.ID, c.sealing.UpstreamTimestamp = issue.NewID(), date(upstream.Header)
	d := newDownload(c, upstream)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.download = d; c.left != nil {
		d.leave(c.left)
	}
	return d
}

func (c *call) progress() { c.watchdog.Reset(c.transport.stallTimeout()) }

func (c *call) stalled() {
	c.cancel(errStalled)
	c.leave(errStalled)
}

// leave ends a call that has no response yet, and drains one that has.
func (c *call) leave(why error) {
	c.mu.Lock()
	d, uploads := c.download, c.uploads
	c.left = why
	c.mu.Unlock()
	if d != nil {
		d.leave(why)
		return
	}
	c.cancel(why)
	for _, u := range uploads {
		u.end(why)
	}
}

// release frees all that the call holds.
func (c *call) release() {
	c.unwatch()
	c.cancel(context.Canceled)
	c.mu.Lock()
	c.released = true
	c.mu.Unlock()
	for _, u := range c.uploads {
		u.end(http.ErrBodyReadAfterClose)
		u.record.spool.free()
	}
	c.watchdog.Stop()
}
