package merkle

import (
	"sync"

	"github.com/transparency-dev/merkle/compact"
	"github.com/transparency-dev/merkle/rfc6962"

	"github.com/proofkit/proofkit/commit/digest"
)

// A hasher gives the hashes of [rfc6962.DefaultHasher] without its allocations,
// which cost more than the hashing. The hashes are valid until release is called.
type hasher struct {
	block  [64]digest.Hash // room for the hashes of a small tree
	free   []digest.Hash
	list   [maxPath][]byte // room for a path or a compact range
	ranges compact.RangeFactory
}

var hashers = sync.Pool{New: func() any {
	h := new(hasher)
	h.ranges.Hash = h.HashChildren
	return h
}}

func newHasher() *hasher {
	h := hashers.Get().(*hasher)
	h.free = h.block[:]
	return h
}

func (h *hasher) release() { hashers.Put(h) }

// keep returns a copy of hash as a slice.
func (h *hasher) keep(hash digest.Hash) []byte {
	if len(h.free) == 0 {
		h.free = make([]digest.Hash, len(h.block))
	}
	kept := &h.free[0]
	*kept = hash
	h.free = h.free[1:]
	return kept[:]
}

func (h *hasher) Size() int { return len(digest.Hash{}) }

func (h *hasher) EmptyRoot() []byte { return rfc6962.DefaultHasher.EmptyRoot() }

func (h *hasher) HashLeaf(leaf []byte) []byte {
	input := append(make([]byte, 0, 1+len(digest.Hash{})), rfc6962.RFC6962LeafHashPrefix)
	return h.keep(digest.Sum(append(input, leaf...)))
}

func (h *hasher) HashChildren(left, right []byte) []byte {
	input := append(make([]byte, 0, 1+2*len(digest.Hash{})), rfc6962.RFC6962NodeHashPrefix)
	return h.keep(digest.Sum(append(append(input, left...), right...)))
}
