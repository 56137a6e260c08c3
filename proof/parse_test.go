package proof_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	pt "github.com/proofkit/proofkit/internal/prooftest"
)

func TestDocumentsThatAreNotProofs(t *testing.T) {
	text := string(world.Proof("3.1").JSON())
	run(t, []row{
		{"empty", "", "malformed not_json | empty"},
		{"a web page", "<html>502</html>", "malformed not_json | HTML"},
		{"cut short", text[:200], "malformed not_json | breaks off"},
		{"text after it", text + " x", "malformed not_json"},
		{"not UTF-8", strings.Replace(text, "eur", "\xff", 1), "malformed not_json | UTF-8"},
		{"NaN", strings.Replace(text, `"is_demo":false`, `"is_demo":NaN`, 1), "malformed not_json"},
		{"an array", "[]", "malformed not_a_proof | an array"},
		{"null", "null", "malformed not_a_proof"},
		{"another object", `{"name": "x"}`, "malformed not_a_proof | hashes.chain"},
		{"another object that is too deep", `{"name": ` + nested(64) + `}`, "malformed too_deep"},
		{"an API's error", `{"error": {"code": "not_found", "message": "no such\nproof", "status": 404}}`,
			`malformed not_a_proof | no such\nproof`},
		{"an error that breaks off", `{"error": {"message": "no such proof"}, `, "malformed not_json | breaks off"},
		{"only an id", `{"proof_id": "prf_1"}`, "malformed invalid_member | hashes.chain"},
		{"only a version", `{"spec_version": "3.1", "message": "hello"}`, "malformed invalid_member | hashes.chain"},
		{"no chain hash", `{"hashes": {}, "message": "hello"}`, "malformed invalid_member | hashes.chain"},
	})
}

func TestWrongMembersAreNamed(t *testing.T) {
	owner := with("3.1", "receipt_content_hash", otherHash)
	token, sig := owner.Get("timestamp_authority.tsr_base64").(string), owner["arkforge_signature"].(string)
	hash := []any{1, "abc", strings.ToUpper(otherHash), otherHash + "0", "sha512:" + otherHash, " " + otherHash}
	nonce := []any{1, "", otherHash[2:], otherHash + "00", strings.ToUpper(otherHash), "sha256:" + otherHash}
	whole := []any{"2", 1.5, raw("1e400"), raw(strings.Repeat("9", 5000))}
	for path, values := range map[string][]any{
		"proof_id": {1}, "spec_version": {3.1}, "hashes": {"x"}, "commitments": {"x", []any{}},
		"hashes.chain":                          append(hash, nil, ""),
		"hashes.request":                        hash,
		"hashes.response":                       hash,
		"commitments.seller":                    hash,
		"parties.buyer_fingerprint":             hash,
		"provider_payment.receipt_content_hash": hash,
		"batch_anchor.root":                     append(hash, nil),
		"commitment_nonces.seller":              nonce,
		"disclosed.agent_identity.nonce":        append(nonce, nil),
		"disclosed.agent_identity":              {"x", doc{"nonce": otherHash}},
		"arkforge_signature":                    {1, sig[8:], sig + "==", sig[:60], sig[:20] + "\n" + sig[20:]},
		"arkforge_pubkey":                       {1, "ed25519:AAAA"},
		"arkforge_kid":                          {1},
		"timestamp":                             {1, "", "yesterday", "2026-11-02"},
		"upstream_timestamp":                    {1},
		"seller":                                {1, doc{}},
		"parties":                               {"x"},
		"parties.seller":                        {true},
		"agent_identity_verified":               {"true", 1},
		"identity_consistent":                   {"no"},
		"certification_fee.transaction_id":      {1},
		"chain_data":                            {1},
		"batch_anchor":                          {"pending"},
		"batch_anchor.status":                   {nil, 1, "failed", "Anchored"},
		"batch_anchor.audit_path":               {"x", []any{"abc"}, []any{nil}},
		"batch_anchor.leaf_index":               append(whole, nil),
		"batch_anchor.tree_size":                append(whole, nil),
		"timestamp_authority.tsr_base64":        {1, "!", token[:64] + "\n" + token[64:], "QQ", "QR=="},
		"transparency_log.uuid":                 {1, "../../x", strings.ToUpper(otherHash)},
		"transparency_log.entry":                {"x"},
		"transparency_log.log_index":            whole,
		"transparency_log.integrated_time":      whole,
	} {
		for i, value := range values {
			t.Run(fmt.Sprint(path, "#", i), func(t *testing.T) {
				expect(t, owner.With(path, value), "malformed invalid_member checks=0 | "+path)
			})
		}
	}
	expect(t, owner.With("transparency_log.entry.logIndex", "x"), "malformed invalid_member | transparency_log.entry")
}

func TestANullMemberIsAbsent(t *testing.T) {
	owner := with("3.1", "receipt_content_hash", otherHash)
	for _, path := range []string{
		"proof_id", "hashes.request", "arkforge_signature", "arkforge_pubkey", "arkforge_kid", "timestamp", "is_demo",
		"parties", "parties.buyer_fingerprint",
		"certification_fee", "provider_payment", "provider_payment.receipt_content_hash", "commitments",
		"commitment_nonces", "commitment_nonces.seller",
		"chain_data", "disclosed", "request_data", "batch_anchor", "batch_anchor.audit_path", "timestamp_authority",
		"timestamp_authority.tsr_base64",
		"transparency_log", "transparency_log.uuid", "transparency_log.log_index", "transparency_log.entry", "proof",
		"result",
	} {
		null, absent := owner.With(path, nil), owner.Without(path)
		got := pt.Must(json.Marshal([]any{verify(null), parse(null)}))
		want := pt.Must(json.Marshal([]any{verify(absent), parse(absent)}))
		if string(got) != string(want) {
			t.Errorf("%s:\n got %s\nwant %s", path, got, want)
		}
	}
}

func TestVersionLabels(t *testing.T) {
	owner := world.Proof("3.1")
	if report := expect(t, owner.With("spec_version", "3.1.1"), "verified proven=11"); report.SpecVersion != "3.1.1" {
		t.Errorf("reported as %q", report.SpecVersion)
	}
	expect(t, world.Proof("").With("spec_version", nil), "verified proven=7")
	for _, label := range []string{"", "3", "3.2", "4.0", "3.10", "3.1.", "3.1.x", " 3.1", "3.1\x1b[2J"} {
		expect(t, owner.With("spec_version", label), "malformed unsupported_version | spec_version")
	}
}

func TestNamesMatchExactlyAndStandOnce(t *testing.T) {
	for _, version := range []string{"2.0", "2.1", "3.1"} {
		owner := world.Proof(version)
		for _, alias := range []string{"Seller", "SELLER", "\u017feller", "parties.Seller", "parties.\u017feller"} {
			seller, _ := expect(t, owner.With(alias, "evil.example"), "verified").Proven.Text("seller")
			if seller != "api.example.com" {
				t.Errorf("%s: %s made the seller %q", version, alias, seller)
			}
		}
		expect(t, owner.Without("hashes").With("Hashes", owner["hashes"]), "malformed | hashes.chain")
		for _, path := range []string{
			"seller", "parties.seller", "hashes.chain", "views_count", "transparency_log.entry.logIndex",
		} {
			expect(t, owner.Twice(path, owner.Get(path)), "malformed duplicate_member | "+path)
		}
		expect(t, `{"s\u0065ller":"evil.example",`+string(owner.JSON()[1:]), "malformed duplicate_member | seller")
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	owner := with("3.1", "agent_identity", "Zoë 😀")
	for _, d := range []doc{owner, pt.Envelope(owner, pt.Response)} {
		text := strings.ReplaceAll(string(pt.Must(json.MarshalIndent(d, "", "\t"))), "\n", "\r\n") + "\r\n\r\n"
		run(t, []row{
			{"CRLF", text, "verified proven=11"},
			{"BOM", "\ufeff" + text, "verified proven=11"},
			{"UTF-16LE", pt.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)),
				"verified proven=11"},
			{"UTF-16BE", pt.Must(unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(text)),
				"verified proven=11"},
		})
	}
}

func TestEnvelope(t *testing.T) {
	owner, other := world.Proof("3.1"), world.Proof("3.1")
	envelope := pt.Envelope(owner, pt.Response)
	about := func(body string) doc { return pt.Envelope(with("3.1", "response_hash", pt.HashJSON(body)), body) }
	const mismatch = "failed exchange:fail:body_mismatch | envelope"
	run(t, []row{
		{"a match adds no check", envelope, "verified checks=6"},
		{"pending", pt.Envelope(world.Seal("3.1", pt.Fields()).Without("disclosed", "commitment_nonces"), pt.Response),
			"waiting checks=6"},
		{"with an error", doc{"proof": owner, "error": doc{"message": "upstream failed"}}, "verified checks=6"},
		{"no body", envelope.With("service_response.body", nil), "verified checks=6"},
		{"a response of another kind", envelope.With("service_response", "gone"), "verified checks=6"},
		{"attested", pt.Envelope(owner, `{"_arkforge_attestation": {"id": 1}, `+pt.Response[1:]), "verified checks=6"},
		{"another body", pt.Envelope(owner, `{"price": 1}`), mismatch},
		{"another body under result", doc{"result": pt.Envelope(owner, `{"price": 1}`)}, mismatch},
		{"another body with a public view", pt.Envelope(pt.Public(owner), `{"price": 1}`), mismatch},
		{"another body with an old public view", pt.Envelope(pt.Public(world.Proof("2.0")), `{"price": 1}`), mismatch},
		{"the stated hash dropped", pt.Envelope(pt.Public(owner).Without("hashes.response"), `1`),
			"incomplete exchange:unavailable:hash_unopened"},
		{"the last duplicate in a body wins", pt.Envelope(owner, `{"price": 1, `+pt.Response[1:]), "verified"},
		{"a duplicate in a body overrides", pt.Envelope(owner, strings.TrimSuffix(pt.Response, "}")+`, "price": 1}`),
			mismatch},
		{"lone surrogates in a body", about(`{"\ud800": "\udfff", "\ud801": 1}`), "verified"},
		{"two bodies", envelope.Twice("service_response.body", 1), "malformed duplicate_member | service_response.body"},
		{"two proofs", envelope.Twice("proof", other), "malformed duplicate_member | proof"},
		{"a duplicate in the proof", envelope.Twice("proof.seller", "x"), "malformed duplicate_member | seller"},
		{"a duplicate after the body", envelope.Twice("service_response.status_code", 1),
			"malformed duplicate_member | status_code"},
		{"a wrong member in the proof", envelope.With("proof.seller", 1), "malformed invalid_member | seller"},
		{"a proof with no chain hash", envelope.Without("proof.hashes"), "malformed invalid_member | hashes.chain"},
		{"a proof around a proof", other.With("proof", owner), "malformed | ambiguous"},
		{"a proof around a proof, with a result after it", other.With("proof", owner).With("result", 1),
			"malformed | ambiguous"},
		{"a proof around a result", other.With("result", envelope), "malformed | ambiguous"},
		{"a proof in a result around a proof", doc{"result": other.With("proof", owner)}, "malformed | ambiguous"},
		{"a proof beside a result", envelope.With("result", pt.Envelope(other, "1")), "malformed | ambiguous"},
		{"a certificate that carries a proof",
			doc{"spec_version": "certificate/1", "body": doc{"model": "m"}, "proof": owner}, "malformed"},
		{"a result that is a certificate", envelope.With("result.spec_version", "certificate/1"),
			"malformed | ambiguous"},
		{"a result of another kind beside a proof", envelope.With("result.ok", true), "verified proven=11"},
		{"a result with no proof is unknown", owner.With("result", doc{"ok": true}).With("proof", "yes"),
			"verified proven=11"},
	})
}

func TestLimits(t *testing.T) {
	owner := world.Proof("3.1")
	padded := func(d doc, size int) []byte { // inside the outer braces
		text := d.JSON()
		return slices.Concat(text[:1], []byte(strings.Repeat(" ", size-len(text))), text[1:])
	}
	envelope := pt.Envelope(owner, pt.Response)
	deep := func(levels int) doc {
		return pt.Envelope(with("3.1", "response_hash", pt.HashJSON(nested(min(levels, 1000)))), nested(levels))
	}
	largest := padded(envelope, 32<<20)
	run(t, []row{
		{"1 MiB", padded(owner, 1<<20), "verified"},
		{"over 1 MiB", padded(owner, 1<<20+1), "malformed too_large | 1 MiB"},
		{"other JSON over 1 MiB", padded(doc{"message": "x"}, 1<<20+1), "malformed too_large | 1 MiB"},
		{"a proof over 1 MiB in an envelope", envelope.With("proof.note", strings.Repeat("x", 1<<20)),
			"malformed too_large | 1 MiB"},
		{"an envelope of 32 MiB", largest, "verified"},
		{"an envelope over 32 MiB", append(largest, ' '), "malformed too_large | 32 MiB"},
		{"64 levels", owner.With("note", raw(nested(63))), "verified"},
		{"65 levels", owner.With("note", raw(nested(64))), "malformed too_deep | 64"},
		{"64 levels beside a body", envelope.With("note", raw(nested(63))), "verified"},
		{"65 levels beside a body", envelope.With("note", raw(nested(64))), "malformed too_deep | 64"},
		{"65 levels with no body", doc{"proof": owner, "note": raw(nested(64))}, "malformed too_deep | 64"},
		{"a body of 1,000 levels", deep(1000), "verified"},
		{"a body of 1,001 levels", deep(1001), "malformed too_deep | 000"},
		{"endless brackets", strings.Repeat("[", 1<<20), "malformed too_deep"},
	})
}

// Mismatch holds every detail to a length.
func TestHostileSizesAreRefusedBriefly(t *testing.T) {
	owner, long := world.Proof("3.1"), strings.Repeat("1", 100_000)
	many := doc{}
	for i := range 5000 {
		many[fmt.Sprint("field\n", i)] = otherHash
	}
	run(t, []row{
		{"path nodes", owner.With("batch_anchor.audit_path", slices.Repeat([]any{otherHash}, 10_000)),
			"failed batch_anchor:fail:path_mismatch"},
		{"commitments", owner.With("commitments", many.Merged(owner["commitments"].(doc))),
			"failed chain_hash:fail:version_mismatch"},
		{"nonces", owner.With("commitment_nonces", many), "failed disclosure:fail:uncommitted_field"},
		{"the largest tree", owner.With("batch_anchor.tree_size", raw("9223372036854775807")),
			"failed batch_anchor:fail:path_mismatch"},
		{"a float that overflows", owner.With("chain_data.seller", raw("1e999999999")), "malformed | chain_data.seller"},
		{"a long integer", owner.With("chain_data.seller", raw(long)), "failed disclosure:fail:opening_mismatch"},
		{"a long version", owner.With("spec_version", long), "malformed unsupported_version"},
		{"a long patch number", owner.With("spec_version", "3.0."+long), ""},
		{"a long key id", owner.With("arkforge_kid", long), "failed signature:fail:key_mismatch"},
		{"a long status", owner.With("batch_anchor.status", long), "malformed"},
		{"a long name", owner.With(long, 1).Twice(long, 1), "malformed duplicate_member"},
		{"a long token", owner.With("timestamp_authority.tsr_base64", long), "incomplete unsupported_witness | 64 KiB"},
	})
}
