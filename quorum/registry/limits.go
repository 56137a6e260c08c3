package registry

import (
	"context"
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

// maxDownloads is how many files and pages of rows are sent to one account at a
// time. Each is some megabytes that stay in memory for as long as its client takes to read.
const maxDownloads = 8

var errDownloads = &Error{
	Status: http.StatusTooManyRequests, Code: CodeRateLimited, RetryAfter: time.Second,
	Message: fmt.Sprintf("your account has not finished reading %d earlier responses; try again when it has",
		maxDownloads),
}

// A rateLimiter has a bucket for each account.
type rateLimiter struct {
	perMinute int

	mu        sync.Mutex
	buckets   map[string]*bucket
	lastSweep time.Time
}

type bucket struct {
	*rate.Limiter               // holds a minute's worth of requests
	downloads     chan struct{} // has an element for each that is under way
}

func newRateLimiter(perMinute int) *rateLimiter {
	return &rateLimiter{perMinute: perMinute, buckets: map[string]*bucket{}}
}

// bucketOf needs l.mu.
func (l *rateLimiter) bucketOf(account string) *bucket {
	b := l.buckets[account]
	if b == nil {
		b = &bucket{rate.NewLimiter(rate.Limit(l.perMinute)/60, l.perMinute), make(chan struct{}, maxDownloads)}
		l.buckets[account] = b
	}
	return b
}

// awaitDownload waits until the account has fewer than maxDownloads, and starts another.
func (l *rateLimiter) awaitDownload(ctx context.Context, account string) (release func(), err error) {
	l.mu.Lock()
	downloads := l.bucketOf(account).downloads
	l.mu.Unlock()
	select {
	case downloads <- struct{}{}:
		return func() { <-downloads }, nil
	case <-ctx.Done():
		return nil, errDownloads
	}
}

// take counts a request, or returns its refusal. A refused request does not count.
func (l *rateLimiter) take(account string, now time.Time) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if now.Sub(l.lastSweep) > time.Minute {
		maps.DeleteFunc(l.buckets, func(_ string, b *bucket) bool { // those that are as good as new
			return b.TokensAt(now) >= float64(b.Burst()) && len(b.downloads) == 0
		})
		l.lastSweep = now
	}
	bucket := l.bucketOf(account)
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
