package main

import (
	"encoding/base64"
	"encoding/json"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/proofkit/proofkit/internal/prooftest"
)

// forgedContent adds edits to what a proof says, under a genuine signature and witness.
func (w world) forgedContent(l *list) {
	mismatch := failed("chain_hash", "chain_mismatch").and("signature=pass timestamp=pass")
	joined, object := w.stamped("2.0", core()), w.stamped("2.1", core())
	l.add("edit-v2.0-response", "Another response hash.", joined.With("hashes.response", "sha256:"+otherHash()),
		mismatch)
	l.add("edit-v2.1-transaction", "Another transaction id.",
		object.With("certification_fee.transaction_id", "txn_other"), mismatch)
	l.add("edit-v2.1-optional-dropped", "The upstream's time was bound, and is gone.",
		object.Without("upstream_timestamp"), mismatch)
	l.add("edit-v2.1-as-v2.0", "The label selects the formula: no other is tried.", object.With("spec_version", "2.0"),
		mismatch)
	l.add("edit-v2.1-second-seller", "The seller at the top is not the one that was hashed.",
		object.With("seller", "other.example"), failed("disclosure", "copy_mismatch"))
	shifted := "api.example.com" + core()["upstream_timestamp"].(string)
	l.add("edit-v2.0-fields-merged", "The seller has swallowed the next field, so the joined text is the same.",
		joined.Without("upstream_timestamp").With("seller", shifted).With("parties.seller", shifted),
		failed("chain_hash", "ambiguous_field"))

	owner := w.stamped("3.1", fields())
	p, wrongVersion := prooftest.Public(owner), failed("chain_hash", "version_mismatch")
	l.add("edit-commitment", "Another commitment to the seller.", p.With("commitments.seller", "sha256:"+otherHash()),
		mismatch)
	l.add("edit-commitment-name", "A new name in the same place of the order leaves the root as it was.",
		p.Without("commitments.seller").With("commitments.sellers", p.Get("commitments.seller")), wrongVersion)
	l.add("edit-v3.1-as-v3.0", "Relabelled to shed the identity.", p.Without("disclosed").With("spec_version", "3.0"),
		wrongVersion)
	l.add("edit-v3.1-as-v2.1", "Relabelled as a version that has no commitments.", p.With("spec_version", "2.1"),
		wrongVersion)
	v30 := prooftest.Public(w.stamped("3.0", fields()))
	l.add("edit-v3.0-as-v3.1", "Relabelled to make a claimed identity look bound.", v30.With("spec_version", "3.1"),
		wrongVersion)
	l.add("edit-receipt-added", "A receipt that has no commitment.",
		v30.With("provider_payment.receipt_content_hash", "sha256:"+otherHash()),
		failed("chain_hash", "uncommitted_field"))
	l.add("edit-opening-uncommitted", "An identity is opened in a proof that commits to none.",
		v30.With("disclosed.agent_identity", p.Get("disclosed.agent_identity")),
		failed("disclosure", "uncommitted_field"))
	l.add("edit-unopened-seller", "An edit to a field that is not opened cannot be seen, so it must not be proven.",
		p.With("seller", "other.example"), verified(identity()))

	wrongOpening := failed("disclosure", "opening_mismatch").and("chain_hash=pass signature=pass")
	l.add("edit-opened-value", "Another identity, in the opening and in the clear.",
		p.With("disclosed.agent_identity.value", "did:web:other.example").With("agent_identity",
			"did:web:other.example"), wrongOpening)
	l.add("edit-opened-type", "1 is not true.",
		p.With("disclosed.identity_consistent.value", 1).Without("identity_consistent"), wrongOpening)
	l.add("edit-owner-nonce", "An owner's nonces are openings too.",
		owner.With("commitment_nonces.seller", otherHash()), wrongOpening)
	l.add("edit-disclosure-file", "The file opens the seller to another value.", p, wrongOpening).
		disclosure = prooftest.Disclosure(owner, "seller").With("disclosed.seller.value", "other.example").JSON()
	l.add("edit-plain-identity", "The opening is genuine, and the copy that people read is not.",
		p.With("agent_identity", "did:web:other.example"), failed("disclosure", "copy_mismatch"))
	l.add("edit-pending", "A forgery fails while its batch is open too.",
		prooftest.Public(w.Seal(w.version("3.0"), w.bound())).With("commitments.seller", "sha256:"+otherHash()),
		failed("chain_hash", "chain_mismatch"))

	outside := failed("batch_anchor", "path_mismatch").
		and("timestamp=skipped:batch_failed transparency_log=skipped:batch_failed")
	batched := prooftest.Public(w.stamped(w.version("3.0"), fields()))
	path := batched.Get("batch_anchor.audit_path").([]any)
	l.add("batch-other-index", "The path is that of another leaf.", batched.With("batch_anchor.leaf_index", 3), outside)
	l.add("batch-index-beyond", "The index agrees in its low bits, and is outside the tree.",
		batched.With("batch_anchor.leaf_index", 10), outside)
	l.add("batch-path-too-long", "One node too many.",
		batched.With("batch_anchor.audit_path", append(slices.Clone(path), otherHash())), outside)
	l.add("batch-borrowed", "The batch and witness of another proof.",
		batched.With("batch_anchor", p["batch_anchor"]).With("timestamp_authority", p["timestamp_authority"]), outside)
	l.add("batch-dropped", "With no batch, the witness must be of the chain hash.", batched.Without("batch_anchor"),
		failed("timestamp", "witness_of_other_hash"))
}

func (w world) forgedSignatures(l *list) {
	p, bad := w.smallStamped(), failed("signature", "bad_signature").and("chain_hash=pass")
	l.add("signature-of-other-proof", "The issuer's signature, over another chain hash.",
		p.With("arkforge_signature", w.another()["arkforge_signature"]), bad)
	l.add("signature-by-stranger", "A stranger signed, and named the issuer's key.",
		w.signedBy("stranger").smallStamped().With("arkforge_pubkey", p["arkforge_pubkey"]), bad)
	l.add("signature-not-reduced", "The group's order is added to S.",
		p.With("arkforge_signature", unreduced(p["arkforge_signature"].(string))), bad)
	l.add("key-id-disagrees", "The id is that of another key.", p.With("arkforge_kid", "next"),
		failed("signature", "key_mismatch"))

	outside := failed("signature", "key_outside_window")
	late, early := rotation.Add(16*time.Minute), rotation.Add(-6*time.Minute)
	l.add("key-used-too-late", "Dated while the key was valid, and witnessed 16 minutes after it was retired.",
		w.signedBy("retired").witnessedAt(late, late).smallStamped(), outside)
	l.add("key-used-too-early", "Witnessed 6 minutes before the key became valid.",
		w.signedBy("next").witnessedAt(early, early).smallStamped(), outside)
	before := sealedAt.Add(-6 * time.Minute)
	l.add("date-after-witness", "Dated 6 minutes after its witness.", w.witnessedAt(before, before).smallStamped(),
		failed("signature", "dated_after_witness"))
}

// unreduced returns the second spelling of an Ed25519 signature that lax libraries accept.
func unreduced(text string) string {
	raw := must(base64.RawURLEncoding.DecodeString(strings.TrimPrefix(text, "ed25519:")))
	order, _ := new(big.Int).SetString("1000000000000000000000000000000014def9dea2f79cd65812631a5cf5d3ed", 16)
	s := raw[32:]
	slices.Reverse(s)
	order.Add(order, new(big.Int).SetBytes(s)).FillBytes(s)
	slices.Reverse(s)
	return "ed25519:" + base64.RawURLEncoding.EncodeToString(raw)
}

// flipped changes the last bit of a value in base64. That of a token is in its signature.
func flipped(text string) string {
	raw := must(base64.StdEncoding.DecodeString(text))
	raw[len(raw)-1] ^= 1
	return base64.StdEncoding.EncodeToString(raw)
}

func (w world) forgedWitnesses(l *list) {
	const tsr, entry, inclusion = "timestamp_authority.tsr_base64", "transparency_log.entry",
		"transparency_log.entry.verification.inclusionProof"
	both, other := w.small(), w.another()
	stamped, logged := both.Without("transparency_log"), both.Without("timestamp_authority")

	badToken := failed("timestamp", "bad_token")
	l.add("token-signature-edited",
		"A token without certificates has a signature to check too. The good log entry does not make up for it.",
		both.With(tsr, flipped(both.Get(tsr).(string))), badToken.and("transparency_log=pass"))
	backdated := replace(must(base64.StdEncoding.DecodeString(both.Get(tsr).(string))),
		stampedAt.Format("20060102150405Z"), sealedAt.Format("20060102150405Z"))
	l.add("token-time-edited", "The token's time is moved back.",
		stamped.With(tsr, base64.StdEncoding.EncodeToString(backdated)), badToken)
	l.add("token-cut-short", "A granted status, then half a tag.", stamped.With(tsr, "MAkwAwIBADACH4A="), badToken)
	l.add("token-of-other-proof", "A genuine token for another hash.", stamped.With(tsr, other.Get(tsr)),
		failed("timestamp", "witness_of_other_hash"))
	late := rotation.Add(time.Hour)
	l.add("token-after-certificate", "Made after the signer's certificate expired.",
		w.stampedBy(w.shortLived).witnessedAt(late, late).smallStamped(), failed("timestamp", ""))
	l.add("token-after-pin", "Made after the window of the pinned key.",
		w.stampedBy(w.pinned).witnessedAt(late, late).smallStamped(), failed("timestamp", "key_outside_window"))

	badEntry := failed("transparency_log", "bad_entry")
	l.add("entry-of-other-proof", "A genuine entry for another hash. The good token does not make up for it.",
		both.With("transparency_log", other["transparency_log"]),
		failed("transparency_log", "witness_of_other_hash").and("timestamp=pass"))
	moved := logged.With(entry+".integratedTime", sealedAt.Unix()).With("transparency_log.integrated_time",
		sealedAt.Unix())
	l.add("entry-time-edited", "The time is moved back in both places.", moved, badEntry)
	l.add("entry-time-unsigned", "The same, with the log's signature over it removed.",
		moved.Without(entry+".verification.signedEntryTimestamp"), badEntry)
	l.add("entry-no-inclusion", "A promise to log is not a proof of inclusion.", logged.Without(inclusion), badEntry)
	path := slices.Clone(logged.Get(inclusion + ".hashes").([]any))
	path[0] = otherHash()
	l.add("entry-node-edited", "One node of the inclusion path is another.", logged.With(inclusion+".hashes", path),
		badEntry)
	uuid := logged.Get("transparency_log.uuid").(string)
	l.add("entry-own-tree", "A tree of this one leaf, beside a genuine checkpoint of another root.",
		logged.With(inclusion, logged.Get(inclusion).(doc).
			Merged(doc{"hashes": []any{}, "logIndex": 0, "treeSize": 1, "rootHash": uuid[len(uuid)-64:]})), badEntry)
	note := strings.TrimSuffix(logged.Get(inclusion+".checkpoint").(string), "\n")
	cut := strings.LastIndexByte(note, ' ') + 1
	l.add("entry-checkpoint-unsigned", "The checkpoint's signature is not the log's.",
		logged.With(inclusion+".checkpoint", note[:cut]+flipped(note[cut:])+"\n"), badEntry)

	differs := failed("transparency_log", "entry_mismatch")
	l.add("entry-stated-uuid", "The proof states the uuid of another entry.",
		logged.With("transparency_log.uuid", other.Get("transparency_log.uuid")), differs)
	l.add("entry-stated-index", "The proof states another index.",
		logged.With("transparency_log.log_index",
			must(logged.Get("transparency_log.log_index").(json.Number).Int64())+1), differs)
	l.add("entry-stated-time", "The proof states another time.",
		logged.With("transparency_log.integrated_time", sealedAt.Unix()), differs)
	outside := failed("transparency_log", "key_outside_window")
	l.add("entry-retired-submitter", "Logged with a key that the issuer had retired.",
		w.submittedBy("ancient submitter").smallLogged(), outside)
	l.add("entry-closed-log", "Signed by a log after its window.", w.loggedIn("closed log").smallLogged(), outside)
}
