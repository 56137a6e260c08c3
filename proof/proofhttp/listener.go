package proofhttp

import (
	"net"
	"sync"

	"github.com/proofkit/proofkit/proof/internal/recorder"
)

// LimitListener returns a listener for a proxy's server that keeps at most half of
// the process's file descriptors open as connections. Further clients wait to be
// accepted, so that a crowd cannot take the descriptors that calls in flight need.
func LimitListener(l net.Listener) net.Listener { return limitListener(l, recorder.MaxConnections()) }

func limitListener(l net.Listener, limit int) net.Listener {
	return &limitedListener{Listener: l, open: make(chan struct{}, limit), closed: make(chan struct{})}
}

type limitedListener struct {
	net.Listener
	open    chan struct{} // has an element for each connection
	closed  chan struct{}
	closing sync.Once
}

func (l *limitedListener) Accept() (net.Conn, error) {
	select {
	case l.open <- struct{}{}:
	case <-l.closed:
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
