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

// All is the name that [Proof.Public] and [Proof.Disclose] take for every field that a proof can open.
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
	opened, err := parseDisclosure(data)
	if err != nil {
		return nil, verdict.Malformedf(check.ReasonInvalidDisclosure, "the disclosure file: %v", err)
	}
	changed := *p
	changed.disclosure = *opened
	changed.sealedHere = false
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
		if err := jsonio.Read(data, (*unwrapped)(d.Disclosed)); err != nil {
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
	return jsonio.Object(dec,
		jsonio.Optional("disclosed", &d.Disclosed),
		jsonio.Optional("request_data", &d.RequestData),
		jsonio.Optional("response_data", &d.ResponseData))
}

// unwrapped is the openings of a disclosure file that has them at its top level.
type unwrapped byField[commit.Opening]

func (u *unwrapped) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	in := &jsonio.Reader{Dec: dec}
	for name := range in.Members() {
		if !slices.Contains([]string{"proof_id", "request_data", "response_data"}, string(name)) {
			(*byField[commit.Opening])(u).read(in, name)
		}
	}
	return in.Err
}

// Disclose returns a disclosure file that opens the named fields and no others.
// It takes an owner's view of version 3.0 or later.
func (p *Proof) Disclose(fields ...string) ([]byte, error) {
	v := p.newVerification()
	if v.rules.Algorithm != spec.Commitments {
		return nil, errors.New("a proof from before version 3.0 cannot open single fields: it shows all or none")
	}
	if len(fields) == 0 {
		return nil, errors.New("no field to disclose")
	}
	d, err := v.disclose(fields, 0)
	if err != nil {
		return nil, err
	}
	return jsonio.Marshal(d, jsonio.Indented)
}

// disclose opens the named fields, and as many of those in also as it can.
func (v *verification) disclose(names []string, also spec.Set) (*disclosure, error) {
	if v.sealedHere {
		v.bound = v.record.Values.values
	} else if result := v.checkDisclosure(); result.Status == check.StatusFail {
		return nil, &check.Error{Verdict: check.VerdictFailed, Reason: result.Reason, Detail: result.Detail}
	}
	wanted := also
	openable := v.bound.Present()
	for _, name := range names {
		switch f, ok := spec.FieldNamed(name); {
		case name == All && openable&spec.Core == 0:
			return nil, errors.New("this copy has no nonces to open its fields with: that takes the owner's view")
		case name == All:
			wanted = spec.Every
		case !ok:
			return nil, fmt.Errorf("%s is not a field; the fields are %v", safetext.Quote(name), spec.Every)
		case !v.record.Commitments.fields().Has(f):
			return nil, fmt.Errorf("the proof has no commitment to %v", f)
		case !openable.Has(f):
			return nil, fmt.Errorf("this copy has no nonce to open %v with: that takes the owner's view", f)
		default:
			wanted.Add(f)
		}
	}
	d := &disclosure{Disclosed: new(byField[commit.Opening])}
	for f, opening := range v.openings {
		if wanted.Has(f) {
			d.Disclosed.set(f, opening)
		}
	}
	for _, s := range sides {
		if d.Disclosed.has.Has(s.hashField()) {
			*d.of(s) = v.data(s)
		}
	}
	return d, nil
}

// Public returns the view of the proof that anyone may see. It opens the four
// identity fields, the fields that were disclosed already, and the named ones;
// where it opens a request or response hash, the document behind that comes too.
//
// Before version 3.0 a proof is shown whole or not at all, so the only name is [All].
func (p *Proof) Public(open ...string) (*Proof, error) {
	v := p.newVerification()
	public := &Proof{record: p.record, batch: p.batch}
	r := &public.record
	if v.rules.Algorithm != spec.Commitments && len(open) > 0 {
		if slices.ContainsFunc(open, func(name string) bool { return name != All }) {
			return nil, fmt.Errorf("a proof from before version 3.0 cannot open single fields, only %q", All)
		}
		if v.recomputeChain().Reason == check.ReasonFieldsWithheld {
			return nil, errors.New("this copy of the proof withholds its fields: opening them takes the owner's view")
		}
		return public, nil
	}

	r.secrets = secrets{}
	r.exchangeData = exchangeData{}
	if p.record.Parties != nil {
		r.fill(p.record.Parties.publicParties)
	}
	if v.rules.Algorithm == spec.Commitments {
		openAlready := p.record.Disclosed.fields() | p.disclosure.Disclosed.fields()
		d, err := v.disclose(open, spec.Identity|openAlready)
		if err != nil {
			return nil, err
		}
		r.exchangeData = d.exchangeData
		if !d.Disclosed.empty() {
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
