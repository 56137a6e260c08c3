package anchor

import (
	"context"
	"crypto"
	"errors"
	"fmt"
	"time"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/retry"
	"github.com/proofkit/proofkit/internal/web"
	"github.com/proofkit/proofkit/rekor"
	"github.com/proofkit/proofkit/tsa"
)

const (
	statusVerified = "verified"
	logProvider    = "sigstore-rekor"
)

var (
	errNoAuthority = errors.New("the client has no timestamp authority to ask")
	errNoLog       = errors.New("the client has no log to ask")
)

// A Client obtains witnesses, and verifies each before it returns it. A service
// that sent Retry-After is not called again for that long, up to an hour. A
// Client is safe for concurrent use, and must not be copied after its first use.
type Client struct {
	Timestamps *tsa.Client
	Log        *rekor.Client

	logBreaker web.Breaker // tsa.Client has one for each of its URLs
}

// Timestamp makes one attempt to obtain a timestamp of h, and also returns its verified time.
func (c *Client) Timestamp(ctx context.Context, h digest.Hash) (*Timestamp, time.Time, error) {
	if c.Timestamps == nil {
		return nil, time.Time{}, errNoAuthority
	}
	token, stamp, err := c.Timestamps.Stamp(ctx, digest.Sum(h[:])) // a timestamp is of the raw bytes
	if err != nil {
		return nil, time.Time{}, err
	}
	return &Timestamp{Status: statusVerified, Provider: stamp.Authority, Token: token}, stamp.Time, nil
}

// TooSoon returns how long to wait after an attempt that sent nothing, because of
// a witness's rate limit. It returns 0 if err is nil or a failure.
func TooSoon(err error) time.Duration {
	if gap, ok := errors.AsType[*tsa.GapError](err); ok {
		return gap.Wait
	}
	return 0
}

// Propose signs the log entry for h with an ECDSA P-256 or RSA key. Keep the result until
// [Client.Submit] has succeeded: signing again would make a second entry.
func Propose(signer crypto.Signer, h digest.Hash) ([]byte, error) {
	return rekor.Sign(signer, digest.Sum([]byte(h.String()))) // a log entry is of the hex text
}

// Submit makes one attempt to log a proposal from [Propose], or to find it if it
// is logged already. It also returns the entry's verified time.
func (c *Client) Submit(ctx context.Context, proposal []byte) (*LogEntry, time.Time, error) {
	if c.Log == nil {
		return nil, time.Time{}, errNoLog
	}
	var entry *rekor.Entry
	var record *rekor.Record
	err := c.logBreaker.Attempt(ctx, func() (err error) {
		entry, record, err = c.Log.Submit(ctx, proposal)
		return err
	})
	if err != nil {
		return nil, time.Time{}, err
	}
	return &LogEntry{
		Provider:       logProvider,
		Status:         statusVerified,
		UUID:           entry.UUID,
		LogIndex:       &record.Index,
		IntegratedTime: new(record.Time.Unix()),
		Entry:          entry.JSON,
	}, record.Time, nil
}

// Witness obtains both witnesses of h concurrently, and signs the log entry with
// signer. It retries each with backoff until ctx ends, so give that a deadline.
// With an error it still returns the witness that it got, if any.
func (c *Client) Witness(ctx context.Context, h digest.Hash, signer crypto.Signer) (w Witnesses, err error) {
	switch {
	case c.Timestamps == nil:
		return w, errNoAuthority
	case c.Log == nil:
		return w, errNoLog
	}
	proposal, err := Propose(signer, h)
	if err != nil {
		return w, err
	}
	outcomes := make(chan error)
	obtain := func(what string, attempt func(context.Context) error) {
		err := retry.Backoff{}.Do(ctx, attempt)
		if err != nil {
			err = fmt.Errorf("no %s: %w", what, err)
		}
		outcomes <- err
	}
	go obtain("timestamp", func(ctx context.Context) (err error) {
		w.Timestamp, _, err = c.Timestamp(ctx, h)
		return err
	})
	go obtain("log entry", func(ctx context.Context) (err error) {
		w.Log, _, err = c.Submit(ctx, proposal)
		return err
	})
	err = errors.Join(<-outcomes, <-outcomes)
	return w, err
}
