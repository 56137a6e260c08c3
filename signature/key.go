package signature

import (
	"crypto"

	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/keytext"
)

// A Key is a key that an issuer signs proofs with.
type Key struct {
	ID     string // the kid; may be empty
	Public PublicKey
	Window
}

type keyJSON struct {
	ID     string     `json:"kid,omitzero"`
	Public *PublicKey `json:"public"`
	Window `json:",embed"`
}

// MarshalJSON writes the key as an element of "keys".
func (k Key) MarshalJSON() ([]byte, error) {
	return jsonio.Marshal(keyJSON{k.ID, &k.Public, k.Window}, keytext.Dates())
}

// UnmarshalJSON reads an element of "keys", and refuses a key that is unsafe to trust.
func (k *Key) UnmarshalJSON(text []byte) error {
	var read keyJSON
	if err := jsonio.Unmarshal(text, &read, keytext.Dates()); err != nil {
		return err
	}
	if read.Public == nil {
		return jsonio.Invalid("public", "is missing")
	}
	if _, err := read.Public.Verifier(); err != nil {
		return jsonio.Invalid("public", "%v", err)
	}
	*k = Key{read.ID, *read.Public, read.Window}
	return nil
}

// A RekorKey is a key that an issuer signs its log entries with.
type RekorKey struct {
	ID     string // the kid; may be empty
	Public crypto.PublicKey
	Window
}

type rekorKeyJSON struct {
	ID     string            `json:"kid,omitzero"`
	Public keytext.PublicKey `json:"public_pem"`
	Window `json:",embed"`
}

// MarshalJSON writes the key as an element of "rekor_keys".
func (k RekorKey) MarshalJSON() ([]byte, error) {
	return jsonio.Marshal(rekorKeyJSON{k.ID, keytext.PublicKey{Key: k.Public}, k.Window}, keytext.Dates())
}

// UnmarshalJSON reads an element of "rekor_keys".
func (k *RekorKey) UnmarshalJSON(text []byte) error {
	var read rekorKeyJSON
	if err := jsonio.Unmarshal(text, &read, keytext.Dates()); err != nil {
		return err
	}
	if read.Public.Key == nil {
		return jsonio.Invalid("public_pem", "is missing")
	}
	*k = RekorKey{read.ID, read.Public.Key, read.Window}
	return nil
}
