package issue

import (
	"context"
	"time"

	"github.com/proofkit/proofkit/internal/sqlstore"
)

// A storeLimiter is the [tsa.RateLimiter] of all the issuers on a store, so
// that an authority's gap holds across replicas, restarts and short-lived tools.
type storeLimiter struct{ *Store }

func (s storeLimiter) Reserve(ctx context.Context, host string, gap time.Duration) (wait time.Duration, err error) {
	err = s.write(ctx, func(q queries) error {
		last, err := sqlstore.Value[int64](q.tx,
			`SELECT coalesce(max(asked_at), 0) FROM issuer_authorities WHERE host = $1`, host)
		if err != nil {
			return err
		}
		now := time.Now()
		wait = max(time.UnixMilli(last).Add(gap).Sub(now), 0)
		switch {
		case wait > gap: // a clock was set back, which must not stop timestamps for that long
			wait = gap
		case wait > 0:
			return nil
		}
		return q.exec(`INSERT INTO issuer_authorities (host, asked_at) VALUES ($1, $2)
			ON CONFLICT (host) DO UPDATE SET asked_at = excluded.asked_at`, host, now.UnixMilli())
	})
	return wait, err
}
