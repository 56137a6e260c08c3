package proofhttp

import (
	"context"
	"net/http/httptrace"
	"sync/atomic"

	"github.com/proofkit/proofkit/proof/exchange"
)

// A sendTrace follows how far the base transport got with a request.
type sendTrace struct {
	started   atomic.Bool // the request was handed to the base transport
	traced    atomic.Bool // which reports its steps, as net/http's does
	connected atomic.Bool
	attempts  atomic.Int32
}

func (t *sendTrace) attach(ctx context.Context) context.Context {
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn:      func(string) { t.traced.Store(true) },
		GotConn:      func(httptrace.GotConnInfo) { t.connected.Store(true) },
		WroteHeaders: func() { t.attempts.Add(1) },
	})
}

// unanswered says what is known of a request that has no response. That nothing
// was sent is certain only if the transport looked for a connection and never had one.
func (t *sendTrace) unanswered() exchange.Unanswered {
	if !t.started.Load() || t.traced.Load() && !t.connected.Load() {
		return exchange.NotSent
	}
	return exchange.NoResponse
}
