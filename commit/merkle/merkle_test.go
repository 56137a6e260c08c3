package merkle_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/transparency-dev/merkle/compact"
	"github.com/transparency-dev/merkle/proof"
	"github.com/transparency-dev/merkle/rfc6962"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/commit/merkle"
)

func makeLeaves(n int) []digest.Hash {
	leaves := make([]digest.Hash, n)
	for i := range leaves {
		leaves[i] = digest.Sum(fmt.Append(nil, i))
	}
	return leaves
}

// split, modelRoot and modelPath follow the definitions in RFC 6962, section 2.1.
func split(n int) int {
	k := 1
	for 2*k < n {
		k *= 2
	}
	return k
}

func modelRoot(leaves []digest.Hash) digest.Hash {
	switch len(leaves) {
	case 0:
		return digest.Sum(nil)
	case 1:
		return digest.Sum(slices.Concat([]byte{0}, leaves[0][:]))
	}
	k := split(len(leaves))
	left, right := modelRoot(leaves[:k]), modelRoot(leaves[k:])
	return digest.Sum(slices.Concat([]byte{1}, left[:], right[:]))
}

func modelPath(leaves []digest.Hash, index int) []digest.Hash {
	if len(leaves) == 1 {
		return nil
	}
	k := split(len(leaves))
	if index < k {
		return append(modelPath(leaves[:k], index), modelRoot(leaves[k:]))
	}
	return append(modelPath(leaves[k:], index-k), modelRoot(leaves[:k]))
}

func TestAgainstModel(t *testing.T) {
	for size := range 71 {
		leaves := makeLeaves(size)
		tree, root := merkle.NewTree(leaves), modelRoot(leaves)
		if merkle.Root(leaves) != root || tree.Root() != root || tree.Size() != size {
			t.Fatalf("size %d: wrong root or size", size)
		}
		for i, leaf := range leaves {
			path := tree.Path(i)
			if path == nil || !slices.Equal(path, modelPath(leaves, i)) {
				t.Fatalf("leaf %d of %d: wrong path %v", i, size, path)
			}
			if err := merkle.Verify(leaf, uint64(i), uint64(size), path, root); err != nil {
				t.Fatalf("leaf %d of %d: %v", i, size, err)
			}
		}
	}
}

func TestLargeTreeConcurrently(t *testing.T) {
	const size, workers = 10_007, 4
	leaves := makeLeaves(size)
	tree, root := merkle.NewTree(leaves), modelRoot(leaves)
	var group sync.WaitGroup
	for first := range workers {
		group.Go(func() {
			for i := first; i < size; i += workers {
				if err := merkle.Verify(leaves[i], uint64(i), size, tree.Path(i), root); err != nil {
					t.Errorf("leaf %d: %v", i, err)
					return
				}
			}
		})
	}
	group.Wait()
}

func flipped(h digest.Hash) digest.Hash {
	h[31] ^= 1
	return h
}

func TestVerifyRefusesMutations(t *testing.T) {
	for size := uint64(1); size <= 20; size++ {
		leaves := makeLeaves(int(size))
		tree := merkle.NewTree(leaves)
		for index := range size {
			leaf, path, root := leaves[index], tree.Path(int(index)), tree.Root()
			refused := func(what, cause string, err error) {
				t.Helper()
				if err == nil || !strings.Contains(err.Error(), cause) {
					t.Errorf("leaf %d of %d, %s: got %v, want an error with %q", index, size, what, err, cause)
				}
			}
			refused("other leaf", "another root", merkle.Verify(flipped(leaf), index, size, path, root))
			refused("other root", "another root", merkle.Verify(leaf, index, size, path, flipped(root)))
			refused("index at size", "outside", merkle.Verify(leaf, size, size, path, root))
			refused("empty tree", "outside", merkle.Verify(leaf, index, 0, path, root))
			refused("largest size", "length", merkle.Verify(leaf, index, math.MaxUint64, path, root))
			refused("extra node", "length", merkle.Verify(leaf, index, size, append(path, root), root))
			refused("long path", "length", merkle.Verify(leaf, index, size, make([]digest.Hash, 65), root))
			for other := range size {
				if other != index {
					refused("other index", "path", merkle.Verify(leaf, other, size, path, root))
				}
			}
			for i := range path {
				changed := slices.Clone(path)
				changed[i] = flipped(path[i])
				refused("changed node", "another root", merkle.Verify(leaf, index, size, changed, root))
				refused("missing node", "length",
					merkle.Verify(leaf, index, size, slices.Delete(changed, i, i+1), root))
			}
		}
	}
}

func TestVerifyLongestPath(t *testing.T) {
	path := makeLeaves(64)
	root := modelRoot(path[:1])
	for _, node := range path {
		root = digest.Sum(slices.Concat([]byte{1}, root[:], node[:]))
	}
	if err := merkle.Verify(path[0], 0, math.MaxUint64, path, root); err != nil {
		t.Error(err)
	}
}

func TestHugePathIsRefusedUnread(t *testing.T) {
	path := make([]digest.Hash, 100_000)
	var err error
	n := testing.AllocsPerRun(1, func() { err = merkle.Verify(path[0], 0, 2, path, path[0]) })
	if err == nil || n > 100 {
		t.Errorf("got %v after %v allocations", err, n)
	}
}

func TestPathOfNoLeafPanics(t *testing.T) {
	defer func() {
		if message := fmt.Sprint(recover()); !strings.HasPrefix(message, "merkle: ") {
			t.Errorf("got %s", message)
		}
	}()
	merkle.NewTree(makeLeaves(3)).Path(3)
}

func Example() {
	leaves := []digest.Hash{digest.Sum([]byte("a")), digest.Sum([]byte("b")), digest.Sum([]byte("c"))}
	tree := merkle.NewTree(leaves)
	path := tree.Path(1)

	fmt.Println(merkle.Verify(leaves[1], 1, 3, path, tree.Root()))
	fmt.Println(merkle.Verify(leaves[0], 1, 3, path, tree.Root()))
	// Output:
	// <nil>
	// the path leads to another root
}

// BenchmarkProof does the Merkle work of one proof: the root of its 11
// commitments, and its path in a batch of 100.
func BenchmarkProof(b *testing.B) {
	leaves := makeLeaves(100)
	tree := merkle.NewTree(leaves)
	path, root := tree.Path(5), tree.Root()
	b.Run("merkle", func(b *testing.B) {
		for b.Loop() {
			merkle.Root(leaves[:11])
			if err := merkle.Verify(leaves[5], 5, 100, path, root); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("default-hasher", func(b *testing.B) {
		hasher := rfc6962.DefaultHasher
		ranges := compact.RangeFactory{Hash: hasher.HashChildren}
		var hashes [][]byte
		for i := range path {
			hashes = append(hashes, path[i][:])
		}
		for b.Loop() {
			fields := ranges.NewEmptyRange(0)
			for i := range 11 {
				_ = fields.Append(hasher.HashLeaf(leaves[i][:]), nil)
			}
			_, _ = fields.GetRootHash(nil)
			err := proof.VerifyInclusion(hasher, 5, 100, hasher.HashLeaf(leaves[5][:]), hashes,
				root[:])
			if err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("hashing-alone", func(b *testing.B) {
		var input [65]byte
		for b.Loop() {
			for range 11 + 1 {
				digest.Sum(input[:33])
			}
			for range 10 + 7 {
				digest.Sum(input[:])
			}
		}
	})
}

func BenchmarkAllPaths(b *testing.B) {
	for _, size := range []int{100, 100_000} {
		leaves := makeLeaves(size)
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			for b.Loop() {
				tree := merkle.NewTree(leaves)
				for i := range size {
					tree.Path(i)
				}
			}
		})
	}
}
