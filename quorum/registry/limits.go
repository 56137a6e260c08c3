package registry

import (
	"fmt"
	"maps"
	"net/http"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// The limits of each account, unless [Options] sets others.
const (
	DefaultRequestsPerMinute = 1200
	DefaultStorageBytes      = 1 << 30 // some 40,000 certificates of 25 KB
)

// A rateLimiter has a token bucket for each account, which holds a minute's worth of requests.
type rateLimiter struct {
	perMinute int

	mu        sync.Mutex
	buckets   map[string]*rate.Limiter
	lastSweep time.Time
}

func newRateLimiter(perMinute int) *rateLimiter {
	return &rateLimiter{perMinute: perMinute, buckets: map[string]*rate.Limiter{}}
}

// take counts a request, or returns its refusal. A refused request does not count.
func (l *rateLimiter) take(account string, now time.Time) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if now.Sub(l.lastSweep) > time.Minute { // a full bucket is the same as none
		maps.DeleteFunc(l.buckets, func(_ string, b *rate.Limiter) bool { return b.TokensAt(now) >= float64(b.Burst()) })
		l.lastSweep = now
	}
	bucket := l.buckets[account]
	if bucket == nil {
		bucket = rate.NewLimiter(rate.Limit(l.perMinute)/60, l.perMinute)
		l.buckets[account] = bucket
	}
	if bucket.AllowN(now, 1) {
		return nil
	}
	wait := time.Duration((1 - bucket.TokensAt(now)) / float64(bucket.Limit()) * float64(time.Second))
	// Round up to whole seconds, but not for the error of a float.
	wait = max((wait + time.Second - time.Microsecond).Truncate(time.Second), time.Second)
	return &Error{
		Status: http.StatusTooManyRequests, Code: CodeRateLimited, RetryAfter: wait,
		Message: fmt.Sprintf("your account is over its rate limit of %d requests a minute; try again in %v",
			l.perMinute, wait),
	}
}

func storageLimitReached(limit int64) error {
	return newError(http.StatusForbidden, CodeStorageLimit, fmt.Sprintf(
		"this certificate would take your account over its storage limit of %.6g MiB; "+
			"ask the registry's operator to raise it or to remove rows", float64(limit)/(1<<20)))
}
