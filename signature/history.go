package signature

import (
	"cmp"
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
		return History{}, jsonio.Cause(err)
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
// only the part of its window that both allow, so no window ever widens.
func (h History) Merge(other History) History {
	merged := History{slices.Clone(h.Keys), slices.Clone(h.RekorKeys)}
	for _, key := range other.Keys {
		known := false
		for i := range merged.Keys {
			if old := &merged.Keys[i]; old.Public == key.Public {
				known, old.ID, old.Window = true, cmp.Or(old.ID, key.ID), old.narrow(key.Window)
			}
		}
		if !known {
			merged.Keys = append(merged.Keys, key)
		}
	}
	for _, key := range other.RekorKeys {
		known := false
		for i := range merged.RekorKeys {
			if old := &merged.RekorKeys[i]; keytext.Equal(old.Public, key.Public) {
				known, old.ID, old.Window = true, cmp.Or(old.ID, key.ID), old.narrow(key.Window)
			}
		}
		if !known {
			merged.RekorKeys = append(merged.RekorKeys, key)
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
