package tsa_test

import (
	"bytes"
	"crypto"
	"encoding/asn1"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/proofkit/proofkit/tsa"
	"github.com/proofkit/proofkit/tsa/internal/mint"
	"github.com/proofkit/proofkit/tsa/internal/wire"
)

func indefinite(tag byte, content []byte) []byte {
	return slices.Concat([]byte{tag, 0x80}, content, []byte{0, 0})
}

func longForm(tag byte, content []byte) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{tag, 0x84}, uint32(len(content))), content...)
}

// toBER writes each element of der in a form that random chooses.
func toBER(random *rand.Rand, der []byte) []byte {
	var ber []byte
	for len(der) > 0 {
		var element asn1.RawValue
		der = must(asn1.Unmarshal(der, &element))
		tag, content, constructed := element.FullBytes[0], element.Bytes, element.IsCompound
		isString := tag == asn1.TagOctetString || tag == asn1.TagPrintableString || tag == asn1.TagGeneralizedTime
		switch {
		case constructed:
			content = toBER(random, content)
		case tag == asn1.TagBoolean && content[0] != 0:
			content = []byte{1}
		case isString && random.IntN(3) == 0:
			cut := random.IntN(len(content) + 1)
			content = toBER(random, slices.Concat(mint.Value(content[:cut]).FullBytes,
				mint.Value(content[cut:]).FullBytes))
			tag, constructed = tag|0x20, true
		}
		if constructed && random.IntN(2) == 0 {
			ber = append(ber, indefinite(tag, content)...)
		} else {
			ber = append(ber, longForm(tag, content)...)
		}
	}
	return ber
}

func TestBERAtEveryLevel(t *testing.T) {
	root := self.ca("root")
	signer := root.signer()
	other := signer.signedWith(func(d *mint.Draft) { d.Info.Imprint.Sum = make([]byte, 32) }, signer)
	backdated := bytes.Replace(signer.token(signer), []byte("20200601120000"), []byte("20200501120000"), 1)
	random := rand.New(rand.NewPCG(1, 2))
	for range 20 {
		token := toBER(random, signer.token(signer, root))
		expect(t, "under a root", "pass", token, root.asRoot())
		expect(t, "under a root key", "pass", token, root.asRootKey())
		expect(t, "pinned", "pass", token, signer.asPin(always))
		expect(t, "a stranger", "unknown", token, self.ca("root").asRoot())
		expect(t, "cut short", notAToken, token[:random.IntN(len(token))], root.asRoot())
		expect(t, "a trailing element", notAToken, append(token, 0, 0), root.asRoot())
		expect(t, "another hash", "other hash", toBER(random, other), root.asRoot())
		expect(t, "backdated", "false: its content is not what", toBER(random, backdated), root.asRoot())
		expect(t, "a bad signature over rewritten attributes", "unsupported: its signed attributes are in BER",
			toBER(random, signer.altered(flipSignature, signer)), root.asRoot())
	}
}

func TestBERInOnePart(t *testing.T) {
	root := self.ca("root")
	signer := root.signer()
	streamed := func(der []byte) []byte { return indefinite(der[0], contentOf(der)) }
	expect(t, "the outside", "pass", streamed(signer.token(signer)), root.asRoot())
	expect(t, "the outside, flipped", badSignature, streamed(signer.altered(flipSignature, signer)), root.asRoot())

	draft := signer.draft(signer)
	draft.Content = toBER(rand.New(rand.NewPCG(3, 4)), mint.Value(draft.Info).FullBytes)
	expect(t, "the signed content", "pass", mint.Granted(must(draft.Sign())), root.asRoot())

	expect(t, "attributes out of order", "pass", signer.altered(func(d *wire.SignedData) {
		var attributes []asn1.RawValue
		must(asn1.UnmarshalWithParams(d.Signers[0].SignedBytes(), &attributes, "set"))
		slices.Reverse(attributes)
		d.Signers[0].Attributes.FullBytes = must(asn1.MarshalWithParams(attributes, "tag:0"))
	}, signer), root.asRoot())

	expect(t, "a key identifier in segments", "pass", signer.altered(func(d *wire.SignedData) {
		d.Signers[0].ID.FullBytes = indefinite(0xa0, []byte("\x04\x01k\x04\x02ey"))
	}), signer.asPin(always))

	// The hash in the attributes is of the certificate as it was issued, which is lost.
	issuedInBER := streamed(signer.cert.Raw)
	token := must(signer.draftNaming(issuedInBER).Sign())
	token.Data.Certificates = []asn1.RawValue{{FullBytes: issuedInBER}}
	expect(t, "a certificate issued in BER", `unsupported: the certificate of "CN=signer" is not in DER`,
		mint.Granted(token), root.asRoot())
}

func contentOf(der []byte) []byte {
	var element asn1.RawValue
	must(asn1.Unmarshal(der, &element))
	return element.Bytes
}

// draftNaming starts a token whose signed attributes name the given certificate.
func (p party) draftNaming(cert []byte) *mint.Draft {
	d := p.draft()
	ids := []wire.CertID{{Sum: wire.Sum(crypto.SHA256, cert)}}
	d.Attributes[1] = mint.Attribute(wire.OIDSigningCertV2, wire.SigningCertificate{IDs: ids})
	return d
}

func TestBERIsBounded(t *testing.T) {
	nested := func(depth int) []byte {
		return []byte(strings.Repeat("\x30\x80", depth) + strings.Repeat("\x00\x00", depth))
	}
	expect(t, "at the limit", notAToken, nested(64))
	expect(t, "past the limit", "unsupported: it is nested deeper than the limit of 64", nested(16000))
	expect(t, "an endless length", notAToken, append([]byte{0x30, 0xfe}, bytes.Repeat([]byte{0xff}, 200)...))
	expect(t, "an endless tag", notAToken, bytes.Repeat([]byte{0xff}, 200))
	expect(t, "a primitive of indefinite length", notAToken, []byte{4, 0x80, 0, 0})

	broken := indefinite(0x30, bytes.Repeat([]byte{0x30, 3, 5, 0, 0xff}, 13000))
	allocs := testing.AllocsPerRun(1, func() { _, _ = tsa.Verify(broken, crypto.SHA256, stamped[:], nil) })
	if allocs > 100 {
		t.Errorf("%v allocations for 13,000 broken elements", allocs)
	}
}
