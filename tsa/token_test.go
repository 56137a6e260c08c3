package tsa_test

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"encoding/asn1"
	"encoding/hex"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/tsa"
	"github.com/proofkit/proofkit/tsa/internal/mint"
	"github.com/proofkit/proofkit/tsa/internal/wire"
)

const notAToken = "false: it is not an RFC 3161 token"

var truncated = []string{"", "1f80", "1f05", "3081", "308401", "3009300302010030021f80", "30053003020100"}

// overrunning nests elements that run past their parent's end. A reader that
// allows that reads the innermost one an exponential number of times.
func overrunning(depth int) []byte {
	der := []byte{0x05, 0x00}
	for range depth {
		inner := mint.Value(asn1.RawValue{Tag: asn1.TagSequence, IsCompound: true, Bytes: der}).FullBytes
		der = slices.Concat([]byte{0x30, byte(len(inner) - len(der))}, inner)
	}
	return mint.Value(asn1.RawValue{Tag: asn1.TagSequence, IsCompound: true, Bytes: der}).FullBytes
}

func TestUnreadable(t *testing.T) {
	signer := self.signer()
	pin := signer.asPin(always)
	for _, text := range truncated {
		expect(t, "truncated "+text, notAToken, must(hex.DecodeString(text)), pin)
	}
	expect(t, "overrunning elements", notAToken, overrunning(1000), pin)
	expect(t, "trailing byte", notAToken, append(signer.token(), 0), pin)
	expect(t, "too large", "unsupported: it is larger than the limit of 64 KiB", make([]byte, 64<<10+1), pin)
	others := slices.Repeat([]party{self.ca("other")}, 16)
	expect(t, "most certificates", "pass", signer.token(append(others[1:], signer)...), signer.asRootKey())
	expect(t, "too many certificates", "unsupported: it has more than the limit of 16",
		signer.token(append(others, signer)...), signer.asRootKey())
	expect(t, "too many certificates, none needed", "pass", signer.token(append(others, signer)...), pin)
	uuidOID := must(must(x509.ParseOID("2.25.329800735698586629295641978511506172918")).MarshalBinary())
	expect(t, "a policy that holds a UUID, and a padded serial", "pass", signer.signedWith(func(d *mint.Draft) {
		d.Info.Policy = asn1.RawValue{Tag: asn1.TagOID, Bytes: uuidOID}
		d.Info.Serial = asn1.RawValue{Tag: asn1.TagInteger, Bytes: []byte{0, 0, 7}}
	}), pin)
	expect(t, "no signer", "false: it has 0 signers", signer.altered(func(d *wire.SignedData) { d.Signers = nil }), pin)
	expect(t, "two signers", "false: it has 2 signers",
		signer.altered(func(d *wire.SignedData) { d.Signers = slices.Repeat(d.Signers, 2) }), pin)
	expect(t, "other content", "false: its content is not a timestamp",
		signer.altered(func(d *wire.SignedData) { d.Content.Type = wire.OIDSignedData }), pin)
	expect(t, "signed as other content", "false: its content is not signed as",
		signer.signedWith(func(d *mint.Draft) {
			d.Attributes[0] = mint.Attribute(wire.OIDContentType, wire.OIDSignedData)
		}), pin)
	expect(t, "two message digests", "false: its message digest", signer.signedWith(func(d *mint.Draft) {
		d.Attributes = append(d.Attributes, mint.Attribute(wire.OIDMessageDigest, stamped[:]))
	}), pin)
	expect(t, "version 2", "unsupported: its version is 2",
		signer.signedWith(func(d *mint.Draft) { d.Info.Version = 2 }), pin)

	token := must(signer.draft().Sign())
	expect(t, "bare with a trailing byte", notAToken, append(mint.Value(token).FullBytes, 0), pin)
	token.Type = wire.OIDTSTInfo
	expect(t, "not signed data", notAToken, mint.Granted(token), pin)
	expect(t, "content with a trailing byte", "false: its content cannot",
		signer.altered(func(d *wire.SignedData) { d.Content.Bytes = append(d.Content.Bytes, 0) }), pin)
	expect(t, "attributes that are none", "false: its content is not signed as",
		signer.altered(func(d *wire.SignedData) { d.Signers[0].Attributes.FullBytes = []byte{0xa0, 2, 5, 0} }), pin)
	for name, id := range map[string][]byte{"empty": {0x80, 0}, "under another tag": {0x81, 1, 7},
		"of another class": {0x40, 1, 7}} {
		expect(t, "key identifier "+name, "false: its signer's name",
			signer.altered(func(d *wire.SignedData) { d.Signers[0].ID.FullBytes = id }), pin)
	}
	type secondIDUnreadable struct{ IDs []asn1.RawValue }
	for name, value := range map[string]asn1.RawValue{
		"no certificate named": mint.Value(wire.SigningCertificate{}),
		"a number named": mint.Value(secondIDUnreadable{[]asn1.RawValue{mint.Value(wire.CertID{Sum: stamped[:]}),
			mint.Value(7)}}),
	} {
		expect(t, name, "false: its signing certificate attribute",
			signer.signedWith(func(d *mint.Draft) {
				d.Attributes[1] = mint.Attribute(wire.OIDSigningCertV2, value)
			}), pin)
	}
}

func TestStatus(t *testing.T) {
	signer := self.signer()
	token := mint.Value(must(signer.draft().Sign()))
	expect(t, "bare token", "pass", token.FullBytes, signer.asPin(always))
	const refused = "false: the authority did not grant it"
	for code, want := range map[int]string{-1: refused, 0: "pass", 1: "pass", 2: refused, 3: refused, 4: refused,
		5: refused} {
		expect(t, "status", want, mint.Value(wire.Response{Status: wire.Status{Code: code}, Token: token}).FullBytes,
			signer.asPin(always))
	}
}

func TestGenTime(t *testing.T) {
	signer := self.signer()
	for text, want := range map[string]time.Time{
		"20200601120000.25Z":  genTime.Add(250 * time.Millisecond),
		"20200601120000.250Z": genTime.Add(250 * time.Millisecond),
		"20200601120000+0100": genTime.Add(-time.Hour),
		"20200601120000":      {},
		"00010101000000Z":     {}, // crypto/x509 would take the zero time for now
	} {
		token := signer.signedWith(func(d *mint.Draft) { d.Info.GenTime.Bytes = []byte(text) })
		stamp, err := tsa.Verify(token, crypto.SHA256, stamped[:], []tsa.Authority{signer.asPin(always)})
		if errors.Is(err, tsa.ErrUnsupported) != want.IsZero() || !want.IsZero() && err != nil ||
			err == nil && !stamp.Time.Equal(want) {
			t.Errorf("%s: got %v, %v", text, stamp, err)
		}
	}
}

func checkMessage(t *testing.T, err error) {
	t.Helper()
	if text := err.Error(); safetext.Escape(text) != text || len(text) > 600 {
		t.Errorf("unsafe message %q", text)
	}
}

func TestMessagesQuoteTheToken(t *testing.T) {
	hostile := "evil\n\x1b[2J" + strings.Repeat("x", 2000)
	signer := self.signer(func(c *x509.Certificate) { c.Subject.CommonName = hostile })
	refusal := wire.Response{Status: wire.Status{Code: 2, Text: []asn1.RawValue{mint.Value(hostile)}}}
	for _, token := range [][]byte{signer.token(signer), mint.Value(refusal).FullBytes} {
		_, err := tsa.Verify(token, crypto.SHA256, stamped[:], nil)
		if err == nil || !strings.Contains(err.Error(), "evil") {
			t.Fatalf("got %v", err)
		}
		checkMessage(t, err)
	}
}

func TestFlippedBytes(t *testing.T) {
	root := self.ca("root")
	signer := root.signer()
	for name, c := range map[string]struct {
		bag     []party
		trusted tsa.Authority
	}{
		"pin":      {nil, signer.asPin(always)},
		"root key": {[]party{signer, root}, root.asRootKey()},
	} {
		parts := must(signer.draft(c.bag...).Sign())
		token := mint.Granted(parts)
		imprint := bytes.Index(token, stamped[:])
		signed := make([]bool, len(token))
		info := parts.Data.Signers[0]
		for _, part := range [][]byte{parts.Data.Content.Bytes, info.Attributes.FullBytes[1:], info.Signature} {
			copy(signed[bytes.Index(token, part):], slices.Repeat([]bool{true}, len(part)))
		}
		for i := range token {
			for _, bit := range []byte{0x01, 0x80} {
				token[i] ^= bit
				stamp, err := tsa.Verify(token, crypto.SHA256, stamped[:], []tsa.Authority{c.trusted})
				if err == nil && (signed[i] || !stamp.Time.Equal(genTime)) {
					t.Errorf("%s: byte %d flipped passes at %v", name, i, stamp.Time)
				}
				// The same flip in the hash asked about matches a flipped imprint.
				if at := i - imprint; at >= 0 && at < len(stamped) {
					if _, err := tsa.Verify(token, crypto.SHA256, token[imprint:][:len(stamped)],
						[]tsa.Authority{c.trusted}); err == nil {
						t.Errorf("%s: byte %d flipped passes for another hash", name, i)
					}
				}
				token[i] ^= bit
			}
		}
	}
}

func FuzzVerify(f *testing.F) {
	root := self.ca("root")
	middle := root.ca("intermediate")
	chained, pinned := middle.signer(), self.signer()
	trusted := []tsa.Authority{pinned.asPin(always), root.asRootKey(), root.asRoot(middle)}
	f.Add(chained.token(chained, middle, root))
	f.Add(pinned.token())
	f.Add(mint.Value(must(chained.draft(chained).Sign())).FullBytes)
	f.Add(toBER(rand.New(rand.NewPCG(1, 2)), chained.token(chained, middle, root)))
	f.Add(overrunning(50))
	for _, text := range truncated {
		f.Add(must(hex.DecodeString(text)))
	}
	f.Fuzz(func(t *testing.T, token []byte) {
		// Each fuzzing process has its own keys, so trust the roots of the input as well.
		stamp, err := tsa.Verify(token, crypto.SHA256, stamped[:], append(trusted[:3:3], embeddedRoots(token)))
		if err != nil {
			checkMessage(t, err)
		} else if !stamp.Time.Equal(genTime) {
			t.Errorf("passes at %v", stamp.Time)
		}
	})
}

// embeddedRoots returns an authority that trusts the key of each certificate in a response.
func embeddedRoots(der []byte) tsa.Authority {
	var response struct {
		Status wire.Status
		Token  wire.Token
	}
	var authority tsa.Authority
	if _, err := asn1.Unmarshal(der, &response); err != nil {
		return authority
	}
	for _, raw := range response.Token.Data.Certificates {
		if cert, err := x509.ParseCertificate(raw.FullBytes); err == nil {
			authority.RootKeys = append(authority.RootKeys, party{cert: cert}.asRootKey().RootKeys...)
		}
	}
	return authority
}
