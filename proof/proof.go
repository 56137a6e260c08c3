// Package proof is an ArkForge proof of one exchange between an agent and an
// API, in every shape and version in which one is served.
//
// To verify a proof, use package proofkit. Use this package to handle one:
// [Parse] it, make its [Proof.Public] view, [Proof.Disclose] some of its fields,
// or [Seal] a new one. A Proof shows none of the values that it records, since
// none can be relied on before it is verified; they are in its report.
package proof

import (
	"log/slog"

	"github.com/proofkit/proofkit/anchor"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/record"
)

// All is the name "all". In [Proof.Public] and [Proof.Disclose] it stands for every field that a proof can open.
const All = record.All

// A Proof is one well-formed proof, which need not be true. It is never changed
// once made, so it is safe for concurrent use. Get one from [Parse] or [Seal].
type Proof record.Proof

func (p *Proof) inner() *record.Proof { return (*record.Proof)(p) }

func wrap(p *record.Proof, err error) (*Proof, error) { return (*Proof)(p), err }

// Parse reads a proof in any of its shapes: a public or an owner's view, a
// stored record, or a proxy's envelope, in UTF-8 or in UTF-16 with a byte order
// mark. It verifies nothing. Its error matches check.ErrMalformed.
//
// A proof is at most 1 MiB and 64 levels deep. An envelope is at most 32 MiB,
// and the response body in it at most 1,000 levels deep.
func Parse(data []byte) (*Proof, error) { return wrap(record.Parse(data)) }

// ID returns the name by which the issuer serves the proof. It is not signed.
func (p *Proof) ID() string { return p.inner().ID() }

// ChainHash returns the hash that the issuer signs, which identifies the proof.
func (p *Proof) ChainHash() digest.Hash { return p.inner().ChainHash() }

// Pending reports whether the proof says that it is waiting for its batch.
func (p *Proof) Pending() bool { return p.inner().Pending() }

// Witnesses returns the witnesses that the proof carries. The caller must not change them.
func (p *Proof) Witnesses() anchor.Witnesses { return p.inner().Witnesses() }

// Anchored returns the proof with its place in a batch and that batch's witnesses.
func (p *Proof) Anchored(inclusion anchor.Inclusion, w anchor.Witnesses) *Proof {
	return (*Proof)(p.inner().Anchored(inclusion, w))
}

// Public returns the view of the proof that anyone may see. It opens the four
// identity fields, the fields that were disclosed already, and the named ones;
// where it opens a request or response hash, the document behind that comes too.
//
// Before version 3.0 a proof is shown whole or not at all, so the only name is [All].
func (p *Proof) Public(open ...string) (*Proof, error) { return wrap(p.inner().Public(open...)) }

// Disclose returns a disclosure file that opens the named fields and no others.
// It takes an owner's view of version 3.0 or later.
func (p *Proof) Disclose(fields ...string) ([]byte, error) { return p.inner().Disclose(fields...) }

// MarshalJSON writes the proof on one line, with every member that this package
// knows. An owner's view includes its secrets: hand over [Proof.Public] instead.
func (p *Proof) MarshalJSON() ([]byte, error) { return p.inner().MarshalJSON() }

// UnmarshalJSON is [Parse].
func (p *Proof) UnmarshalJSON(data []byte) error {
	parsed, err := Parse(data)
	if err == nil {
		*p = *parsed
	}
	return err
}

// String returns the id, so that printing a proof gives away none of its secrets.
func (p *Proof) String() string { return p.ID() }

// LogValue returns the id, so that logging a proof gives away none of its secrets.
func (p *Proof) LogValue() slog.Value { return slog.StringValue(p.ID()) }
