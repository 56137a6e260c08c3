// Package retry is proofkit's only retry loop: exponential backoff with jitter.
package retry

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// A Backoff says how long to wait between attempts.
type Backoff struct {
	// First is the wait after the first failure: a second unless it is positive.
	// Waits grow to 60 times that.
	First time.Duration
	// Reset, once closed, ends one wait early, and the waits start again from First.
	Reset <-chan struct{}
	// OnFailure, if not nil, is called before each wait.
	OnFailure func(err error, wait time.Duration)
}

// Do calls attempt until it succeeds or ctx ends. Its error then wraps the
// context's cause and the last failure that the context did not bring about.
func (b Backoff) Do(ctx context.Context, attempt func(context.Context) error) error {
	waits := backoff.NewExponentialBackOff()
	waits.InitialInterval = cmp.Or(max(b.First, 0), time.Second)
	waits.MaxInterval = 60 * waits.InitialInterval
	var last error
	for {
		err := attempt(ctx)
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			return fmt.Errorf("%w: %w", context.Cause(ctx), cmp.Or(last, err))
		}
		last = err
		wait := waits.NextBackOff()
		if b.OnFailure != nil {
			b.OnFailure(err, wait.Round(time.Millisecond))
		}
		select {
		case <-time.After(wait):
		case <-b.Reset:
			b.Reset = nil
			waits.Reset()
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", context.Cause(ctx), last)
		}
	}
}
