package tsa_test

import (
	"bytes"
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"math/big"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/proofkit/proofkit/signature"
	"github.com/proofkit/proofkit/tsa"
	"github.com/proofkit/proofkit/tsa/internal/mint"
	"github.com/proofkit/proofkit/tsa/internal/wire"
)

const (
	badSignature = "false: its signature does not verify"
	badUsage     = "false: its signer's certificate does not have timestamping"
)

var (
	self    party // signs its own certificates
	always  = signature.Window{}
	retired = signature.Window{RetiredAt: genTime.Add(-1)}

	unknownAlgorithm = pkix.AlgorithmIdentifier{Algorithm: asn1.ObjectIdentifier{2, 999}}
)

func usages(critical bool, oids ...asn1.ObjectIdentifier) edit {
	return func(c *x509.Certificate) {
		c.ExtraExtensions = []pkix.Extension{{Id: wire.OIDExtKeyUsage, Critical: critical,
			Value: mint.Value(oids).FullBytes}}
	}
}

func noUsage(c *x509.Certificate) { c.ExtraExtensions = nil }

func TestSignatureIsAlwaysChecked(t *testing.T) {
	root := self.ca("root")
	signer := root.signer()
	expect(t, "held certificate", "pass", signer.token(), root.asRoot(signer))
	expect(t, "held certificate, flipped", badSignature, signer.altered(flipSignature), root.asRoot(signer))
	expect(t, "pin", "pass", signer.token(), signer.asPin(always))
	expect(t, "pin, flipped", badSignature, signer.altered(flipSignature), signer.asPin(always))
	expect(t, "embedded certificate", "pass", signer.token(signer), root.asRoot())
	expect(t, "embedded certificate, flipped", badSignature, signer.altered(flipSignature, signer), root.asRoot())
	expect(t, "no trust, flipped", badSignature, signer.altered(flipSignature, signer))
	expect(t, "no certificate anywhere", "unknown", signer.token(), root.asRoot())
	expect(t, "held certificate without a root", "unknown", signer.token(),
		tsa.Authority{Certificates: certs(signer, root)})

	backdate := func(d *wire.SignedData) {
		d.Content.Bytes = []byte(strings.Replace(string(d.Content.Bytes), "20200601", "20200501", 1))
	}
	expect(t, "time edited", "false: its content is not what", signer.altered(backdate), signer.asPin(always))
	expect(t, "time edited, no trust", "false: its content is not what", signer.altered(backdate))
}

func TestImprint(t *testing.T) {
	signer := self.signer()
	other := signer.signedWith(func(d *mint.Draft) { d.Info.Imprint.Sum = make([]byte, 32) })
	expect(t, "another hash", "other hash", other, signer.asPin(always))
	expect(t, "another hash, no trust", "other hash", other)
	expect(t, "another function", "other hash",
		signer.signedWith(func(d *mint.Draft) { d.Info.Imprint.Hash = wire.HashID(crypto.SHA512) }), signer.asPin(always))

	weak := signer.signedWith(func(d *mint.Draft) {
		d.Info.Imprint = wire.Imprint{Hash: wire.HashID(crypto.SHA1), Sum: stamped[:20]}
	})
	if _, err := tsa.Verify(weak, crypto.SHA1, stamped[:20], []tsa.Authority{signer.asPin(always)}); err == nil {
		t.Error("a SHA-1 imprint passed")
	}
	for _, hash := range []crypto.Hash{crypto.SHA384, crypto.SHA512} {
		sum := wire.Sum(hash, nil)
		token := signer.signedWith(func(d *mint.Draft) {
			d.Info.Imprint = wire.Imprint{Hash: wire.HashID(hash), Sum: sum}
		})
		if _, err := tsa.Verify(token, hash, sum, []tsa.Authority{signer.asPin(always)}); err != nil {
			t.Errorf("a %v imprint: %v", hash, err)
		}
	}
}

func TestACriticalExtensionLeavesATokenUndecided(t *testing.T) {
	signer := self.signer()
	name := asn1.RawValue{Class: asn1.ClassContextSpecific, IsCompound: true, Bytes: []byte("\x82\x03tsa")}
	for critical, want := range map[bool]string{false: "pass", true: "unsupported: it has a critical extension"} {
		for _, name := range []asn1.RawValue{{}, name} {
			token := signer.signedWith(func(d *mint.Draft) {
				d.Info.Name = name
				d.Info.Extensions = []wire.Extension{
					{ID: mint.Value(asn1.ObjectIdentifier{1, 2, 3}), Critical: critical, Value: mint.Value([]byte{5, 0})},
				}
			})
			expect(t, "an extension", want, token, signer.asPin(always))
		}
	}
}

func TestSignerCertificate(t *testing.T) {
	timestamping := asn1.ObjectIdentifier{1, 3, 6, 1, 5, 5, 7, 3, 8}
	serverAuth := asn1.ObjectIdentifier{1, 3, 6, 1, 5, 5, 7, 3, 1}
	root := self.ca("root")
	good := root.signer()
	for name, usage := range map[string]edit{
		"no usage":           noUsage,
		"usage not critical": usages(false, timestamping),
		"another usage":      usages(true, serverAuth),
		"a second usage":     usages(true, timestamping, serverAuth),
		"an unknown usage":   usages(true, timestamping, asn1.ObjectIdentifier{2, 999}),
	} {
		bad := root.signer(usage)
		expect(t, name+" behind a decoy", badUsage, bad.token(good, bad), root.asRoot())
		expect(t, name+" but pinned", "pass", bad.token(bad), bad.asPin(always))
	}
	stranger := self.signer(noUsage)
	expect(t, "self-signed with no usage", badUsage, stranger.token(stranger), root.asRoot())

	naming := func(oid asn1.ObjectIdentifier, hash crypto.Hash, named ...party) []byte {
		var value wire.SigningCertificate
		for _, p := range named {
			id := wire.CertID{Sum: wire.Sum(hash, p.cert.Raw)}
			if hash == crypto.SHA512 {
				id.Hash = wire.HashID(hash)
			}
			value.IDs = append(value.IDs, id)
		}
		return good.signedWith(func(d *mint.Draft) { d.Attributes[1] = mint.Attribute(oid, value) }, good)
	}
	const misnamed = "false: its signed attributes name"
	expect(t, "named first of two", "pass", naming(wire.OIDSigningCert, crypto.SHA1, good, root), root.asRoot())
	expect(t, "named by SHA-512", "pass", naming(wire.OIDSigningCertV2, crypto.SHA512, good), root.asRoot())
	expect(t, "named second", misnamed, naming(wire.OIDSigningCert, crypto.SHA1, root, good), root.asRoot())
	expect(t, "another named", misnamed, naming(wire.OIDSigningCertV2, crypto.SHA256, root), root.asRoot())
	expect(t, "another named but pinned", "pass", naming(wire.OIDSigningCertV2, crypto.SHA256, root), good.asPin(always))
	expect(t, "none named", misnamed, good.signedWith(func(d *mint.Draft) { d.Attributes = d.Attributes[:1] }, good),
		root.asRoot())

	expect(t, "named by an unknown hash", "unsupported: its certificate hash", good.signedWith(func(d *mint.Draft) {
		d.Attributes[1] = mint.Attribute(wire.OIDSigningCertV2,
			wire.SigningCertificate{IDs: []wire.CertID{{Hash: unknownAlgorithm, Sum: stamped[:]}}})
	}, good), root.asRoot())
	expect(t, "signer info of another certificate", "unknown", good.altered(func(d *wire.SignedData) {
		d.Signers[0].ID = root.signer().draft().Signer.ID
	}, good), root.asRoot())

	sameSerial := func(c *x509.Certificate) { c.SerialNumber = good.cert.SerialNumber }
	twin, namesake := root.signer(sameSerial), self.signer(sameSerial)
	expect(t, "decoy with the signer's serial", "pass", good.token(twin, good), root.asRoot())
	expect(t, "stranger with a pinned serial", "unknown", namesake.token(namesake), good.asPin(always))

	elsewhere := self.ca("elsewhere").signer(sameSerial)
	expect(t, "held certificate with a stranger's serial", "unknown", elsewhere.token(), root.asRoot(good))
	expect(t, "pin with no key", badSignature, good.token(), twin.asPin(always),
		tsa.Authority{Signers: []tsa.Signer{{Serial: good.cert.SerialNumber}}})

	keyed := root.signer(func(c *x509.Certificate) { c.SubjectKeyId = []byte("key") })
	byKeyID := keyed.signedWith(func(d *mint.Draft) {
		d.Signer.Version, d.Signer.ID = 3, asn1.RawValue{Class: asn1.ClassContextSpecific, Bytes: []byte("key")}
	})
	expect(t, "key identifier", "pass", byKeyID, root.asRoot(keyed))
	expect(t, "key identifier, pinned", "pass", byKeyID, good.asPin(always), keyed.asPin(always))
	expect(t, "key identifier of a stranger", "unknown", byKeyID, good.asPin(always))
	renewed := root.signerWithKey(keyed.key, func(c *x509.Certificate) { c.SubjectKeyId = []byte("key") })
	expect(t, "key identifier of a renewed certificate", "unknown", byKeyID, root.asRoot(renewed))
	expect(t, "another key identifier", "unknown", keyed.signedWith(func(d *mint.Draft) {
		d.Signer.Version, d.Signer.ID = 3, asn1.RawValue{Class: asn1.ClassContextSpecific, Bytes: []byte("other")}
	}), root.asRoot(keyed))
}

func TestChain(t *testing.T) {
	old := self.ca("old root")
	root := self.ca("root")
	cross := old.caWithKey("root", root.key)
	middle := root.ca("intermediate")
	signer := middle.signer()
	expect(t, "in order", "pass", signer.token(signer, middle, root), root.asRoot())
	expect(t, "shuffled", "pass", signer.token(root, signer, middle), root.asRoot())
	expect(t, "held intermediate", "pass", signer.token(signer), root.asRoot(middle))
	expect(t, "missing intermediate", "unknown", signer.token(signer), root.asRoot())
	expect(t, "through a cross-signed root", "pass", signer.token(cross, middle, signer), old.asRoot())
	expect(t, "to a cross-signed root", "pass", signer.token(cross, middle, signer), root.asRoot())
	expect(t, "past an expired copy of the root", "pass", signer.token(cross, middle, signer),
		tsa.Authority{Name: "trusted", Roots: certs(self.caWithKey("root", root.key, expired), old)})
	expect(t, "embedded root", "unknown", signer.token(signer, middle, root), self.ca("root").asRoot())
	expect(t, "beside a certificate of another kind", "pass", signer.altered(func(d *wire.SignedData) {
		d.Certificates = append(d.Certificates, asn1.RawValue{Class: asn1.ClassContextSpecific, Tag: 2, IsCompound: true})
	}, signer, middle), root.asRoot())

	rekeyed := root.ca("root")
	underRekeyed := rekeyed.signer()
	expect(t, "through the root's new key", "pass", underRekeyed.token(underRekeyed, rekeyed), root.asRoot())
	renamed := root.caWithKey("new name", root.key)
	underRenamed := renamed.signer()
	expect(t, "through the root's new name", "pass", underRenamed.token(underRenamed, renamed), root.asRoot())

	flat := self.ca("flat", func(c *x509.Certificate) { c.MaxPathLenZero = true })
	forbidden := flat.ca("intermediate")
	tooFar := forbidden.signer()
	expect(t, "beyond the root's path length", "unknown", tooFar.token(tooFar, forbidden), flat.asRoot())

	underLeaf := signer.signer(func(c *x509.Certificate) { c.Subject.CommonName = "under a leaf" })
	expect(t, "issued by a leaf", "unknown", underLeaf.token(underLeaf, signer, middle), root.asRoot())
	web := root.ca("web", func(c *x509.Certificate) { c.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth} })
	underWeb := web.signer()
	expect(t, "issued by a CA for servers", "unknown", underWeb.token(underWeb, web), root.asRoot())
}

func TestRootKeys(t *testing.T) {
	root := self.ca("root")
	signer := root.signer()
	attacker := self.ca("root")
	forger := attacker.signer()
	expect(t, "self-signed", "pass", signer.token(signer, root), root.asRootKey())
	expect(t, "cross-signed", "pass", signer.token(signer, self.ca("other").caWithKey("root", root.key)),
		root.asRootKey())
	expect(t, "its dates are ignored", "pass", signer.token(signer, attacker.caWithKey("root", root.key, expired)),
		root.asRootKey())
	expect(t, "absent", "unknown", signer.token(signer), root.asRootKey())
	expect(t, "beside a root of the same name", "unknown", forger.token(forger, attacker, root), root.asRootKey())
	expect(t, "certified by the attacker", "unknown",
		forger.token(forger, attacker, attacker.caWithKey("root", root.key)), root.asRootKey())

	posing := party{attacker.signerWithKey(root.key).cert, attacker.key}
	expect(t, "posing as the signer", badSignature, posing.token(posing), root.asRootKey())
	lone := self.signer()
	expect(t, "really the signer", "pass", lone.token(lone), lone.asRootKey())
}

func TestSystemStoreIsNoRoot(t *testing.T) {
	root := self.ca("root")
	signer := root.signer()
	store := filepath.Join(t.TempDir(), "roots.pem")
	if err := os.WriteFile(store, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.cert.Raw}),
		0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("SSL_CERT_FILE", store)
	token := signer.token(signer, root)
	expect(t, "no authority", "unknown", token)
	expect(t, "empty authority", "unknown", token, tsa.Authority{Signers: []tsa.Signer{{}}})
	expect(t, "another root", "unknown", token, self.ca("root").asRoot())
}

func TestWindows(t *testing.T) {
	root := self.ca("root")
	signer, late := root.signer(), root.signer(expired)
	early := root.signer(func(c *x509.Certificate) { c.NotBefore = genTime.AddDate(0, 0, 1) })
	expect(t, "expired since", "pass", signer.token(signer), root.asRoot())
	expect(t, "expired before", "outside", late.token(late), root.asRoot())
	expect(t, "not yet valid", "outside", early.token(early), root.asRoot())
	expect(t, "expired under a root key", "outside", late.token(late, root), root.asRootKey())
	expect(t, "expired stranger", "unknown", late.token(late, root), self.ca("root").asRoot())
	expect(t, "expired root", "outside", signer.token(signer), self.caWithKey("root", root.key, expired).asRoot())
	expect(t, "signingTime is not judged", "pass", signer.signedWith(func(d *mint.Draft) {
		d.Attributes = append(d.Attributes, mint.Attribute(asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 5}, year(2030)))
	}, signer), root.asRoot())

	stale := root.ca("intermediate", expired)
	under := stale.signer()
	expect(t, "expired intermediate", "outside", under.token(under, stale), root.asRoot())
	expect(t, "renewed intermediate", "pass", under.token(under, stale),
		root.asRoot(root.caWithKey("intermediate", stale.key)))

	token := signer.token(signer)
	expect(t, "pin at its bounds", "pass", token, signer.asPin(signature.Window{ValidFrom: genTime, RetiredAt: genTime}))
	expect(t, "pin retired", "outside", token, signer.asPin(retired))
	expect(t, "pin not yet valid", "outside", token, signer.asPin(signature.Window{ValidFrom: genTime.Add(1)}))
	expect(t, "pin retired, flipped", badSignature, signer.altered(flipSignature), signer.asPin(retired))
	both := signer.asPin(retired)
	both.Roots = certs(root)
	expect(t, "pin retired under its own root", "outside", token, both)
	expect(t, "pin retired, another authority accepts", "pass", token, signer.asPin(retired), root.asRoot())

	for name, closed := range map[string]tsa.Authority{"root": root.asRoot(), "pin": signer.asPin(always)} {
		closed.Name, closed.Window = "closed", retired
		expect(t, name+" of a retired authority", "outside", token, closed)
		expect(t, name+" borrows no window", "outside", token, self.ca("root").asRoot(signer), closed,
			self.signer().asPin(always))
		expect(t, name+" shared with an open authority", "pass", token, closed, root.asRoot())
	}
}

func TestAlgorithms(t *testing.T) {
	root := self.ca("root")
	signer := root.signerWithKey(must(rsa.GenerateKey(rand.Reader, 2048)))
	trusted := root.asRoot(signer)
	hashed := func(hash crypto.Hash) []byte {
		return signer.signedWith(func(d *mint.Draft) { d.Signer.Digest, d.Options = wire.HashID(hash), hash })
	}
	for _, hash := range []crypto.Hash{crypto.SHA224, crypto.SHA256, crypto.SHA384, crypto.SHA512, crypto.SHA3_256} {
		expect(t, "RSA with "+hash.String(), "pass", hashed(hash), trusted)
	}
	expect(t, "RSA with SHA-1", "unsupported: it is signed with SHA-1", hashed(crypto.SHA1), trusted,
		signer.asPin(always))

	expect(t, "another hash in the signature than in the digest", "unsupported: its digest algorithm is SHA-256, but",
		signer.signedWith(func(d *mint.Draft) {
			d.Signer.Algorithm.Algorithm = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 1, 13}
			d.Options = crypto.SHA512
		}), trusted)

	pss := func(change func(*wire.PSSParameters)) []byte {
		parameters := wire.PSSParameters{Hash: wire.HashID(crypto.SHA256), SaltLength: 32}
		parameters.Mask.Function, parameters.Mask.Hash = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 1,
			8}, parameters.Hash
		change(&parameters)
		return signer.signedWith(func(d *mint.Draft) {
			d.Signer.Algorithm = pkix.AlgorithmIdentifier{Algorithm: asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 1, 10},
				Parameters: mint.Value(parameters)}
			d.Options = &rsa.PSSOptions{Hash: crypto.SHA256, SaltLength: parameters.SaltLength}
		})
	}
	expect(t, "PSS", "pass", pss(func(*wire.PSSParameters) {}), trusted)
	expect(t, "PSS with a rare salt", "pass", pss(func(p *wire.PSSParameters) { p.SaltLength = 24 }), trusted)
	expect(t, "PSS with a second hash", "unsupported: its RSA-PSS",
		pss(func(p *wire.PSSParameters) { p.Hash = wire.HashID(crypto.SHA512) }), trusted)
	expect(t, "PSS with a rare mask", "unsupported: its RSA-PSS",
		pss(func(p *wire.PSSParameters) { p.Mask.Hash = wire.HashID(crypto.SHA1) }), trusted)

	expect(t, "unknown scheme", "unsupported: its signature algorithm",
		signer.altered(func(d *wire.SignedData) { d.Signers[0].Algorithm = unknownAlgorithm }), trusted)
	expect(t, "unknown digest", "unsupported: its digest algorithm",
		signer.altered(func(d *wire.SignedData) { d.Signers[0].Digest = unknownAlgorithm }), trusted)

	edwards := party{signer.cert, ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))}
	expect(t, "Ed25519", "pass", signer.signedWith(func(d *mint.Draft) {
		d.Signer.Digest = wire.HashID(crypto.SHA512)
		d.Signer.Algorithm = pkix.AlgorithmIdentifier{Algorithm: asn1.ObjectIdentifier{1, 3, 101, 112}}
		d.Key, d.Options = edwards.key, crypto.Hash(0)
	}), edwards.asPin(always))
}

// A signature under a key that cannot be checked is not thereby false.
func TestUnusableKeysLeaveATokenUndecided(t *testing.T) {
	root := self.ca("root")
	signer := root.signer()
	withKey := func(key crypto.PublicKey) []byte {
		return must(x509.CreateCertificate(rand.Reader, &x509.Certificate{SerialNumber: signer.cert.SerialNumber},
			root.cert, key, root.key))
	}
	modulus := func(bits int) *rsa.PublicKey {
		return &rsa.PublicKey{N: new(big.Int).SetBit(big.NewInt(1), bits-1, 1), E: 65537}
	}
	ecPublicKey := mint.Value(asn1.ObjectIdentifier{1, 2, 840, 10045, 2, 1}).FullBytes
	unassigned := mint.Value(asn1.ObjectIdentifier{1, 2, 840, 10045, 2, 99}).FullBytes
	for name, c := range map[string]struct {
		cert []byte
		want string
	}{
		"1023 bits":    {withKey(modulus(1023)), "unsupported: the key of"},
		"1024 bits":    {withKey(modulus(1024)), badSignature},
		"8192 bits":    {withKey(modulus(8192)), badSignature},
		"8193 bits":    {withKey(modulus(8193)), "unsupported: the key of"},
		"unknown type": {bytes.Replace(signer.cert.Raw, ecPublicKey, unassigned, 1), "unsupported: the key of"},
	} {
		expect(t, name, c.want, signer.altered(func(d *wire.SignedData) {
			d.Certificates = []asn1.RawValue{{FullBytes: c.cert}}
		}), root.asRoot())
	}
}

func TestUnsupportedCertificates(t *testing.T) {
	root := self.ca("root")
	signer := root.signer()
	unparsable := asn1.RawValue{FullBytes: []byte{0x30, 3, 5, 0, 0xff}}
	addUnparsable := func(d *wire.SignedData) { d.Certificates = append(d.Certificates, unparsable) }
	expect(t, "one that is not needed", "pass", signer.altered(addUnparsable, signer), root.asRoot())
	const unreadable = "unsupported: one of its certificates cannot be read"
	expect(t, "the only one", unreadable, signer.altered(addUnparsable), root.asRoot())

	sameSerial := func(c *x509.Certificate) { c.SerialNumber = signer.cert.SerialNumber }
	expect(t, "a stranger's with a pinned serial", unreadable,
		self.signer(sameSerial).altered(addUnparsable), signer.asPin(always))
	rsaNamesake := self.signerWithKey(must(rsa.GenerateKey(rand.Reader, 1024)), sameSerial)
	expect(t, "none, and another type of key than the pin's", "unknown", rsaNamesake.token(), signer.asPin(always))

	held := *signer.cert
	held.PublicKey = nil // as crypto/x509 leaves a key of an unknown type
	expect(t, "a held one with an unknown key", "unsupported: its signer's key is not",
		signer.token(), root.asRoot(party{cert: &held}))

	critical := func(c *x509.Certificate) {
		extension := pkix.Extension{Id: asn1.ObjectIdentifier{2, 999}, Critical: true}
		c.ExtraExtensions = append(c.ExtraExtensions, extension)
	}
	marked := root.signer(critical)
	expect(t, "an unknown critical extension", `unsupported: the certificate of "CN=signer" has the unknown critical`,
		marked.token(marked), root.asRoot())
	expect(t, "the same from a stranger", "unknown", marked.token(marked), self.ca("other").asRoot())
	weak := root.signer(func(c *x509.Certificate) { c.SignatureAlgorithm = x509.ECDSAWithSHA1 })
	expect(t, "signed with SHA-1", `unsupported: the certificate of "CN=signer" is signed with ECDSA-SHA1`,
		weak.token(weak), root.asRoot())
}

func TestVerifyMessage(t *testing.T) {
	signer := self.signer()
	v := tsa.NewVerifier([]tsa.Authority{signer.asPin(always)})
	for hash, want := range map[crypto.Hash]string{
		crypto.SHA256:   "pass",
		crypto.SHA512:   "pass",
		crypto.SHA3_256: "pass",
		crypto.SHA1:     "unsupported: it stamps a SHA-1 hash, which is too weak",
	} {
		token := signer.signedWith(func(d *mint.Draft) {
			d.Info.Imprint = wire.Imprint{Hash: wire.HashID(hash), Sum: wire.Sum(hash, []byte("message"))}
		})
		if _, err := v.VerifyMessage(token, []byte("message")); outcome(err) != want {
			t.Errorf("%v: %v", hash, err)
		}
		if _, err := v.VerifyMessage(token, []byte("another")); outcome(err) != "other hash" {
			t.Errorf("%v of another message: %v", hash, err)
		}
	}
	token := signer.signedWith(func(d *mint.Draft) { d.Info.Imprint.Hash = unknownAlgorithm })
	if _, err := v.VerifyMessage(token,
		[]byte("stamped")); outcome(err) != "unsupported: its imprint algorithm is 2.999" {
		t.Errorf("an unknown function: %v", err)
	}
}

// One verifier sees every token twice, so each is judged with all the others' chains in its cache.
func TestACachedChainServesNoOtherToken(t *testing.T) {
	root := self.ca("root")
	middle := root.ca("intermediate", func(c *x509.Certificate) { c.NotAfter = genTime })
	signer := middle.signer()
	sameSerial := func(c *x509.Certificate) { c.SerialNumber = signer.cert.SerialNumber }
	forger := self.ca("intermediate").signer(sameSerial)
	dated := func(text string) []byte {
		return signer.signedWith(func(d *mint.Draft) { d.Info.GenTime.Bytes = []byte(text) }, signer, middle)
	}
	v := tsa.NewVerifier([]tsa.Authority{self.ca("root").asRoot(), root.asRoot()})
	for range 2 {
		for _, c := range []struct {
			name, want string
			token      []byte
		}{
			{"genuine", "pass", signer.token(signer, middle)},
			{"after the intermediate expired", "outside", dated("20200601120001Z")},
			{"before the signer was valid", "outside", dated("20191231235959Z")},
			{"flipped", badSignature, signer.altered(flipSignature, signer, middle)},
			{"without the intermediate", "unknown", signer.token(signer)},
			{"a forger beside the genuine chain", "unknown", forger.token(forger, signer, middle)},
			{"the signer beside the forger", "pass", signer.token(forger, signer, middle)},
		} {
			stamp, err := v.VerifyMessage(c.token, []byte("stamped"))
			if outcome(err) != c.want || err == nil && stamp.Time != genTime {
				t.Errorf("%s: got %v, %v", c.name, stamp, err)
			}
		}
	}
}

func TestAChainIsVerifiedOnce(t *testing.T) {
	root := self.ca("root")
	signer := root.signer()
	v := tsa.NewVerifier([]tsa.Authority{root.asRoot()})
	must(v.VerifyMessage(signer.token(signer), []byte("stamped")))
	root.cert.PublicKey = newKey().Public() // a second check of the signer's certificate would fail
	if _, err := v.VerifyMessage(signer.token(signer), []byte("stamped")); err != nil {
		t.Error(err)
	}
}
