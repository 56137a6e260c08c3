package proof

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/proofkit/proofkit/commit"
	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/spec"
)

// A recordReader reads a record. The record's tags serve only to write it.
type recordReader struct {
	*record
	layout
}

// A layout is what reading a record shows of its text.
type layout struct {
	// wraps is whether a member could hold another proof.
	wraps bool
	// witnesses is the places of the timestamp and of the log entry.
	witnesses [2]span
}

func (r *recordReader) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	noteWrapping := func() { r.wraps = r.wraps || dec.PeekKind() == '{' }
	in := &jsonio.Reader{Dec: dec}
	placed := func(into any, at *span) func() {
		return func() { at.start, at.end = in.Placed(into) }
	}
	in.Object(nil,
		jsonio.Optional("proof_id", &r.ID),
		jsonio.Optional("spec_version", &r.Version),
		jsonio.Optional("hashes", &r.Hashes),
		jsonio.Optional("commitments", &r.Commitments),
		jsonio.Optional("arkforge_signature", &r.Signature),
		jsonio.Optional("arkforge_pubkey", &r.Key),
		jsonio.Optional("arkforge_kid", &r.KeyID),
		jsonio.Optional("disclosed", &r.Disclosed),
		jsonio.Optional("batch_anchor", &r.Batch),
		jsonio.Optional("timestamp_authority", placed(&r.Witnesses.Timestamp, &r.witnesses[0])),
		jsonio.Optional("transparency_log", placed(&r.Log, &r.witnesses[1])),

		plainString("timestamp", &r.Timestamp),
		plainString("upstream_timestamp", &r.UpstreamTimestamp),
		plainString("seller", &r.Seller),
		plainString("agent_identity", &r.AgentIdentity),
		plainBool("agent_identity_verified", &r.AgentIdentityVerified),
		plainString("did_resolution_status", &r.DIDResolutionStatus),
		plainBool("identity_consistent", &r.IdentityConsistent),
		jsonio.Optional("provider_payment", &r.Receipt),
		jsonio.Optional("request_data", &r.RequestData),
		jsonio.Optional("response_data", &r.ResponseData),

		jsonio.Optional("is_demo", &r.IsDemo),
		jsonio.Optional("transaction_success", &r.TransactionSuccess),
		jsonio.Optional("upstream_status_code", &r.UpstreamStatusCode),
		jsonio.Optional("disputed", &r.Disputed),
		jsonio.Optional("dispute_id", &r.DisputeID),
		jsonio.Optional("integrity_verified", &r.IntegrityVerified),

		jsonio.Optional("parties", &r.Parties),
		jsonio.Optional("certification_fee", &r.Fee),
		jsonio.Optional("payment", &r.Payment),
		jsonio.Optional("commitment_nonces", &r.Nonces),
		jsonio.Optional("_commitment_nonces", &r.StoredNonces),
		jsonio.Optional("chain_data", &r.Values),
		jsonio.Optional("_chain_data", &r.StoredValues),

		jsonio.Optional("proof", noteWrapping),
		jsonio.Optional("result", noteWrapping))
	return in.Err
}

func (h *hashes) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	return jsonio.Object(dec,
		jsonio.Optional("request", &h.Request),
		jsonio.Optional("response", &h.Response),
		jsonio.Optional("chain", &h.Chain))
}

func (p *parties) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	return jsonio.Object(dec,
		jsonio.Optional("buyer_fingerprint", (*hashOrNone)(&p.BuyerFingerprint)),
		plainString("seller", &p.Seller),
		plainString("agent_identity", &p.AgentIdentity),
		plainBool("agent_identity_verified", &p.AgentIdentityVerified),
		plainString("did_resolution_status", &p.DIDResolutionStatus),
		plainBool("identity_consistent", &p.IdentityConsistent),
		jsonio.Optional("agent_version", &p.AgentVersion))
}

func (p *payment) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	return jsonio.Object(dec,
		plainString("transaction_id", &p.TransactionID),
		jsonio.Optional("amount", &p.Amount),
		jsonio.Optional("currency", &p.Currency))
}

func (r *receipt) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	return jsonio.Object(dec,
		jsonio.Optional("type", &r.Type),
		jsonio.Optional("receipt_content_hash", (*hashOrNone)(&r.ContentHash)),
		jsonio.Optional("verification_status", &r.Status))
}

func plainString(name string, v *canon.Value) jsonio.Member { return jsonio.OptionalOf('"', name, v) }

func plainBool(name string, v *canon.Value) jsonio.Member { return jsonio.OptionalOf('t', name, v) }

// A hashOrNone is a hash, held as it is committed, or the empty string.
type hashOrNone canon.Value

func (v *hashOrNone) UnmarshalText(text []byte) error {
	if len(text) == 0 {
		*v = hashOrNone(`""`)
		return nil
	}
	var hash digest.Hash
	err := hash.UnmarshalText(text)
	*v = hashOrNone(spec.HashValue(hash))
	return err
}

func (b *byField[T]) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	in := &jsonio.Reader{Dec: dec}
	for name := range in.Members() {
		b.read(in, name)
	}
	return in.Err
}

// read reads one member. Null counts as absent, except as a committed value.
func (b *byField[T]) read(in *jsonio.Reader, name []byte) {
	f, known := spec.FieldNamed(string(name))
	if !known {
		unknown := string(name) // the next read overwrites name
		if b.unknown == nil && !in.Null() {
			b.unknown = new(unknown)
		}
		return
	}
	if _, isValue := any(&b.values[f]).(*canon.Value); !isValue && in.Null() {
		return
	}
	switch into := any(&b.values[f]).(type) {
	case *canon.Value:
		in.Into(into)
	case *commit.Opening:
		readOpening(in, into)
	default:
		in.Value(into)
	}
	b.has.Add(f)
}

// readOpening does not use Object, because the value is required and may be null.
func readOpening(in *jsonio.Reader, opening *commit.Opening) {
	hasNonce := false
	for name := range in.Members() {
		switch string(name) {
		case "nonce":
			in.Value(&opening.Nonce)
			hasNonce = true
		case "value":
			in.Into(&opening.Value)
		}
	}
	if !hasNonce {
		in.Lacks("nonce")
	} else if opening.Value == nil {
		in.Lacks("value")
	}
}
