package tsa

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"time"
)

// sectigoGap is what Sectigo asks of those who use its public service.
const sectigoGap = 15 * time.Second

// Gap returns the least time that c leaves between two requests to the authority at a URL.
func (c *Client) Gap(service string) time.Duration {
	address, err := url.Parse(service)
	if err == nil && strings.EqualFold(strings.TrimSuffix(address.Hostname(), "."), "timestamp.sectigo.com") {
		return max(c.MinGap, sectigoGap)
	}
	return c.MinGap
}

// A GapError says that nothing was sent, since the last request to an authority was too recent.
type GapError struct {
	Host string
	Wait time.Duration // until it may be asked again
}

// Error names the authority and the wait.
func (e *GapError) Error() string {
	return fmt.Sprintf("%s was not asked, since its rate limit allows the next request in %v",
		e.Host, e.Wait.Round(time.Millisecond))
}

// A RateLimiter remembers when each authority was last asked, for all the clients that share it.
type RateLimiter interface {
	// Reserve notes a request to host now and returns 0, if the last was at least gap ago.
	// Otherwise it returns how much of gap is left. It does not wait for that.
	Reserve(ctx context.Context, host string, gap time.Duration) (wait time.Duration, err error)
}

// A memoryLimiter is the [RateLimiter] of one client.
type memoryLimiter struct {
	mu   sync.Mutex
	last map[string]time.Time
}

func (l *memoryLimiter) Reserve(_ context.Context, host string, gap time.Duration) (time.Duration, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if wait := time.Until(l.last[host].Add(gap)); wait > 0 {
		return wait, nil
	}
	if l.last == nil {
		l.last = map[string]time.Time{}
	}
	l.last[host] = time.Now()
	return 0, nil
}

// keepGap calls send, unless the last request to the authority was too recent.
func (c *Client) keepGap(ctx context.Context, address *url.URL, send func() error) error {
	gap := c.Gap(address.String())
	if gap <= 0 {
		return send()
	}
	limiter := c.Limiter
	if limiter == nil {
		limiter = &c.ownLimiter
	}
	host := strings.ToLower(address.Host)
	wait, err := limiter.Reserve(ctx, host, gap)
	if err != nil {
		return fmt.Errorf("reserving a request to %s: %w", host, err)
	}
	if wait > 0 {
		return &GapError{Host: host, Wait: wait}
	}
	err = send()
	// The request may have arrived late, so the gap starts again now. Failing that, it runs from the start.
	_, _ = limiter.Reserve(ctx, host, 0)
	return err
}
