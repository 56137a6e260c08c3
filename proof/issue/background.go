package issue

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/proofkit/proofkit/internal/retry"
)

// trustInterval is how soon the trust file shows what another process did.
const trustInterval = 500 * time.Millisecond

// runBackground does the issuer's background work until ctx ends.
func (i *Issuer) runBackground(ctx context.Context) {
	defer close(i.stopped)
	defer i.progress.send() // so that Wait sees the stop
	defer i.process.release()
	var workers sync.WaitGroup
	workers.Go(func() { i.commitGroups(ctx) })
	workers.Go(func() { i.heartbeat(ctx) })
	workers.Go(func() { i.repeat(ctx, slog.LevelError, "closing a batch failed", i.closeOnTime) })
	workers.Go(func() { i.repeat(ctx, slog.LevelError, "signing checkpoints failed", i.signCheckpoints) })
	workers.Go(func() { i.poll(ctx, "moving to a new key failed", i.followRetirements) })
	workers.Go(func() { i.poll(ctx, "recovering from a dead process failed", i.recoverDead) })
	workers.Go(func() { i.poll(ctx, "looking for ended runs failed", i.cutOffEndedRuns) })
	for name, kind := range witnessKinds() {
		workers.Go(func() { i.repeat(ctx, slog.LevelWarn, "no "+kind.label+" yet", i.witnessStep(name, kind)) })
	}
	for i.opts.TrustFile != "" && sleep(ctx, trustInterval, nil) {
		i.retry(ctx, slog.LevelError, "updating the trust file failed", i.updateTrustFile)
	}
	workers.Wait()
}

// repeat runs step until ctx ends: whenever this issuer makes progress, and at
// each poll for what other replicas did.
func (i *Issuer) repeat(ctx context.Context, level slog.Level, failure string, step func(context.Context) error) {
	for {
		progress := i.progress.next()
		i.retry(ctx, level, failure, step)
		if !sleep(ctx, i.opts.pollInterval(), progress) {
			return
		}
	}
}

// poll runs step at each poll until ctx ends.
func (i *Issuer) poll(ctx context.Context, failure string, step func(context.Context) error) {
	for sleep(ctx, i.opts.pollInterval(), nil) {
		i.retry(ctx, slog.LevelError, failure, step)
	}
}

// retry runs step with backoff until it succeeds or ctx ends. [Issuer.Close] resets the backoff.
func (i *Issuer) retry(ctx context.Context, level slog.Level, failure string, step func(context.Context) error) {
	_ = retry.Backoff{
		First:     i.opts.FirstPause,
		Reset:     i.closing.Done(),
		OnFailure: func(err error, wait time.Duration) { i.log.Log(ctx, level, failure, "error", err, "retry_in", wait) },
	}.Do(ctx, step) // it fails only when the issuer stops
}

// sleep waits for d, or until wake is closed. It reports whether ctx is still alive.
func sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	select {
	case <-time.After(d):
	case <-wake:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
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
