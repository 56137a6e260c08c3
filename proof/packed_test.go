package proof

import (
	"bytes"
	"crypto/ed25519"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/versus"
)

const packedID = "prf_20261102_090000_5d1c0e7a9b3f4c2d8e6a7b01"

var packingKey = ed25519.NewKeyFromSeed(bytes.Repeat([]byte{7}, ed25519.SeedSize))

func hashOf(text string) digest.Hash { return digest.Sum([]byte(text)) }

// packingCases has an HTTP call first, and uses each flag and each code of the format.
func packingCases() []Facts {
	at := time.Date(2026, 11, 2, 9, 0, 0, 0, time.UTC)
	withData := func(f Facts, request, response string) Facts {
		f.RequestData, f.RequestHash = canon.Value(request), hashOf(request)
		f.ResponseData, f.ResponseHash = canon.Value(response), hashOf(response)
		return f
	}
	salt := func(of string) string { return hashOf(of).String()[:32] }
	return []Facts{
		withData(Facts{
			Time: at, TransactionID: "txn_" + salt("txn"), BuyerFingerprint: hashOf("key"), Seller: "api.example.com",
			UpstreamTimestamp: "Mon, 02 Nov 2026 08:59:59 GMT",
			Identity:          Identity{Agent: "nightly-eval", DIDResolutionStatus: "unverified"},
		}, fmt.Sprintf(`{"began":"2026-11-02T08:59:57.250Z","json_sha256":"%v","method":"POST","salt":"%s",`+
			`"target":"https://api.example.com/v1/chat/completions","type":"proofkit.http/1"}`, hashOf("q"), salt("q")),
			fmt.Sprintf(`{"json_sha256":"%v","salt":"%s","status":200,"type":"proofkit.http/1"}`, hashOf("a"), salt("a"))),
		{RequestHash: hashOf("q"), ResponseHash: hashOf("a"), Time: time.Date(1, 1, 1, 0, 0, 1, 0, time.UTC)},
		withData(Facts{
			Time: at, TransactionID: "order\x004711", Seller: "bücher.example", UpstreamTimestamp: "yesterday",
			ReceiptHash: hashOf("receipt"),
			Identity:    Identity{Agent: "Zoë", Verified: true, DIDResolutionStatus: "bound", Consistent: new(true)},
		}, `{"chain_data":{"seller":"other"},"n":[1.5,"\ud800"]}`, `false`),
		{RequestHash: hashOf("q"), ResponseHash: hashOf("a"), Time: at, Identity: Identity{Consistent: new(false)}},
	}
}

func jsonOf(t testing.TB, p *Proof) []byte {
	t.Helper()
	text, err := p.MarshalJSON()
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func sealedCase(t testing.TB, f Facts) (*Proof, Packed) {
	t.Helper()
	secret := seed(hashOf("seed"))
	p, err := seal(packedID, &f, &secret, packingKey, "key-1")
	if err != nil {
		t.Fatal(err)
	}
	return p, pack(p, &f, &secret)
}

// The file has two lines for each case: the data in hex, and the owner's view.
// Stores hold such data, so no line of it may ever change.
func TestPackedGolden(t *testing.T) {
	golden, err := os.ReadFile("testdata/packed.txt")
	if err != nil {
		t.Fatal(err)
	}
	lines := strings.Split(strings.ReplaceAll(string(golden), "\r", ""), "\n")
	for n, f := range packingCases() {
		_, packed := sealedCase(t, f)
		if got := hex.EncodeToString(packed.Data); got != lines[2*n] {
			t.Errorf("case %d is packed as %s", n, got)
		}
		packed.Data, _ = hex.DecodeString(lines[2*n])
		p, err := packed.Unpack()
		if err != nil || string(jsonOf(t, p)) != lines[2*n+1] {
			t.Errorf("case %d is not unpacked as it was sealed: %v", n, err)
		}
	}
}

func TestBothFormsGiveBackTheProofAndItsFacts(t *testing.T) {
	for n, f := range packingCases() {
		sealed, packed, err := SealPacked(packedID, f, packingKey, "key-1")
		if err != nil {
			t.Fatal(err)
		}
		asJSON := Packed{ID: packed.ID, ChainHash: packed.ChainHash, Buyer: packed.Buyer, Data: jsonOf(t, sealed)}
		for form, stored := range []Packed{packed, asJSON} {
			if p, err := stored.Unpack(); err != nil || !bytes.Equal(jsonOf(t, p), asJSON.Data) {
				t.Errorf("case %d, form %d: another proof came back: %v", n, form, err)
			}
			if got, err := stored.Facts(); err != nil || !reflect.DeepEqual(got, f) {
				t.Errorf("case %d, form %d: the facts are %+v, want %+v: %v", n, form, got, f, err)
			}
		}
		if n == 0 && len(packed.Data) > 280 {
			t.Errorf("an HTTP call takes %d bytes", len(packed.Data))
		}
	}
}

func TestNoncesDiffer(t *testing.T) {
	seen := make(map[[32]byte]bool)
	for range 2 {
		p, packed, _ := SealPacked(packedID, packingCases()[2], packingKey, "")
		seen[[32]byte(packed.Data[2:])] = true
		for _, nonce := range p.record.Nonces.all() {
			seen[nonce] = true
		}
	}
	if want := 2 * (1 + 12); len(seen) != want {
		t.Errorf("two seeds and their nonces are %d values, want %d", len(seen), want)
	}
}

func TestUnpackNoticesDamage(t *testing.T) {
	sealed, whole := sealedCase(t, packingCases()[0])
	refused := func(what string, edit func(*Packed)) {
		t.Helper()
		p := whole
		p.Data = slices.Clone(p.Data)
		edit(&p)
		if _, err := p.Unpack(); err == nil {
			t.Errorf("%s went unnoticed", what)
		}
	}
	for n := range whole.Data {
		refused(fmt.Sprint("a change of byte ", n), func(p *Packed) { p.Data[n] ^= 1 })
		refused(fmt.Sprint("a cut at byte ", n), func(p *Packed) { p.Data = p.Data[:n] })
	}
	refused("another id", func(p *Packed) { p.ID += "0" })
	refused("another chain hash", func(p *Packed) { p.ChainHash[0]++ })
	refused("another buyer", func(p *Packed) { p.Buyer[0]++ })
	refused("another key", func(p *Packed) { p.Key[0]++ })
	refused("another key id", func(p *Packed) { p.KeyID = "key-2" })
	refused("another seed under a right checksum", func(p *Packed) {
		p.Data[2]++
		p.Data = withChecksum(*p, p.Data[:len(p.Data)-4])
	})

	whole.Data = jsonOf(t, sealed)
	for _, before := range []string{
		`"proof_id":"prf_`, `"chain":"sha256:`, `"arkforge_signature":"ed25519:`, `"arkforge_pubkey":"ed25519:`,
		`"commitments":{"agent_identity":"sha256:`, `"commitment_nonces":{"agent_identity":"`, `"txn_`, `"salt":"`,
	} {
		refused("a change of JSON after "+before, func(p *Packed) {
			at := bytes.Index(p.Data, []byte(before)) + len(before)
			p.Data[at] = "01"[p.Data[at]&1^1]
		})
	}
}

func withChecksum(p Packed, data []byte) []byte {
	return binary.BigEndian.AppendUint32(slices.Clip(data), p.checksum(data))
}

// The checksum is made to fit, so that the fuzzer gets past it.
func FuzzUnpack(f *testing.F) {
	sealed, whole := sealedCase(f, packingCases()[0])
	for _, facts := range packingCases() {
		_, packed := sealedCase(f, facts)
		f.Add(packed.Data[:len(packed.Data)-4])
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		packed := whole
		packed.Data = withChecksum(packed, data)
		p, err := packed.Unpack()
		if err != nil {
			return
		}
		p.record.Signature = sealed.record.Signature
		p.record.exchangeData = sealed.record.exchangeData // a hash in place of its data is the same proof
		if !bytes.Equal(jsonOf(t, p), jsonOf(t, sealed)) {
			t.Errorf("another proof has the same chain hash: %s", jsonOf(t, p))
		}
	})
}

// The goal is at most 2x the baseline.
func BenchmarkSealPacked(b *testing.B) {
	facts, message := packingCases()[0], make([]byte, 64)
	versus.Run(b, "sign", func() { ed25519.Sign(packingKey, message) }, 1, func() {
		if _, _, err := SealPacked(packedID, facts, packingKey, "key-1"); err != nil {
			b.Fatal(err)
		}
	})
}

func TestDraftIsSignedLater(t *testing.T) {
	facts := Facts{
		RequestHash: digest.Sum([]byte("request")), ResponseHash: digest.Sum([]byte("response")),
		Time: time.Unix(1_800_000_000, 0).UTC(), Seller: "api.example.com", BuyerFingerprint: digest.Sum([]byte("key")),
	}
	_, key, _ := ed25519.GenerateKey(nil)
	draft, err := Draft("prf_1", facts)
	if _, unpackErr := draft.Unpack(); err != nil || unpackErr == nil {
		t.Fatalf("drafting gave %v, and unpacking the draft %v", err, unpackErr)
	}
	signed, err := draft.Sign(key, "key-1")
	if err != nil {
		t.Fatal(err)
	}
	p, err := signed.Unpack()
	if err != nil || digest.Hash(p.ChainHash()) != draft.ChainHash {
		t.Fatalf("the signed draft is %v, %v", p, err)
	}

	// Facts alone have no secret seed, so a proof made from them would hide nothing.
	bare, err := PackFacts("prf_1", facts)
	if got, readErr := bare.Facts(); err != nil || readErr != nil || !reflect.DeepEqual(got, facts) {
		t.Errorf("the packed facts are %+v, %v, %v", got, err, readErr)
	}
	if _, err := bare.Sign(key, "key-1"); err == nil {
		t.Error("bare facts can be signed")
	}
}
