package prooftest

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/commit/merkle"
	"github.com/proofkit/proofkit/signature"
)

// Versions is every spec_version, with "" for none.
var Versions = []string{"", "1.0", "1.1", "2.0", "1.2", "2.1", "3.0", "3.1"}

// The exchange that proofs are about, unless a test says otherwise.
const (
	Request = `{"target":"https://api.example.com/v1/quote","method":"POST",` +
		`"payload":{"symbol":"ACME","lots":2.0},"amount":0.0,"currency":"eur"}`
	Response = `{"price": 41.5, "venue": "Zürich"}`
)

var identity = []string{"agent_identity", "agent_identity_verified", "did_resolution_status", "identity_consistent"}

// HashJSON returns the hex of the hash of text's canonical form.
func HashJSON(text string) string { return Must(canon.Sum([]byte(text))).String() }

// Fields returns the committed values of a new exchange, by field name.
func Fields() Doc {
	return Doc{
		"request_hash":            HashJSON(Request),
		"response_hash":           HashJSON(Response),
		"transaction_id":          "txn_" + randomHex(8),
		"timestamp":               SealedAt.Format(time.RFC3339),
		"buyer_fingerprint":       digest.Sum([]byte("the buyer's key")).String(),
		"seller":                  "api.example.com",
		"upstream_timestamp":      SealedAt.Format(http.TimeFormat),
		"agent_identity":          "did:web:agent.example",
		"agent_identity_verified": true,
		"did_resolution_status":   "bound",
		"identity_consistent":     true,
	}
}

// Proof returns the owner's view of a witnessed proof of [Fields].
func (w *World) Proof(version string) Doc { return w.ProofOf(version, Fields()) }

// ProofOf returns the owner's view of a witnessed proof. From 3.0 on it is the third in a batch of five.
func (w *World) ProofOf(version string, fields Doc) Doc {
	proof := w.Seal(version, fields)
	if !strings.HasPrefix(version, "3.") {
		return proof.Merged(w.Witnesses(ChainHash(proof)))
	}
	other := func() Doc { return w.Seal(version, Fields()) }
	return w.Anchor(other(), other(), proof, other(), other())[2]
}

// Seal returns the owner's view of a signed proof with no witness, which from 3.0 on is pending.
func (w *World) Seal(version string, fields Doc) Doc {
	proof := Doc{
		"proof_id": "prf_" + SealedAt.Format("20060102_150405_") + randomHex(3),
		"hashes": Doc{
			"request":  prefixed(fields["request_hash"]),
			"response": prefixed(fields["response_hash"]),
		},
		"parties": pick(fields, append([]string{"buyer_fingerprint", "seller"}, identity[:3]...)),
		"certification_fee": Doc{
			"transaction_id": fields["transaction_id"], "amount": 0.1, "currency": "eur",
			"status": "succeeded",
		},
		"is_demo":              false,
		"transaction_success":  true,
		"upstream_status_code": 200,
		"disputed":             nil,
		"views_count":          3,
	}.Merged(pick(fields, append([]string{"timestamp", "upstream_timestamp", "seller"}, identity...)))
	if version != "" {
		proof["spec_version"] = version
	}
	if receipt, ok := fields["receipt_content_hash"]; ok {
		proof["provider_payment"] = Doc{"type": "stripe", "receipt_content_hash": prefixed(receipt)}
	}
	if version != "3.1" {
		fields = fields.Without(identity...)
	}

	var chain digest.Hash
	switch version {
	case "3.0", "3.1":
		chain = commitTo(proof, fields)
	case "1.2", "2.1":
		chain = digest.Sum(Must(canon.Marshal(fields)))
	default:
		joined := ""
		for _, name := range []string{
			"request_hash", "response_hash", "transaction_id", "timestamp", "buyer_fingerprint", "seller",
			"upstream_timestamp", "receipt_content_hash",
		} {
			text, _ := fields[name].(string)
			joined += text
		}
		chain = digest.Sum([]byte(joined))
	}
	proof["arkforge_signature"] = Must(signature.Sign(w.Key, []byte(chain.String()))).String()
	proof["arkforge_pubkey"] = Must(signature.PublicKeyOf(w.Key)).String()
	return proof.With("hashes.chain", prefixed(chain))
}

// commitTo adds the members of a pending 3.x proof, and returns its chain hash.
func commitTo(proof, fields Doc) digest.Hash {
	commitments, nonces, disclosed := Doc{}, Doc{}, Doc{}
	var leaves []digest.Hash
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		nonce := randomHex(32)
		leaf := digest.Sum(slices.Concat([]byte(name+"\x00"), Must(hex.DecodeString(nonce)),
			Must(canon.Marshal(fields[name]))))
		leaves = append(leaves, leaf)
		commitments[name] = prefixed(leaf)
		nonces[name] = nonce
		if slices.Contains(identity, name) {
			disclosed[name] = Doc{"nonce": nonce, "value": fields[name]}
		}
	}
	maps.Copy(proof, Doc{
		"commitments": commitments, "commitment_nonces": nonces, "chain_data": fields,
		"batch_anchor": Doc{"status": "pending"}, "timestamp_authority": Doc{"status": "pending_batch"},
	})
	if len(disclosed) > 0 {
		proof["disclosed"] = disclosed
	}
	return merkle.Root(leaves)
}

// Anchor returns pending proofs as one witnessed batch.
func (w *World) Anchor(pending ...Doc) []Doc {
	hashes := make([]digest.Hash, len(pending))
	for i, proof := range pending {
		hashes[i] = ChainHash(proof)
	}
	tree := merkle.NewTree(hashes)
	witnesses := w.Witnesses(tree.Root())
	anchored := make([]Doc, len(pending))
	for i, proof := range pending {
		path := []any{}
		for _, node := range tree.Path(i) {
			path = append(path, node.String())
		}
		anchored[i] = proof.Merged(witnesses).With("batch_anchor", Doc{
			"status": "anchored", "batch_id": "batch_" + SealedAt.Format("20060102_150405") + "_000",
			"leaf_index": i, "tree_size": len(pending), "audit_path": path, "root": prefixed(tree.Root()),
		})
	}
	return anchored
}

// PublicBatch returns the text of the public views of a witnessed batch of n 3.1 proofs.
func (w *World) PublicBatch(n int) [][]byte {
	pending := make([]Doc, n)
	for i := range pending {
		pending[i] = Public(w.Seal("3.1", Fields()))
	}
	texts := make([][]byte, n)
	for i, proof := range w.Anchor(pending...) {
		texts[i] = proof.JSON()
	}
	return texts
}

// Public returns the public view of an owner's view.
func Public(owner Doc) Doc {
	return owner.Without("parties", "certification_fee", "commitment_nonces", "chain_data", "request_data",
		"response_data")
}

// Stored returns the stored record of a 3.x owner's view.
func Stored(owner Doc) Doc {
	return owner.Without("commitment_nonces", "chain_data", "disclosed", "seller").
		With("_commitment_nonces", owner["commitment_nonces"]).With("_chain_data", owner["chain_data"])
}

// Disclosure returns the disclosure file that opens fields of a 3.x owner's view.
func Disclosure(owner Doc, fields ...string) Doc {
	opened := Doc{}
	for _, name := range fields {
		opened[name] = Doc{"nonce": owner.Get("commitment_nonces." + name), "value": owner.Get("chain_data." + name)}
	}
	return Doc{"disclosed": opened}
}

// ChainHash returns the chain hash that a proof states.
func ChainHash(proof Doc) digest.Hash { return Must(digest.Parse(proof.Get("hashes.chain").(string))) }

func pick(from Doc, names []string) Doc {
	picked := Doc{}
	for _, name := range names {
		if value, ok := from[name]; ok {
			picked[name] = value
		}
	}
	return picked
}

func prefixed(hash any) string { return fmt.Sprint("sha256:", hash) }

func randomHex(n int) string {
	raw := make([]byte, n)
	rand.Read(raw)
	return hex.EncodeToString(raw)
}
