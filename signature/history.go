package signature

import (
	"cmp"
	"crypto/x509"
	"errors"
	"slices"

	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/keytext"
)

// A History is every key that an issuer has used, oldest first.
type History struct {
	Keys      []Key      `json:"keys"`
	RekorKeys []RekorKey `json:"rekor_keys"`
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

// ParseHistory reads an issuer's /v1/pubkey document or its did.json.
func ParseHistory(data []byte) (History, error) {
	var doc struct {
		pubkeyDocument `json:",embed"`
		Methods        []didMethod `json:"verificationMethod"`
	}
	if err := jsonio.Read(data, &doc); err != nil {
		return History{}, err
	}
	undated, err := didKeys(doc.Methods)
	if err != nil {
		return History{}, err
	}
	if doc.Public != nil {
		undated.Keys = append(undated.Keys, Key{ID: doc.ID, Public: *doc.Public})
	}
	if doc.RekorPublic != nil {
		undated.RekorKeys = []RekorKey{{ID: doc.RekorID, Public: doc.RekorPublic.Key}}
	}
	for _, key := range undated.Keys {
		if _, err := key.Public.Verifier(); err != nil {
			return History{}, err
		}
	}
	history := doc.Merge(undated)
	if len(history.Keys) == 0 {
		return History{}, errors.New("it holds no Ed25519 key: want a /v1/pubkey document or a did.json")
	}
	return history, nil
}

// Merge returns h with the keys of other added. A key that both have keeps
// only the part of its window that both allow, so no window ever widens. Where
// other lists a key several times, it allows the span of those windows.
func (h History) Merge(other History) History {
	return History{merge(h.Keys, other.Keys), merge(h.RekorKeys, other.RekorKeys)}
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
	type news struct {
		id   string
		span Window
	}
	told := make(map[string]news, len(other))
	for i := range other {
		identity, id, window := P(&other[i]).parts()
		if before, ok := told[identity]; ok {
			told[identity] = news{cmp.Or(before.id, *id), before.span.span(*window)}
		} else {
			told[identity] = news{*id, *window}
		}
	}
	merged, known := slices.Clone(old), make(map[string]bool, len(old))
	for i := range merged {
		identity, id, window := P(&merged[i]).parts()
		known[identity] = true
		*id, *window = cmp.Or(*id, told[identity].id), window.narrow(told[identity].span)
	}
	for i := range other {
		if identity, _, _ := P(&other[i]).parts(); !known[identity] {
			merged = append(merged, other[i])
		}
	}
	return merged
}

// PubkeyDocument returns the history as /v1/pubkey serves it. The newest keys
// that are not retired stand as the current ones.
func (h History) PubkeyDocument() ([]byte, error) {
	doc := pubkeyDocument{History: h}
	for _, key := range h.Keys {
		if key.RetiredAt.IsZero() {
			doc.Public, doc.Algorithm, doc.ID = &key.Public, "Ed25519", key.ID
		}
	}
	for _, key := range h.RekorKeys {
		if key.RetiredAt.IsZero() {
			doc.RekorPublic, doc.RekorAlgorithm, doc.RekorID = &keytext.PublicKey{Key: key.Public}, "ECDSA-P256-SHA256", key.ID
		}
	}
	return jsonio.Marshal(doc, jsonio.Indented)
}
