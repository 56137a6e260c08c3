package main

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"time"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/vectors/internal/format"
)

// The files of the run that the certificates are about.
const (
	servedRows = "{\"day\":1,\"close\":41.5}\n{\"day\":2,\"close\":42.25}\n"
	transcript = "step 1: hold\nstep 2: buy 2 lots\n"
)

func certificateBody() doc {
	file := func(content string) doc {
		return doc{"sha256": digest.Sum([]byte(content)).String(), "bytes": len(content)}
	}
	return prooftest.ParseDoc(doc{
		"run_id": "suite-1", "harness": "suite 1.0", "model": "model.test", "window": "2024-05-01/2024-05-31",
		"arms": []string{"dated", "undated"}, "valid": true,
		"arm_deltas": []doc{{
			"arm": "undated", "baseline": "dated", "metric": "return", "n": 21, "delta": -0.25,
			"low": -0.5, "high": 0.125,
		}},
		"positive_control": doc{"name": "seeded_answer", "detected": true, "score": 0.75},
		"files":            doc{"served_rows": file(servedRows), "transcript": file(transcript)},
	}.JSON())
}

// A certificate is built from the format's rules, so that it shares no code with package certificate.
type certificate struct {
	body    []byte
	members doc // those that follow the body
	message []byte
}

func sign(body doc) certificate {
	const key = "harness"
	text := must(json.MarshalIndent(body, "", " "))
	sum := "sha256:" + digest.Sum(text).String()
	// Sorted names and plain ASCII strings make this the receipt's RFC 8785 form.
	receipt := doc{"body_digest": sum, "issued_at": sealedAt.Format(time.RFC3339), "public_key": edPublic(key).String()}
	message := append([]byte("proofkit certificate/1\n"), receipt.JSON()...)
	return certificate{text, doc{
		"body_digest": sum, "receipt": receipt,
		"signature": edText(ed25519.Sign(edKey(key), message)),
	}, message}
}

func edText(raw []byte) string { return "ed25519:" + base64.RawURLEncoding.EncodeToString(raw) }

func (c certificate) with(members doc) certificate {
	c.members = c.members.Merged(members)
	return c
}

func (c certificate) text() []byte {
	return fmt.Appendf(nil, "{\"spec_version\":\"certificate/1\",\"body\":%s,%s\n", c.body, c.members.JSON()[1:])
}

func fingerprint(name string) string {
	key := edPublic(name)
	return digest.Sum(key[:]).String()[:16]
}

func certified(body doc) expect {
	return verified(doc{
		"body": body, "public_key": edPublic("harness").String(),
		"fingerprint": fingerprint("harness"),
	}).
		and("body_digest=pass receipt_body=pass signature=pass")
}

func (w world) certificates(l *list) {
	body := certificateBody()
	c := sign(body)
	text, ok := c.text(), certified(body)
	l.addText("cert-plain", "The run's files are not supplied.", text,
		ok.and("served_rows=skipped:not_present transcript=skipped:not_present"))
	d := l.addText("cert-with-files", "Both files are the ones that the body names.", text,
		ok.and("served_rows=pass transcript=pass"))
	d.servedRows, d.transcript = []byte(servedRows), []byte(transcript)
	l.addText("cert-bom", "A UTF-8 byte order mark is outside the body.", append([]byte("\ufeff"), text...), ok)
	rejected := body.Merged(doc{
		"valid": false, "invalid_reasons": []string{"control missed"},
		"lab_note": "\u00e9t\u00e9",
	})
	l.addText("cert-run-not-valid", "A run that its harness rejects verifies too, unknown members included.",
		sign(rejected).text(), certified(rejected))
	l.addText("cert-witnessed", "Both witnesses are of the signed message, and any key may log it.",
		c.with(w.submittedBy("stranger").Witnesses(digest.Sum(c.message))).text(),
		ok.and("timestamp=pass transparency_log=pass").at(stampedAt))

	refused := func(name check.Name, reason check.Reason) expect { return failed(name, reason).class(string(name)) }
	edited, unsigned := refused("body_digest", "digest_mismatch"), refused("signature", "bad_signature")
	l.addText("cert-score-edited", "Another score.", replace(text, "0.75", "0.95"),
		edited.and("receipt_body=pass signature=pass"))
	l.addText("cert-crlf", "The digest is of the body's bytes, line ends included.",
		bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n")), edited)
	other := sign(body.With("model", "other.test"))
	l.addText("cert-receipt-borrowed", "A genuine receipt for another body.",
		c.with(other.members.Without("body_digest")).text(),
		refused("receipt_body", "receipt_mismatch").and("signature=pass"))
	l.addText("cert-receipt-backdated", "The signature covers the time of issue.",
		c.with(c.members.With("receipt.issued_at", "2024-06-01T00:00:00Z")).text(), unsigned)
	l.addText("cert-receipt-member-added", "It covers unknown members of the receipt too.",
		c.with(c.members.With("receipt.approved", true)).text(), unsigned)
	neutral := [64]byte{1}
	l.addText("cert-small-order-key", "Under this key, this signature fits every message.",
		c.with(c.members.With("receipt.public_key", edText(neutral[:32])).With("signature", edText(neutral[:]))).text(),
		unsigned)
	l.addText("cert-other-rows", "One price in the rows differs.", text, refused("served_rows", "file_mismatch")).
		servedRows = replace([]byte(servedRows), "41.5", "14.5")
	l.addText("cert-empty-transcript", "An empty file is supplied, not absent.", text,
		refused("transcript", "file_mismatch")).
		transcript = []byte{}
	l.addText("cert-witness-borrowed", "The token is that of another certificate.",
		c.with(w.Witnesses(digest.Sum(other.message)).Without("transparency_log")).text(),
		failed("timestamp", "witness_of_other_hash"))

	l.addText("cert-future-version", "An unknown version.", replace(text, "certificate/1", "certificate/9"),
		malformed("unsupported_version").class("unsupported_version"))
	l.addText("cert-two-bodies", "A second body, for readers that take the first.",
		replace(text, `"body":`, `"body":{},"body":`), malformed("duplicate_member").class("malformed"))
	l.addText("cert-arm-with-comma", "It would count in the cell of two other arms.",
		sign(body.With("arms", []string{"dated,undated"})).text(), malformed("invalid_member").class("malformed"))
	l.addText("cert-too-large", "Over 1 MiB.", c.with(doc{"note": format.Mebibyte}).text(),
		malformed("too_large").class("too_large"))
	w.certificatePolicy(l, "cert-")
}

func (w world) signers(l *list) {
	body := certificateBody()
	c := sign(body)
	text, ok, unnamed := c.text(), certified(body).and("signer=pass"), unavailable("signer", "signer_not_named")
	l.addText("signer-none", "Anyone can sign a certificate, so it must not pass for a proof.", text, unnamed)
	l.addText("signer-this-key", "The caller names its key.", text, ok).
		Signers = []string{edPublic("stranger").String(), edPublic("harness").String()}
	l.addText("signer-other-key", "The caller names another key.", text, unnamed).
		Signers = []string{edPublic("stranger").String()}
	l.addText("signer-any", "The caller accepts any key.", text, ok).Signers = []string{"any"}
	l.addText("signer-named-body-edited", "Naming the key excuses no edit.", replace(text, "0.75", "0.95"),
		failed("body_digest", "digest_mismatch")).
		Signers = []string{"any"}
	l.addText("signer-none-carries-proof", "A genuine proof inside a certificate does not vouch for it.",
		c.with(doc{"proof": w.smallStamped()}).text(), unnamed)
	w.certificatePolicy(l, "signer-")
}

// certificatePolicy adds what a caller can require of a certificate, which holds in both commands.
func (w world) certificatePolicy(l *list, prefix string) {
	add := func(name, about string, c certificate, signer string, minWitnesses int, want expect) {
		d := l.addText(prefix+name, about, c.text(), want)
		d.Signers = []string{fingerprint(signer)}
		d.MinWitnesses = minWitnesses
	}
	body := certificateBody()
	plain := sign(body)
	witnesses := w.Witnesses(digest.Sum(plain.message))
	ok, tooFew := certified(body).and("signer=pass"), incomplete("too_few_witnesses").and("signer=pass")
	add("fingerprint", "The caller names the key by its fingerprint.", plain, "harness", 0, ok)
	add("other-fingerprint", "The caller names another key by its fingerprint.", plain, "stranger", 0,
		unavailable("signer", "signer_not_named"))
	add("no-witness", "The caller requires a witness, and there is none.", plain, "harness", 1, tooFew)
	add("one-of-two-witnesses", "The caller requires two witnesses, and there is one.",
		plain.with(witnesses.Without("transparency_log")), "harness", 2, tooFew)
	add("two-witnesses", "The caller requires two witnesses, and both pass.",
		plain.with(witnesses), "harness", 2, ok.at(stampedAt))
}
