package signature

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/proofkit/proofkit/internal/jsonio"
)

type didMethod struct {
	ID         string `json:"id"`
	Type       string `json:"type"`
	Controller string `json:"controller"`
	Key        didJWK `json:"publicKeyJwk"`
}

type didJWK struct {
	Type  string `json:"kty"`
	Curve string `json:"crv"`
	X     string `json:"x"`
}

// didKeys returns the Ed25519 keys among methods, each named by the fragment of its id.
func didKeys(methods []didMethod) (History, error) {
	var h History
	for i, method := range methods {
		if method.Key.Type != "OKP" || method.Key.Curve != "Ed25519" {
			continue
		}
		public, err := ParsePublicKey(prefix + method.Key.X)
		if err != nil {
			return History{}, fmt.Errorf("verificationMethod.%d.publicKeyJwk.x: not 32 bytes in unpadded base64url", i)
		}
		_, id, _ := strings.Cut(method.ID, "#")
		h.Keys = append(h.Keys, Key{ID: id, Public: public})
	}
	return h, nil
}

// DIDDocument returns the history as /.well-known/did.json serves it on host.
// That format has no dates, so it leaves out retired keys: listed there, a
// stolen key would be good for ever.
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
		if !key.RetiredAt.IsZero() {
			continue
		}
		id := doc.ID + "#" + cmp.Or(key.ID, key.Public.Fingerprint())
		jwk := didJWK{"OKP", "Ed25519", encoding.EncodeToString(key.Public[:])}
		doc.Methods = append(doc.Methods, didMethod{id, "JsonWebKey2020", doc.ID, jwk})
		doc.Assertion = append(doc.Assertion, id)
	}
	doc.Authentication = doc.Assertion
	return jsonio.Marshal(doc, jsonio.Indented)
}
