package issue

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/proofkit/proofkit/anchor"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/flight"
)

const (
	cachedTrees  = 4096
	cachedLeaves = 2 * maxBatch // about 32 MiB of nodes
	treeTimeout  = time.Minute
)

// A treeCache keeps the trees that were used last, so that a batch is read and
// hashed once and each of its proofs then costs only its path.
type treeCache struct {
	building flight.Group[*anchor.Batch]

	mu    sync.Mutex
	trees *simplelru.LRU[span, *anchor.Batch]
	room  int64 // for more leaves
}

func newTreeCache(leaves int64) *treeCache {
	c := &treeCache{room: leaves}
	// NewLRU fails only for a size that is not positive.
	c.trees, _ = simplelru.NewLRU(cachedTrees, func(s span, _ *anchor.Batch) { c.room += s.size() })
	return c
}

func (c *treeCache) get(s span) (*anchor.Batch, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.trees.Get(s)
}

func (c *treeCache) add(s span, tree *anchor.Batch) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.trees.Remove(s)
	c.trees.Add(s, tree)
	c.room -= s.size()
	for c.room < 0 {
		c.trees.RemoveOldest()
	}
}

func (s *Store) tree(ctx context.Context, batch *batchRow) (*anchor.Batch, error) {
	if tree, ok := s.trees.get(batch.span); ok {
		return tree, nil
	}
	return s.trees.building.Do(ctx, string(batch.root[:]), func(ctx context.Context) (*anchor.Batch, error) {
		ctx, cancel := context.WithTimeout(ctx, treeTimeout)
		defer cancel()
		leaves, err := read(ctx, s, func(q queries) ([]digest.Hash, error) { return q.leaves(batch.span) })
		if err != nil {
			return nil, err
		}
		tree := anchor.NewBatch(batch.id(), leaves)
		if tree.Root() != batch.root {
			return nil, fmt.Errorf("%w: the proofs of %s no longer have its root", errDamaged, batch.id())
		}
		s.trees.add(batch.span, tree)
		return tree, nil
	})
}
