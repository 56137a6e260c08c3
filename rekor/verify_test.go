package rekor_test

import (
	"bytes"
	"crypto"
	"crypto/ecdh"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sigstore/sigstore/pkg/cryptoutils"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/rekor"
	"github.com/proofkit/proofkit/rekor/internal/wire"
	"github.com/proofkit/proofkit/rekor/rekortest"
	"github.com/proofkit/proofkit/signature"
)

func TestRecord(t *testing.T) {
	f := newFixture()
	entry := f.entry()
	f.trusted[0].URL = "https://log.example"
	r := expect(t, passes, entry.JSON, append([]rekor.Log{{}, {Key: newKey().Public()}}, f.trusted...))
	if r.Time != noon || r.Log != f.trusted[0] || !f.key.PublicKey.Equal(r.Submitter) ||
		r.LeafHash != digest.Sum(append([]byte{0}, f.proposal...)) {
		t.Errorf("wrong record: %+v", r)
	}
	leaf := r.LeafHash.String()
	for uuid, want := range map[string]bool{
		entry.UUID: true, leaf: true, strings.Repeat("0", 16) + leaf: true,
		"": false, "0" + leaf: false, leaf[1:]: false, strings.ToUpper(leaf): false,
		sum.String(): false, "../../../../../." + leaf: false,
	} {
		if r.HasUUID(uuid) != want {
			t.Errorf("HasUUID(%q) is not %v", uuid, want)
		}
	}
}

func TestShapes(t *testing.T) {
	f := newFixture()
	entry := f.entry()
	bare := string(entry.JSON)
	for name, c := range map[string]struct {
		text string
		want outcome
	}{
		"in its map":           {fmt.Sprintf("{%q:%s}", entry.UUID, bare), passes},
		"under its leaf hash":  {fmt.Sprintf("{%q:%s}", entry.UUID[16:], bare), passes},
		"with an attestation":  {`{"attestation":{},` + bare[1:], passes},
		"with a BOM and CRLF":  {"\ufeff" + strings.ReplaceAll(bare, ",", ",\r\n  ") + "\r\n", passes},
		"under another UUID":   {fmt.Sprintf("{%q:%s}", sum, bare), fails},
		"in a map of two":      {fmt.Sprintf("{%q:%s,%q:{}}", entry.UUID, bare, sum), fails},
		"beside a member":      {fmt.Sprintf(`{%q:%s,"x":1}`, entry.UUID, bare), fails},
		"under no UUID":        {`{"error":1}`, fails},
		"in two maps":          {fmt.Sprintf("{%q:{%[1]q:%s}}", entry.UUID, bare), fails},
		"name in another case": {strings.Replace(bare, "logID", "logId", 1), fails},
		"empty object":         {"{}", fails},
		"map of a number":      {fmt.Sprintf("{%q:1}", entry.UUID), malformed},
		"duplicate member":     {`{"logIndex":1,` + bare[1:], malformed},
		"prefixed log ID":      {strings.Replace(bare, `"logID":"`, `"logID":"sha256:`, 1), malformed},
		"line break in base64": {strings.Replace(bare, `"body":"`, `"body":"\n`, 1), malformed},
		"fractional time":      {strings.Replace(bare, `,"logID"`, `.5,"logID"`, 1), malformed},
		"cut short":            {bare[:len(bare)-1], malformed},
		"too large":            {bare + strings.Repeat(" ", 1<<20), malformed},
		"array":                {"[" + bare + "]", malformed},
		"nothing":              {"", malformed},
	} {
		t.Run(name, func(t *testing.T) { expect(t, c.want, []byte(c.text), f.trusted) })
	}
}

func TestEntryOfAnotherDigestIsRefused(t *testing.T) {
	f := newFixture()
	other := must(f.log.Add(must(rekor.Sign(f.key, digest.Sum(nil))), noon))
	expect(t, otherHash, other.JSON, f.trusted)
	expect(t, otherHash, other.JSON, nil)
	if _, err := rekor.Verify(f.entry().JSON, crypto.SHA512_256, sum[:], f.trusted); classify(err) != unsupported {
		t.Errorf("the same bytes under another algorithm: %v", err)
	}
}

func TestStrangerIsNotTakenForTheOwner(t *testing.T) {
	f, stranger := newFixture(), newKey()
	r := expect(t, passes, must(f.log.Add(must(rekor.Sign(stranger, sum)), noon)).JSON, f.trusted)
	if !stranger.PublicKey.Equal(r.Submitter) {
		t.Error("the submitter is not the stranger")
	}
}

func TestBodyIsCheckedThoughTheLogSignedIt(t *testing.T) {
	f := newFixture()
	replaced := func(old, with string) []byte { return bytes.Replace(f.proposal, []byte(old), []byte(with), 1) }
	withKey := func(pem []byte) []byte {
		r := must(wire.ParseRekord(f.proposal))
		r.KeyPEM = pem
		return must(r.Body())
	}
	hugeKey := &rsa.PublicKey{N: new(big.Int).SetBytes(bytes.Repeat([]byte{0xff}, 300_000)), E: 1<<31 - 1}
	for name, c := range map[string]struct {
		body []byte
		want outcome
	}{
		"unchanged":                    {f.proposal, passes},
		"upper-case digest":            {replaced(sum.String(), strings.ToUpper(sum.String())), passes},
		"a known kind with the digest": {replaced("hashedrekord", "rekord"), unsupported},
		"a known kind without it":      {[]byte(`{"apiVersion":"0.0.1","kind":"dsse","spec":{}}`), otherHash},
		"no kind":                      {replaced("kind", "Kind"), fails},
		"an unknown kind": {replaced("hashedrekord", `rekord\u001b[2J`+strings.Repeat("x", 5000)),
			unsupported},
		"another version":   {replaced("0.0.1", "0.0.2"), unsupported},
		"another algorithm": {replaced("sha256", "sha1"), unsupported},
		"a digit too many":  {replaced(sum.String(), sum.String()+"0"), fails},
		"a byte too many":   {replaced(sum.String(), sum.String()+"00"), fails},
		"two digests":       {replaced(`"value"`, `"value":"00","value"`), fails},
		"no spec":           {replaced("spec", "Spec"), fails},
		"spec of a number":  {replaced(`"spec"`, `"spec":1,"x"`), fails},
		"no signature":      {replaced(`"content"`, `"x"`), fails},
		"not JSON":          {[]byte("\x00"), fails},
		"somebody's key":    {withKey(must(cryptoutils.MarshalPublicKeyToPEM(newKey().Public()))), fails},
		"huge key":          {withKey(must(cryptoutils.MarshalPublicKeyToPEM(hugeKey))), unsupported},
		"X25519 key": {withKey(must(cryptoutils.MarshalPublicKeyToPEM(
			must(ecdh.X25519().GenerateKey(rand.Reader)).Public()))),
			unsupported},
		"Ed25519 key": {withKey(must(cryptoutils.MarshalPublicKeyToPEM(ed25519.NewKeyFromSeed(sum[:]).Public()))),
			unsupported},
		"unreadable key": {withKey([]byte("-----BEGIN PUBLIC KEY-----\nMAA=\n-----END PUBLIC KEY-----\n")), unsupported},
		"no key":         {withKey(nil), fails},
		"empty key": {withKey([]byte("-----BEGIN PUBLIC KEY-----\n-----END PUBLIC KEY-----\n")),
			fails},
		"empty certificate": {withKey([]byte("-----BEGIN CERTIFICATE-----\n-----END CERTIFICATE-----\n")),
			fails},
		"another PEM type": {withKey([]byte("-----BEGIN X-----\nMAA=\n-----END X-----\n")), unsupported},
	} {
		t.Run(name, func(t *testing.T) { expect(t, c.want, f.logged(c.body), f.trusted) })
	}
}

func TestUnsupportedBody(t *testing.T) {
	f := newFixture()
	body := bytes.Replace(f.proposal, []byte("0.0.1"), []byte("0.0.2"), 1)
	expect(t, fails, f.edited(func(e *wire.Entry, _ *wire.InclusionProof) { e.Body = body }), f.trusted)
	expect(t, unsupported, f.edited(func(e *wire.Entry, _ *wire.InclusionProof) { // as Rekor v2 has it
		e.Body, e.IntegratedTime, e.Verification.SignedEntryTimestamp = body, nil, nil
	}), f.trusted)
}

func TestVerifyMessage(t *testing.T) {
	f, key, message := newFixture(), must(ecdsa.GenerateKey(elliptic.P384(), rand.Reader)), []byte("message")
	r := wire.Rekord{
		Hash: crypto.SHA384, Sum: wire.Sum(crypto.SHA384, message),
		KeyPEM: must(cryptoutils.MarshalPublicKeyToPEM(key.Public())),
	}
	r.Signature = must(key.Sign(rand.Reader, r.Sum, r.Hash))
	entry := must(f.log.Add(must(r.Body()), noon))
	if record := must(rekor.VerifyMessage(entry.JSON, message, f.trusted)); record.TreeID != entry.UUID[:16] {
		t.Errorf("the tree ID of %s is %q", entry.UUID, record.TreeID)
	}
	if _, err := rekor.VerifyMessage(entry.JSON, []byte("another"), f.trusted); classify(err) != otherHash {
		t.Errorf("another message: %v", err)
	}
}

func TestOtherSchemesOfALog(t *testing.T) {
	message := []byte("message")
	for key, options := range map[crypto.Signer]crypto.SignerOpts{
		must(ecdsa.GenerateKey(elliptic.P384(), rand.Reader)): crypto.SHA384,
		must(rsa.GenerateKey(rand.Reader, 2048)):              &rsa.PSSOptions{Hash: crypto.SHA256},
	} {
		sig := must(crypto.SignMessage(key, rand.Reader, message, options))
		if !wire.SignedByLog(key.Public(), message, sig) || wire.SignedByLog(key.Public(), nil, sig) {
			t.Errorf("%T with %v", key, options)
		}
	}
}

func TestKeyTypes(t *testing.T) {
	for name, c := range map[string]struct {
		key  crypto.Signer
		hash crypto.Hash
	}{
		"P-384":   {must(ecdsa.GenerateKey(elliptic.P384(), rand.Reader)), crypto.SHA384},
		"RSA":     {must(rsa.GenerateKey(rand.Reader, 2048)), crypto.SHA256},
		"Ed25519": {ed25519.NewKeyFromSeed(sum[:]), crypto.SHA512},
	} {
		t.Run(name, func(t *testing.T) {
			key := c.key
			log := must(rekortest.New(rekortest.Options{Key: key}))
			r := wire.Rekord{
				Hash: c.hash, Sum: c.hash.New().Sum(nil), KeyPEM: must(cryptoutils.MarshalPublicKeyToPEM(key.Public())),
			}
			r.Signature = must(key.Sign(rand.Reader, r.Sum, c.hash))
			entry := must(log.Add(must(r.Body()), noon))
			if _, err := rekor.Verify(entry.JSON, c.hash, r.Sum, []rekor.Log{log.Trust()}); err != nil {
				t.Error(err)
			}
			moved := bytes.Replace(entry.JSON, []byte(`"integratedTime":`), []byte(`"integratedTime":1`), 1)
			if _, err := rekor.Verify(moved, c.hash, r.Sum, []rekor.Log{log.Trust()}); classify(err) != fails {
				t.Errorf("a moved time: %v", err)
			}
			r.Signature[9] ^= 1
			if _, err := r.Signer(); err == nil {
				t.Error("a changed signature holds")
			}
			if _, err := rekor.Sign(key, sum); (err == nil) != (c.hash == crypto.SHA256) {
				t.Errorf("Sign: %v", err)
			}
		})
	}
}

func TestSignatureWithoutASN1(t *testing.T) {
	f := newFixture()
	r, s, err := ecdsa.Sign(rand.Reader, f.key, sum[:])
	if err != nil {
		t.Fatal(err)
	}
	rekord := must(wire.ParseRekord(f.proposal))
	rekord.Signature = append(r.FillBytes(make([]byte, 32)), s.FillBytes(make([]byte, 32))...)
	expect(t, passes, f.logged(must(rekord.Body())), f.trusted)
	rekord.Signature[40] ^= 1
	expect(t, fails, f.logged(must(rekord.Body())), f.trusted)
}

// Each change is judged twice: with the log trusted, and with no log trusted.
func TestForgedEvidence(t *testing.T) {
	type (
		entry = wire.Entry
		proof = wire.InclusionProof
	)
	f := newFixture()
	const year = 365 * 24 * 3600
	for name, c := range map[string]struct {
		change           func(*entry, *proof)
		trusted, unknown outcome
	}{
		"no change": {func(*entry, *proof) {}, passes, unknown},
		"own tree beside a real checkpoint": {func(e *entry, p *proof) {
			checkpoint := p.Checkpoint
			*p = oneLeafTree(e.Body)
			p.Checkpoint = checkpoint
		}, fails, fails},
		"own tree with no checkpoint": {func(e *entry, p *proof) { *p = oneLeafTree(e.Body) }, fails, fails},
		"own tree over a real signature": {func(e *entry, p *proof) {
			_, line, _ := strings.Cut(p.Checkpoint, "\n\n")
			*p = oneLeafTree(e.Body)
			p.Checkpoint = checkpointText(p) + "\n" + line
		}, fails, unknown},
		"checkpoint by a stranger": {func(_ *entry,
			p *proof) {
			p.Checkpoint = signCheckpoint(newKey(), checkpointText(p))
		}, fails, fails},
		"checkpoint unsigned": {func(_ *entry, p *proof) { p.Checkpoint = checkpointText(p) + "\n" }, fails, fails},
		"checkpoint with no root": {func(_ *entry,
			p *proof) {
			p.Checkpoint = signCheckpoint(f.logKey, "log.example\n1\n")
		}, fails, fails},
		"checkpoint with a signed extra line": {func(_ *entry, p *proof) {
			p.Checkpoint = signCheckpoint(f.logKey, checkpointText(p)+"Timestamp: 1689177396617352539\n")
		}, passes, unknown},
		"checkpoint with a line slipped in": {func(_ *entry, p *proof) {
			p.Checkpoint = strings.Replace(p.Checkpoint, "\n\n", "\nTimestamp: 1\n\n", 1)
		}, fails, unknown},
		"checkpoint with a witness first": {func(_ *entry, p *proof) {
			text := checkpointText(p)
			p.Checkpoint = signCheckpoint(newKey(), text) + signatureLine(f.logKey, text)
		}, passes, unknown},
		"time moved back": {func(e *entry, _ *proof) { *e.IntegratedTime -= year }, fails, unknown},
		"time moved back and its signature removed": {func(e *entry, _ *proof) {
			*e.IntegratedTime -= year
			e.Verification.SignedEntryTimestamp = nil
		}, fails, fails},
		"global index in the path":       {func(e *entry, p *proof) { p.LogIndex = e.LogIndex }, fails, fails},
		"in-tree index in the timestamp": {func(e *entry, p *proof) { e.LogIndex = p.LogIndex }, fails, unknown},
		"negative in-tree index":         {func(_ *entry, p *proof) { *p.LogIndex = -1 }, fails, fails},
		"negative index":                 {func(e *entry, _ *proof) { *e.LogIndex = -1 }, fails, fails},
		"negative size that wraps to the signed one": {func(e *entry, p *proof) {
			*p = oneLeafTree(e.Body)
			p.Hashes = make([]wire.Hash, 64)
			for _, node := range p.Hashes {
				*p.RootHash = wire.Hash(digest.Sum(slices.Concat([]byte{1}, p.RootHash[:], node[:])))
			}
			*p.TreeSize = -1
			p.Checkpoint = signCheckpoint(f.logKey,
				strings.Replace(checkpointText(p), "\n-1\n", "\n18446744073709551615\n", 1))
		}, fails, fails},
		"path too long":         {func(_ *entry, p *proof) { p.Hashes = append(p.Hashes, *p.RootHash) }, fails, fails},
		"path too short":        {func(_ *entry, p *proof) { p.Hashes = p.Hashes[1:] }, fails, fails},
		"path edited":           {func(_ *entry, p *proof) { p.Hashes[7][0] ^= 1 }, fails, fails},
		"log ID of another log": {func(e *entry, _ *proof) { e.LogID[0] ^= 1 }, fails, fails},
		"index that would round to the signed one": {func(e *entry, _ *proof) {
			signed := fmt.Appendf(nil, `{"body":%q,"integratedTime":%d,"logID":"%x","logIndex":%d}`,
				base64.StdEncoding.EncodeToString(e.Body), *e.IntegratedTime, *e.LogID, int64(1<<53))
			e.Verification.SignedEntryTimestamp = must(wire.SignAsLog(f.logKey, signed))
			*e.LogIndex = 1<<53 + 1
		}, fails, fails},
	} {
		t.Run(name, func(t *testing.T) {
			text := f.edited(c.change)
			expect(t, c.trusted, text, f.trusted)
			expect(t, c.unknown, text, nil)
		})
	}
}

func TestFaultsAreNamed(t *testing.T) {
	f := newFixture()
	withCheckpoint := func(change func(string) string) []byte {
		return f.edited(func(_ *wire.Entry, p *wire.InclusionProof) { p.Checkpoint = change(p.Checkpoint) })
	}
	emptyKey := must(wire.ParseRekord(f.proposal))
	emptyKey.KeyPEM = []byte("-----BEGIN PUBLIC KEY-----\n-----END PUBLIC KEY-----\n")
	hint := must(wire.LogID(f.logKey.Public()))
	looseLine := "— log.example " + base64.StdEncoding.EncodeToString(append(hint[:4], 0, 0, 0))[:9] + "B==\n"
	for words, entry := range map[string][]byte{
		"has no body":       f.edited(func(e *wire.Entry, _ *wire.InclusionProof) { e.Body = nil }),
		"has no checkpoint": withCheckpoint(func(string) string { return "" }),
		"does not give an origin": withCheckpoint(func(string) string {
			return signCheckpoint(f.logKey, "log.example\n1\n")
		}),
		"the signature on its checkpoint": withCheckpoint(func(c string) string {
			return strings.Split(c, "—")[0] + looseLine
		}),
		"spec in its body is unreadable": f.logged(bytes.Replace(f.proposal, []byte(`"data":`),
			[]byte(`"data":1,"x":`), 1)),
		"holds no key in PEM": f.logged(must(emptyKey.Body())),
	} {
		if _, err := rekor.Verify(entry, crypto.SHA256, sum[:], f.trusted); classify(err) != fails ||
			!strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
}

func TestUnusableLogKeyMatchesNoEntry(t *testing.T) {
	f := newFixture()
	// A key with no encoding must not be taken to have the ID of no bytes.
	expect(t, unknown, f.edited(func(e *wire.Entry, p *wire.InclusionProof) {
		*e.LogID = wire.Hash(digest.Sum(nil))
		p.Checkpoint = checkpointText(p) + "\n— log.example " + base64.StdEncoding.EncodeToString(e.LogID[:]) + "\n"
	}), []rekor.Log{{}})
	if wire.SignedByLog(make(ed25519.PublicKey, 31), nil, make([]byte, ed25519.SignatureSize)) {
		t.Error("a key of 31 bytes signed")
	}
}

func TestAdmittedKeys(t *testing.T) {
	modulus := func(bits uint) *rsa.PublicKey { return &rsa.PublicKey{N: new(big.Int).Lsh(big.NewInt(1), bits-1)} }
	for key, want := range map[crypto.PublicKey]crypto.Hash{
		&ecdsa.PublicKey{Curve: elliptic.P224()}: 0,
		&ecdsa.PublicKey{Curve: elliptic.P256()}: crypto.SHA256,
		&ecdsa.PublicKey{Curve: elliptic.P384()}: crypto.SHA384,
		&ecdsa.PublicKey{Curve: elliptic.P521()}: crypto.SHA512,
		modulus(1024):                            0,
		modulus(2048):                            crypto.SHA256,
		modulus(3072):                            crypto.SHA256,
		modulus(4096):                            crypto.SHA256,
	} {
		for _, hash := range []crypto.Hash{crypto.SHA256, crypto.SHA384, crypto.SHA512} {
			if got := wire.Admitted(key, hash); got != (hash == want) {
				t.Errorf("%T for %v, with %v: %t", key, want, hash, got)
			}
		}
	}
}

func TestTimeAndTreeMustComeFromOneLog(t *testing.T) {
	f, other := newFixture(), newFixture()
	text := f.edited(func(_ *wire.Entry, p *wire.InclusionProof) {
		p.Checkpoint = signCheckpoint(other.logKey, checkpointText(p))
	})
	expect(t, fails, text, append(f.trusted, other.trusted...))
}

func TestLogWindowIsJudgedAtTheEntrysTime(t *testing.T) {
	f := newFixture()
	retired := signature.Window{RetiredAt: noon.Add(-time.Second)}
	early := signature.Window{ValidFrom: noon.Add(time.Second)}
	exact := signature.Window{ValidFrom: noon, RetiredAt: noon}
	for name, c := range map[string]struct {
		windows []signature.Window
		want    outcome
	}{
		"retired before":      {[]signature.Window{retired}, outside},
		"not valid yet":       {[]signature.Window{early}, outside},
		"on both bounds":      {[]signature.Window{exact}, passes},
		"between two windows": {[]signature.Window{retired, early}, outside},
		"in the first":        {[]signature.Window{exact, early}, passes},
		"in the second":       {[]signature.Window{retired, exact}, passes},
	} {
		t.Run(name, func(t *testing.T) {
			trusted := []rekor.Log{{Key: newKey().Public()}} // another log's open window is no help
			for _, w := range c.windows {
				trusted = append(trusted, rekor.Log{Key: f.logKey.Public(), Window: w})
			}
			if r := expect(t, c.want, f.entry().JSON, trusted); r != nil && r.Log.Window != exact {
				t.Errorf("the record has the window %v", r.Log.Window)
			}
		})
	}
}

func BenchmarkVerify(b *testing.B) {
	f := newFixture()
	entry := f.entry().JSON
	sig := must(ecdsa.SignASN1(rand.Reader, f.key, sum[:]))
	b.Run("entry", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			must(rekor.Verify(entry, crypto.SHA256, sum[:], f.trusted))
		}
	})
	b.Run("three P-256 checks", func(b *testing.B) {
		for b.Loop() {
			for range 3 {
				if !ecdsa.VerifyASN1(&f.key.PublicKey, sum[:], sig) {
					b.Fatal("the signature does not hold")
				}
			}
		}
	})
}
