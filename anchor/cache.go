package anchor

import (
	"bytes"
	"crypto/sha256"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"

	"github.com/proofkit/proofkit/commit/digest"
)

const (
	// maxVerified holds the batches of three million proofs, in any order, in some 20 MiB.
	maxVerified = 1 << 15
	// maxRejected lets the proofs of one bad batch share the cost of rejecting it.
	maxRejected = 1 << 8
)

// A cache holds the outcomes of verifying one kind of witness. Rejections are
// kept apart, so that no number of forgeries can evict what was verified.
type cache[T any] struct {
	verified *lru.Cache[digest.Hash, T]
	rejected *lru.Cache[digest.Hash, error]
	running  singleflight.Group
	// recent holds the newest verified witnesses whole. The rest of a batch
	// mostly follows at once, and comparing bytes is cheaper than hashing them.
	recent [16]atomic.Pointer[recentWitness[T]]
}

type recentWitness[T any] struct {
	h       digest.Hash
	witness []byte
	value   T
}

func newCache[T any]() *cache[T] {
	// New fails only for a size that is not positive.
	verified, _ := lru.New[digest.Hash, T](maxVerified)
	rejected, _ := lru.New[digest.Hash, error](maxRejected)
	return &cache[T]{verified: verified, rejected: rejected}
}

// cacheKey covers every byte that an outcome depends on, apart from the trust,
// which is fixed for the life of a verifier.
func cacheKey(h digest.Hash, witness []byte) (key digest.Hash) {
	hasher := sha256.New()
	hasher.Write(h[:])
	hasher.Write(witness)
	hasher.Sum(key[:0])
	return key
}

// do returns the outcome of verify, which does no I/O and depends only on h and witness.
func (c *cache[T]) do(h digest.Hash, witness []byte, verify func() (T, error)) (T, error) {
	slot := &c.recent[int(h[0])%len(c.recent)]
	if last := slot.Load(); last != nil && last.h == h && bytes.Equal(last.witness, witness) {
		return last.value, nil
	}
	key := cacheKey(h, witness)
	if value, ok := c.verified.Get(key); ok {
		return value, nil
	}
	shared, err, _ := c.running.Do(string(key[:]), func() (any, error) {
		if value, ok := c.verified.Get(key); ok { // another call finished since the lookup above
			return value, nil
		}
		if err, ok := c.rejected.Get(key); ok {
			return nil, err
		}
		value, err := verify()
		if err != nil {
			c.rejected.Add(key, err)
			return nil, err
		}
		c.verified.Add(key, value)
		slot.Store(&recentWitness[T]{h, bytes.Clone(witness), value})
		return value, nil
	})
	value, _ := shared.(T)
	return value, err
}
