// Package proof is an ArkForge proof of one exchange between an agent and an
// API, in every shape and version in which one is served.
//
// [Parse] reads a proof and [Seal] makes one. [Proof.Public] and
// [Proof.Disclose] choose what others may see of it. [Verify] runs all of its
// checks; most programs call that through package proofkit, which also reads
// files, fetches proofs and verifies many at once.
//
// A Proof shows none of the values that it records, since none can be relied on
// before it is verified. They are in its report.
package proof

import (
	"fmt"
	"io"
	"log/slog"
	"slices"

	"github.com/proofkit/proofkit/anchor"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/proof/exchange"
)

// A Proof is one well-formed proof, which need not be true. It is never changed
// once made, so it is safe for concurrent use. Get one from [Parse] or [Seal].
type Proof struct {
	record record
	// disclosure is the disclosure file that was given with the proof, if any.
	disclosure disclosure
	// envelopeBody is the response body that came with the proof.
	envelopeBody *exchange.Body

	// sealedHere says that the commitments were computed from the record's own
	// openings, and that it has gained no others. Only disclosing relies on it.
	sealedHere bool
	// batch is the one that anchored the proof, if any.
	batch *Batch
}

// ID returns the name by which the issuer serves the proof. It is not signed.
func (p *Proof) ID() string { return p.record.ID }

// ChainHash returns the hash that the issuer signs, which identifies the proof.
// Its String is the ChainHash of the proof's report.
func (p *Proof) ChainHash() digest.Prefixed { return *p.record.Hashes.Chain }

// HasSecrets reports whether this is an owner's view, which must not be handed out or overwritten.
func (p *Proof) HasSecrets() bool { return p.record.secrets != secrets{} }

// Pending reports whether the proof says that it is waiting for its batch.
func (p *Proof) Pending() bool {
	return p.record.Batch != nil && p.record.Batch.Status == anchor.Pending
}

// Witnesses returns a copy of the witnesses that the proof carries.
func (p *Proof) Witnesses() anchor.Witnesses {
	// The proofs of a batch share theirs, with each other and with a Parser's cache.
	w := anchor.Witnesses{Timestamp: copyOf(p.record.Witnesses.Timestamp), Log: copyOf(p.record.Log)}
	if w.Timestamp != nil {
		w.Timestamp.Token = slices.Clone(w.Timestamp.Token)
	}
	if w.Log != nil {
		w.Log.LogIndex = copyOf(w.Log.LogIndex)
		w.Log.IntegratedTime = copyOf(w.Log.IntegratedTime)
		w.Log.Entry = slices.Clone(w.Log.Entry)
	}
	return w
}

func copyOf[T any](value *T) *T {
	if value == nil {
		return nil
	}
	return new(*value)
}

// WithWitnesses returns the proof with w in place of its witnesses.
func (p *Proof) WithWitnesses(w anchor.Witnesses) *Proof {
	changed := *p
	changed.record.Witnesses = w
	return &changed
}

// Anchored returns the proof with its place in a batch and that batch's witnesses.
func (p *Proof) Anchored(inclusion anchor.Inclusion, w anchor.Witnesses) *Proof {
	changed := p.WithWitnesses(w)
	changed.record.Batch = &inclusion
	return changed
}

// Updated returns the proof with what a later copy of it has gained: its batch,
// its witnesses and its public openings. It returns false if later is another proof.
func (p *Proof) Updated(later *Proof) (*Proof, bool) {
	if later.ChainHash() != p.ChainHash() {
		return nil, false
	}
	changed := p.WithWitnesses(later.record.Witnesses)
	changed.record.Batch = later.record.Batch
	changed.sealedHere = false
	changed.record.Disclosed = p.record.Disclosed.union(later.record.Disclosed)
	return changed, true
}

// MarshalJSON writes the proof on one line, with every member that this package
// knows. An owner's view includes its secrets: hand over [Proof.Public] instead.
func (p *Proof) MarshalJSON() ([]byte, error) {
	if p.batch.encodes(p.record.Witnesses) {
		return p.batch.marshal(p.record)
	}
	return jsonio.Marshal(&p.record)
}

// UnmarshalJSON is [Parse].
func (p *Proof) UnmarshalJSON(data []byte) error {
	parsed, err := Parse(data)
	if err == nil {
		*p = *parsed
	}
	return err
}

// String returns the id, so that printing a proof gives away none of its secrets.
func (p Proof) String() string { return p.ID() }

// Format prints the id for every verb, since %#v and %x would otherwise show the secrets.
func (p Proof) Format(f fmt.State, _ rune) { io.WriteString(f, p.ID()) } //nolint:errcheck // fmt keeps the error

// LogValue returns the id, so that logging a proof gives away none of its secrets.
func (p Proof) LogValue() slog.Value { return slog.StringValue(p.ID()) }

// A List is several proofs. Unlike a plain slice, which log/slog writes as JSON, it logs only their ids.
type List []*Proof

// LogValue returns the ids.
func (l List) LogValue() slog.Value {
	ids := make([]string, len(l))
	for i, p := range l {
		ids[i] = p.ID()
	}
	return slog.AnyValue(ids)
}
