package anchor

import (
	"context"
	"crypto/sha256"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/flight"
)

const (
	// maxVerified holds the batches of three million proofs, in any order, in some 20 MiB.
	maxVerified = 1 << 15
	// maxRefused spares the proofs of one bad batch from each paying for it.
	maxRefused = 1 << 8
)

// A memo remembers the outcomes of verifying one kind of witness. Refusals are
// kept apart, so that no number of forgeries can push out what was verified.
type memo[T any] struct {
	verified *lru.Cache[digest.Hash, T]
	refused  *lru.Cache[digest.Hash, error]
	running  flight.Group[T]
}

func newMemo[T any]() *memo[T] {
	// New fails only for a size that is not positive.
	verified, _ := lru.New[digest.Hash, T](maxVerified)
	refused, _ := lru.New[digest.Hash, error](maxRefused)
	return &memo[T]{verified: verified, refused: refused}
}

// memoKey covers every byte that an outcome depends on. The rest is the trust,
// which is fixed for the life of a verifier.
func memoKey(h digest.Hash, witness []byte) (key digest.Hash) {
	hasher := sha256.New()
	hasher.Write(h[:])
	hasher.Write(witness)
	hasher.Sum(key[:0])
	return key
}

// do returns the outcome of verify, which does no I/O and depends only on what key covers.
func (m *memo[T]) do(key digest.Hash, verify func() (T, error)) (T, error) {
	if value, ok := m.verified.Get(key); ok {
		return value, nil
	}
	return m.running.Do(context.Background(), string(key[:]), func(context.Context) (value T, err error) {
		if value, ok := m.verified.Get(key); ok {
			return value, nil
		}
		if err, ok := m.refused.Get(key); ok {
			return value, err
		}
		if value, err = verify(); err != nil {
			m.refused.Add(key, err)
		} else {
			m.verified.Add(key, value)
		}
		return value, err
	})
}
