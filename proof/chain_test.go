package proof_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/proofkit/proofkit/check"
	pt "github.com/proofkit/proofkit/internal/prooftest"
)

func TestEveryVersionAndShapeVerifies(t *testing.T) {
	for _, version := range pt.Versions {
		for _, shape := range world.Shapes(version) {
			t.Run(version+"/"+shape.Name, func(t *testing.T) {
				chain, opened, batch := "pass", "pass", "pass"
				if shape.Proves == 0 {
					opened = "skipped:not_present"
				}
				if !strings.HasPrefix(version, "3.") {
					opened, batch = "skipped:not_present", "skipped:not_present"
					if shape.Proves == 0 {
						chain = "skipped:fields_withheld"
					}
				}
				report := expect(t, shape.Doc,
					fmt.Sprintf("verified chain_hash:%s disclosure:%s signature:pass batch_anchor:%s "+
						"timestamp:pass transparency_log:pass checks=6 proven=%d",
						chain, opened, batch, shape.Proves))
				if report.Kind != check.KindProof || report.Issuer != pt.IssuerName || report.SpecVersion != version ||
					!report.WitnessedAt.Equal(pt.StampedAt) || !strings.HasPrefix(report.ID, "prf_") ||
					!strings.Contains(string(shape.Doc.JSON()), `"chain":"`+report.ChainHash+`"`) {
					t.Errorf("got %+v", report)
				}
			})
		}
		expect(t, with(version, "receipt_content_hash", otherHash), "verified chain_hash:pass")
		expect(t,
			world.ProofOf(version, pt.Fields().Without("upstream_timestamp")).With("upstream_timestamp", "").
				With("provider_payment.receipt_content_hash", ""),
			"verified chain_hash:pass")
		expect(t, with(version, "timestamp", "2026-11-02T09:00:00.123456+00:00"), "verified chain_hash:pass")
	}
}

func TestProvenIsApartFromClaimed(t *testing.T) {
	const (
		core    = "buyer_fingerprint request_hash response_hash seller timestamp transaction_id upstream_timestamp"
		agent   = "agent_identity agent_identity_verified did_resolution_status identity_consistent"
		shown   = "request_hash response_hash seller timestamp upstream_timestamp"
		remarks = " is_demo transaction_success upstream_status_code"
	)
	older := world.Proof("3.0").With("parties.agent_version", "1").With("payment", doc{"amount": 9}).
		Merged(doc{"disputed": true, "dispute_id": "d", "integrity_verified": true})
	for _, c := range []struct {
		doc             doc
		proven, claimed string
	}{
		{pt.Public(world.Proof("3.1")), agent, shown + remarks},
		{older, core, agent + " agent_version amount currency" + remarks + " disputed dispute_id integrity_verified"},
		{world.Proof("2.1"), core, agent + " amount currency" + remarks},
		{pt.Public(world.Proof("2.1")), "", agent + " " + shown + remarks},
		{pt.Public(world.Seal("3.1", pt.Fields())), "", agent + " " + shown + remarks},
	} {
		if report := verify(c.doc); names(report.Proven) != c.proven || names(report.Claimed) != c.claimed {
			t.Errorf("proven %q, want %q\nclaimed %q, want %q", names(report.Proven), c.proven, names(report.Claimed),
				c.claimed)
		}
	}
	if hash := verify(world.Proof("2.0")).Proven.Get("request_hash"); string(hash) != `"`+pt.HashJSON(pt.Request)+`"` {
		t.Errorf("a hash is proven as %s, not as bare hex", hash)
	}
}

func TestChainOfCommitments(t *testing.T) {
	v30, v31 := pt.Public(world.Proof("3.0")), pt.Public(world.Proof("3.1"))
	bare := pt.Public(world.ProofOf("3.1", pt.Fields().Without("upstream_timestamp")))
	const (
		version     = "failed chain_hash:fail:version_mismatch"
		mismatch    = "failed chain_hash:fail:chain_mismatch"
		uncommitted = "failed chain_hash:fail:uncommitted_field"
	)
	run(t, []row{
		{"a commitment changed", v31.With("commitments.seller", otherHash), mismatch},
		{"two swapped",
			v30.With("commitments.seller", v30.Get("commitments.timestamp")).
				With("commitments.timestamp", v30.Get("commitments.seller")),
			mismatch},
		{"an optional one added", v31.With("commitments.receipt_content_hash", otherHash), mismatch},
		{"an optional one dropped", v31.Without("commitments.upstream_timestamp", "upstream_timestamp"), mismatch},
		{"a required one dropped", v31.Without("commitments.seller"), version + " | seller"},
		{"a required one null", v31.With("commitments.seller", nil), version + " | seller"},
		{"none", v30.Without("commitments"), version},
		{"3.1 as 3.0", v31.Without("disclosed").With("spec_version", "3.0"), version + " | agent_identity"},
		{"3.0 as 3.1", v30.With("spec_version", "3.1"), version + " | agent_identity"},
		{"one that is no field", v31.With("commitments.amount", otherHash), version + ` | "amount"`},
		{"two that are no fields", v31.With("commitments.a", otherHash).With("commitments.b", otherHash),
			version + ` | "a"`},
		{"a null that is no field", v31.With("commitments.amount", nil), "verified"},
		{"no prefix", v31.With("hashes.chain", pt.ChainHash(v31).String()), "verified"},
		{"an uncommitted upstream time", bare.With("upstream_timestamp", "Mon, 02 Nov 2026 09:00:00 GMT"),
			uncommitted + " | upstream_timestamp"},
		{"an uncommitted receipt", v31.With("provider_payment.receipt_content_hash", otherHash),
			uncommitted + " | receipt_content_hash"},
		{"an uncommitted receipt in chain_data", v30.With("chain_data.receipt_content_hash", otherHash), uncommitted},
		{"an empty fingerprint", with("3.1", "buyer_fingerprint", ""), "verified proven=11"},
	})
}

func TestRecomputedChain(t *testing.T) {
	v31 := world.Proof("3.1")
	for _, version := range pt.Versions[:6] {
		t.Run(version, func(t *testing.T) {
			owner := with(version, "receipt_content_hash", otherHash)
			hash := pt.HashJSON("1")
			for path, value := range (doc{
				"hashes.request":                        hash,
				"hashes.response":                       hash,
				"hashes.chain":                          hash,
				"parties.buyer_fingerprint":             hash,
				"parties.seller":                        "b.example",
				"certification_fee.transaction_id":      "txn_2",
				"timestamp":                             "2026-11-02T08:00:00Z",
				"upstream_timestamp":                    "Sun, 01 Nov 2026 09:00:00 GMT",
				"provider_payment.receipt_content_hash": nil,
			}) {
				expect(t, owner.With(path, value), "failed chain_hash:fail:chain_mismatch")
			}
			for _, later := range []string{"commitments", "batch_anchor", "disclosed", "commitment_nonces"} {
				expect(t, owner.With(later, v31[later]), "failed chain_hash:fail:version_mismatch")
				expect(t, pt.Public(owner).With(later, v31[later]), "failed chain_hash:fail:version_mismatch")
			}
			run(t, []row{
				{"stored nonces", owner.With("_commitment_nonces", v31["commitment_nonces"]),
					"failed chain_hash:fail:version_mismatch disclosure:fail:uncommitted_field"},
				{"an opened commitment",
					doc{"spec_version": owner["spec_version"], "hashes": v31["hashes"],
						"commitments": v31["commitments"], "disclosed": v31["disclosed"]},
					"failed disclosure:fail:uncommitted_field"},
				{"a commitment that is no field", owner.With("commitments.x", hash),
					"failed chain_hash:fail:version_mismatch"},
				{"a disclosure file", input{document: owner, disclosure: pt.Disclosure(v31, "seller")},
					"failed chain_hash:fail:version_mismatch"},
				{"empty later members", owner.Merged(doc{"commitments": doc{}, "disclosed": doc{}, "batch_anchor": nil}),
					"verified proven=8"},
				{"another seller at the top", owner.With("seller", "b.example"),
					"failed disclosure:fail:copy_mismatch | seller"},
				{"another transaction in payment", owner.With("payment.transaction_id", "txn_2"),
					"failed disclosure:fail:copy_mismatch | payment"},
				{"no transaction id", owner.Without("certification_fee"),
					"verified chain_hash:skipped:fields_withheld proven=0 | transaction_id"},
				{"no fingerprint", owner.Without("parties.buyer_fingerprint"),
					"verified chain_hash:skipped:fields_withheld proven=0 | buyer_fingerprint"},
				{"an owner's view with no seller", owner.Without("parties.seller", "seller"),
					"failed chain_hash:fail:chain_mismatch | seller"},
				{"an owner's view with no request hash", owner.Without("hashes.request"),
					"failed chain_hash:fail:chain_mismatch | request_hash"},
				{"identity is not bound", owner.With("agent_identity", "did:web:other"), "verified proven=8"},
			})
		})
	}
	first := world.First()
	run(t, []row{
		{"2.0 as 2.1", world.Proof("2.0").With("spec_version", "2.1"), "failed chain_hash:fail:chain_mismatch"},
		{"1.2 as 1.1", world.Proof("1.2").With("spec_version", "1.1"), "failed chain_hash:fail:chain_mismatch"},
		{"a first proof edited", first.With("certification_fee.transaction_id", "txn_2"),
			"failed chain_hash:fail:chain_mismatch"},
		{"a first proof given a seller", first.With("seller", "b.example"), "failed disclosure:fail:copy_mismatch"},
		{"a first proof with empty parties", first.With("parties", doc{"buyer_fingerprint": "", "seller": ""}),
			"verified proven=7"},
		{"a public view with no version", pt.Public(world.Proof("")),
			"verified chain_hash:skipped:fields_withheld | withholds buyer_fingerprint, transaction_id"},
		{"a first proof given a version", first.With("spec_version", "1.0"),
			"verified chain_hash:skipped:fields_withheld proven=0"},
		{"a later proof as a first one", world.Proof("").Without("parties", "seller"),
			"failed chain_hash:fail:chain_mismatch"},
		{"3.1 stripped and relabelled",
			pt.Public(v31).Without("commitments", "disclosed", "batch_anchor").With("spec_version", "2.0").
				Merged(world.Witnesses(pt.ChainHash(v31))),
			"verified proven=0"},
	})
}

// Each forgery has the same concatenation, and so the same chain hash, as an honest proof.
func TestBytesCannotMoveBetweenConcatenatedFields(t *testing.T) {
	const ambiguous = "failed chain_hash:fail:ambiguous_field | "
	for _, version := range pt.Versions[:4] {
		fields := pt.Fields().With("transaction_id", "txn_1")
		owner := world.ProofOf(version, fields).Without("seller")
		paid := world.ProofOf(version, fields.Without("upstream_timestamp").With("receipt_content_hash", otherHash)).
			Without("seller")
		date, buyer := fields["upstream_timestamp"].(string), fields["buyer_fingerprint"].(string)
		run(t, []row{
			{"the seller takes a letter",
				owner.With("parties.seller", "api.example.comM").With("upstream_timestamp", date[1:]),
				ambiguous + "upstream_timestamp"},
			{"the seller takes the date",
				owner.With("parties.seller", "api.example.com"+date).Without("upstream_timestamp"),
				ambiguous + "seller"},
			{"the seller takes the receipt",
				paid.With("parties.seller", "api.example.com"+otherHash).Without("provider_payment"),
				ambiguous + "seller"},
			{"the seller takes the fingerprint",
				owner.With("parties.seller", buyer+"api.example.com").With("parties.buyer_fingerprint", ""),
				ambiguous + "buyer_fingerprint"},
			{"the date takes the seller",
				owner.With("parties.seller", "").With("upstream_timestamp", "api.example.com"+date),
				ambiguous + "seller"},
			{"a transaction id with a colon", with(version, "transaction_id", "a:b"), ambiguous + "transaction_id"},
			{"a label of 63 bytes", with(version, "seller", strings.Repeat("a", 63)+".example"), "verified"},
			{"a label of 64 bytes", with(version, "seller", strings.Repeat("a", 64)+".example"), ambiguous + "seller"},
		})
	}
	expect(t, world.First().With("spec_version", "1.0").With("parties", doc{"buyer_fingerprint": "", "seller": ""}),
		ambiguous+"buyer_fingerprint")
	expect(t, with("2.1", "transaction_id", "a: \"b\" é"), "verified") // JSON has boundaries of its own
}
