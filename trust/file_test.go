package trust_test

import (
	"bytes"
	"crypto"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/proofkit/proofkit/commit/digest"
	pt "github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/internal/testenv"
	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/rekor"
	"github.com/proofkit/proofkit/trust"
	"github.com/proofkit/proofkit/tsa"
)

func must[T any](value T, err error) T { return pt.Must(value, err) }

func text(t trust.Trust) string { return string(must(t.MarshalJSON())) }

// everything returns a trust with each member that a file can have.
func everything() trust.Trust {
	t := pt.NewWorld().Trust()
	builtIn := trust.Trust{}.Effective()
	t.Authorities[0].Window = pt.Until(9)
	t.Issuers[0].Keys[0].RetiredAt = pt.Until(9).RetiredAt.Add(-1)
	return trust.Trust{
		Issuers:     append(t.Issuers, builtIn.Issuers...),
		Authorities: append(t.Authorities, builtIn.Authorities...),
		Logs:        append(t.Logs, builtIn.Logs...),
	}
}

func TestRoundTrip(t *testing.T) {
	sameCertificate := cmp.Comparer((*x509.Certificate).Equal)
	sameSigner := cmp.Comparer(func(a, b tsa.Signer) bool {
		return a.Serial.Cmp(b.Serial) == 0 && a.Window == b.Window && same(a.Key, b.Key)
	})
	isECDSA := func(p cmp.Path) bool { return p.Last().Type().String() == "*ecdsa.PublicKey" }
	sameKey := cmp.FilterPath(isECDSA, cmp.Comparer(func(a, b any) bool { return same(a, b) }))
	for name, want := range map[string]trust.Trust{
		"everything": everything(),
		"built in":   {},
		"nobody":     {Issuers: []trust.Issuer{}, Authorities: []tsa.Authority{}, Logs: []rekor.Log{}},
	} {
		var got trust.Trust
		if err := json.Unmarshal(must(json.Marshal(want)), &got); err != nil {
			t.Fatal(name, err)
		}
		if diff := cmp.Diff(want, got, sameCertificate, sameSigner, sameKey); diff != "" {
			t.Error(name, diff)
		}
	}
}

func same(a, b crypto.PublicKey) bool {
	return bytes.Equal(must(x509.MarshalPKIXPublicKey(a)), must(x509.MarshalPKIXPublicKey(b)))
}

func TestSectionsReplaceOrStay(t *testing.T) {
	for file, want := range map[string]string{
		`{}`: "1 3 1", `{"issuers":[]}`: "0 3 1", `{"timestamp_authorities":[]}`: "1 0 1", `{"logs":[]}`: "1 3 0",
		"\ufeff{\r\n\"logs\": null, \"other\": null}\r\n":               "1 3 1",
		`{"_doc":"a","$schema":"b","comment":"c","note":"d"}`:           "1 3 1",
		`{"mediaType":"application/vnd.dev.sigstore.trustedroot+json"}`: "1 0 0",
	} {
		got := must(trust.Parse([]byte(file))).Effective()
		if counts := fmt.Sprint(len(got.Issuers), len(got.Authorities), len(got.Logs)); counts != want {
			t.Errorf("%s: got %s, want %s", file, counts, want)
		}
	}
}

const sigstoreHead = `{"mediaType":"application/vnd.dev.sigstore.trustedroot+json;version=0.1",`

var badFiles = map[string]string{
	``:                      "empty",
	`<html>`:                "HTML page",
	`[]`:                    "is an array",
	`{"log":[]}`:            `"log" is not a section`,
	`{"pubkey":"x"}`:        "added as an issuer",
	`{"logs":[],"logs":[]}`: "twice",
	`{"logs":{}}`:           "logs: is an object, want an array",
	`{"logs":[{}]}`:         "logs.0: public_pem is missing",
	`{"issuers":[{}]}`:      "issuers.0: name is missing",
	`{"issuers":[{"name":"a","url":"http://issuer.test"}]}`:                "must be https",
	`{"issuers":[{"name":"a","keys":[{"public":"` + identityKey + `"}]}]}`: "small order",

	`{"timestamp_authorities":[{}]}`:                                       "timestamp_authorities.0: name is missing",
	`{"timestamp_authorities":[{"name":"a","roots_pem":"x"}]}`:             "roots_pem: not whole PEM",
	`{"timestamp_authorities":[{"name":"a","root_keys_sha256":["00"]}]}`:   "root_keys_sha256.0: not a SHA-256",
	`{"timestamp_authorities":[{"name":"a","signers":[{"serial":"x"}]}]}`:  "signers.0: serial is not",
	`{"timestamp_authorities":[{"name":"a","signers":[{"serial":"1f"}]}]}`: "signers.0: public_pem is missing",

	"-----BEGIN PUBLIC KEY-----":                                           "this is PEM",
	`{"signed":{},"signatures":[]}`:                                        "TUF metadata",
	`{"mediaType":"application/vnd.dev.sigstore.signingconfig.v0.2+json"}`: "no trusted root in it",
	sigstoreHead + `"tlogs":[`:                                             "breaks off",
	sigstoreHead + `"tlogs":1}`:                                            "tlogs: is a number",
	sigstoreHead + `"tlogs":[{}]}`:                                         "tlogs.0.publicKey.rawBytes: not a public key",
	sigstoreHead + `"timestampAuthorities":[{}]}`:                          "certChain is empty",

	sigstoreHead + `"timestampAuthorities":[{"certChain":{"certificates":[{}]}}]}`: "x509",
}

const identityKey = "ed25519:AQAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"

func TestParseRefuses(t *testing.T) {
	for file, want := range badFiles {
		if _, err := trust.Parse([]byte(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", file, err, want)
		}
	}
}

// trustedRoot returns a file in Sigstore's format for the world's witnesses and an Ed25519 log.
func trustedRoot(w *pt.World, uri, commonName string) []byte {
	encode := base64.StdEncoding.EncodeToString
	key := func(key crypto.PublicKey) string { return encode(must(x509.MarshalPKIXPublicKey(key))) }
	authority := w.Authority.Trust()
	return fmt.Appendf(nil, sigstoreHead+`"tlogs":[
		{"baseUrl":"https://v1.test","publicKey":{"rawBytes":%q,"validFor":{"end":"2026-01-09T00:00:00Z"}}},
		{"baseUrl":"https://v2.test","publicKey":{"rawBytes":%q}}],
		"timestampAuthorities":[{"uri":%q,"subject":{"commonName":%q},"validFor":{"end":"2026-01-08T00:00:00Z"},
		"certChain":{"certificates":[{"rawBytes":%q},{"rawBytes":%q}]}}]}`,
		key(w.Log.Trust().Key), key(w.Key.Public()), uri, commonName,
		encode(authority.Certificates[0].Raw), encode(authority.Roots[0].Raw))
}

func TestTrustedRoot(t *testing.T) {
	w := pt.NewWorld()
	for _, test := range [][3]string{
		{"https://tsa.test/api", "cn", "tsa.test"},
		{"", "cn", "cn"},
		{":", "", "unnamed authority"},
	} {
		got := must(trust.Parse(trustedRoot(w, test[0], test[1])))
		authority := got.Authorities[0]
		if got.Issuers != nil || authority.Name != test[2] || authority.Window != pt.Until(8) ||
			len(authority.Certificates) != 1 || len(authority.Roots) != 1 ||
			!authority.Roots[0].Equal(w.Authority.Trust().Roots[0]) {
			t.Errorf("%q: got %s", test, text(got))
		}
		v1, v2 := got.Logs[0], got.Logs[1]
		if v1.URL != "https://v1.test" || v1.Window != pt.Until(9) || !same(v1.Key, w.Log.Trust().Key) || v2.URL != "" {
			t.Errorf("the logs are %v", got.Logs)
		}
	}
}

func TestBuiltInTrustIsThePublishedOne(t *testing.T) {
	builtIn := trust.Trust{}.Effective()
	if diff := cmp.Diff(text(must(trust.Parse(testenv.ReadShared(t, "data/pins.json")))), text(builtIn)); diff != "" {
		t.Error(diff)
	}
	published := must(trust.ParseIssuer("", testenv.ReadShared(t, "data/arkforge/published_keys.json")))
	if !bytes.Equal(must(published.PubkeyDocument()), must(builtIn.Issuers[0].PubkeyDocument())) {
		t.Error("the built-in keys are not those that ArkForge publishes")
	}
}

func TestReferenceTrustFile(t *testing.T) {
	got := must(trust.Parse(testenv.ReadShared(t, "cases/trust.json")))
	issuer, a := got.Issuers[0], got.Authorities
	if len(issuer.Keys) != 6 || issuer.Keys[1].RetiredAt != time.Date(2026, 10, 4, 12, 0, 0, 0, time.UTC) ||
		issuer.RekorKeys[0].ValidFrom != time.Date(2026, 3, 3, 0, 0, 0, 0, time.UTC) || got.Logs[1].RetiredAt.IsZero() ||
		len(a[0].Roots) == 0 || len(a[0].Certificates) == 0 || len(a[1].RootKeys) != 1 || len(a[2].Signers) != 1 {
		t.Errorf("got %s", text(got))
	}
}

func TestSigstoresTrustedRoot(t *testing.T) {
	root := must(trust.Parse(testenv.ReadShared(t, "data/trust/trusted_root.json")))
	builtIn := trust.Trust{}.Effective()
	_, v2 := root.Logs[1].Key.(ed25519.PublicKey)
	if !v2 || text(trust.Trust{Logs: root.Logs[:1]}) != text(trust.Trust{Logs: builtIn.Logs}) {
		t.Errorf("the logs are %v", root.Logs)
	}
	token := testenv.ReadShared(t, "data/tsa/sigstore-nocert/response.tsr")
	sum := digest.Sum(testenv.ReadShared(t, "data/tsa/sigstore-nocert/message.bin"))
	want := tsa.Stamp{Time: time.Date(2025, 12, 18, 17, 4, 39, 0, time.UTC), Authority: "timestamp.sigstore.dev"}
	for _, trusted := range []trust.Trust{root, must(trust.Parse([]byte(text(root))))} {
		if stamp, err := tsa.Verify(token, crypto.SHA256, sum[:], trusted.Authorities); err != nil || *stamp != want {
			t.Errorf("got %v, %v", stamp, err)
		}
	}
	if _, err := tsa.Verify(token, crypto.SHA256, sum[:], builtIn.Authorities); !errors.Is(err, tsa.ErrUnknownAuthority) {
		t.Errorf("under the built-in trust: %v", err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(text(everything())))
	f.Add(trustedRoot(pt.NewWorld(), "https://tsa.test", ""))
	for file := range badFiles {
		f.Add([]byte(file))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		parsed, err := trust.Parse(data)
		if err != nil {
			return
		}
		must(proof.NewKeyring(parsed, true, nil))
		// The first writing may replace a lone surrogate in a name.
		once := text(must(trust.Parse([]byte(text(parsed)))))
		if twice := text(must(trust.Parse([]byte(once)))); twice != once {
			t.Errorf("%s became %s", once, twice)
		}
	})
}
