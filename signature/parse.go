package signature

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/keytext"
)

var (
	errPrivateKey = errors.New("it holds a private key: keep that secret, and give the issuer's public key")
	errNoKey      = errors.New("it holds no Ed25519 key, the only type that signs proofs: " +
		"want a /v1/pubkey document, a did.json, a JWK or JWK set, or a public key as PEM, OpenSSH or did:key")
)

// ParseHistory reads an issuer's public keys from any of these:
//
//   - its /v1/pubkey document, the form with dates and Rekor keys
//   - a did.json, of which only the keys under assertionMethod are in use
//   - a JWK or a JWK set
//   - PEM blocks
//   - lines that each hold an OpenSSH public key, a did:key, or "ed25519:" and a key
//
// It skips keys of other types, and refuses a file that holds a private key.
func ParseHistory(data []byte) (History, error) {
	text, err := jsonio.Text(data, jsonio.MaxDocument)
	if err != nil {
		return History{}, err
	}
	var h History
	switch start := bytes.TrimSpace(text); {
	case bytes.Contains(text, []byte("PRIVATE KEY-----")), bytes.HasPrefix(start, []byte("PuTTY-User-Key-File")):
		err = errPrivateKey
	case len(start) == 0 || bytes.ContainsAny(start[:1], "{[</`"):
		// The JSON reader also explains an empty file, HTML, a comment and a Markdown fence.
		err = h.addJSON(text)
	case bytes.Contains(text, []byte("-----BEGIN")):
		err = h.addPEM(Key{}, text)
	default:
		err = h.addLines(string(text))
	}
	if err == nil {
		err = h.Validate()
	}
	switch {
	case err != nil:
		return History{}, err
	case len(h.Keys) > 0:
		return h, nil
	case len(h.RetiredKeys) > 0:
		return History{}, errors.New("none of its Ed25519 keys is listed in assertionMethod, so none may sign proofs")
	}
	return History{}, errNoKey
}

// add appends key with the given bytes.
func (h *History) add(key Key, raw []byte) error {
	if len(raw) != len(key.Public) {
		return fmt.Errorf("the key has %d bytes, not the %d of an Ed25519 public key", len(raw), len(key.Public))
	}
	key.Public = PublicKey(raw)
	h.Keys = append(h.Keys, key)
	return nil
}

// keyDocument has the members of every JSON form.
type keyDocument struct {
	Keys      []publishedKey      `json:"keys"` // of /v1/pubkey or of a JWK set
	RekorKeys []publishedRekorKey `json:"rekor_keys"`
	Retired   []PublicKey         `json:"retired_keys"`

	// The current keys, which are all that an old server's /v1/pubkey has.
	Public      string `json:"pubkey"`
	Algorithm   string `json:"algorithm"`
	ID          string `json:"kid"`
	RekorPublic string `json:"rekor_pubkey"`
	RekorID     string `json:"rekor_kid"`

	JWK jwk         `json:",embed"`
	DID didDocument `json:",embed"`
}

type publishedKey struct {
	ID     string `json:"kid"`
	Type   string `json:"type"`
	Public string `json:"public"`
	JWK    jwk    `json:",embed"`
	Window `json:",embed"`
}

type publishedRekorKey struct {
	ID     string `json:"kid"`
	PEM    string `json:"public_pem"`
	Window `json:",embed"`
}

func (h *History) addJSON(text []byte) error {
	var doc keyDocument
	if err := jsonio.Read(text, &doc, keytext.Dates()); err != nil {
		return err
	}
	for i, key := range doc.Keys {
		if err := h.addPublished(key, "public"); err != nil {
			return fmt.Errorf("keys.%d.%w", i, err)
		}
	}
	for i, key := range doc.RekorKeys {
		if err := h.addRekorKey(key); err != nil {
			return fmt.Errorf("rekor_keys.%d.public_pem: %w", i, err)
		}
	}
	// These are merged in last, so that a current key keeps the dates that the lists give it.
	undated := History{RetiredKeys: doc.Retired}
	if doc.Public != "" || doc.JWK.Type != "" {
		current := publishedKey{ID: doc.ID, Type: doc.Algorithm, Public: doc.Public, JWK: doc.JWK}
		if err := undated.addPublished(current, "pubkey"); err != nil {
			return err
		}
	}
	if doc.RekorPublic != "" {
		if err := undated.addRekorKey(publishedRekorKey{ID: doc.RekorID, PEM: doc.RekorPublic}); err != nil {
			return fmt.Errorf("rekor_pubkey: %w", err)
		}
	}
	if err := undated.addDID(doc.DID); err != nil {
		return err
	}
	*h = h.Merge(undated)
	// With no Rekor keys, anyone's log entry would count as the issuer's.
	if len(h.RekorKeys) == 0 && (len(doc.RekorKeys) > 0 || doc.RekorPublic != "") {
		return errors.New("none of its Rekor keys is of a supported type")
	}
	return nil
}

// addPublished adds a JWK, or the key in the named member. Its errors start with the name of the bad member.
func (h *History) addPublished(key publishedKey, member string) error {
	if key.JWK.Type != "" {
		// A JWK's kid is often a thumbprint, and need not be the id that proofs carry.
		return h.addJWK(Key{Window: key.Window}, key.JWK)
	}
	scheme, _, hasScheme := strings.Cut(key.Public, ":")
	if !hasScheme {
		scheme = key.Type
	}
	if scheme != "" && !strings.EqualFold(scheme, "ed25519") {
		return nil
	}
	if key.Public == "" {
		return fmt.Errorf("%s: is missing", member)
	}
	return inMember(member, h.addText(Key{ID: key.ID, Window: key.Window}, key.Public))
}

func (h *History) addRekorKey(key publishedRekorKey) error {
	if key.PEM == "" {
		return errors.New("is missing")
	}
	var public keytext.PublicKey
	err := public.UnmarshalText([]byte(key.PEM))
	if errors.Is(err, keytext.ErrUnsupported) {
		return nil
	}
	h.RekorKeys = append(h.RekorKeys, RekorKey{key.ID, public.Key, key.Window})
	return err
}

// inMember puts the name of a member in front of err, if that is not nil.
func inMember(member string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", member, err)
}
