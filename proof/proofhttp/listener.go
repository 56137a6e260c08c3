package proofhttp

import (
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/proofkit/proofkit/proof/internal/recorder"
)

// minIdle is how long a connection must have been idle before it gives way to a
// new one. Until then, its client is likely to be sending the next request.
const minIdle = time.Second

// LimitListener returns a listener for server with which a crowd cannot take the
// file descriptors that calls in flight need. Clients get half of the process's,
// divided by the number of listeners that it has. At that limit, idle connections
// are closed, and new clients wait to be accepted.
//
// It adds to server.ConnState, so call it before serving. For TLS, wrap the listener that it returns.
func LimitListener(server *http.Server, l net.Listener, listeners int) net.Listener {
	return limitListener(server, l, max(recorder.MaxConnections()/max(listeners, 1), 1))
}

func limitListener(server *http.Server, l net.Listener, limit int) net.Listener {
	limited := &limitedListener{
		Listener: l, open: make(chan struct{}, limit), closed: make(chan struct{}),
		idleSince: map[net.Conn]time.Time{},
	}
	earlier := server.ConnState
	server.ConnState = func(conn net.Conn, state http.ConnState) {
		limited.track(conn, state)
		if earlier != nil {
			earlier(conn, state)
		}
	}
	return limited
}

type limitedListener struct {
	net.Listener
	open    chan struct{} // has an element for each connection
	closed  chan struct{}
	closing sync.Once

	mu        sync.Mutex
	idleSince map[net.Conn]time.Time
}

func (l *limitedListener) track(conn net.Conn, state http.ConnState) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if state == http.StateIdle {
		l.idleSince[conn] = time.Now()
	} else {
		delete(l.idleSince, conn)
	}
}

func (l *limitedListener) closeIdle() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for conn, since := range l.idleSince {
		if time.Since(since) >= minIdle {
			delete(l.idleSince, conn)
			go conn.Close() // which over TLS may wait for the client
		}
	}
}

// awaitRoom counts one more connection, and reports false if the listener is closed first.
func (l *limitedListener) awaitRoom() bool {
	for {
		select {
		case l.open <- struct{}{}:
			return true
		case <-l.closed:
			return false
		case <-time.After(minIdle / 10):
			l.closeIdle()
		}
	}
}

func (l *limitedListener) Accept() (net.Conn, error) {
	if !l.awaitRoom() {
		return nil, net.ErrClosed
	}
	conn, err := l.Listener.Accept()
	// The server needs the methods of a TCP connection, so only those are wrapped and counted.
	tcp, ok := conn.(*net.TCPConn)
	if err != nil || !ok {
		<-l.open
		return conn, err
	}
	return &limitedConn{TCPConn: tcp, release: sync.OnceFunc(func() { <-l.open })}, nil
}

func (l *limitedListener) Close() error {
	l.closing.Do(func() { close(l.closed) })
	return l.Listener.Close()
}

type limitedConn struct {
	*net.TCPConn
	release func()
}

func (c *limitedConn) Close() error {
	defer c.release()
	return c.TCPConn.Close()
}
