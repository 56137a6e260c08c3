package proof_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/proofkit/proofkit/commit/digest"
	pt "github.com/proofkit/proofkit/internal/prooftest"
)

func TestDisclosureCheck(t *testing.T) {
	owner, other := world.Proof("3.1"), world.Proof("3.1")
	public, stored := pt.Public(owner), pt.Stored(owner)
	nobody := world.ProofOf("3.1",
		pt.Fields().Merged(doc{identity[0]: nil, identity[1]: nil, identity[2]: nil, identity[3]: nil}))
	unverified := with("3.1", "agent_identity_verified", nil).With("agent_identity_verified", false).
		With("parties.agent_identity_verified", false)
	pending := pt.Public(world.Seal("3.1", pt.Fields()))
	const (
		opening     = "failed disclosure:fail:opening_mismatch"
		plain       = "failed disclosure:fail:copy_mismatch"
		uncommitted = "failed disclosure:fail:uncommitted_field"
	)
	run(t, []row{
		{"another value", public.With("disclosed.agent_identity.value", "did:web:other"), opening + " | agent_identity"},
		{"another type", public.With("disclosed.identity_consistent.value", "true"), opening},
		{"another nonce", public.With("disclosed.agent_identity.nonce", otherHash), opening},
		{"a nonce of zeros", public.With("disclosed.agent_identity.nonce", strings.Repeat("0", 64)), opening},
		{"another field's opening",
			public.With("disclosed.identity_consistent", public.Get("disclosed.agent_identity_verified")), opening},
		{"another proof's openings", public.With("disclosed", other["disclosed"]), opening},
		{"an owner's value", owner.With("chain_data.seller", "b.example"), opening + " | seller"},
		{"an owner's nonce behind a good opening", owner.With("commitment_nonces.agent_identity", otherHash), opening},
		{"a stored value", stored.With("_chain_data.seller", "b.example"), opening},
		{"a stored nonce", stored.With("_commitment_nonces.seller", otherHash), opening},
		{"nonces open plain copies", unverified.Without("chain_data", "disclosed"), "verified proven=11"},
		{"nonces open a plain false", with("3.1", "identity_consistent", false).Without("chain_data", "disclosed"),
			"verified proven=11"},
		{"a nonce with no value", owner.Without("chain_data", "certification_fee"), "verified proven=10"},
		{"values with no nonces", owner.Without("commitment_nonces"), "verified proven=4"},
		{"an opening of no field", public.With("disclosed.amount", doc{"nonce": otherHash, "value": 1}),
			uncommitted + ` | "amount"`},
		{"a stored nonce of no field", stored.With("_commitment_nonces.amount", otherHash), uncommitted},
		{"identity opened in 3.0", world.Proof("3.0").With("disclosed", owner["disclosed"]),
			uncommitted + " | agent_identity"},

		{"nulls are committed", pt.Public(nobody), "verified proven=4"},
		{"nulls are stored", pt.Stored(nobody), "verified proven=11"},
		{"false agrees with null", unverified, "verified proven=11"},
		{"true does not agree with null", nobody.With("agent_identity_verified", true), plain},
		{"false does not agree with true", owner.With("agent_identity_verified", false), plain},
		{"false is null for no other field", nobody.With("identity_consistent", false), plain},
		{"an identity where there was none", pt.Public(nobody).With("agent_identity", "did:web:x"), plain},
		{"a null copy is absent", public.With("agent_identity", nil), "verified proven=4"},
		{"a null in chain_data is not", public.With("chain_data.agent_identity", nil), plain + " | chain_data"},
		{"a copy of a closed field is a claim", public.With("seller", "b.example"), "verified proven=4"},

		{"identity closed", public.Without("disclosed"), "incomplete disclosure:unavailable:identity_unopened"},
		{"one identity field closed", public.With("disclosed.identity_consistent", nil),
			"incomplete disclosure:unavailable:identity_unopened | identity_consistent"},
		{"identity closed while pending", pending.Without("disclosed"), "waiting disclosure:waiting:batch_pending"},
		{"identity closed with no batch", pending.Without("disclosed", "batch_anchor"),
			"incomplete disclosure:unavailable:identity_unopened"},
		{"identity open while pending", pending, "waiting disclosure:pass"},
	})

	paid := with("3.1", "receipt_content_hash", otherHash)
	hash := pt.HashJSON("1")
	for path, value := range (doc{
		"hashes.request":                        hash,
		"hashes.response":                       hash,
		"parties.buyer_fingerprint":             hash,
		"provider_payment.receipt_content_hash": hash,
		"certification_fee.transaction_id":      "x",
		"payment.transaction_id":                "x",
		"timestamp":                             "2026-11-02T09:00:00+00:00",
		"upstream_timestamp":                    "",
		"seller":                                "x",
		"agent_identity":                        "x",
		"did_resolution_status":                 "x",
		"identity_consistent":                   false,
		"_chain_data.seller":                    "x",
		"parties.seller":                        "x",
		"parties.agent_identity":                "x",
		"parties.did_resolution_status":         "x",
		"parties.agent_identity_verified":       false,
	}) {
		t.Run("a copy at "+path, func(t *testing.T) { expect(t, paid.With(path, value), plain) })
	}
}

func TestCommittedValuesKeepTheirForm(t *testing.T) {
	for _, version := range []string{"2.1", "3.1"} {
		owner := with(version, "transaction_id", raw(`"\ud800 é"`))
		if got := expect(t, owner, "verified").Proven.Get("transaction_id"); string(got) != `"\ud800 \u00e9"` {
			t.Errorf("proven as %s", got)
		}
		expect(t, pt.Must(json.Marshal(parse(owner))), "verified chain_hash:pass")
		expect(t, strings.ReplaceAll(string(owner.JSON()), `\ud800`, `\uD800`), "verified")
		for _, other := range []string{`\ud801`, `\ufffd`} {
			expect(t, strings.ReplaceAll(string(owner.JSON()), `\ud800`, other), "failed")
		}
	}
}

func TestDisclosureFile(t *testing.T) {
	owner := world.Proof("3.1")
	file := pt.Disclosure(owner, "seller", "transaction_id")
	bare := file["disclosed"].(doc)
	opened := func(file any) input { return input{document: pt.Public(owner), disclosure: file} }
	const invalid = "malformed invalid_disclosure | "
	run(t, []row{
		{"wrapped", opened(file.With("note", 1)), "verified proven=6"},
		{"bare", opened(bare.With("proof_id", "prf_1")), "verified proven=6"},
		{"with a BOM", opened("\ufeff" + string(file.JSON())), "verified proven=6"},
		{"opens the identity",
			input{document: pt.Public(owner).Without("disclosed"), disclosure: pt.Disclosure(owner, identity...)},
			"verified proven=4"},
		{"of another proof", opened(pt.Disclosure(world.Proof("3.1"), "seller")),
			"failed disclosure:fail:opening_mismatch"},
		{"against an opening in the proof",
			opened(pt.Disclosure(owner, "agent_identity").With("disclosed.agent_identity.value", "x")),
			"failed disclosure:fail:opening_mismatch"},
		{"against a plain copy", input{document: pt.Public(owner).With("seller", "b.example"), disclosure: file},
			"failed disclosure:fail:copy_mismatch"},
		{"of a field with no commitment", opened(bare.With("receipt_content_hash", bare["seller"])),
			"failed disclosure:fail:uncommitted_field"},
		{"of no field", opened(bare.With("amount", bare["seller"])), "failed disclosure:fail:uncommitted_field"},
		{"empty", opened(""), invalid + "empty"},
		{"opens nothing", opened("{}"), invalid + "opens no field"},
		{"wraps nothing", opened(`{"disclosed": {}}`), invalid + "opens no field"},
		{"null", opened("null"), invalid + "opens no field"},
		{"no value", opened(file.Without("disclosed.seller.value")), invalid + "seller.value"},
		{"no nonce", opened(bare.Without("seller.nonce")), invalid + "seller.nonce"},
		{"a long nonce", opened(bare.With("seller.nonce", otherHash+"22")), invalid + "seller.nonce"},
		{"a field twice", opened(bare.Twice("seller", bare["seller"])), invalid + "twice"},
		{"too deep", opened(file.With("note", raw(nested(64)))), invalid + "64"},
		{"too large", opened(file.With("note", strings.Repeat("x", 1<<20))), invalid + "1 MiB"},
	})
}

func TestExchangeCheck(t *testing.T) {
	const (
		pass     = "verified exchange:pass checks=7"
		mismatch = "failed exchange:fail:body_mismatch"
		unopened = "incomplete exchange:unavailable:hash_unopened"
	)
	for _, version := range pt.Versions {
		owner := world.Proof(version)
		run(t, []row{
			{"both", input{document: owner, request: pt.Request, response: pt.Response},
				pass + " | request and response"},
			{"the request", input{document: owner, request: pt.Request}, pass + " | the given request is"},
			{"the response", input{document: owner, response: pt.Response}, pass + " | the given response is"},
			{"a float as an integer",
				input{document: owner, request: strings.Replace(pt.Request, "0.0", "0", 1), response: pt.Response},
				mismatch + " | the given request"},
			{"the request as the response", input{document: owner, request: pt.Request, response: pt.Request},
				mismatch + " | the given response"},
			{"a public view", input{document: pt.Public(owner), response: pt.Response}, unopened + " | response_hash"},
			{"a public view and another body", input{document: pt.Public(owner), request: "1"},
				unopened + " | request_hash"},
		})
	}
	owner := world.Proof("3.1")
	opened := func(request, response any) input {
		return input{document: pt.Public(owner), disclosure: pt.Disclosure(owner, "response_hash"), request: request,
			response: response}
	}
	run(t, []row{
		{"disclosed", opened(nil, pt.Response), pass},
		{"half disclosed", opened(pt.Request, pt.Response), unopened},
		{"half disclosed, and that half wrong", opened(pt.Request, "1"), mismatch},
		{"an empty body", opened(nil, ""), mismatch},
		{"too deep", opened(nil, nested(1001)), "malformed too_deep | the given response"},
		{"a good body beside a bad envelope", input{document: pt.Envelope(owner, "1"), response: pt.Response},
			mismatch + " | envelope"},
	})
}

func TestRequestAndResponseData(t *testing.T) {
	const text = "plain text\n"
	request := doc{"type": "proofkit.http/1", "salt": "00", "method": "POST", "target": "https://api.example.com/",
		"json_sha256": pt.HashJSON(pt.Request)}
	response := doc{"type": "proofkit.http/1", "salt": "01", "status": 200,
		"bytes_sha256": digest.Sum([]byte(text)).String()}
	data := doc{"request_data": request, "response_data": response}
	owner := world.ProofOf("3.1",
		pt.Fields().
			Merged(doc{"request_hash": pt.HashJSON(string(request.JSON())),
				"response_hash": pt.HashJSON(string(response.JSON()))})).
		Merged(data)
	public, file := pt.Public(owner), pt.Disclosure(owner, "request_hash", "response_hash")
	forged := response.With("status", 500)
	const mismatch = "failed disclosure:fail:data_mismatch | "
	run(t, []row{
		{"in the owner's view", input{document: owner, request: pt.Request, response: text},
			"verified exchange:pass proven=13"},
		{"in a disclosure file",
			input{document: public, disclosure: file.Merged(data), request: pt.Request, response: text},
			"verified exchange:pass proven=8"},
		{"in a bare disclosure file",
			input{document: public, disclosure: file["disclosed"].(doc).Merged(data), response: text},
			"verified exchange:pass proven=8"},
		{"another body", input{document: owner, response: "other"}, "failed exchange:fail:body_mismatch"},
		{"the data as the body", input{document: owner, response: response}, "failed exchange:fail:body_mismatch"},
		{"an edited request", owner.With("request_data.method", "GET"), mismatch + "request_data"},
		{"an edited response", owner.With("response_data", forged), mismatch + "response_data"},
		{"edited in the file alone", input{document: owner, disclosure: file.With("response_data", forged)},
			mismatch + "response_data"},
		{"edited with the stated hash",
			input{document: public.Without("hashes.response"), disclosure: file.With("response_data", forged)},
			mismatch + "response_data"},
		{"edited in a public view", public.With("response_data", forged), mismatch + "response_data"},
		{"with its hash closed it is a claim",
			public.With("response_data", forged).With("hashes.response", pt.HashJSON(string(forged.JSON()))),
			"verified proven=4"},
		{"with its hash closed it matches no body", input{document: public.Merged(data), response: text},
			"incomplete exchange:unavailable:hash_unopened"},
	})
}

func TestADisclosureOfOnlyAnUnknownField(t *testing.T) {
	owner := world.Proof("3.1")
	stray := doc{"amount": pt.Disclosure(owner, "seller").Get("disclosed.seller")}
	expect(t, input{document: owner, disclosure: doc{"disclosed": stray}},
		`failed disclosure:fail:uncommitted_field | "amount"`)
	expect(t, input{document: owner, disclosure: stray}, "malformed invalid_disclosure")
}
