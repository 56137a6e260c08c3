// Package check holds what every verifier in proofkit returns: a [Report] with
// one [Result] for each check and one [Verdict].
//
// Use it to read a report. Act on [Report.Proven] alone: it is empty unless the
// verdict is verified, and holds only values that the signature covers.
package check

import (
	"errors"
	"fmt"
	"time"
)

// A Kind is a type of document.
type Kind string

// The kinds of document.
const (
	KindProof       Kind = "proof"
	KindCertificate Kind = "certificate"
)

// A Report is the outcome of verifying one document.
type Report struct {
	Kind Kind `json:"kind"`
	// Source is the caller's name for the document, such as a file name.
	Source string `json:"source,omitzero"`
	// ID is the document's name for itself. A proof's id is not signed.
	ID          string  `json:"id,omitzero"`
	SpecVersion string  `json:"spec_version,omitzero"`
	Verdict     Verdict `json:"verdict"`
	// Reason and Detail explain any verdict other than verified.
	Reason Reason `json:"reason,omitzero"`
	Detail string `json:"detail,omitzero"`
	// FailureClass is the class under which a registry would refuse a certificate.
	FailureClass string `json:"failure_class,omitzero"`
	// Duplicate marks a verified proof that an audit has verified before.
	Duplicate bool `json:"duplicate,omitzero"`
	// Issuer is the trusted issuer whose key signed the proof.
	Issuer string `json:"issuer,omitzero"`
	// ChainHash identifies a proof, in the form "sha256:" and hex.
	ChainHash string `json:"chain_hash,omitzero"`
	// WitnessedAt is the earliest time that a passing witness gives.
	WitnessedAt time.Time `json:"witnessed_at,omitzero"`
	// Checks is empty when the document could not be read.
	Checks []Result `json:"checks,omitzero"`
	// Proven holds the values that are bound to the signature.
	Proven Fields `json:"proven"`
	// Claimed holds the values that the document only states.
	Claimed Fields `json:"claimed"`
}

// Refused returns the report on a document that never reached its checks. An
// err that holds no [*Error] makes it malformed and unreadable.
func Refused(kind Kind, err error) *Report {
	why, ok := errors.AsType[*Error](err)
	if !ok {
		why = Malformedf(ReasonUnreadable, "%v", err)
	}
	return &Report{Kind: kind, Verdict: why.Verdict, Reason: why.Reason, Detail: why.Detail}
}

// Decide sets the verdict from the checks, of which at least minWitnesses
// independent ones must have passed. Unless the verdict is verified, it moves
// Proven into Claimed. It is for verifiers; readers of a report do not call it.
func (r *Report) Decide(minWitnesses int) {
	r.Verdict, r.Reason, r.Detail = VerdictVerified, "", ""
	if len(r.Checks) == 0 {
		r.Verdict, r.Reason, r.Detail = VerdictMalformed, ReasonUnreadable, "no check was run"
	}
	witnesses := 0
	for _, c := range r.Checks {
		if worse := r.Verdict.Worse(c.Status.verdict()); worse != r.Verdict {
			r.Verdict, r.Reason, r.Detail = worse, c.Reason, c.Detail
		}
		if c.Independent && c.Status == StatusPass {
			witnesses++
		}
	}
	if r.Verdict == VerdictVerified && witnesses < minWitnesses {
		r.Verdict, r.Reason = VerdictIncomplete, ReasonTooFewWitnesses
		r.Detail = fmt.Sprintf("independent witnesses: %d passed, %d required", witnesses, minWitnesses)
	}
	if r.Verdict != VerdictVerified {
		r.Proven, r.Claimed = nil, append(r.Proven, r.Claimed...)
	}
}

// Check returns the result of the named check, or the zero Result if the report has none.
func (r *Report) Check(name Name) Result {
	for _, c := range r.Checks {
		if c.Name == name {
			return c
		}
	}
	return Result{}
}

// Err returns nil if the verdict is verified, and an [*Error] otherwise.
func (r *Report) Err() error {
	if r.Verdict == VerdictVerified {
		return nil
	}
	return &Error{r.Verdict, r.Reason, r.Detail}
}
