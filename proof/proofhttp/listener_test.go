package proofhttp

import (
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"
)

func TestLimitListener(t *testing.T) {
	inner, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	listener := limitListener(new(http.Server), inner, 1)
	for range 2 {
		client, err := net.Dial("tcp", listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		defer client.Close()
	}
	accepted := make(chan net.Conn)
	ended := make(chan error)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				ended <- err
				return
			}
			accepted <- conn
		}
	}()

	first := <-accepted
	select {
	case <-accepted:
		t.Fatal("a connection past the limit was accepted")
	case <-time.After(50 * time.Millisecond):
	}
	first.Close()
	first.Close() // which frees no second place
	second := <-accepted
	defer second.Close()
	listener.Close()
	if err := <-ended; !errors.Is(err, net.ErrClosed) {
		t.Errorf("a waiting Accept ended with %v", err)
	}
}

func TestIdleConnectionGivesWay(t *testing.T) {
	t.Parallel()
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Listener = limitListener(server.Config, server.Listener, 1)
	server.Start()
	defer server.Close()
	for range 2 {
		client := &http.Client{Transport: new(http.Transport), Timeout: 30 * time.Second} // it keeps its connection
		response, err := client.Head(server.URL)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
	}
}
