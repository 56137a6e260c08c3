package rekortest

import (
	"fmt"

	"github.com/transparency-dev/merkle/compact"
	"github.com/transparency-dev/merkle/proof"
	"github.com/transparency-dev/merkle/rfc6962"

	"github.com/proofkit/proofkit/rekor/internal/wire"
)

// A tree keeps the root of each complete subtree, so that adding and proving
// take logarithmic time.
type tree struct {
	edge  *compact.Range
	nodes map[compact.NodeID][]byte
}

// newTree returns a tree that seems to have size leaves. Later paths need only
// the roots of its largest subtrees, so those are made up.
func newTree(size uint64) (*tree, error) {
	t := &tree{nodes: map[compact.NodeID][]byte{}}
	var roots [][]byte
	for _, id := range compact.RangeNodes(0, size, nil) {
		t.nodes[id] = madeUp(id)
		roots = append(roots, t.nodes[id])
	}
	var err error
	t.edge, err = (&compact.RangeFactory{Hash: rfc6962.DefaultHasher.HashChildren}).NewRange(0, size, roots)
	return t, err
}

func madeUp(id compact.NodeID) []byte { return rfc6962.DefaultHasher.HashLeaf(fmt.Append(nil, id)) }

func (t *tree) size() int64 { return int64(t.edge.End()) }

func (t *tree) append(leafHash []byte) error {
	return t.edge.Append(leafHash, func(id compact.NodeID, hash []byte) { t.nodes[id] = hash })
}

// growPast adds a made-up leaf if the one at position is the last.
func (t *tree) growPast(position int64) error {
	if position < t.size()-1 {
		return nil
	}
	return t.append(madeUp(compact.NewNodeID(0, t.edge.End())))
}

// prove returns the inclusion proof of a leaf, without its checkpoint.
func (t *tree) prove(position int64) (*wire.InclusionProof, error) {
	needed, err := proof.Inclusion(uint64(position), t.edge.End())
	if err != nil {
		return nil, err
	}
	path := make([][]byte, len(needed.IDs))
	for i, id := range needed.IDs {
		path[i] = t.nodes[id]
	}
	if path, err = needed.Rehash(path, rfc6962.DefaultHasher.HashChildren); err != nil {
		return nil, err
	}
	root, err := t.edge.GetRootHash(nil)
	if err != nil {
		return nil, err
	}
	p := &wire.InclusionProof{LogIndex: &position, RootHash: new(wire.Hash(root)), TreeSize: new(t.size())}
	for _, hash := range path {
		p.Hashes = append(p.Hashes, wire.Hash(hash))
	}
	return p, nil
}
