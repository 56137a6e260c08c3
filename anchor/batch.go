// Package anchor ties a hash to two outside witnesses: an RFC 3161 timestamp
// and an entry in a Rekor log.
//
// Use a [Batch] to let many hashes share their witnesses, a [Client] to obtain
// the [Witnesses] of one hash, and a [Verifier] to check them. A verifier
// caches the witnesses that it has verified, so a batch's witnesses are checked
// once, for its first proof.
package anchor

import (
	"errors"
	"fmt"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/commit/merkle"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/internal/verdict"
)

// The statuses of an [Inclusion].
const (
	Pending  = "pending"
	Anchored = "anchored"
)

// A Batch is a closed list of chain hashes under one root. It is safe for concurrent use.
type Batch struct {
	id   string
	tree *merkle.Tree
}

// NewBatch returns the batch of chain hashes, which are in order of arrival.
func NewBatch(id string, chainHashes []digest.Hash) *Batch {
	return &Batch{id, merkle.NewTree(chainHashes)}
}

// Root returns the hash that the witnesses are asked to sign.
func (b *Batch) Root() digest.Hash { return b.tree.Root() }

// Inclusion returns the place of the chain hash at index, which must be in range.
func (b *Batch) Inclusion(index int) Inclusion {
	return Inclusion{
		Status:    Anchored,
		BatchID:   b.id,
		LeafIndex: new(int64(index)),
		TreeSize:  new(int64(b.tree.Size())),
		AuditPath: b.tree.Path(index),
		Root:      new(digest.Prefixed(b.Root())),
	}
}

// An Inclusion is a proof's batch_anchor: the path from its chain hash to the
// root of its batch. While it is [Pending] it has only a status.
type Inclusion struct {
	Status    string           `json:"status"`
	BatchID   string           `json:"batch_id,omitzero"`
	LeafIndex *int64           `json:"leaf_index,omitzero"`
	TreeSize  *int64           `json:"tree_size,omitzero"`
	AuditPath []digest.Hash    `json:"audit_path,omitzero"`
	Root      *digest.Prefixed `json:"root,omitzero"`
}

// checkForm returns an error unless the members fit the status.
func (in *Inclusion) checkForm() error {
	switch {
	case in.Status == Pending:
		return nil
	case in.Status != Anchored:
		return jsonio.Invalid("status", "is %s, want %q or %q", safetext.Quote(in.Status), Pending, Anchored)
	case in.LeafIndex == nil:
		return jsonio.Invalid("leaf_index", "is missing")
	case in.TreeSize == nil:
		return jsonio.Invalid("tree_size", "is missing")
	case in.Root == nil:
		return jsonio.Invalid("root", "is missing")
	}
	return nil
}

// Check returns the batch_anchor result for a chain hash.
func (in *Inclusion) Check(chainHash digest.Hash) check.Result {
	const name = check.NameBatchAnchor
	if in.Status == Pending {
		return verdict.Because(name, check.ReasonBatchPending, "the proof's batch has not been anchored yet")
	}
	if err := in.verify(chainHash); err != nil {
		detail := "the proof is not in the batch that it says was witnessed: " + err.Error()
		return verdict.Because(name, check.ReasonPathMismatch, detail)
	}
	return verdict.Pass(name, "the proof is in the batch that was sent to the witnesses")
}

func (in *Inclusion) verify(chainHash digest.Hash) error {
	if in.checkForm() != nil {
		return errors.New("its members are not those of an anchored batch")
	}
	if *in.LeafIndex < 0 || *in.TreeSize < 0 {
		return fmt.Errorf("there is no leaf %d in a tree of %d", *in.LeafIndex, *in.TreeSize)
	}
	return merkle.Verify(chainHash, uint64(*in.LeafIndex), uint64(*in.TreeSize), in.AuditPath, digest.Hash(*in.Root))
}
