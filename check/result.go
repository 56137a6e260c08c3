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
)

// The checks that only a certificate has.
const (
	NameBodyDigest  Name = "body_digest"
	NameReceiptBody Name = "receipt_body"
	NameServedRows  Name = "served_rows"
	NameTranscript  Name = "transcript"
	NameSigner      Name = "signer"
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

// Pass returns the result of a check that holds.
func (n Name) Pass(detail string) Result { return n.result(StatusPass, "", detail) }

// Because returns the result of a check that did not pass. The reason decides its status.
func (n Name) Because(reason Reason, detail string) Result {
	return n.result(reason.status(), reason, detail)
}

func (n Name) result(status Status, reason Reason, detail string) Result {
	return Result{Name: n, Status: status, Independent: n == NameTimestamp || n == NameTransparencyLog, Reason: reason, Detail: detail}
}
