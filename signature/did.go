package signature

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/keytext"
	"github.com/proofkit/proofkit/internal/safetext"
)

// didDocument is the part of a did.json that says which keys may sign proofs.
type didDocument struct {
	ID        string      `json:"id"`
	Methods   []didMethod `json:"verificationMethod"`
	Assertion []didEntry  `json:"assertionMethod"`
}

// A didMethod is a verification method: one key, in one of several encodings.
type didMethod struct {
	ID         string `json:"id"`
	Type       string `json:"type"`
	Controller string `json:"controller"`

	JWK       *jwk   `json:"publicKeyJwk"`
	Multibase string `json:"publicKeyMultibase,omitzero"`
	Base58    string `json:"publicKeyBase58,omitzero"`
	Hex       string `json:"publicKeyHex,omitzero"`
	PEM       string `json:"publicKeyPem,omitzero"`

	Expires time.Time `json:"expires,omitzero"`
	Revoked time.Time `json:"revoked,omitzero"`

	Others map[string]jsonio.Raw `json:",embed"`
}

// A didEntry is an element of assertionMethod: a reference to a method, or a whole method.
type didEntry struct {
	reference string
	method    didMethod
}

func (e *didEntry) UnmarshalJSON(text []byte) error {
	if jsonio.Raw(text).IsObject() {
		return jsonio.Unmarshal(text, &e.method, keytext.Dates())
	}
	if jsonio.Unmarshal(text, &e.reference) != nil {
		return errors.New("not a reference or a verification method")
	}
	return nil
}

// addDID adds the keys that assertionMethod lists, and records the others as retired. A document
// without that member authorizes no key: DID Core has it left out, not empty, when none remains.
func (h *History) addDID(doc didDocument) error {
	// An id is either relative, as in "#key-1", or has the document's own id in front.
	asserted := map[string]bool{}
	for i, entry := range doc.Assertion {
		if entry.reference != "" {
			asserted[strings.TrimPrefix(entry.reference, doc.ID)] = true
		} else if err := h.addMethod(entry.method); err != nil {
			return fmt.Errorf("assertionMethod.%d.%w", i, err)
		}
	}
	var unlisted History
	for i, method := range doc.Methods {
		list := &unlisted
		if asserted[strings.TrimPrefix(method.ID, doc.ID)] {
			list = h
		}
		if err := list.addMethod(method); err != nil {
			return fmt.Errorf("verificationMethod.%d.%w", i, err)
		}
	}
	// One key may have several methods, such as one for authentication.
	inUse := map[PublicKey]bool{}
	for _, key := range h.Keys {
		inUse[key.Public] = true
	}
	for _, key := range unlisted.Keys {
		if !inUse[key.Public] {
			h.RetiredKeys = append(h.RetiredKeys, key.Public)
		}
	}
	return nil
}

// addMethod adds a method's key, if that is an Ed25519 key. Its errors start with the name of the bad member.
func (h *History) addMethod(m didMethod) error {
	for name, value := range m.Others {
		if value != nil && (strings.HasPrefix(name, "privateKey") || strings.HasPrefix(name, "secretKey")) {
			return inMember(safetext.Quote(name), errPrivateKey)
		}
	}
	key := Key{Window: Window{RetiredAt: m.Expires}.narrow(Window{RetiredAt: m.Revoked})}
	if m.JWK != nil {
		// ArkForge and proofkit write this form, with the id that proofs carry as the fragment.
		// Other tools choose their own fragments, so the other forms give the key no id.
		_, key.ID, _ = strings.Cut(m.ID, "#")
		if err := h.addJWK(key, *m.JWK); err != nil {
			return fmt.Errorf("publicKeyJwk.%w", err)
		}
		return nil
	}
	isEd25519 := strings.HasPrefix(m.Type, "Ed25519")
	switch {
	case m.Multibase != "":
		return inMember("publicKeyMultibase", h.addMultibase(key, m.Multibase, isEd25519))
	case m.Base58 != "":
		return inMember("publicKeyBase58", h.addMultibase(key, "z"+m.Base58, isEd25519))
	case m.Hex != "":
		return inMember("publicKeyHex", h.addMultibase(key, "f"+strings.TrimPrefix(m.Hex, "0x"), isEd25519))
	}
	return inMember("publicKeyPem", h.addPEM(key, []byte(m.PEM)))
}

// DIDDocument returns the history as /.well-known/did.json serves it on host.
// It leaves out retired keys: the format has no dates, and a reader that
// ignores assertionMethod would trust a stolen key forever.
func (h History) DIDDocument(host string) ([]byte, error) {
	doc := struct {
		Context        []string    `json:"@context"`
		ID             string      `json:"id"`
		Methods        []didMethod `json:"verificationMethod"`
		Authentication []string    `json:"authentication"`
		Assertion      []string    `json:"assertionMethod"`
	}{
		Context: []string{"https://www.w3.org/ns/did/v1", "https://w3id.org/security/suites/jws-2020/v1"},
		ID:      "did:web:" + strings.ReplaceAll(host, ":", "%3A"),
	}
	for _, key := range h.Keys {
		if !key.RetiredAt.IsZero() || slices.Contains(h.RetiredKeys, key.Public) {
			continue
		}
		id := doc.ID + "#" + cmp.Or(key.ID, key.Public.Fingerprint())
		public := &jwk{Type: "OKP", Curve: "Ed25519", X: encoding.EncodeToString(key.Public[:])}
		doc.Methods = append(doc.Methods, didMethod{ID: id, Type: "JsonWebKey2020", Controller: doc.ID, JWK: public})
		doc.Assertion = append(doc.Assertion, id)
	}
	doc.Authentication = doc.Assertion
	return jsonio.Marshal(doc, jsonio.Indented)
}
