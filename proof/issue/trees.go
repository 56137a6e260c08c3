package issue

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/proofkit/proofkit/anchor"
	"github.com/proofkit/proofkit/internal/flight"
	"github.com/proofkit/proofkit/proof"
)

const (
	cachedTrees  = 1024         // each with some 25 KiB of witnesses
	cachedLeaves = 2 * maxBatch // about 32 MiB of nodes
	treeTimeout  = time.Minute
)

// A treeCache keeps the trees that were used last, so that a batch is read and
// checked once and each of its proofs then costs only its path. A batch that
// gains a witness has another row, and is read again.
type treeCache struct {
	building flight.Group[*proof.Batch]
	// verifier is set by [Store.verifyAnswers] when it is first needed.
	verifier atomic.Pointer[anchor.Verifier]

	mu    sync.Mutex
	trees *simplelru.LRU[batchRow, *proof.Batch]
	room  int64 // for more leaves
}

func newTreeCache(leaves int64) *treeCache {
	c := &treeCache{room: leaves}
	// NewLRU fails only for a size that is not positive.
	c.trees, _ = simplelru.NewLRU(cachedTrees, func(b batchRow, _ *proof.Batch) { c.room += b.size() })
	return c
}

func (c *treeCache) get(b batchRow) (*proof.Batch, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.trees.Get(b)
}

func (c *treeCache) add(b batchRow, tree *proof.Batch) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.trees.Remove(b)
	c.trees.Add(b, tree)
	c.room -= b.size()
	for c.room < 0 {
		c.trees.RemoveOldest()
	}
}

// tree returns the tree of a batch, with at least the witnesses that its row counts.
func (s *Store) tree(ctx context.Context, batch *batchRow) (*proof.Batch, error) {
	if tree, ok := s.trees.get(*batch); ok {
		return tree, nil
	}
	key := fmt.Sprint(batch.root, batch.answers)
	return s.trees.building.Do(ctx, key, func(ctx context.Context) (*proof.Batch, error) {
		ctx, cancel := context.WithTimeout(ctx, treeTimeout)
		defer cancel()
		content, err := read(ctx, s, func(q queries) (batchContent, error) { return q.batchContent(batch) })
		if err != nil {
			return nil, err
		}
		nodes := anchor.NewBatch(batch.id(), content.leaves)
		if nodes.Root() != batch.root {
			return nil, fmt.Errorf("%w: the proofs of %s no longer have its root", errDamaged, batch.id())
		}
		witnesses, err := s.unpackAnswers(ctx, batch, content.answers)
		if err != nil {
			return nil, err
		}
		tree, err := proof.NewBatch(nodes, witnesses)
		if err != nil {
			return nil, err
		}
		s.trees.add(*batch, tree)
		return tree, nil
	})
}
