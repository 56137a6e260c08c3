//go:build unix

package doctest

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"math/bits"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/trust"
)

const formatPage = "docs/format.md"

// section returns the part of the format page that has the given heading.
func section(heading string) string {
	_, text, _ := strings.Cut(read(formatPage), "\n## "+heading+"\n")
	text, _, _ = strings.Cut(text, "\n## ")
	return text
}

func TestCanonicalFormsOnTheFormatPage(t *testing.T) {
	rows := regexp.MustCompile("(?m)^\\| `(.*)` \\| `(.*)` \\|$").FindAllStringSubmatch(section("Canonical JSON"), -1)
	if len(rows) == 0 {
		t.Fatal("the page has no examples")
	}
	for _, row := range rows {
		if got, err := canon.Append(nil, []byte(row[1])); err != nil || string(got) != row[2] {
			t.Errorf("%s gives %s, %v; the page says %s", row[1], got, err, row[2])
		}
	}
}

// hash, hexHash and treeRoot follow the page's formulas with the standard library alone.
func hash(parts ...[]byte) []byte {
	sum := sha256.Sum256(slices.Concat(parts...))
	return sum[:]
}

func hexHash(text string) string { return hex.EncodeToString(hash([]byte(text))) }

func treeRoot(leaves ...[]byte) []byte {
	if len(leaves) == 1 {
		return hash([]byte{0}, leaves[0])
	}
	k := 1 << (bits.Len(uint(len(leaves)-1)) - 1)
	return hash([]byte{1}, treeRoot(leaves[:k]...), treeRoot(leaves[k:]...))
}

func repeated(b byte) []byte { return bytes.Repeat([]byte{b}, 32) }

// compact is the canonical form of a value that has only ASCII strings and no floats.
func compact(value any) string { return string(prooftest.Must(json.Marshal(value))) }

func TestWorkedExampleOnTheFormatPage(t *testing.T) {
	type object = map[string]any
	text := section("A worked example")
	stated := map[string]string{}
	for _, line := range regexp.MustCompile(`(?m)^(\w[\w ]*?) += (.*)$`).FindAllStringSubmatch(text, -1) {
		stated[line[1]] = line[2]
	}

	// The body, the salts and the fields that are not hashes are the example's inputs.
	body := stated["response body"]
	canonicalBody := string(prooftest.Must(canon.Append(nil, []byte(body))))
	request := object{
		"type": "proofkit.http/1", "salt": strings.Repeat("1", 32), "method": "GET",
		"target": "https://api.example.com/v1/quote", "query_sha256": hexHash("symbol=ACME"), "bytes_sha256": hexHash(""),
	}
	response := object{
		"type": "proofkit.http/1", "salt": strings.Repeat("2", 32), "status": 200, "json_sha256": hexHash(canonicalBody),
	}
	fields := object{
		"request_hash": hexHash(compact(request)), "response_hash": hexHash(compact(response)),
		"buyer_fingerprint": hexHash("example-key"), "seller": "api.example.com",
		"transaction_id": "order-1042", "timestamp": "2026-11-02T09:00:00Z",
		"agent_identity": "did:web:agent.example", "agent_identity_verified": true,
		"did_resolution_status": "bound", "identity_consistent": nil,
	}
	computed := map[string]string{
		"response body": body, "canonical body": canonicalBody,
		"request_data": compact(request), "response_data": compact(response),
	}

	var leaves [][]byte
	commitments, openings := object{}, object{}
	for i, name := range slices.Sorted(maps.Keys(fields)) {
		nonce := repeated(byte(i + 1))
		computed[name] = compact(fields[name])
		commitment := hash([]byte(name), []byte{0}, nonce, []byte(computed[name]))
		leaves = append(leaves, commitment)
		computed[name+" commitment"] = hex.EncodeToString(commitment)
		commitments[name] = fmt.Sprintf("sha256:%x", commitment)
		openings[name] = object{"nonce": hex.EncodeToString(nonce), "value": fields[name]}
	}

	chainHash := treeRoot(leaves...)
	batchRoot := treeRoot(repeated(0xaa), chainHash, repeated(0xcc))
	key := ed25519.NewKeyFromSeed(repeated(0))
	edText := func(raw []byte) string { return "ed25519:" + base64.RawURLEncoding.EncodeToString(raw) }
	maps.Copy(computed, map[string]string{
		"chain hash":        hex.EncodeToString(chainHash),
		"public key":        edText(key.Public().(ed25519.PublicKey)),
		"signature":         edText(ed25519.Sign(key, hex.AppendEncode(nil, chainHash))),
		"audit path 1":      hex.EncodeToString(treeRoot(repeated(0xaa))),
		"audit path 2":      hex.EncodeToString(treeRoot(repeated(0xcc))),
		"batch root":        hex.EncodeToString(batchRoot),
		"timestamp imprint": hex.EncodeToString(hash(batchRoot)),
		"log digest":        hexHash(hex.EncodeToString(batchRoot)),
	})
	if !maps.Equal(stated, computed) {
		t.Errorf("the page states\n%q\nand its formulas give\n%q", stated, computed)
	}

	identity := object{}
	for _, name := range []string{
		"agent_identity", "agent_identity_verified", "did_resolution_status", "identity_consistent",
	} {
		identity[name] = openings[name]
	}
	view := object{
		"spec_version": "3.1", "hashes": object{"chain": "sha256:" + computed["chain hash"]},
		"commitments": commitments, "disclosed": identity,
		"arkforge_pubkey": computed["public key"], "arkforge_signature": computed["signature"],
		"batch_anchor": object{
			"status": "anchored", "leaf_index": 1, "tree_size": 3, "root": "sha256:" + computed["batch root"],
			"audit_path": []string{computed["audit path 1"], computed["audit path 2"]},
		},
	}
	disclosure := object{"disclosed": object{"response_hash": openings["response_hash"]}, "response_data": response}
	documents := blocks(formatPage, "json")
	for i, want := range []object{view, disclosure} {
		if !reflect.DeepEqual(prooftest.ParseDoc([]byte(documents[i])), prooftest.ParseDoc([]byte(compact(want)))) {
			t.Errorf("the page shows\n%s\nand its formulas give\n%s", documents[i], compact(want))
		}
	}

	trustFile := object{"issuers": []object{{"name": "example", "keys": []object{{"public": computed["public key"]}}}}}
	trusted := prooftest.Must(trust.Parse([]byte(compact(trustFile))))
	verifier := prooftest.Must(proofkit.NewVerifier(proofkit.Options{Trust: trusted, Offline: true}))
	report, _ := verifier.Verify(t.Context(), proofkit.Input{
		Document: []byte(documents[0]), Disclosure: []byte(documents[1]), Response: []byte(body),
	})
	const want = "incomplete too_few_witnesses " +
		"chain_hash:pass disclosure:pass signature:pass batch_anchor:pass exchange:pass"
	if err := prooftest.Mismatch(report, want); err != nil {
		t.Error(err)
	}
}
