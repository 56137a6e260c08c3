package tsa_test

import (
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/signature"
	"github.com/proofkit/proofkit/tsa"
	"github.com/proofkit/proofkit/tsa/internal/mint"
	"github.com/proofkit/proofkit/tsa/internal/wire"
)

var (
	stamped = digest.Sum([]byte("stamped"))
	genTime = time.Date(2020, 6, 1, 12, 0, 0, 0, time.UTC)
)

func year(y int) time.Time { return time.Date(y, 1, 1, 0, 0, 0, 0, time.UTC) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newKey() crypto.Signer { return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

// A party holds a certificate and its key.
type party struct {
	cert *x509.Certificate
	key  crypto.Signer
}

type edit = func(*x509.Certificate)

// certify makes a certificate for key that is valid in 2020 only. The zero party self-signs.
func (p party) certify(template x509.Certificate, key crypto.Signer, edits ...edit) party {
	template.NotBefore, template.NotAfter, template.BasicConstraintsValid = year(2020), year(2021), true
	for _, edit := range edits {
		edit(&template)
	}
	der := must(x509.CreateCertificate(rand.Reader, &template, cmp.Or(p.cert, &template), key.Public(),
		cmp.Or(p.key, key)))
	return party{must(x509.ParseCertificate(der)), key}
}

func (p party) caWithKey(name string, key crypto.Signer, edits ...edit) party {
	return p.certify(x509.Certificate{Subject: pkix.Name{CommonName: name}, IsCA: true,
		KeyUsage: x509.KeyUsageCertSign}, key, edits...)
}

func (p party) ca(name string, edits ...edit) party { return p.caWithKey(name, newKey(), edits...) }

func (p party) signerWithKey(key crypto.Signer, edits ...edit) party {
	return p.certify(x509.Certificate{
		Subject:         pkix.Name{CommonName: "signer"},
		ExtraExtensions: []pkix.Extension{mint.TimestampingOnly()},
	}, key, edits...)
}

func (p party) signer(edits ...edit) party { return p.signerWithKey(newKey(), edits...) }

func expired(c *x509.Certificate) { c.NotBefore, c.NotAfter = year(2010), year(2011) }

func certs(parties ...party) []*x509.Certificate {
	var list []*x509.Certificate
	for _, p := range parties {
		list = append(list, p.cert)
	}
	return list
}

// draft starts a token by p for stamped at genTime, with the certificates of bag.
func (p party) draft(bag ...party) *mint.Draft {
	d := must(mint.New(p.cert, p.key, wire.Imprint{Hash: wire.HashID(crypto.SHA256), Sum: stamped[:]}, genTime))
	d.Certificates = certs(bag...)
	return d
}

func (p party) token(bag ...party) []byte { return mint.Granted(must(p.draft(bag...).Sign())) }

// signedWith is token with a change made before signing.
func (p party) signedWith(change func(*mint.Draft), bag ...party) []byte {
	d := p.draft(bag...)
	change(d)
	return mint.Granted(must(d.Sign()))
}

// altered is token with a change made after signing.
func (p party) altered(change func(*wire.SignedData), bag ...party) []byte {
	token := must(p.draft(bag...).Sign())
	change(&token.Data)
	return mint.Granted(token)
}

func flipSignature(d *wire.SignedData) { d.Signers[0].Signature[20] ^= 1 }

func (p party) asRoot(held ...party) tsa.Authority {
	return tsa.Authority{Name: "trusted", Roots: certs(p), Certificates: certs(held...)}
}

func (p party) asRootKey() tsa.Authority {
	return tsa.Authority{Name: "trusted", RootKeys: []digest.Hash{digest.Sum(p.cert.RawSubjectPublicKeyInfo)}}
}

func (p party) asPin(window signature.Window) tsa.Authority {
	return tsa.Authority{Name: "trusted",
		Signers: []tsa.Signer{{Serial: p.cert.SerialNumber, Key: p.key.Public(), Window: window}}}
}

// outcome names the class of an error, followed by its text if it has no sentinel.
func outcome(err error) string {
	switch {
	case err == nil:
		return "pass"
	case errors.Is(err, tsa.ErrUnknownAuthority):
		return "unknown"
	case errors.Is(err, tsa.ErrUnsupported):
		return "unsupported" + strings.TrimPrefix(err.Error(), tsa.ErrUnsupported.Error())
	case errors.Is(err, tsa.ErrOtherHash):
		return "other hash"
	case errors.Is(err, tsa.ErrOutsideWindow):
		return "outside"
	}
	return "false: " + err.Error()
}

// expect verifies a token for stamped. Its outcome must start with want.
func expect(t *testing.T, name, want string, token []byte, trusted ...tsa.Authority) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		t.Helper()
		stamp, err := tsa.Verify(token, crypto.SHA256, stamped[:], trusted)
		if got := outcome(err); !strings.HasPrefix(got, want) {
			t.Fatalf("got %s (%v), want %s", got, err, want)
		}
		if err != nil && stamp != nil || err == nil && *stamp != (tsa.Stamp{Time: genTime, Authority: "trusted"}) {
			t.Errorf("got stamp %v with error %v", stamp, err)
		}
	})
}
