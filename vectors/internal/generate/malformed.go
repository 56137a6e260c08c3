package main

import (
	"encoding/json"
	"strings"

	"github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/vectors/internal/format"
)

const gatewayPage = "<!DOCTYPE html>\n<html><body>Bad gateway</body></html>\n"

// malformed adds documents that cannot be checked. Most would verify except for one fault.
func (w world) malformed(l *list) {
	p, invalid := w.smallStamped(), malformed("invalid_member")
	l.addText("read-nothing", "A file of no bytes.", []byte{}, malformed("not_json"))
	l.addText("read-web-page", "A gateway's page, saved in place of the proof.", []byte(gatewayPage),
		malformed("not_json"))
	l.addText("read-cut-short", "A download that broke off.", p.JSON()[:200], malformed("not_json"))
	l.addText("read-text-after", "Text follows the document.", append(p.JSON(), " and more"...), malformed("not_json"))
	l.addText("read-api-error", "The issuer's error, saved in place of the proof.", apiError("rate_limited", 429),
		malformed("not_a_proof"))
	l.addText("read-two-sellers", "Readers differ on which of two equal names counts.",
		p.Twice("parties.seller", "other.example"), malformed("duplicate_member"))
	l.add("read-future-version", "An unknown version is not read as the latest one.", p.With("spec_version", "4.0"),
		malformed("unsupported_version"))
	l.add("read-no-chain-hash", "hashes.chain is missing.", p.Without("hashes.chain"), invalid)
	l.add("read-upper-case-hash", "A hash has one spelling.",
		p.With("hashes.chain", "sha256:"+strings.ToUpper(prooftest.ChainHash(p).String())), invalid)
	tsr := p.Get("timestamp_authority.tsr_base64").(string)
	l.add("read-loose-base64", "Base64 has one spelling, without line breaks.",
		p.With("timestamp_authority.tsr_base64", tsr[:64]+"\n"+tsr[64:]), invalid)
	l.add("read-too-large", "Over 1 MiB.", p.With("note", format.Mebibyte), malformed("too_large"))
	l.add("read-too-deep", "Over 64 levels, in a member that is otherwise ignored.",
		p.With("note", json.RawMessage(strings.Repeat("[", 70)+strings.Repeat("]", 70))), malformed("too_deep"))
	l.addText("read-id-offline", "An id cannot be fetched offline.", nil, malformed("unreadable")).ID = proofID

	batched := prooftest.Public(w.stamped("3.1", fields()))
	l.add("read-index-as-text", "A number in quotes.", batched.With("batch_anchor.leaf_index", "2"), invalid)
	l.add("read-batch-status", "A batch is pending or anchored.",
		batched.With("batch_anchor.status", "verified"), invalid)
	l.add("read-empty-disclosure", "A disclosure file must open something.", p, malformed("invalid_disclosure")).
		disclosure = []byte(`{"disclosed": {}}`)
}

func apiError(code string, status int) []byte {
	return doc{"error": doc{"code": code, "message": strings.ReplaceAll(code, "_", " "), "status": status}}.JSON()
}
