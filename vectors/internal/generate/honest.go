package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/tsa/tsatest"
)

func (w world) honest(l *list) {
	w.versions(l)
	w.shapes(l)
	w.honestKeys(l)
	w.honestWitnesses(l)
}

func (w world) versions(l *list) {
	const signed = "chain_hash=pass signature=pass timestamp=pass transparency_log=pass "
	for _, version := range []string{"", "1.0", "1.1", "2.0", "1.2", "2.1"} {
		name, owner := "v"+cmp.Or(version, "0"), w.ProofOf(version, fields())
		l.add(name+"-owner", "The chain hash is recomputed. The identity is only claimed.", owner,
			verified(core()).and(signed+"disclosure=skipped:not_present batch_anchor=skipped:not_present").
				at(stampedAt).by("issuer.test"))
		l.add(name+"-public", "The chain hash cannot be recomputed, so no field is proven.",
			prooftest.Public(owner).Without("transparency_log"),
			verified(nil).and("chain_hash=skipped:fields_withheld signature=pass timestamp=pass"))
	}
	v30, v31 := w.ProofOf("3.0", fields()), w.ProofOf("3.1", fields())
	batched := signed + "batch_anchor=pass disclosure=pass"
	l.add("v3.0-owner", "Every commitment is opened. The identity is only claimed.", v30,
		verified(core()).and(batched).at(stampedAt))
	l.add("v3.0-public", "Nothing is opened, so no field is proven.", prooftest.Public(v30),
		verified(nil).and(batched+" disclosure=skipped:not_present"))
	l.add("v3.1-owner", "Every commitment is opened.", v31,
		verified(fields()).and(batched).at(stampedAt).by("issuer.test"))
	l.add("v3.1-public", "Only the identity is opened. The seller and the time are claimed.", prooftest.Public(v31),
		verified(identity()).and(batched))
	l.add("v3.1-two-witnesses", "The log entry is inside, so both witnesses count offline.", prooftest.Public(v31),
		verified(identity())).
		MinWitnesses = 2
	l.add("v3.1-disclosure-file", "A file opens one more field.", prooftest.Public(v31),
		verified(identity().With("seller", "api.example.com"))).
		disclosure = prooftest.Disclosure(v31, "seller").JSON()
	l.add("v3.1-disclosure-bare", "The file has no wrapper.", prooftest.Public(v31),
		verified(identity().With("transaction_id", "txn_7f3a9c"))).
		disclosure = prooftest.Disclosure(v31, "transaction_id")["disclosed"].(doc).JSON()
	l.add("v2.1-patch-label", "A patch number changes no rule.", w.smallStamped().With("spec_version", "2.1.7"),
		verified(core()))

	for _, version := range []string{"2.0", "2.1", "3.0"} {
		receipt := core().With("receipt_content_hash", otherHash())
		l.add("v"+version+"-receipt", "Both optional fields are bound.", w.stamped(version, receipt), verified(receipt))
	}
	bare := core().Without("upstream_timestamp")
	l.add("v1.1-no-optional", "Neither optional field is there.", w.stamped("1.1", bare), verified(bare))
	first := core().With("buyer_fingerprint", "").With("seller", "")
	l.add("v0-no-parties", "The first proofs were hashed with an empty buyer and seller.",
		w.stamped("", first).Without("parties", "seller"), verified(first))
	micro := core().With("timestamp", sealedAt.Format("2006-01-02T15:04:05")+".250000+00:00")
	l.add("v2.0-microseconds", "The time has a fraction and an offset.", w.stamped("2.0", micro), verified(micro))
}

func (w world) shapes(l *list) {
	old, owner := w.smallStamped(), w.stamped("3.1", fields())
	l.add("shape-payment", "The transaction id appears under its older name.",
		old.Without("certification_fee").With("payment", old["certification_fee"]), verified(w.bound()))
	l.add("shape-stored", "The issuer's own record, whose secrets start with an underscore.", prooftest.Stored(owner),
		verified(fields()))
	l.add("shape-envelope", "A proxy's answer. Its body is the recorded one.",
		prooftest.Envelope(old, prooftest.Response), verified(w.bound()))
	l.add("shape-envelope-error", "A proxy's answer when the call failed.",
		doc{"proof": old, "error": doc{"code": "upstream_error"}}, verified(w.bound()))
	l.add("shape-envelope-result", "A client saved the proxy's answer under result.",
		doc{"result": prooftest.Envelope(old, prooftest.Response)}, verified(w.bound()))
	l.add("shape-remarks-changed", "Informational and unknown members bind nothing, and names match exactly.",
		old.Merged(doc{
			"proof_id": "prf_renamed", "disputed": true, "transaction_success": false,
			"Seller": "other.example", "commitments": old["commitments"],
		}), verified(w.bound()))

	var indented bytes.Buffer
	must(0, json.Indent(&indented, old.JSON(), "", "\t"))
	windows := strings.ReplaceAll(indented.String(), "\n", "\r\n")
	l.addText("saved-bom-crlf", "Indented, with a byte order mark and CRLF.", []byte("\ufeff"+windows),
		verified(w.bound()))
	l.addText("saved-utf16", "UTF-16 with a byte order mark.",
		must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(old.JSON())), verified(w.bound()))

	nobody := doc{
		"agent_identity": nil, "agent_identity_verified": nil, "did_resolution_status": nil,
		"identity_consistent": nil,
	}
	l.add("identity-none", "No identity is committed as null, and a plain false agrees with it.",
		prooftest.Public(w.stamped("3.1", fields().Merged(nobody))).With("agent_identity_verified", false),
		verified(nobody))
	foreign := doc{"agent_identity": "agent \u00e5\u007f\U0001d11e"}
	l.add("identity-unicode", "Canonical JSON escapes all but printable ASCII.",
		prooftest.Public(w.stamped("3.1", fields().Merged(foreign))), verified(identity().Merged(foreign)))

	pending := func() doc { return prooftest.Public(w.Seal(w.version("3.0"), w.bound())) }
	l.add("batch-single", "The root of a batch of one is its leaf hash.",
		w.Anchor(pending())[0].Without("transparency_log"), verified(w.published()).and("batch_anchor=pass"))
	l.add("batch-last-leaf", "The last leaf of an odd tree has a short path.",
		w.Anchor(pending(), pending(), pending())[2].Without("transparency_log"),
		verified(w.published()).and("batch_anchor=pass"))
}

func (w world) honestKeys(l *list) {
	ok, p := verified(w.bound()).and("signature=pass"), w.smallStamped()
	l.add("key-by-id", "The key is named by its id alone.",
		p.Without("arkforge_pubkey").With("arkforge_kid", "current"), ok)
	l.add("key-unnamed", "With no name, any trusted key serves.", p.Without("arkforge_pubkey"), ok)
	l.add("key-second-issuer", "The issuer reported is the one whose key signed.", w.signedBy("second").smallStamped(),
		ok.by("second.test"))
	late, early := rotation.Add(14*time.Minute), rotation.Add(-4*time.Minute)
	l.add("key-since-retired", "The key was valid when the witness saw the proof.",
		w.signedBy("retired").smallStamped(), ok)
	l.add("key-closing-margin", "Witnessed 14 minutes after the key was retired.",
		w.signedBy("retired").witnessedAt(late, late).smallStamped(), ok.at(late))
	l.add("key-opening-margin", "Witnessed 4 minutes before the key became valid.",
		w.signedBy("next").witnessedAt(early, early).smallStamped(), ok.at(early))
	l.add("key-earlier-witness", "The token is a day late, and the log entry shows that the key was valid.",
		w.signedBy("retired").witnessedAt(rotation.Add(24*time.Hour), loggedAt).small(), ok.at(loggedAt))
	skewed := sealedAt.Add(-4 * time.Minute)
	l.add("date-clock-skew", "Dated 4 minutes after its witness.", w.witnessedAt(skewed, skewed).smallStamped(),
		ok.at(skewed))
}

func (w world) honestWitnesses(l *list) {
	stamp := verified(w.bound()).and("timestamp=pass transparency_log=skipped:not_present").at(stampedAt)
	p := w.small()
	l.add("token-with-certificates", "The token carries its signer and root.", p.Without("transparency_log").
		With("timestamp_authority.tsr_base64",
			token(w.Authority, witnessedHash(p), tsatest.TokenOptions{Time: stampedAt, Certificates: true})), stamp)
	l.add("token-certificate-since-expired", "The chain is judged at the token's time.",
		w.stampedBy(w.shortLived).smallStamped(), stamp)
	l.add("token-pinned-signer", "A pinned key needs no certificate.", w.stampedBy(w.pinned).smallStamped(), stamp)
	l.add("entry-placeholder-uuid", "The uuid _already_exists names no entry.",
		p.With("transparency_log", doc{"status": "verified", "uuid": "_already_exists"}), stamp)
	l.add("entry-outside-offline", "Offline, an entry that would have to be fetched is skipped.",
		p.Without("transparency_log.entry"), stamp.and("transparency_log=skipped:offline"))

	entry := verified(w.bound()).and("timestamp=skipped:not_present transparency_log=pass").at(loggedAt)
	logged := p.With("timestamp_authority", doc{"status": "failed"})
	l.add("entry-alone", "One witness is enough.", logged, entry)
	l.add("entry-under-uuid", "The entry is inside the map in which Rekor serves it.",
		logged.With("transparency_log.entry", served(p)), entry)
	l.add("entry-any-submitter", "The issuer lists no keys for the log.",
		w.signedBy("third").submittedBy("stranger").smallLogged(), entry.by("third.test"))
}

// served returns a proof's log entry as Rekor serves it.
func served(proof doc) doc {
	return doc{proof.Get("transparency_log.uuid").(string): proof.Get("transparency_log.entry")}
}

// undecided adds the documents that are not shown to be false, and must not pass.
func (w world) undecided(l *list) {
	waiting := expect{Verdict: check.VerdictWaiting, Reason: "batch_pending"}.
		and("chain_hash=pass signature=pass batch_anchor=waiting:batch_pending").
		and("timestamp=waiting:batch_pending transparency_log=waiting:batch_pending")
	pending := prooftest.Public(w.Seal("3.1", fields()))
	l.add("pending", "An honest proof whose batch is open.", pending, waiting.and("disclosure=pass"))
	l.add("pending-envelope", "As a proxy returns it, with nothing opened.",
		prooftest.Envelope(pending.Without("disclosed"), prooftest.Response),
		waiting.and("disclosure=waiting:batch_pending"))

	p := w.small()
	stamped := p.Without("transparency_log")
	l.add("witnesses-none", "The issuer's word alone, whatever the statuses say.",
		p.With("timestamp_authority", doc{"status": "verified"}).With("transparency_log", doc{"status": "verified"}),
		incomplete("too_few_witnesses").and("signature=pass"))
	l.add("witnesses-one-of-two", "Two witnesses are asked for.", stamped,
		incomplete("too_few_witnesses").and("timestamp=pass")).
		MinWitnesses = 2
	l.add("signature-removed", "Anyone can have a hash timestamped.", stamped.Without("arkforge_signature"),
		unavailable("signature", "unsigned"))
	l.add("key-of-stranger", "The key that a proof carries is not trusted for that.",
		w.signedBy("stranger").smallStamped(), unavailable("signature", "unknown_key"))
	l.add("key-retired-no-witness", "A stated time does not show that the key was valid.",
		w.signedBy("ancient").Seal(w.version("2.1"), w.bound().With("timestamp", "1998-06-01T00:00:00Z")),
		unavailable("signature", "key_time_unknown"))
	l.add("identity-one-withheld", "An anchored 3.1 proof opens all four identity fields.",
		prooftest.Public(w.stamped("3.1", fields())).Without("disclosed.identity_consistent"),
		unavailable("disclosure", "identity_unopened"))

	impostor := must(tsatest.New(tsatest.Options{Name: "tsa.test"}))
	l.add("token-own-root", "The token brings its own root, under a trusted authority's name.", stamped.
		With("timestamp_authority.tsr_base64",
			token(impostor, witnessedHash(p), tsatest.TokenOptions{Time: stampedAt, Certificates: true})),
		unavailable("timestamp", "unknown_authority"))
	l.add("token-unknown-signer", "The token has no certificate, and its signer is not known.",
		w.stampedBy(impostor).smallStamped(), unavailable("timestamp", "unknown_authority"))
	l.add("entry-unknown-log", "A sound entry in a log that is not trusted.",
		w.loggedIn("stranger's log").smallLogged(), unavailable("transparency_log", "unknown_log"))
	l.add("entry-other-submitter", "The entry was made by another trusted issuer.",
		w.submittedBy("second submitter").smallLogged(), unavailable("transparency_log", "unknown_submitter"))
}
