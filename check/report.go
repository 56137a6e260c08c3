// Package check holds what every verifier in proofkit returns: a [Report] with
// one [Result] for each check and one [Verdict].
//
// Use it to read a report. Act on [Report.Proven] alone: it is empty unless the
// verdict is verified, and holds only values that the signature covers.
package check

import (
	"cmp"
	"fmt"
	"time"
)

// A Kind is a type of document.
type Kind string

// The kinds of document.
const (
	KindProof       Kind = "proof"
	KindCertificate Kind = "certificate"
	KindRuns        Kind = "runs" // a run file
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
	// Key is the public key that signed the proof, if that key is trusted.
	Key string `json:"key,omitzero"`
	// ChainHash identifies a proof, in the form "sha256:" and hex.
	ChainHash string `json:"chain_hash,omitzero"`
	// WitnessedAt is the earliest time that a passing witness gives.
	WitnessedAt time.Time `json:"witnessed_at,omitzero"`
	// BodiesCompared is how many request and response bodies were compared with the proof, or with a run's steps.
	BodiesCompared int `json:"bodies_compared,omitzero"`
	// RPC is what the request asks for, such as "tools/call send_email", if its body was
	// compared, matches, and is JSON-RPC. A batch has several.
	RPC []string `json:"rpc,omitzero"`
	// Notes are sentences on what a reader could overlook, such as a truncated
	// response. They do not change the verdict, and their wording may change.
	Notes []string `json:"notes,omitzero"`
	// Runs is the runs of a run file, in the order of their first checkpoints.
	Runs []Run `json:"runs,omitzero"`
	// MissingCheckpoints is how many numbers are absent between a run file's lowest and
	// highest checkpoint. Each is a checkpoint of the same store that the file does not have.
	MissingCheckpoints *int64 `json:"missing_checkpoints,omitzero"`
	// Checks is empty when the document could not be read.
	Checks []Result `json:"checks,omitzero"`
	// Proven holds the values that are bound to the signature.
	Proven Fields `json:"proven"`
	// Claimed holds the values that the document only states.
	Claimed Fields `json:"claimed"`
}

// Decide lowers the verdict to what the checks allow, of which at least
// minWitnesses independent ones must have passed. It never improves a verdict
// that the report has. Unless the result is verified, it moves Proven into Claimed.
//
// A verifier's report is decided already, so its readers need not call this.
func (r *Report) Decide(minWitnesses int) {
	r.Verdict = cmp.Or(r.Verdict, VerdictVerified)
	lower := func(to Verdict, reason Reason, detail string) {
		if r.Verdict.Worse(to) != r.Verdict {
			r.Verdict, r.Reason, r.Detail = to, reason, detail
		}
	}
	if len(r.Checks) == 0 && r.Verdict == VerdictVerified {
		lower(VerdictMalformed, ReasonUnreadable, "no check was run")
	}
	witnesses := 0
	for _, c := range r.Checks {
		lower(c.Status.Verdict(), c.Reason, c.Detail)
		if c.Independent && c.Status == StatusPass {
			witnesses++
		}
	}
	if r.Verdict == VerdictVerified && witnesses < minWitnesses {
		lower(VerdictIncomplete, ReasonTooFewWitnesses,
			fmt.Sprintf("too few independent witnesses confirm it: %d passed, %d required", witnesses, minWitnesses))
	}
	if r.Verdict != VerdictVerified {
		r.Claimed = append(r.Proven, r.Claimed...)
		r.Proven = nil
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
