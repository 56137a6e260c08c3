package check

// A Name identifies a check.
type Name string

// The checks of a proof, in the order of its report.
const (
	NameChainHash       Name = "chain_hash"
	NameDisclosure      Name = "disclosure"
	NameSignature       Name = "signature"
	NameBatchAnchor     Name = "batch_anchor"
	NameTimestamp       Name = "timestamp"
	NameTransparencyLog Name = "transparency_log"
	NameExchange        Name = "exchange"
	NameExpected        Name = "expected"
)

// The checks that only a certificate has.
const (
	NameBodyDigest  Name = "body_digest"
	NameReceiptBody Name = "receipt_body"
	NameServedRows  Name = "served_rows"
	NameTranscript  Name = "transcript"
	NameRecordedRun Name = "recorded_run"
	NameSigner      Name = "signer"
)

// The checks of a run file, in the order of its report. [NameExpected] may follow them.
const (
	NameCheckpoints Name = "checkpoints"
	NameSteps       Name = "steps"
	NameComplete    Name = "complete"
	NameShown       Name = "shown"
	NameBodies      Name = "bodies"
	NameTimely      Name = "timely"
)

// A Result is the outcome of one check.
type Result struct {
	Name   Name   `json:"name"`
	Status Status `json:"status"`
	// Independent marks a check that rests on a witness, not on the signer.
	Independent bool `json:"independent"`
	// Supplied marks the signature of an issuer, or the pass of a witness, that
	// the caller named and is not built in. It is worth as much as the caller's source.
	Supplied bool `json:"supplied,omitzero"`
	// Reason is empty when the check passed.
	Reason Reason `json:"reason"`
	// Detail is a sentence for people. Its wording may change.
	Detail string `json:"detail"`
}
