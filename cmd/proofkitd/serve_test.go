package main

import (
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/proofkit/proofkit/proof/proofhttp"
)

// A pipeListener accepts connections in memory, whose deadlines follow the clock of synctest.
type pipeListener struct {
	conns   chan net.Conn
	closing sync.Once
}

func (l *pipeListener) Addr() net.Addr { return new(net.TCPAddr) }

func (l *pipeListener) Close() error {
	l.closing.Do(func() { close(l.conns) })
	return nil
}

func (l *pipeListener) Accept() (net.Conn, error) {
	if conn, open := <-l.conns; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

// A closeWatcher tells when the server closes its end.
type closeWatcher struct {
	net.Conn
	closed context.CancelFunc
}

func (c *closeWatcher) Close() error {
	c.closed()
	return c.Conn.Close()
}

func TestTimeLimits(t *testing.T) {
	const stopTimeout = 5 * time.Second
	const (
		header   = "OPTIONS /v1/proof/x HTTP/1.1\r\nHost: a\r\n"
		halfBody = header + "Content-Length: 9\r\n\r\n1"
	)
	for name, c := range map[string]struct {
		timeout time.Duration // of the service
		request string
		deaf    bool // the client reads nothing
		stops   bool // the server is told to stop
		want    time.Duration
	}{
		"no request":             {want: 10 * time.Second},
		"half a header":          {request: header, want: 10 * time.Second},
		"idle":                   {request: header + "\r\n", want: 2 * time.Minute},
		"half a body":            {request: halfBody, want: time.Minute},
		"unread answer":          {request: header + "\r\n", deaf: true, want: time.Minute},
		"limited: half a body":   {timeout: shortCall, request: halfBody, want: 20 * time.Second},
		"limited: unread answer": {timeout: shortCall, request: header + "\r\n", deaf: true, want: 21 * time.Second},
		"limited: slow store":    {timeout: shortCall, request: "GET /slow HTTP/1.0\r\n\r\n", want: 20 * time.Second},
		"stop with a stuck call": {request: "GET /stuck HTTP/1.0\r\n\r\n", stops: true, want: stopTimeout},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				others := http.NewServeMux()
				others.HandleFunc("/slow", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
				others.HandleFunc("/stuck", func(http.ResponseWriter, *http.Request) { <-t.Context().Done() })
				listener := &pipeListener{conns: make(chan net.Conn)}
				ctx, stop := context.WithCancel(t.Context())
				served := make(chan error)
				go func() {
					flags := serverFlags{stopTimeout: stopTimeout}
					routes := &proofhttp.Handler{Next: others}
					served <- flags.serve(ctx, slog.New(slog.DiscardHandler), service{name, listener, routes, c.timeout})
				}()

				start := time.Now()
				ours, theirs := net.Pipe()
				open, closed := context.WithCancel(t.Context())
				listener.conns <- &closeWatcher{theirs, closed}
				must(io.WriteString(ours, c.request))
				if !c.deaf {
					go io.Copy(io.Discard, ours) //nolint:errcheck // it ends with the connection
				}
				synctest.Wait()
				if c.stops {
					stop()
				}
				<-open.Done()
				stop()
				ok(t, <-served)
				// The server takes up to a second to notice that its last connection has closed.
				if elapsed := time.Since(start); elapsed < c.want || elapsed >= c.want+time.Second {
					t.Errorf("it ended after %v, want %v", elapsed, c.want)
				}
			})
		})
	}
}
