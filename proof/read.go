package proof

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/proofkit/proofkit/anchor"
	"github.com/proofkit/proofkit/commit"
	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/spec"
	"github.com/proofkit/proofkit/signature"
)

// A recordReader reads a record. The record's tags serve only to write it.
type recordReader struct {
	*record
	// wraps is whether a member could hold another proof.
	wraps bool
}

func (r *recordReader) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	in := &jsonio.Reader{Dec: dec}
	for name := range in.Members() {
		switch string(name) {
		case "proof_id":
			r.ID = in.String()
		case "spec_version":
			in.Text(&r.Version)
		case "hashes":
			r.Hashes.read(in)
		case "commitments":
			r.Commitments = readByField(in, readHash)
		case "arkforge_signature":
			r.Signature = jsonio.NewText[signature.Signature](in)
		case "arkforge_pubkey":
			r.Key = jsonio.NewText[signature.PublicKey](in)
		case "arkforge_kid":
			r.KeyID = in.String()
		case "timestamp":
			readPlain(in, '"', &r.Timestamp)
		case "upstream_timestamp":
			readPlain(in, '"', &r.UpstreamTimestamp)
		case "provider_payment":
			r.Receipt = readReceipt(in)
		case "disclosed":
			r.Disclosed = readByField(in, readOpening)
		case "batch_anchor":
			r.Batch = jsonio.NewObject[anchor.Inclusion](in)
		case "timestamp_authority":
			r.Witnesses.Timestamp = jsonio.NewObject[anchor.Timestamp](in)
		case "transparency_log":
			r.Log = jsonio.NewObject[anchor.LogEntry](in)
		case "proof", "result":
			r.wraps = r.wraps || dec.PeekKind() == '{'
		default:
			// The first group that knows the name reads the member. Unknown members are skipped.
			_ = r.publicParties.read(in, name) || r.informational.read(in, name) ||
				r.secrets.read(in, name) || r.exchangeData.read(in, name)
		}
	}
	return in.Err
}

func (h *hashes) read(in *jsonio.Reader) {
	for name := range in.Members() {
		switch string(name) {
		case "request":
			h.Request = jsonio.NewText[digest.Prefixed](in)
		case "response":
			h.Response = jsonio.NewText[digest.Prefixed](in)
		case "chain":
			h.Chain = jsonio.NewText[digest.Prefixed](in)
		}
	}
}

// The read method of each group of members reads the named member, and reports whether it belongs to the group.

func (p *publicParties) read(in *jsonio.Reader, name []byte) bool {
	switch string(name) {
	case "seller":
		readPlain(in, '"', &p.Seller)
	case "agent_identity":
		readPlain(in, '"', &p.AgentIdentity)
	case "agent_identity_verified":
		readPlain(in, 't', &p.AgentIdentityVerified)
	case "did_resolution_status":
		readPlain(in, '"', &p.DIDResolutionStatus)
	case "identity_consistent":
		readPlain(in, 't', &p.IdentityConsistent)
	default:
		return false
	}
	return true
}

func (i *informational) read(in *jsonio.Reader, name []byte) bool {
	switch string(name) {
	case "is_demo":
		readAny(in, &i.IsDemo)
	case "transaction_success":
		readAny(in, &i.TransactionSuccess)
	case "upstream_status_code":
		readAny(in, &i.UpstreamStatusCode)
	case "disputed":
		readAny(in, &i.Disputed)
	case "dispute_id":
		readAny(in, &i.DisputeID)
	case "integrity_verified":
		readAny(in, &i.IntegrityVerified)
	default:
		return false
	}
	return true
}

func (d *exchangeData) read(in *jsonio.Reader, name []byte) bool {
	switch string(name) {
	case "request_data":
		readAny(in, &d.RequestData)
	case "response_data":
		readAny(in, &d.ResponseData)
	default:
		return false
	}
	return true
}

func (s *secrets) read(in *jsonio.Reader, name []byte) bool {
	switch string(name) {
	case "parties":
		s.Parties = readParties(in)
	case "certification_fee":
		s.Fee = readPayment(in)
	case "payment":
		s.Payment = readPayment(in)
	case "commitment_nonces":
		s.Nonces = readByField(in, readNonce)
	case "_commitment_nonces":
		s.StoredNonces = readByField(in, readNonce)
	case "chain_data":
		s.Values = readByField(in, readCommitted)
	case "_chain_data":
		s.StoredValues = readByField(in, readCommitted)
	default:
		return false
	}
	return true
}

func readParties(in *jsonio.Reader) *parties {
	if in.Null() {
		return nil
	}
	p := new(parties)
	for name := range in.Members() {
		switch string(name) {
		case "buyer_fingerprint":
			in.Text((*hashOrNone)(&p.BuyerFingerprint))
		case "agent_version":
			readAny(in, &p.AgentVersion)
		default:
			p.read(in, name)
		}
	}
	return p
}

func readPayment(in *jsonio.Reader) *payment {
	if in.Null() {
		return nil
	}
	p := new(payment)
	for name := range in.Members() {
		switch string(name) {
		case "transaction_id":
			readPlain(in, '"', &p.TransactionID)
		case "amount":
			readAny(in, &p.Amount)
		case "currency":
			readAny(in, &p.Currency)
		}
	}
	return p
}

func readReceipt(in *jsonio.Reader) *receipt {
	if in.Null() {
		return nil
	}
	r := new(receipt)
	for name := range in.Members() {
		switch string(name) {
		case "type":
			readAny(in, &r.Type)
		case "receipt_content_hash":
			in.Text((*hashOrNone)(&r.ContentHash))
		case "verification_status":
			readAny(in, &r.Status)
		}
	}
	return r
}

// readPlain reads a value of the given kind, and readAny a value of any kind. Both take null as absent.
func readPlain(in *jsonio.Reader, kind jsontext.Kind, v *canon.Value) {
	if in.Is(kind) {
		in.Into(v)
	}
}

func readAny(in *jsonio.Reader, v *canon.Value) {
	if !in.Null() {
		in.Into(v)
	}
}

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

// readByField reads an object that is keyed by field. The read function reports whether a value was there.
func readByField[T fieldValue](in *jsonio.Reader, read func(*jsonio.Reader, *T) bool) *byField[T] {
	if in.Null() {
		return nil
	}
	b := new(byField[T])
	for name := range in.Members() {
		b.read(in, name, read)
	}
	return b
}

func (b *byField[T]) read(in *jsonio.Reader, name []byte, read func(*jsonio.Reader, *T) bool) {
	if f, known := spec.FieldNamed(string(name)); known {
		if read(in, &b.values[f]) {
			b.has.Add(f)
		}
		return
	}
	unknown := string(name) // the next read overwrites name
	if b.unknown == nil && !in.Null() {
		b.unknown = new(unknown)
	}
}

func readHash(in *jsonio.Reader, hash *digest.Prefixed) bool { return in.Text(hash) }

func readNonce(in *jsonio.Reader, nonce *commit.Nonce) bool { return in.Text(nonce) }

// readCommitted reads a committed value, which null can be.
func readCommitted(in *jsonio.Reader, value *canon.Value) bool {
	in.Into(value)
	return true
}

func readOpening(in *jsonio.Reader, opening *commit.Opening) bool {
	if in.Null() {
		return false
	}
	hasNonce := false
	for name := range in.Members() {
		switch string(name) {
		case "nonce":
			hasNonce = readNonce(in, &opening.Nonce)
		case "value":
			readCommitted(in, &opening.Value)
		}
	}
	if !hasNonce {
		in.Lacks("nonce")
	} else if opening.Value == nil {
		in.Lacks("value")
	}
	return true
}
