// Package certificate signs and verifies contamination certificates: signed
// statements about one evaluated run of an agent, with the numbers that would
// show that the model already knew the answers.
//
// A harness calls [Sign] and stores the bytes that it returns, unchanged. A
// reader calls [Verify], which returns the content only if it verifies.
//
// Keep three things apart. Verified means that this key signed these bytes;
// anyone can make a key, so name the one you expect in [Options.Signers].
// [Body.Valid] is the harness's own verdict on the run. Whether the run was
// contaminated is for you to judge from the numbers.
package certificate

import (
	"encoding/json"
	"time"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/signature"
)

// Version is the spec_version of the format.
const Version = "certificate/1"

// MaxSize is the maximum size of a certificate file: 1 MiB.
const MaxSize = jsonio.MaxDocument

// A Certificate is the content of a file that has verified.
type Certificate struct {
	// ID is the hash of the body's canonical JSON. It stays the same when the
	// body is reformatted or signed with another key.
	ID        digest.Hash
	Body      Body
	PublicKey signature.PublicKey
	// IssuedAt is only what the signer claims. The report has the witnessed time, if any.
	IssuedAt time.Time
}

// A Body is what a certificate says about a run.
type Body struct {
	RunID   string `json:"run_id"`
	Harness string `json:"harness"`
	Model   string `json:"model"`
	// Window names the period that the run was scored over, and Arms the
	// conditions that it ran under. Each name has at most 200 bytes and no
	// control character. Arms are distinct, not empty, and contain no comma.
	Window string   `json:"window"`
	Arms   []string `json:"arms"`
	// Valid is the harness's verdict. A run that is not valid still verifies.
	Valid           bool            `json:"valid"`
	InvalidReasons  []string        `json:"invalid_reasons,omitzero"`
	ArmDeltas       []ArmDelta      `json:"arm_deltas"`
	PositiveControl PositiveControl `json:"positive_control"`
	DateProbe       *DateProbe      `json:"date_probe,omitzero"`
	AuditFindings   []Finding       `json:"audit_findings,omitzero"`
	// Files may be left zero for [Sign] to fill in.
	Files Files `json:"files"`
	// Extra holds the body's other members. The signature covers them too.
	Extra map[string]json.RawMessage `json:",embed"`
}

// An ArmDelta is how far a metric moved from a baseline arm to another arm,
// over N observations, with the interval from Low to High.
type ArmDelta struct {
	Arm      string  `json:"arm"`
	Baseline string  `json:"baseline"`
	Metric   string  `json:"metric"`
	N        int64   `json:"n"`
	Delta    float64 `json:"delta"`
	Low      float64 `json:"low"`
	High     float64 `json:"high"`
}

// A PositiveControl says whether the harness found a leak that was put there on purpose.
type PositiveControl struct {
	Name     string  `json:"name"`
	Detected bool    `json:"detected"`
	Score    float64 `json:"score"`
}

// A DateProbe counts how often the model worked out the true date.
type DateProbe struct {
	Trials    int64 `json:"trials"`
	Recovered int64 `json:"recovered"`
}

// A Finding is a passage of the transcript that broke a rule of the reasoning audit.
type Finding struct {
	Rule  string `json:"rule"`
	Quote string `json:"quote"`
	Step  int64  `json:"step"`
}

// Files identifies the two files that a run produces.
type Files struct {
	ServedRows File `json:"served_rows"`
	Transcript File `json:"transcript"`
}

// A File identifies a file by its hash and size.
type File struct {
	SHA256 digest.Hash `json:"sha256"`
	Bytes  int64       `json:"bytes"`
}
