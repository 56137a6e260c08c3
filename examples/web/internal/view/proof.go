package view

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/proofkit/proofkit/check"
)

var fieldLabels = map[string]string{
	"request_hash":            "Request hash",
	"response_hash":           "Response hash",
	"seller":                  "Seller",
	"buyer_fingerprint":       "Buyer",
	"transaction_id":          "Transaction",
	"timestamp":               "Issuer's time",
	"upstream_timestamp":      "Service's time",
	"receipt_content_hash":    "Receipt hash",
	"agent_identity":          "Agent identity",
	"agent_identity_verified": "Identity verified",
	"did_resolution_status":   "Identity lookup",
	"identity_consistent":     "Identity consistent",
	"request_data":            "Request",
	"response_data":           "Response",
	"agent_version":           "Agent version",
	"amount":                  "Amount",
	"currency":                "Currency",
	"is_demo":                 "Demonstration",
	"transaction_success":     "Succeeded",
	"upstream_status_code":    "HTTP status",
	"disputed":                "Disputed",
	"dispute_id":              "Dispute",
	"integrity_verified":      "Issuer's own check",
	"body":                    "Body",
	"public_key":              "Signer's key",
	"fingerprint":             "Key fingerprint",
	"issued_at":               "Signer's time",
}

func (s *inspection) describeProof(d *Document, r *check.Report) {
	issuer := Row{Label: "Issuer", Value: "Not established"}
	signer := r.Issuer
	if r.Issuer != "" {
		issuer.Value, issuer.Remark = r.Issuer, "Its keys are built into this page."
		if r.Check(check.NameSignature).Supplied {
			issuer.Remark = "Named by a file that you supplied."
			signer = "The issuer that you supplied as “" + r.Issuer + "”"
			d.caution("The issuer's key comes from a file that you supplied, and is not built in. " +
				"Anyone can make a key, so be sure whose it is.")
		}
	}
	d.Facts = []Row{
		issuer,
		witnessed(r),
		{
			Label: "Chain hash", Value: r.ChainHash, Literal: true,
			Remark: "The record's fingerprint, which is what an issuer signs.",
		},
		{
			Label: "Proof", Value: cmp.Or(r.ID, "No id") + ", format version " + cmp.Or(r.SpecVersion, "not stated"),
			Remark: "Labels only: the signature covers neither.",
		},
	}
	d.Chain = proofChain(r)
	d.Proven = &Section{Title: "No field is proven", Intro: "Only a verified proof proves its fields."}
	d.Claimed = claimed(r.Claimed)

	if r.Verdict == check.VerdictVerified {
		d.Meaning = []string{
			fmt.Sprintf("%s signed this record of a call to an API, "+
				"and a witness confirms that the record existed by %s.", signer, r.WitnessedAt.UTC().Format(plainTime)),
			"Rely only on the values under “Proven”. They show what was recorded, not that it was right.",
		}
		d.Proven = &Section{
			Title: "Proven",
			Intro: "These values are bound to the issuer's signature. " +
				"None can have changed since the record was witnessed.",
			Rows: rows(r.Proven),
		}
		switch {
		case len(r.Proven) == 0:
			d.Headline += ", but no field is proven"
			d.Proven = &Section{
				Title: "No field is proven", Intro: "The proof's owner can prove its fields with a fuller copy.",
			}
			d.Meaning[1] = "This copy shows only that the issuer signed some record with this chain hash, " +
				"not what the record says."
		case r.Proven.Get("request_hash") == nil && r.Proven.Get("response_hash") == nil:
			d.caution("This copy does not prove which request and response it is about. " +
				"The proof's owner can show that with a disclosure file.")
		}
		cautionOnIdentity(d, r)
	}
	if r.Duplicate {
		d.caution("This is a copy of a proof that came earlier, not a second exchange.")
	}
	if s.Signer != "" || s.ServedRows != nil || s.Transcript != nil {
		d.caution("This is a proof, so the signer's key, served rows or transcript that you gave played no part. " +
			"They are for certificates.")
	}
}

func cautionOnIdentity(d *Document, r *check.Report) {
	switch {
	case !has(r.Proven, "agent_identity"):
		if has(r.Claimed, "agent_identity") {
			d.caution("The agent's identity is only stated. " +
				"The signature does not cover it in this copy, so anyone could have written it.")
		}
	case string(r.Proven.Get("agent_identity_verified")) == "true":
		d.caution("That the agent's identity was verified is the issuer's own statement.")
	default:
		d.caution("The agent's identity is only what the caller stated. The issuer did not verify it.")
	}
}

// has reports whether the named field is there and is not empty.
func has(fields check.Fields, name string) bool {
	return !slices.Contains([]string{"", "null", `""`}, string(fields.Get(name)))
}

func claimed(fields check.Fields) *Section {
	if len(fields) == 0 {
		return nil
	}
	return &Section{
		Title: "Claimed, not proven", Intro: "The document states these values, and this check does not prove them.",
		Rows: rows(fields),
	}
}

func rows(fields check.Fields) []Row {
	all := make([]Row, len(fields))
	for i, f := range fields {
		all[i] = Row{Label: cmp.Or(fieldLabels[f.Name], f.Name), Name: f.Name, Value: string(f.Value), Literal: true}
		if text, _ := fields.Text(f.Name); text != "" {
			all[i].Value, all[i].Literal = text, false
		}
	}
	return all
}
