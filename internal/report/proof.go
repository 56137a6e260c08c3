package report

import (
	"cmp"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/safetext"
)

const duplicateNote = "It is a copy of a proof that came earlier, and is counted once."

func (d *description) describeProof(doc Document, maxValue int) {
	r := doc.Report
	verified := r.Verdict == check.VerdictVerified
	if verified {
		d.answerProof(doc)
	}
	d.notes = append(d.notes, r.Notes...)
	if r.Duplicate {
		d.notes = append(d.notes, duplicateNote)
	}
	d.add(section{rows: []row{
		{
			label: "Proof", remark: "neither label is signed",
			value: safetext.Clip(cmp.Or(r.ID, "without an id"), maxName) +
				", format version " + cmp.Or(r.SpecVersion, "not stated"),
		},
		issuerRow(r, check.NameSignature),
		{label: "Chain hash", value: r.ChainHash, literal: true},
		witnessRow(r),
	}})
	d.add(section{
		title: "Proven: bound to the signature", standing: proven,
		rows: memberRows(r.Proven, maxValue), remarks: provenRemarks(r),
	})
	if len(r.Claimed) == 0 {
		return
	}
	s := claimedSection(memberRows(r.Claimed, maxValue))
	if verified && hasIdentity(r.Claimed) {
		s.remarks = []string{
			"The agent's identity is only stated. The signature does not cover it, so anyone could have written it.",
		}
	}
	d.add(s)
}

func claimedSection(rows []row) section {
	return section{title: "Claimed: stated in the document, but not proven", standing: claimed, rows: rows}
}

// answerProof says what a verified proof amounts to.
func (d *description) answerProof(doc Document) {
	r := doc.Report
	if c := r.Check(check.NameExchange); c.Status == check.StatusPass {
		d.say(sentence(c.Detail) + doc.Beside.sentence(c))
	}
	if r.Check(check.NameSignature).Supplied {
		d.say("The key "+r.Key+" signed this record of a call to an API.",
			"You supplied that key, under the label "+quote(r.Issuer)+". Nothing here shows whose key it is.")
	} else {
		d.say(r.Issuer + " signed this record of a call to an API.")
	}
	if c := callOf(r); c.method != "" || c.rpc != "" {
		d.say("The call: " + c.words() + ".")
	}
	d.say(witnessSentences(r, "issuer")...)
	if len(r.Proven) == 0 {
		d.headline += ", but no field is proven"
		return
	}
	d.say("Rely only on the values under Proven. They show what was recorded, not that it was right.")
}

func provenRemarks(r *check.Report) (remarks []string) {
	switch {
	case r.Verdict != check.VerdictVerified:
		return []string{"No field is proven, because the proof is not verified."}
	case len(r.Proven) == 0:
		return []string{
			"No field is proven. This copy shows only that the issuer signed some record with this chain hash.",
		}
	case r.Proven.Get("request_hash") == nil && r.Proven.Get("response_hash") == nil:
		remarks = []string{"This copy does not prove which request and response it is about. Its owner can show that."}
	}
	switch {
	case !hasIdentity(r.Proven):
		return remarks
	case string(r.Proven.Get("agent_identity_verified")) == "true":
		return append(remarks, "That the agent's identity was verified is the issuer's own statement.")
	}
	return append(remarks, "The agent's identity is only what the caller stated. The issuer did not verify it.")
}

func hasIdentity(fields check.Fields) bool {
	identity := string(fields.Get("agent_identity"))
	return identity != "" && identity != "null" && identity != `""`
}
