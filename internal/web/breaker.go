package web

import (
	"context"
	"errors"
	"sync"
	"time"
)

// The rest that a service gets after it failed, unless it asks for a longer one.
const (
	minRest = 30 * time.Second
	maxRest = time.Hour
)

// maxCalls is how many calls a service gets at once. The public ones are free, and limit their rates.
const maxCalls = 8

// A Breaker keeps a service from being flooded, and one that is down from being
// asked again for every document. The zero value is ready, and it is safe for
// concurrent use.
type Breaker struct {
	mu    sync.Mutex
	slots chan struct{}
	err   error
	until time.Time
}

// Do runs call in its turn, unless the service failed lately: then it returns that failure.
func (b *Breaker) Do(ctx context.Context, call func() error) error {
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
	// A caller that gave up says nothing about the service, nor does one huge answer.
	if err != nil && Temporary(err) && ctx.Err() == nil && !errors.Is(err, errTooLarge) {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.err, b.until = err, time.Now().Add(min(max(RetryAfter(err), minRest), maxRest))
	}
	return err
}

func (b *Breaker) state() (slots chan struct{}, resting error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.slots == nil {
		b.slots = make(chan struct{}, maxCalls)
	}
	if time.Now().Before(b.until) {
		resting = b.err
	}
	return b.slots, resting
}
