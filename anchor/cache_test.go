package anchor

import (
	"errors"
	"testing"

	"github.com/proofkit/proofkit/commit/digest"
)

// Filling the cache with real witnesses would take minutes.
func TestCacheIsBoundedAndForgeriesEvictNothing(t *testing.T) {
	c := newCache[int]()
	computed := func(i int, outcome error) (ran bool) {
		value, err := c.do(digest.Hash{byte(i), byte(i >> 8), byte(i >> 16)}, nil, func() (int, error) {
			ran = true
			return i, outcome
		})
		if !errors.Is(err, outcome) || err == nil && value != i {
			t.Fatalf("got %d, %v for %d", value, err, i)
		}
		return ran
	}
	for i := range maxVerified + 1 {
		computed(i, nil)
	}
	const first, last = 1 << 20, 1<<20 + maxRejected
	forged := errors.New("forged")
	for i := first; i <= last; i++ {
		computed(i, forged)
	}
	if computed(1, nil) || computed(last, forged) {
		t.Error("an outcome within the bounds was evicted")
	}
	if !computed(0, nil) || !computed(first, forged) {
		t.Error("an outcome past the bounds was kept")
	}
}
