package web

import (
	"context"
	"errors"
	"sync"
	"time"
)

const (
	// minCooldown is how long [Breaker.Do] skips a service after it failed.
	minCooldown = 30 * time.Second
	// maxCooldown caps Retry-After, which may be a mistake or, over plain HTTP, forged.
	maxCooldown = time.Hour
	// maxCalls limits concurrent calls to one service. The public ones are free, and rate-limited.
	maxCalls = 8
)

// A Breaker is the circuit breaker of one service. It limits concurrent calls
// and, during the cooldown after a failure, returns that failure without
// calling. The zero value is ready, and it is safe for concurrent use.
type Breaker struct {
	mu    sync.Mutex
	slots chan struct{}
	err   error
	until time.Time
}

// Do runs call, unless the service is cooling down. A temporary failure starts
// a cooldown of 30 seconds, or of its Retry-After if that is longer.
func (b *Breaker) Do(ctx context.Context, call func() error) error {
	return b.do(ctx, minCooldown, call)
}

// Attempt is [Breaker.Do] for a caller that has its own backoff: only
// Retry-After starts a cooldown.
func (b *Breaker) Attempt(ctx context.Context, call func() error) error {
	return b.do(ctx, 0, call)
}

func (b *Breaker) do(ctx context.Context, cooldown time.Duration, call func() error) error {
	slots, err := b.state()
	if err != nil {
		return err
	}
	select {
	case slots <- struct{}{}:
		defer func() { <-slots }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if _, err := b.state(); err != nil {
		return err
	}
	err = call()
	// Neither a canceled call nor one oversized answer shows that the service is down.
	if err != nil && Temporary(err) && ctx.Err() == nil && !errors.Is(err, errTooLarge) {
		b.mu.Lock()
		defer b.mu.Unlock()
		if until := time.Now().Add(min(max(RetryAfter(err), cooldown), maxCooldown)); until.After(b.until) {
			b.err, b.until = err, until
		}
	}
	return err
}

// state returns the semaphore of calls and, during a cooldown, the failure that started it.
func (b *Breaker) state() (slots chan struct{}, failure error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.slots == nil {
		b.slots = make(chan struct{}, maxCalls)
	}
	if time.Now().Before(b.until) {
		return nil, b.err
	}
	return b.slots, nil
}
