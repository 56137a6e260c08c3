package proof

import (
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/commit"
	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/internal/spec"
	"github.com/proofkit/proofkit/internal/verdict"
)

// All stands for every field that a proof can open, in [Proof.Public] and [Proof.Disclose].
const All = "all"

// A disclosure is the JSON of a disclosure file.
type disclosure struct {
	Disclosed    *byField[commit.Opening] `json:"disclosed"`
	exchangeData `json:",embed"`
}

// WithDisclosure returns the proof with the openings of a disclosure file, in
// place of any that it was given before. They are checked when the proof is
// verified. The error is a malformed [*check.Error].
func (p *Proof) WithDisclosure(data []byte) (*Proof, error) {
	extra, err := parseDisclosure(data)
	if err != nil {
		return nil, verdict.Malformedf(check.ReasonInvalidDisclosure, "the disclosure file: %v", verdict.Of(err).Detail)
	}
	changed := *p
	changed.extra = extra
	return &changed, nil
}

func parseDisclosure(data []byte) (*disclosure, error) {
	d := new(disclosure)
	if err := jsonio.Read(data, d); err != nil {
		return nil, err
	}
	wrapped := d.Disclosed != nil
	if !wrapped {
		d.Disclosed = new(byField[commit.Opening])
		if err := jsonio.Read(data, (*unwrapped)(d)); err != nil {
			return nil, err
		}
	}
	// An opening of an unknown field fails the proof, but without the wrapper any JSON would look like one.
	if d.Disclosed.empty() || !wrapped && d.Disclosed.fields() == 0 {
		return nil, errors.New("it opens no field")
	}
	return d, nil
}

func (d *disclosure) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	in := &jsonio.Reader{Dec: dec}
	for name := range in.Members() {
		if !d.read(in, name) && string(name) == "disclosed" {
			d.Disclosed = readByField(in, readOpening)
		}
	}
	return in.Err
}

// unwrapped is a disclosure file whose openings stand at the top.
type unwrapped disclosure

func (u *unwrapped) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	in := &jsonio.Reader{Dec: dec}
	for name := range in.Members() {
		if !u.read(in, name) && string(name) != "proof_id" {
			u.Disclosed.read(in, name, readOpening)
		}
	}
	return in.Err
}

// Disclose returns a disclosure file that opens the named fields and no others.
// It takes an owner's view of version 3.0 or later.
func (p *Proof) Disclose(fields ...string) ([]byte, error) {
	e := p.examine()
	if e.rules.Algorithm != spec.Commitments {
		return nil, errors.New("a proof from before version 3.0 cannot open single fields: it shows all of them or none")
	}
	if len(fields) == 0 {
		return nil, errors.New("no field to disclose")
	}
	d, err := e.disclose(fields, 0)
	if err != nil {
		return nil, err
	}
	return jsonio.Marshal(d, jsonio.Indented)
}

// disclose opens the named fields, and as many of those in also as it can.
func (e *examination) disclose(names []string, also spec.Set) (*disclosure, error) {
	if result := e.checkDisclosure(); result.Status == check.StatusFail {
		return nil, &check.Error{Verdict: check.VerdictFailed, Reason: result.Reason, Detail: result.Detail}
	}
	wanted, openable := also, e.bound.Present()
	for _, name := range names {
		switch f, ok := spec.FieldNamed(name); {
		case name == All && openable&spec.Core == 0:
			return nil, errors.New("this copy of the proof has no nonces to open its fields with: that takes the owner's view")
		case name == All:
			wanted = spec.Every
		case !ok:
			return nil, fmt.Errorf("%s is not a field; the fields are %v", safetext.Quote(name), spec.Every)
		case !e.record.Commitments.fields().Has(f):
			return nil, fmt.Errorf("the proof has no commitment to %v", f)
		case !openable.Has(f):
			return nil, fmt.Errorf("this copy of the proof has no nonce to open %v with: that takes the owner's view", f)
		default:
			wanted.Add(f)
		}
	}
	d := &disclosure{Disclosed: new(byField[commit.Opening])}
	for f, opening := range e.openings {
		if wanted.Has(f) {
			d.Disclosed.set(f, opening)
		}
	}
	for _, s := range sides {
		if d.Disclosed.has.Has(s.hash) {
			*s.data(&d.exchangeData) = e.data(s)
		}
	}
	return d, nil
}

// Public returns the view that anyone may see, with the named fields opened too.
func (p *Proof) Public(open ...string) (*Proof, error) {
	e := p.examine()
	public := &Proof{record: p.record}
	r := &public.record
	if e.rules.Algorithm != spec.Commitments && len(open) > 0 {
		if slices.ContainsFunc(open, func(name string) bool { return name != All }) {
			return nil, fmt.Errorf("a proof from before version 3.0 cannot open single fields, only %q", All)
		}
		if e.recompute().Reason == check.ReasonFieldsWithheld {
			return nil, errors.New("this copy of the proof withholds its fields: opening them takes the owner's view")
		}
		return public, nil
	}

	r.secrets, r.exchangeData = secrets{}, exchangeData{}
	if p.record.Parties != nil {
		r.fill(p.record.Parties.publicParties)
	}
	if e.rules.Algorithm == spec.Commitments {
		published := p.published()
		d, err := e.disclose(open, spec.Identity|published[0].fields()|published[1].fields())
		if err != nil {
			return nil, err
		}
		if r.exchangeData = d.exchangeData; !d.Disclosed.empty() {
			r.Disclosed = d.Disclosed
		}
	}
	return public, nil
}

// fill takes from other what p lacks.
func (p *publicParties) fill(other publicParties) {
	fillIn(&p.Seller, other.Seller)
	fillIn(&p.AgentIdentity, other.AgentIdentity)
	fillIn(&p.AgentIdentityVerified, other.AgentIdentityVerified)
	fillIn(&p.DIDResolutionStatus, other.DIDResolutionStatus)
	fillIn(&p.IdentityConsistent, other.IdentityConsistent)
}

func fillIn(member *canon.Value, value canon.Value) {
	if *member == nil {
		*member = value
	}
}
