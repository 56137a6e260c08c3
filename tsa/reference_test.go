package tsa_test

import (
	"cmp"
	"crypto"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/digitorus/pkcs7"
	"github.com/digitorus/timestamp"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/testenv"
	"github.com/proofkit/proofkit/signature"
	"github.com/proofkit/proofkit/tsa"
)

func readJSON[T any](t testing.TB, name string) T {
	t.Helper()
	var v T
	if err := jsonio.Read(testenv.ReadShared(t, name), &v); err != nil {
		t.Fatal(err)
	}
	return v
}

func parsePEM(text []byte) []*x509.Certificate {
	var list []*x509.Certificate
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		list = append(list, must(x509.ParseCertificate(block.Bytes)))
	}
	return list
}

// readAuthorities reads a trust file without package trust, so that these tests stand alone.
func readAuthorities(t testing.TB, name string) []tsa.Authority {
	file := readJSON[struct {
		Authorities []struct {
			Name         string        `json:"name"`
			Roots        string        `json:"roots_pem"`
			RootKeys     []digest.Hash `json:"root_keys_sha256"`
			Certificates string        `json:"certificates_pem"`
			Signers      []struct {
				Serial    string    `json:"serial"`
				Key       string    `json:"public_pem"`
				ValidFrom time.Time `json:"valid_from"`
				RetiredAt time.Time `json:"retired_at"`
			} `json:"signers"`
		} `json:"timestamp_authorities"`
	}](t, name)
	var list []tsa.Authority
	for _, a := range file.Authorities {
		authority := tsa.Authority{Name: a.Name, Roots: parsePEM([]byte(a.Roots)), RootKeys: a.RootKeys,
			Certificates: parsePEM([]byte(a.Certificates))}
		for _, s := range a.Signers {
			serial, _ := new(big.Int).SetString(s.Serial, 16)
			block, _ := pem.Decode([]byte(s.Key))
			window := signature.Window{ValidFrom: s.ValidFrom, RetiredAt: s.RetiredAt}
			authority.Signers = append(authority.Signers,
				tsa.Signer{Serial: serial, Key: must(x509.ParsePKIXPublicKey(block.Bytes)), Window: window})
		}
		list = append(list, authority)
	}
	return list
}

// A realToken is one that a public authority issued.
type realToken struct {
	Name     string    `json:"name"`
	File     string    `json:"file"`
	Hash     string    `json:"hash"`
	Imprint  string    `json:"imprint"`
	Time     time.Time `json:"gen_time"`
	Embedded int       `json:"embedded_certificates"`

	der, sum []byte
	hash     crypto.Hash
	own      []tsa.Authority
}

func realTokens(t testing.TB) []realToken {
	tokens := readJSON[[]realToken](t, "data/tsa/index.json")
	if len(tokens) == 0 {
		t.Fatal("no tokens")
	}
	for i := range tokens {
		r := &tokens[i]
		dir := "data/tsa/" + r.Name + "/"
		r.der, r.sum = testenv.ReadShared(t, dir+r.File), must(hex.DecodeString(r.Imprint))
		r.hash = map[string]crypto.Hash{"sha256": crypto.SHA256, "sha384": crypto.SHA384}[r.Hash]
		r.own = []tsa.Authority{{Name: "own", Roots: parsePEM(testenv.ReadShared(t, dir+"roots.pem"))}}
		if r.Embedded == 0 {
			r.own[0].Certificates = parsePEM(testenv.ReadShared(t, dir+"untrusted.pem"))
		}
	}
	return tokens
}

func TestRealTokens(t *testing.T) {
	pins, rootKeys := readAuthorities(t, "data/pins.json"), readAuthorities(t, "data/pins.json")
	for i := range rootKeys {
		rootKeys[i].Signers = nil
	}
	for _, r := range realTokens(t) {
		t.Run(r.Name, func(t *testing.T) {
			check := func(trusted []tsa.Authority, want string) {
				t.Helper()
				stamp, err := tsa.Verify(r.der, r.hash, r.sum, trusted)
				if want == "" && outcome(err) != "unknown" || want != "" &&
					(err != nil || *stamp != tsa.Stamp{Time: r.Time, Authority: want}) {
					t.Errorf("got %v, %v; want authority %q", stamp, err, want)
				}
			}
			vendor, _, _ := strings.Cut(r.Name, "-")
			pinned := map[string]string{"freetsa": "freetsa.org", "digicert": "digicert.com",
				"sectigo": "sectigo.com"}[vendor]
			check(r.own, "own")
			check(nil, "")
			check(pins, pinned)
			if r.Embedded == 0 {
				pinned = ""
			}
			check(rootKeys, pinned)

			r.der[len(r.der)-1] ^= 1
			if _, err := tsa.Verify(r.der, r.hash, r.sum, r.own); outcome(err) != badSignature {
				t.Errorf("with its signature flipped: got %v", err)
			}
		})
	}
	expect(t, "rejection", "false: the authority did not grant it",
		testenv.ReadShared(t, "data/tsa/rejection/response.tsr"))
}

func TestTokensOfProofs(t *testing.T) {
	ran := 0
	for _, c := range readJSON[[]struct {
		Name   string            `json:"name"`
		Args   []string          `json:"args"`
		Checks map[string]string `json:"checks"`
	}](t, "cases/expected.json") {
		if !strings.HasPrefix(c.Name, "token-") && !strings.HasPrefix(c.Name, "real-3.1") {
			continue
		}
		ran++
		trustFile := "data/pins.json"
		if c.Args[0] == "--trust" {
			trustFile = "cases/" + c.Args[1]
		}
		proof := readJSON[struct {
			Anchor struct {
				Root digest.Hash `json:"root"`
			} `json:"batch_anchor"`
			Timestamp struct {
				Token []byte `json:"tsr_base64"`
			} `json:"timestamp_authority"`
		}](t, "cases/"+c.Args[len(c.Args)-1])
		sum := digest.Sum(proof.Anchor.Root[:])
		_, err := tsa.Verify(proof.Timestamp.Token, crypto.SHA256, sum[:], readAuthorities(t, trustFile))
		class, _, _ := strings.Cut(outcome(err), ":")
		got := cmp.Or(map[string]string{"pass": "pass", "unknown": "unavailable", "unsupported": "unavailable"}[class],
			"fail")
		t.Logf("%s: %v", c.Name, err)
		if want := c.Checks["timestamp"]; got != want {
			t.Errorf("%s: got %s, want %s", c.Name, got, want)
		}
	}
	if ran == 0 {
		t.Fatal("no cases")
	}
}

// BenchmarkVerify sets Verify beside the libraries called in order, which check less.
func BenchmarkVerify(b *testing.B) {
	for _, r := range realTokens(b) {
		b.Run(r.Name+"/tsa", func(b *testing.B) {
			for b.Loop() {
				must(tsa.Verify(r.der, r.hash, r.sum, r.own))
			}
		})
		b.Run(r.Name+"/libraries", func(b *testing.B) {
			parse := timestamp.ParseResponse
			if r.File == "token.der" {
				parse = timestamp.Parse
			}
			roots := x509.NewCertPool()
			roots.AddCert(r.own[0].Roots[0])
			for b.Loop() {
				parsed := must(parse(r.der))
				signed := must(pkcs7.Parse(parsed.RawToken))
				signed.Certificates = append(signed.Certificates, r.own[0].Certificates...)
				if err := signed.VerifyWithChainAtTime(roots, parsed.Time); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
