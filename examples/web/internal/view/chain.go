package view

import (
	"cmp"
	"slices"
	"strings"

	"github.com/proofkit/proofkit/check"
)

// The fields that a chain hash binds: always, where the proof has them, and from version 3.1.
var (
	coreFields     = []string{"request_hash", "response_hash", "seller", "buyer_fingerprint", "transaction_id", "timestamp"}
	optionalFields = []string{"upstream_timestamp", "receipt_content_hash"}
	identityFields = []string{"agent_identity", "agent_identity_verified", "did_resolution_status", "identity_consistent"}
)

// link returns the box for a check. One that the report lacks does not apply.
func link(r *check.Report, depth int, name check.Name, title, caption string) Link {
	return Link{Title: title, Caption: caption, Depth: depth, Status: cmp.Or(r.Check(name).Status, check.StatusSkipped)}
}

func proofChain(r *check.Report) (chain []Link) {
	if r.Check(check.NameExchange).Name != "" {
		chain = append(chain, link(r, 0, check.NameExchange, "Request, response", "Compared with the recorded hashes"))
	}
	fields := link(r, 0, check.NameDisclosure, "Fields", "Each opened one must match its commitment")
	fields.Fields = fieldStates(r)
	if strings.HasPrefix(r.SpecVersion, "3.") {
		chain = append(chain, fields,
			link(r, 0, check.NameChainHash, "Commitments", "One sealed hash for each field"),
			link(r, 0, check.NameChainHash, "Chain hash", "One hash of all the commitments"))
	} else {
		hash := link(r, 0, check.NameChainHash, "Chain hash", "One hash of all the fields")
		if fields.Caption = "This version binds them all at once"; fields.Status != check.StatusFail {
			fields.Status = hash.Status
		}
		chain = append(chain, fields, hash)
	}
	chain = append(chain, link(r, 1, check.NameSignature, "Signature", "The issuer's, on the chain hash"))
	if r.Check(check.NameBatchAnchor).Reason == check.ReasonNotPresent {
		return append(chain, witnesses(r, 1, "chain hash")...)
	}
	chain = append(chain, link(r, 1, check.NameBatchAnchor, "Batch root", "One hash of the batch that holds it"))
	return append(chain, witnesses(r, 2, "batch root")...)
}

func certificateChain(r *check.Report) []Link {
	return append([]Link{
		link(r, 0, check.NameBodyDigest, "Body", "The run and its numbers"),
		link(r, 1, check.NameServedRows, "Served rows", "Named in the body by its hash"),
		link(r, 1, check.NameTranscript, "Transcript", "Named in the body by its hash"),
		link(r, 0, check.NameReceiptBody, "Receipt", "Holds the body's hash"),
		link(r, 1, check.NameSignature, "Signature", "On the receipt, by the key that it names"),
		link(r, 2, check.NameSigner, "Signer", "Must be the key that you expect"),
	}, witnesses(r, 1, "receipt")...)
}

func witnesses(r *check.Report, depth int, of string) []Link {
	return []Link{
		link(r, depth, check.NameTimestamp, "Timestamp", "First witness, of the "+of),
		link(r, depth, check.NameTransparencyLog, "Transparency log", "Second witness, of the "+of),
	}
}

func fieldStates(r *check.Report) (fields []Field) {
	names := slices.Clone(coreFields)
	for _, name := range optionalFields {
		if has(r.Proven, name) || has(r.Claimed, name) {
			names = append(names, name)
		}
	}
	if strings.HasPrefix(r.SpecVersion, "3.1") {
		names = append(names, identityFields...)
	}
	for _, name := range names {
		state := "withheld"
		if r.Proven.Get(name) != nil {
			state = "proven"
		} else if r.Claimed.Get(name) != nil {
			state = "claimed"
		}
		fields = append(fields, Field{fieldLabels[name], state})
	}
	return fields
}
