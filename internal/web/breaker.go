package web

import (
	"context"
	"sync"
	"time"
)

// The rest that a service gets after it failed, unless it asks for a longer one.
const (
	minRest = 30 * time.Second
	maxRest = time.Hour
)

// A Breaker keeps a service that is down from being asked again for every
// document. The zero value is ready, and it is safe for concurrent use.
type Breaker struct {
	mu    sync.Mutex
	err   error
	until time.Time
}

// Do runs call, unless the service failed lately: then it returns that failure.
func (b *Breaker) Do(ctx context.Context, call func() error) error {
	b.mu.Lock()
	err, until := b.err, b.until
	b.mu.Unlock()
	if time.Now().Before(until) {
		return err
	}
	err = call()
	// A caller that gave up says nothing about the service.
	if err != nil && Temporary(err) && ctx.Err() == nil {
		b.mu.Lock()
		b.err, b.until = err, time.Now().Add(min(max(RetryAfter(err), minRest), maxRest))
		b.mu.Unlock()
	}
	return err
}
