package signature

import (
	"crypto"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sigstore/sigstore/pkg/cryptoutils"
	"golang.org/x/crypto/ssh"
	"golang.org/x/text/encoding/unicode"
)

// The key of the first example in the did:key specification, in both of the spellings that it gives.
const (
	exampleMultikey = "z6MkiTBz1ymuepAQ4HEHYSF1H8quG5GLVVQR3djdX3mDooWp"
	exampleBase58   = "4zvwRjXUKGfvwnParsHAS3HuSVzV5cA4McphgmoCtajS"
	p256Multikey    = "zDnaerDaTF5BXEavCrfRZEk316dpbLsfPDZ3WJ5hRTPFU2169"
)

func pemOf(key crypto.PublicKey) string { return string(must(cryptoutils.MarshalPublicKeyToPEM(key))) }

func sshOf(key crypto.PublicKey) string {
	return string(ssh.MarshalAuthorizedKey(must(ssh.NewPublicKey(key))))
}

func jwkOf(key PublicKey) string {
	return fmt.Sprintf(`{"kty":"OKP","crv":"Ed25519","kid":"thumbprint","x":%q}`, encoding.EncodeToString(key[:]))
}

// didOf returns a did.json with the members of one method, which is in use.
func didOf(members string, args ...any) string {
	return `{"id":"did:web:a","assertionMethod":["#k"],"verificationMethod":[{"id":"did:web:a#k",` +
		fmt.Sprintf(members, args...) + `}]}`
}

// unknownPEM is a well-formed public key of a type that Go does not know.
func unknownPEM() string {
	der := must(hex.DecodeString("300d300706052b0601037f03020000"))
	return string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}))
}

// publishedForms returns the key with the zero seed, which the did:key example uses, in each form.
func publishedForms() map[string]string {
	key := public(0)
	native := ed25519.PublicKey(key[:])
	other := p256().Public()
	const ecJWK = `{"kty":"EC","crv":"P-256","x":"AA","y":"AA"}`
	multibase64 := "u" + base64.RawURLEncoding.EncodeToString(append([]byte{0xed, 1}, key[:]...))
	return map[string]string{
		"bare":             key.String(),
		"bare, as from jq": fmt.Sprintf("# ours\n\n%q\n", key),
		"did:key":          "did:key:" + p256Multikey + "\ndid:key:" + exampleMultikey + "#" + exampleMultikey + "\n",
		"OpenSSH":          sshOf(other) + strings.TrimSpace(sshOf(native)) + " ops at a.example\n",
		"PEM":              "Our keys:\n" + pemOf(other) + unknownPEM() + pemOf(native),
		"JWK":              jwkOf(key),
		"JWK set":          `{"keys":[` + ecJWK + `,{"kty":"RSA","n":"AA","e":"AQAB"},` + jwkOf(key) + `]}`,
		"history":          fmt.Sprintf(`{"pubkey":"new:AA","keys":[{"type":"new"},{"public":%q}]}`, key),
		"Multikey":         didOf(`"type":"Multikey","publicKeyMultibase":%q`, exampleMultikey),
		"Multikey, base64": didOf(`"type":"Multikey","publicKeyMultibase":%q`, multibase64),
		"2020":             didOf(`"type":"Ed25519VerificationKey2020","publicKeyMultibase":%q`, exampleMultikey),
		"2020, no prefix":  didOf(`"type":"Ed25519VerificationKey2020","publicKeyMultibase":"z%s"`, exampleBase58),
		"base58":           didOf(`"type":"Ed25519VerificationKey2018","publicKeyBase58":%q`, exampleBase58),
		"hex":              didOf(`"type":"Ed25519VerificationKey2018","publicKeyHex":"%x"`, key[:]),
		"PEM in a did":     didOf(`"type":"Ed25519VerificationKey2018","publicKeyPem":%q`, pemOf(native)),
		"embedded, beside other types": `{"assertionMethod":[{"publicKeyJwk":` + ecJWK + `},` +
			`{"type":"Multikey","publicKeyMultibase":"` + p256Multikey + `"},` +
			`{"type":"X25519KeyAgreementKey2019","publicKeyBase58":"` + exampleBase58 + `"},` +
			`{"type":"EcdsaSecp256k1RecoveryMethod2020"},{"publicKeyJwk":` + jwkOf(key) + `}]}`,
	}
}

func TestPublishedForms(t *testing.T) {
	utf16 := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder()
	for name, text := range publishedForms() {
		windows := strings.ReplaceAll(text, "\n", "\r\n")
		for _, saved := range []string{text, "\ufeff" + windows, must(utf16.String(windows))} {
			got, err := ParseHistory([]byte(saved))
			if err != nil || !slices.Equal(got.Keys, []Key{{Public: public(0)}}) || len(got.RekorKeys) > 0 {
				t.Errorf("%s: got %v, %v", name, got, err)
			}
		}
	}
}

func TestBase58KeepsLeadingZeros(t *testing.T) {
	if got := must(decodeBase58("1121")); !slices.Equal(got, []byte{0, 0, 58}) {
		t.Errorf("got %v", got)
	}
}

func TestAPrivateKeyIsRefusedAndNotQuoted(t *testing.T) {
	key := private(0)
	pkcs8 := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))}))
	privateJWK := strings.Replace(jwkOf(public(0)), "{", `{"d":"AAAAAAAA",`, 1)
	multibase := "u" + base64.RawURLEncoding.EncodeToString(append([]byte{0x80, 0x26}, key.Seed()...))
	for name, text := range map[string]string{
		"PKCS #8":             pkcs8,
		"with its public key": pemOf(key.Public()) + pkcs8,
		"OpenSSH":             string(pem.EncodeToMemory(must(ssh.MarshalPrivateKey(key, "")))),
		"PuTTY":               "PuTTY-User-Key-File-3: ssh-ed25519\nEncryption: none\n",
		"JWK":                 privateJWK,
		"JWK set":             `{"keys":[` + privateJWK + `]}`,
		"JWK in a did":        didOf(`"publicKeyJwk":%s`, privateJWK),
		"private Multikey":    didOf(`"type":"Multikey","publicKeyMultibase":%q`, multibase),
		"secretKeyMultibase":  didOf(`"publicKeyMultibase":%q,"secretKeyMultibase":%q`, exampleMultikey, multibase),
	} {
		_, err := ParseHistory([]byte(text))
		if err == nil || !strings.Contains(err.Error(), "private key") || strings.Contains(err.Error(), "AAAA") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestOnlyAssertionMethodsAreInUse(t *testing.T) {
	method := func(id string, n byte) string {
		return fmt.Sprintf(`{"id":%q,"publicKeyJwk":%s}`, id, jwkOf(public(n)))
	}
	methods := method("did:web:a#one", 1) + "," + method("#two", 2) + "," + method("#two-for-login", 2)
	const none = "none of its Ed25519 keys is listed in assertionMethod"
	for member, want := range map[string]string{
		`"assertionMethod":["did:web:a#one"]`:                  "[one] 1 retired",
		`"assertionMethod":["#one"]`:                           "[one] 1 retired",
		`"assertionMethod":["did:web:a#two"]`:                  "[two] 1 retired",
		`"assertionMethod":["#two","#one","#gone"]`:            "[one two] 0 retired",
		`"assertionMethod":[` + method("#three", 3) + `]`:      "[three] 2 retired",
		`"assertionMethod":["did:web:b#one"]`:                  none,
		`"assertionMethod":[]`:                                 none,
		`"authentication":["#one",` + method("#four", 4) + `]`: none,
		`"assertionMethod":[1]`:                                "assertionMethod.0: not a reference",
	} {
		h, err := ParseHistory([]byte(`{"id":"did:web:a","verificationMethod":[` + methods + `],` + member + `}`))
		var ids []string
		for _, key := range h.Keys {
			ids = append(ids, key.ID)
		}
		if got := fmt.Sprint(ids, " ", len(h.RetiredKeys), " retired ", err); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", member, got, want)
		}
	}
}

func TestAMethodEndsWhenItExpiresOrIsRevoked(t *testing.T) {
	text := didOf(`"publicKeyJwk":%s,"expires":"2026-01-09T00:00:00Z","revoked":"2026-01-05T00:00:00Z"`, jwkOf(public(1)))
	if got := must(ParseHistory([]byte(text))).Keys[0].Window; got != days(0, 5) {
		t.Errorf("got %v", got)
	}
}

func TestRekorKeysOfOtherTypes(t *testing.T) {
	parse := func(pems ...any) (History, error) {
		return ParseHistory(fmt.Appendf(nil, `{"pubkey":%q,"rekor_pubkey":%q,"rekor_keys":[{"public_pem":%q}]}`,
			append([]any{public(1)}, pems...)...))
	}
	if h, err := parse(unknownPEM(), pemOf(p256().Public())); err != nil || len(h.RekorKeys) != 1 {
		t.Errorf("got %v, %v", h.RekorKeys, err)
	}
	if _, err := parse(unknownPEM(), unknownPEM()); err == nil || !strings.Contains(err.Error(), "supported type") {
		t.Errorf("with no usable Rekor key: %v", err)
	}
}

func badHistories() map[string]string {
	return map[string]string{
		``:                                    "empty",
		"// ours\n{\"a\":\"-----BEGIN\"}":     "not JSON",
		`<!doctype html>`:                     "HTML page",
		`{"error":{"code":"not_found"}}`:      "no Ed25519 key",
		`{"pubkey":"ed25519:AAAA"}`:           "pubkey: not",
		`{"keys":[{"kid":"a"}]}`:              "keys.0.public: is missing",
		`{"keys":[null]}`:                     "keys.0.public: is missing",
		`{"keys":[{"retired_at":"1/2/26"}]}`:  "keys.0.retired_at: not a time",
		`{"rekor_keys":[{}]}`:                 "rekor_keys.0.public_pem: is missing",
		`{"rekor_keys":[{"public_pem":"x"}]}`: "rekor_keys.0.public_pem: not one PEM block",

		didOf(`"publicKeyJwk":{"kty":"OKP","crv":"Ed25519","x":"AA"}`):  "verificationMethod.0.publicKeyJwk.x",
		didOf(`"publicKeyJwk":{"kty":"OKP","crv":"X25519"}`):            "no Ed25519 key",
		didOf(`"publicKeyJwk":{"kty":"EC","crv":"Ed25519"}`):            "no Ed25519 key",
		didOf(`"publicKeyMultibase":"z0"`):                              "publicKeyMultibase: not base58",
		didOf(`"publicKeyMultibase":"?"`):                               "not multibase",
		didOf(`"type":"Ed25519","publicKeyMultibase":%q`, p256Multikey): "not the Ed25519 key that its type says",

		pemOf(p256().Public()):      "no Ed25519 key",
		pemOf(p256().Public())[:80]: "not whole PEM blocks",
		sshOf(p256().Public()):      "no Ed25519 key",
		"ssh-ed25519 AAAA":          "line 1: what follows ssh-ed25519",
		"\ned25519:AAAA":            "line 2: not",
		"did:key:":                  "not the length",
		"Not Found":                 "line 1: not JSON, PEM",
	}
}

func TestParseHistoryRefuses(t *testing.T) {
	for text, want := range badHistories() {
		if _, err := ParseHistory([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
