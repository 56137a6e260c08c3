package proof

import (
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/spec"
)

// A plainCopy is a field's value where the proof shows it in the clear. Nothing binds it.
type plainCopy struct {
	field spec.Field
	where string // the object that holds it, for a message
	value canon.Value
}

// agrees reports whether the copy says the same as the bound value.
func (c plainCopy) agrees(bound canon.Value) bool {
	// An identity that is not verified is committed as null, and shown as false.
	return string(c.value) == string(bound) ||
		c.field == spec.AgentIdentityVerified && string(c.value) == "false" && string(bound) == "null"
}

type plainCopies []plainCopy

// plainCopies lists every plain copy in the record, those that the oldest
// versions hash before any others of the same field.
func (r *record) plainCopies() plainCopies {
	list := make(plainCopies, 0, spec.NumFields)
	if r.Hashes.Request != nil {
		list.add(spec.RequestHash, "hashes", spec.HashValue(digest.Hash(*r.Hashes.Request)))
	}
	if r.Hashes.Response != nil {
		list.add(spec.ResponseHash, "hashes", spec.HashValue(digest.Hash(*r.Hashes.Response)))
	}
	if r.Parties != nil {
		list.add(spec.BuyerFingerprint, "parties", r.Parties.BuyerFingerprint)
		list.addParties("parties", &r.Parties.publicParties)
	}
	if r.Fee != nil {
		list.add(spec.TransactionID, "certification_fee", r.Fee.TransactionID)
	}
	if r.Payment != nil {
		list.add(spec.TransactionID, "payment", r.Payment.TransactionID)
	}
	if r.Receipt != nil {
		list.add(spec.ReceiptContentHash, "provider_payment", r.Receipt.ContentHash)
	}
	const top = "the top of the proof"
	list.add(spec.Timestamp, top, r.Timestamp)
	list.add(spec.UpstreamTimestamp, top, r.UpstreamTimestamp)
	list.addParties(top, &r.publicParties)
	for f, value := range r.Values.all() {
		list.add(f, "chain_data", value)
	}
	for f, value := range r.StoredValues.all() {
		list.add(f, "_chain_data", value)
	}
	return list
}

func (list *plainCopies) add(f spec.Field, where string, value canon.Value) {
	if value != nil {
		*list = append(*list, plainCopy{f, where, value})
	}
}

func (list *plainCopies) addParties(where string, p *publicParties) {
	list.add(spec.Seller, where, p.Seller)
	list.add(spec.AgentIdentity, where, p.AgentIdentity)
	list.add(spec.AgentIdentityVerified, where, p.AgentIdentityVerified)
	list.add(spec.DIDResolutionStatus, where, p.DIDResolutionStatus)
	list.add(spec.IdentityConsistent, where, p.IdentityConsistent)
}

// first returns the first copy of each field.
func (list plainCopies) first() (values spec.Values) {
	for _, c := range list {
		if values[c.field] == nil {
			values[c.field] = c.value
		}
	}
	return values
}

// appendInformational appends the record's informational values.
func (r *record) appendInformational(fields check.Fields) check.Fields {
	add := func(name string, value canon.Value) {
		if value != nil && fields.Get(name) == nil {
			fields = append(fields, check.Field{Name: name, Value: []byte(value)})
		}
	}
	if r.Parties != nil {
		add("agent_version", r.Parties.AgentVersion)
	}
	for _, paid := range [...]*payment{r.Fee, r.Payment} {
		if paid != nil {
			add("amount", paid.Amount)
			add("currency", paid.Currency)
		}
	}
	add("is_demo", r.IsDemo)
	add("transaction_success", r.TransactionSuccess)
	add("upstream_status_code", r.UpstreamStatusCode)
	add("disputed", r.Disputed)
	add("dispute_id", r.DisputeID)
	add("integrity_verified", r.IntegrityVerified)
	return fields
}
