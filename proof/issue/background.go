package issue

import (
	"context"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// repeat runs step until ctx ends: whenever this issuer makes progress, now and
// then for what other replicas did, and with growing pauses while it fails.
func (i *Issuer) repeat(ctx context.Context, what string, step func(context.Context) error) {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = i.opts.FirstPause, i.opts.longestPause()
	closing := i.closing.Done()
	for ctx.Err() == nil {
		progress, pause := i.progress.next(), i.opts.poll()
		if err := step(ctx); err == nil {
			pauses.Reset()
		} else if ctx.Err() == nil {
			progress, pause = nil, pauses.NextBackOff()
			i.log.ErrorContext(ctx, what+" failed", "error", err, "retry_in", pause.Round(time.Millisecond))
		}
		select {
		case <-progress:
		case <-closing: // which is worth one more try at once
			closing = nil
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// A broadcast wakes everyone who waits for it. The zero value is ready.
type broadcast struct {
	mu      sync.Mutex
	waiting chan struct{}
}

// next returns a channel that the next send closes.
func (b *broadcast) next() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.waiting == nil {
		b.waiting = make(chan struct{})
	}
	return b.waiting
}

func (b *broadcast) send() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.waiting != nil {
		close(b.waiting)
		b.waiting = nil
	}
}
