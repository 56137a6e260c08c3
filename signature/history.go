package signature

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"fmt"
	"slices"

	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/keytext"
)

// A History is every key that an issuer has used, oldest first.
type History struct {
	Keys      []Key      `json:"keys"`
	RekorKeys []RekorKey `json:"rekor_keys"`
	// RetiredKeys are keys that a did.json retired, which it does without a date.
	// Such a key verifies nothing, unless Keys gives the time of its retirement.
	RetiredKeys []PublicKey `json:"retired_keys,omitempty"`
}

// pubkeyDocument is what /v1/pubkey serves. Old servers give only the current key.
type pubkeyDocument struct {
	Public         *PublicKey         `json:"pubkey,omitzero"`
	Algorithm      string             `json:"algorithm,omitzero"`
	ID             string             `json:"kid,omitzero"`
	RekorPublic    *keytext.PublicKey `json:"rekor_pubkey,omitzero"`
	RekorAlgorithm string             `json:"rekor_algorithm,omitzero"`
	RekorID        string             `json:"rekor_kid,omitzero"`
	History        `json:",embed"`
}

// Validate refuses a history with a signing key that [PublicKey.Verifier] refuses.
func (h History) Validate() error {
	keys := slices.Clone(h.RetiredKeys)
	for _, key := range h.Keys {
		keys = append(keys, key.Public)
	}
	for _, key := range keys {
		if _, err := key.Verifier(); err != nil {
			return fmt.Errorf("%v: %w", key, err)
		}
	}
	return nil
}

// Merge returns h with the keys of other added. A key that both have keeps
// only the part of its window that both allow, so no window ever widens. Where
// other lists a key several times, it allows the span of those windows.
func (h History) Merge(other History) History {
	retired := slices.Concat(h.RetiredKeys, other.RetiredKeys)
	slices.SortFunc(retired, func(a, b PublicKey) int { return bytes.Compare(a[:], b[:]) })
	return History{merge(h.Keys, other.Keys), merge(h.RekorKeys, other.RekorKeys), slices.Compact(retired)}
}

// A listing is a pointer to a [Key] or a [RekorKey].
type listing[K any] interface {
	*K
	// parts returns the bytes that identify the key, and what a merge may change.
	parts() (identity string, id *string, window *Window)
}

func (k *Key) parts() (string, *string, *Window) { return string(k.Public[:]), &k.ID, &k.Window }

func (k *RekorKey) parts() (string, *string, *Window) {
	der, _ := x509.MarshalPKIXPublicKey(k.Public) // a key with no encoding matches no log entry either
	return string(der), &k.ID, &k.Window
}

func merge[K any, P listing[K]](old, other []K) []K {
	type summary struct {
		id   string
		span Window
	}
	updates := make(map[string]summary, len(other))
	for i := range other {
		identity, id, window := P(&other[i]).parts()
		update := summary{*id, *window}
		if before, ok := updates[identity]; ok {
			update = summary{cmp.Or(before.id, *id), before.span.span(*window)}
		}
		updates[identity] = update
	}
	merged := slices.Clone(old)
	known := make(map[string]bool, len(old))
	for i := range merged {
		identity, id, window := P(&merged[i]).parts()
		known[identity] = true
		*id = cmp.Or(*id, updates[identity].id)
		*window = window.narrow(updates[identity].span)
	}
	for i := range other {
		if identity, _, _ := P(&other[i]).parts(); !known[identity] {
			merged = append(merged, other[i])
		}
	}
	return merged
}

// PubkeyDocument returns the history as /v1/pubkey serves it. The newest keys
// that are not retired are given as the current ones.
func (h History) PubkeyDocument() ([]byte, error) {
	doc := pubkeyDocument{History: h}
	for _, key := range h.Keys {
		if key.RetiredAt.IsZero() {
			doc.Public = &key.Public
			doc.Algorithm = "Ed25519"
			doc.ID = key.ID
		}
	}
	for _, key := range h.RekorKeys {
		if key.RetiredAt.IsZero() {
			doc.RekorPublic = &keytext.PublicKey{Key: key.Public}
			doc.RekorAlgorithm = "ECDSA-P256-SHA256"
			doc.RekorID = key.ID
		}
	}
	return jsonio.Marshal(doc, jsonio.Indented)
}
