// Package merkle computes RFC 6962 trees whose leaf data are SHA-256 hashes.
// Use [Root] to bind a list of hashes to one, a [Tree] to give each of them a
// path to that root, and [Verify] to check a path.
package merkle

import (
	"errors"
	"fmt"
	"math/bits"

	"github.com/transparency-dev/merkle/compact"
	"github.com/transparency-dev/merkle/proof"

	"github.com/proofkit/proofkit/commit/digest"
)

// maxPath is the length of the longest path in a tree with a 64-bit size.
const maxPath = 64

var errOtherRoot = errors.New("the path leads to another root")

// Root returns the root of the tree of leaves. With no leaves, it is the hash of no bytes.
func Root(leaves []digest.Hash) digest.Hash { return build(leaves, nil) }

// build returns the root of leaves, and calls visit with the root of each full subtree.
func build(leaves []digest.Hash, visit compact.VisitFn) digest.Hash {
	h := newHasher()
	defer h.release()
	if len(leaves) == 0 {
		return digest.Hash(h.EmptyRoot())
	}
	tree := must(h.ranges.NewRange(0, 0, h.list[:0]))
	for i := range leaves {
		mustSucceed(tree.Append(h.HashLeaf(leaves[i][:]), visit))
	}
	return digest.Hash(must(tree.GetRootHash(nil)))
}

// A Tree holds the nodes over a fixed list of leaves. It is safe for concurrent use.
type Tree struct {
	size   int
	root   digest.Hash
	levels [][]digest.Hash // the roots of the full subtrees of each height
}

// NewTree builds the tree of leaves. It does not keep the slice.
func NewTree(leaves []digest.Hash) *Tree {
	t := &Tree{size: len(leaves), levels: make([][]digest.Hash, bits.Len(uint(len(leaves))))}
	for level := range t.levels {
		t.levels[level] = make([]digest.Hash, len(leaves)>>level)
	}
	t.root = build(leaves, func(id compact.NodeID, hash []byte) {
		t.levels[id.Level][id.Index] = digest.Hash(hash)
	})
	return t
}

// Root returns the root of the tree.
func (t *Tree) Root() digest.Hash { return t.root }

// Size returns the number of leaves.
func (t *Tree) Size() int { return t.size }

// Path returns the audit path from the leaf at index to the root, which is
// empty but not nil in a tree of one. Like a slice, it panics if index is out of range.
func (t *Tree) Path(index int) []digest.Hash {
	nodes := must(proof.Inclusion(uint64(index), uint64(t.size)))
	h := newHasher()
	defer h.release()
	hashes := h.list[:0]
	for _, id := range nodes.IDs {
		hashes = append(hashes, t.levels[id.Level][id.Index][:])
	}
	hashes = must(nodes.Rehash(hashes, h.HashChildren))
	path := make([]digest.Hash, len(hashes))
	for i, hash := range hashes {
		path[i] = digest.Hash(hash)
	}
	return path
}

// Verify returns nil if path leads from leaf, at index in a tree of size
// leaves, to root. A root does not bind its size: the same path can hold for
// other sizes, and with them for another index.
func Verify(leaf digest.Hash, index, size uint64, path []digest.Hash, root digest.Hash) error {
	if index >= size {
		return fmt.Errorf("index %d is outside a tree of size %d", index, size)
	}
	if len(path) > maxPath {
		return wrongLength(index, size, len(path))
	}
	h := newHasher()
	defer h.release()
	hashes := h.list[:0]
	for _, node := range path {
		hashes = append(hashes, h.keep(node))
	}
	reached, err := proof.RootFromInclusionProof(h, index, size, h.HashLeaf(leaf[:]), hashes)
	if err != nil { // the index and the size of a hash are right, which leaves the length
		return wrongLength(index, size, len(path))
	}
	if digest.Hash(reached) != root {
		return errOtherRoot
	}
	return nil
}

func wrongLength(index, size uint64, length int) error {
	return fmt.Errorf("a path of length %d does not fit index %d in a tree of size %d", length, index, size)
}

func must[T any](v T, err error) T {
	mustSucceed(err)
	return v
}

// mustSucceed is for errors that only a wrong call can cause, never a document.
func mustSucceed(err error) {
	if err != nil {
		panic("merkle: " + err.Error())
	}
}
