package tsatest_test

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/digitorus/timestamp"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/testenv"
	"github.com/proofkit/proofkit/signature"
	"github.com/proofkit/proofkit/tsa"
	"github.com/proofkit/proofkit/tsa/internal/wire"
	"github.com/proofkit/proofkit/tsa/tsatest"
)

var sum = digest.Sum([]byte("stamped"))

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func serve(a *tsatest.Authority, method, contentType string, query []byte) *httptest.ResponseRecorder {
	r := httptest.NewRequest(method, "/", bytes.NewReader(query))
	r.Header.Set("Content-Type", contentType)
	w := httptest.NewRecorder()
	a.ServeHTTP(w, r)
	return w
}

func verify(token []byte, a *tsatest.Authority) (*tsa.Stamp, error) {
	return tsa.Verify(token, crypto.SHA256, sum[:], []tsa.Authority{a.Trust()})
}

func TestOpenSSLAcceptsTokens(t *testing.T) {
	program := testenv.Program(t, "openssl")
	rsaKey := must(rsa.GenerateKey(rand.Reader, 2048))
	for name, options := range map[string]tsatest.Options{
		"default":         {},
		"RSA signer":      {SignerKey: rsaKey},
		"P-384 under RSA": {RootKey: rsaKey, SignerKey: must(ecdsa.GenerateKey(elliptic.P384(), rand.Reader))},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			write := func(name string, data []byte) {
				if err := os.WriteFile(name, data, 0o600); err != nil {
					t.Fatal(err)
				}
			}
			openssl := func(args string) {
				if out, err := exec.Command(program, strings.Fields(args)...).CombinedOutput(); err != nil {
					t.Fatalf("openssl %s: %v\n%s", args, err, out)
				}
			}
			a := must(tsatest.New(options))
			for name, cert := range map[string]*x509.Certificate{"root.pem": a.Trust().Roots[0],
				"signer.pem": a.Trust().Certificates[0]} {
				write(name, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Raw}))
			}

			openssl("ts -query -data root.pem -sha512 -cert -out query")
			write("response", serve(a, http.MethodPost, wire.QueryType, must(os.ReadFile("query"))).Body.Bytes())
			openssl("ts -verify -queryfile query -in response -CAfile root.pem")

			write("response", must(a.Issue(sum, tsatest.TokenOptions{Time: time.Unix(1500000000, 250e6)})))
			openssl("ts -verify -digest " + sum.String() + " -in response -CAfile root.pem -untrusted signer.pem")
		})
	}
}

func TestCertificatesOnlyWhenAsked(t *testing.T) {
	a := must(tsatest.New(tsatest.Options{}))
	for asked, want := range map[bool]int{false: 0, true: 2} {
		query := must((&timestamp.Request{HashAlgorithm: crypto.SHA256, HashedMessage: sum[:],
			Certificates: asked}).Marshal())
		w := serve(a, http.MethodPost, wire.QueryType, query)
		if got := len(must(timestamp.ParseResponse(w.Body.Bytes())).Certificates); got != want ||
			w.Header().Get("Content-Type") != wire.ReplyType {
			t.Errorf("got %d certificates as %s, want %d", got, w.Header().Get("Content-Type"), want)
		}
	}
}

func TestBadQueries(t *testing.T) {
	a := must(tsatest.New(tsatest.Options{}))
	for want, w := range map[int]*httptest.ResponseRecorder{
		http.StatusMethodNotAllowed:     serve(a, http.MethodGet, wire.QueryType, nil),
		http.StatusUnsupportedMediaType: serve(a, http.MethodPost, "text/plain", nil),
		http.StatusBadRequest:           serve(a, http.MethodPost, wire.QueryType, make([]byte, 5000)),
	} {
		if w.Code != want {
			t.Errorf("got status %d, want %d", w.Code, want)
		}
	}
	oid := asn1.ObjectIdentifier{2, 999, 1}
	for want, request := range map[timestamp.FailureInfo]timestamp.Request{
		timestamp.BadDataFormat:    {HashAlgorithm: crypto.SHA256, HashedMessage: sum[:5]},
		timestamp.BadAlgorithm:     {HashAlgorithm: crypto.SHA1, HashedMessage: sum[:20]},
		timestamp.UnacceptedPolicy: {HashAlgorithm: crypto.SHA256, HashedMessage: sum[:], TSAPolicyOID: oid},
		timestamp.UnacceptedExtension: {HashAlgorithm: crypto.SHA256, HashedMessage: sum[:],
			ExtraExtensions: []pkix.Extension{{Id: oid}}},
	} {
		_, err := timestamp.ParseResponse(serve(a, http.MethodPost, wire.QueryType, must(request.Marshal())).Body.Bytes())
		if err == nil || !strings.Contains(err.Error(), want.String()) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func TestValidity(t *testing.T) {
	end := time.Date(2021, 1, 1, 0, 0, 0, 0, time.UTC)
	a := must(tsatest.New(tsatest.Options{Validity: signature.Window{RetiredAt: end}}))
	for at, want := range map[time.Time]error{end: nil, end.Add(time.Second): tsa.ErrOutsideWindow} {
		if _, err := verify(must(a.Issue(sum, tsatest.TokenOptions{Time: at})), a); !errors.Is(err, want) {
			t.Errorf("at %v: got %v, want %v", at, err, want)
		}
	}
}

func TestSaveAndLoad(t *testing.T) {
	a := must(tsatest.New(tsatest.Options{Name: "saved"}))
	saved := must(a.MarshalPEM())
	later := time.Date(2090, 1, 1, 0, 0, 0, 0, time.UTC)
	loaded := must(tsatest.Load(bytes.ReplaceAll(saved, []byte("\n"), []byte("\r\n")), func() time.Time { return later }))
	token := must(loaded.Issue(sum, tsatest.TokenOptions{}))
	for _, trusted := range []*tsatest.Authority{a, loaded} {
		if stamp, err := verify(token, trusted); err != nil || *stamp != (tsa.Stamp{Time: later, Authority: "saved"}) {
			t.Errorf("got %v, %v", stamp, err)
		}
	}

	otherKey, _ := pem.Decode(must(must(tsatest.New(tsatest.Options{})).MarshalPEM()))
	key, certs := pem.Decode(saved)
	for name, data := range map[string][]byte{
		"empty":        nil,
		"cut short":    saved[:len(saved)-40],
		"out of order": slices.Concat(certs, pem.EncodeToMemory(key)),
		"another key":  slices.Concat(pem.EncodeToMemory(otherKey), certs),
	} {
		if _, err := tsatest.Load(data, nil); err == nil {
			t.Errorf("%s: loaded", name)
		}
	}
}

func FuzzServeHTTP(f *testing.F) {
	a := must(tsatest.New(tsatest.Options{}))
	f.Add(must((&timestamp.Request{HashAlgorithm: crypto.SHA256, HashedMessage: sum[:], Certificates: true}).Marshal()))
	f.Add([]byte{0x30, 0x81})
	f.Fuzz(func(t *testing.T, query []byte) {
		w := serve(a, http.MethodPost, wire.QueryType, query)
		if _, err := asn1.Unmarshal(w.Body.Bytes(), new(wire.Response)); err != nil && len(query) <= 4<<10 {
			t.Errorf("status %d with no TimeStampResp: %v", w.Code, err)
		}
	})
}
