package anchor

import (
	"cmp"
	"context"
	"crypto"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/web"
	"github.com/proofkit/proofkit/rekor"
	"github.com/proofkit/proofkit/tsa"
)

const (
	statusVerified = "verified"
	logProvider    = "sigstore-rekor"
	// maxRetryAfter keeps one mistaken header from silencing a witness for good.
	maxRetryAfter = time.Hour
)

// A Client obtains witnesses, and verifies each before it returns it. It tries
// again after any fault, with growing pauses, until its context ends; so give
// that a deadline unless you mean to wait out an outage.
type Client struct {
	Timestamps *tsa.Client
	Log        *rekor.Client
	// FirstPause is the pause after a first fault: a second unless it is positive. Pauses grow to 60 times that.
	FirstPause time.Duration
	// Logger, if not nil, hears of each fault.
	Logger *slog.Logger
}

// Timestamp obtains a timestamp of h.
func (c *Client) Timestamp(ctx context.Context, h digest.Hash) (*Timestamp, error) {
	if c.Timestamps == nil {
		return nil, errors.New("no timestamp: the client has no authority to ask")
	}
	// The tsa client keeps each authority's Retry-After itself, and goes on to the next.
	return retry(ctx, c, "timestamp", func() (*Timestamp, time.Duration, error) {
		token, stamp, err := c.Timestamps.Stamp(ctx, stamped(h))
		if err != nil {
			return nil, 0, err
		}
		return &Timestamp{Status: statusVerified, Provider: stamp.Authority, Token: token}, 0, nil
	})
}

// Propose signs the log entry for h with an ECDSA P-256 or RSA key. Keep the result until
// [Client.Submit] has succeeded: signing again would make a second entry.
func Propose(signer crypto.Signer, h digest.Hash) ([]byte, error) {
	return rekor.Sign(signer, logged(h))
}

// Submit logs a proposal from [Propose], or finds it if it is logged already.
func (c *Client) Submit(ctx context.Context, proposal []byte) (*LogEntry, error) {
	if c.Log == nil {
		return nil, errors.New("no log entry: the client has no log to ask")
	}
	return retry(ctx, c, "log entry", func() (*LogEntry, time.Duration, error) {
		entry, record, err := c.Log.Submit(ctx, proposal)
		if err != nil {
			return nil, min(web.RetryAfter(err), maxRetryAfter), err
		}
		return &LogEntry{
			Provider:       logProvider,
			Status:         statusVerified,
			UUID:           entry.UUID,
			LogIndex:       &record.Index,
			IntegratedTime: new(record.Time.Unix()),
			Entry:          EntryJSON(entry.JSON),
		}, 0, nil
	})
}

// Witness obtains both witnesses of h side by side, signing the log entry with
// signer. With an error it still returns the witness that it got, if any.
func (c *Client) Witness(ctx context.Context, h digest.Hash, signer crypto.Signer) (w Witnesses, err error) {
	proposal, err := Propose(signer, h)
	if err != nil {
		return w, err
	}
	var stampErr, logErr error
	var both sync.WaitGroup
	both.Go(func() { w.Timestamp, stampErr = c.Timestamp(ctx, h) })
	both.Go(func() { w.Log, logErr = c.Submit(ctx, proposal) })
	both.Wait()
	return w, errors.Join(stampErr, logErr)
}

// retry repeats attempt, which also returns the least pause that the service asked for.
func retry[T any](ctx context.Context, c *Client, what string, attempt func() (*T, time.Duration, error)) (*T, error) {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval = cmp.Or(max(c.FirstPause, 0), time.Second)
	pauses.MaxInterval = 60 * pauses.InitialInterval
	var fault error
	for {
		got, asked, err := attempt()
		if err == nil {
			return got, nil
		}
		if ctx.Err() != nil {
			return nil, fmt.Errorf("no %s: %w: %w", what, context.Cause(ctx), cmp.Or(fault, err))
		}
		fault = err
		pause := max(pauses.NextBackOff(), asked)
		if c.Logger != nil {
			c.Logger.WarnContext(ctx, "no "+what+" yet", "error", err, "retry_in", pause.Round(time.Millisecond))
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, fmt.Errorf("no %s: %w: %w", what, context.Cause(ctx), fault)
		}
	}
}
