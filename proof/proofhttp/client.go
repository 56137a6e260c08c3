package proofhttp

import (
	"io"
	"net"
	"net/http"
	"sync"
	"time"
)

// clientStallTimeout is how long a client may take to send or accept its next bytes.
// It is far shorter than the wait for an upstream, which may be thinking.
const clientStallTimeout = time.Minute

// A client is the proxy's side of one incoming request: its body and its
// response writer. A deadline runs only while the client is being waited for.
type client struct {
	http.ResponseWriter
	control *http.ResponseController
	request *http.Request
	stall   time.Duration

	mu       sync.Mutex
	bodyErr  error // why the request body ended
	finished bool  // the handler is returning, after which control is not to be used
}

func newClient(w http.ResponseWriter, r *http.Request, stall time.Duration) *client {
	c := &client{ResponseWriter: w, control: http.NewResponseController(w), request: r, stall: stall}
	if r.ContentLength == 0 {
		c.bodyErr = io.EOF
	}
	return c
}

// Unwrap is for [http.ResponseController].
func (c *client) Unwrap() http.ResponseWriter { return c.ResponseWriter }

func (c *client) Read(p []byte) (int, error) {
	if err := c.reading(time.Now().Add(c.stall), nil); err != nil {
		return 0, err
	}
	n, err := c.request.Body.Read(p)
	return n, c.reading(time.Time{}, err)
}

// reading sets the read deadline, notes err, and returns why the body has ended, if it has.
func (c *client) reading(deadline time.Time, err error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.finished {
		return http.ErrBodyReadAfterClose
	}
	if c.bodyErr == nil {
		c.bodyErr = err
		_ = c.control.SetReadDeadline(deadline) // not every writer has deadlines
	}
	return c.bodyErr
}

// Close does nothing: finish closes the body.
func (c *client) Close() error { return nil }

func (c *client) bodyEnd() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.bodyErr
}

func (c *client) brokeOff() bool {
	err := c.bodyEnd()
	return err != nil && !isEOF(err)
}

func (c *client) WriteHeader(status int) {
	header := c.Header()
	if status < http.StatusOK {
		header.Del(ProofHeader) // the upstream's own
		c.ResponseWriter.WriteHeader(status)
		return
	}
	if _, ok := header["Content-Type"]; !ok {
		header["Content-Type"] = nil // or the server would guess one
	}
	if c.request.ProtoMajor == 1 && !isEOF(c.bodyEnd()) {
		// Otherwise the server discards the rest of the body, which the upstream and the proof need.
		header.Set("Connection", "close")
	}
	_ = c.control.SetWriteDeadline(time.Time{})
	c.ResponseWriter.WriteHeader(status)
}

// Write flushes, since what the transport has released is not to wait again.
func (c *client) Write(p []byte) (int, error) {
	_ = c.control.SetWriteDeadline(time.Now().Add(c.stall))
	n, err := c.ResponseWriter.Write(p)
	if err == nil {
		_ = c.control.Flush() // a failure shows in the next write
	}
	_ = c.control.SetWriteDeadline(time.Time{})
	return n, err
}

// finish is called as the handler returns, or aborts a response that broke off.
func (c *client) finish(aborted bool) {
	c.mu.Lock()
	c.finished = true
	unread := !isEOF(c.bodyErr)
	c.mu.Unlock()
	_ = c.control.SetWriteDeadline(time.Now().Add(c.stall)) // for what the server has yet to write
	if unread || aborted {
		_ = c.control.Flush() // the header names the proof of what came
	}
	if unread {
		// The server would wait for the rest of the body with no deadline.
		_ = c.control.SetReadDeadline(time.Now().Add(drainTime))
		c.request.Body.Close()
	}
	if aborted && !c.request.ProtoAtLeast(1, 1) {
		c.reset()
	}
}

// reset breaks the connection. In HTTP/1.0, closing it would pass for the end of the body.
func (c *client) reset() {
	conn, _, err := c.control.Hijack()
	if err != nil {
		return
	}
	if secure, ok := conn.(interface{ NetConn() net.Conn }); ok {
		conn = secure.NetConn()
	}
	if tcp, ok := conn.(interface{ SetLinger(seconds int) error }); ok {
		_ = tcp.SetLinger(0)
	}
	conn.Close()
}
