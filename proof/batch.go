package proof

import (
	"slices"

	"github.com/proofkit/proofkit/anchor"
	"github.com/proofkit/proofkit/internal/jsonio"
)

// A Batch anchors many proofs. Its witnesses are most of each one's JSON, so it encodes them once.
type Batch struct {
	tree      *anchor.Batch
	witnesses anchor.Witnesses
	object    []byte // the witnesses as a JSON object
}

// NewBatch returns the batch of a tree and its witnesses, which must not be changed afterwards.
func NewBatch(tree *anchor.Batch, w anchor.Witnesses) (*Batch, error) {
	object, err := jsonio.Marshal(&w)
	if err != nil {
		return nil, err
	}
	return &Batch{tree, w, object}, nil
}

// Anchor is [Proof.Anchored] for the proof at index, which must be in range.
func (b *Batch) Anchor(p *Proof, index int) *Proof {
	anchored := p.Anchored(b.tree.Inclusion(index), b.witnesses)
	anchored.batch = b
	return anchored
}

// encodes reports whether b, which may be nil, has the JSON of w.
func (b *Batch) encodes(w anchor.Witnesses) bool {
	return b != nil && b.witnesses == w && w != anchor.Witnesses{}
}

// marshal writes a record that has b's witnesses, which are its last members.
func (b *Batch) marshal(r record) ([]byte, error) {
	r.Witnesses = anchor.Witnesses{}
	rest, err := jsonio.Marshal(&r)
	if err != nil {
		return nil, err
	}
	rest[len(rest)-1] = ','
	return slices.Concat(rest, b.object[1:]), nil
}
