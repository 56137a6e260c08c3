package anchor

import (
	"crypto/sha256"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"

	"github.com/proofkit/proofkit/commit/digest"
)

const (
	// maxVerified holds the batches of three million proofs, in any order, in some 20 MiB.
	maxVerified = 1 << 15
	// maxRefused spares the proofs of one bad batch from each paying for it.
	maxRefused = 1 << 8
)

// A witness is a token or an entry.
type witness interface{ ~[]byte | ~string }

// A memo remembers the outcomes of verifying one kind of witness. Refusals are
// kept apart, so that no number of forgeries can push out what was verified.
type memo[W witness, T any] struct {
	verified *lru.Cache[digest.Hash, T]
	refused  *lru.Cache[digest.Hash, error]
	running  singleflight.Group
	// latest holds the newest verified witnesses whole. The rest of a batch
	// mostly follows at once, and comparing bytes is cheaper than hashing them.
	latest [16]atomic.Pointer[outcome[T]]
}

type outcome[T any] struct {
	h       digest.Hash
	witness string
	value   T
}

func newMemo[W witness, T any]() *memo[W, T] {
	// New fails only for a size that is not positive.
	verified, _ := lru.New[digest.Hash, T](maxVerified)
	refused, _ := lru.New[digest.Hash, error](maxRefused)
	return &memo[W, T]{verified: verified, refused: refused}
}

// memoKey covers every byte that an outcome depends on. The rest is the trust,
// which is fixed for the life of a verifier.
func memoKey[W witness](h digest.Hash, w W) (key digest.Hash) {
	hasher := sha256.New()
	hasher.Write(h[:])
	hasher.Write([]byte(w))
	hasher.Sum(key[:0])
	return key
}

// do returns the outcome of verify, which does no I/O and depends only on h and w.
func (m *memo[W, T]) do(h digest.Hash, w W, verify func() (T, error)) (T, error) {
	slot := &m.latest[int(h[0])%len(m.latest)]
	if last := slot.Load(); last != nil && last.h == h && last.witness == string(w) {
		return last.value, nil
	}
	key := memoKey(h, w)
	value, ok := m.verified.Get(key)
	if ok {
		return value, nil
	}
	shared, err, _ := m.running.Do(string(key[:]), func() (any, error) {
		if value, ok := m.verified.Get(key); ok {
			return value, nil
		}
		if err, ok := m.refused.Get(key); ok {
			return nil, err
		}
		value, err := verify()
		if err != nil {
			m.refused.Add(key, err)
			return nil, err
		}
		m.verified.Add(key, value)
		slot.Store(&outcome[T]{h, string(w), value})
		return value, nil
	})
	value, _ = shared.(T)
	return value, err
}
