package rekor_test

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/sigstore/sigstore/pkg/cryptoutils"

	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/rekor"
	"github.com/proofkit/proofkit/rekor/internal/wire"
	"github.com/proofkit/proofkit/rekor/rekortest"
)

func TestEveryMemberMatters(t *testing.T) {
	f := newFixture()
	var root map[string]any
	dec := json.NewDecoder(bytes.NewReader(f.entry().JSON))
	dec.UseNumber()
	if err := dec.Decode(&root); err != nil {
		t.Fatal(err)
	}
	try := func(name string, want outcome) {
		t.Run(name, func(t *testing.T) { expect(t, want, must(json.Marshal(root)), f.trusted) })
	}
	verification := root["verification"].(map[string]any)
	members := 0
	for _, object := range []map[string]any{root, verification, verification["inclusionProof"].(map[string]any)} {
		for _, name := range slices.Sorted(maps.Keys(object)) {
			members++
			value := object[name]
			delete(object, name)
			try(name+" dropped", fails)
			object[name] = nil
			try(name+" null", fails)
			object[name] = true
			try(name+" of another type", malformed)
			switch value := value.(type) {
			case json.Number:
				object[name] = must(value.Int64()) + 1
				try(name+" changed", fails)
			case string:
				object[name] = map[bool]string{true: "1", false: "0"}[value[0] == '0'] + value[1:]
				try(name+" changed", fails)
			}
			object[name] = value
		}
	}
	try("restored", passes)
	if members != 12 {
		t.Errorf("tried %d members, want 12", members)
	}
}

// fuzzSeed returns an entry and its log. Both are the same in every process,
// so that the fuzzer's workers and its saved inputs agree on what is genuine.
func fuzzSeed() (*rekor.Entry, []rekor.Log) {
	log := must(rekortest.New(rekortest.Options{Key: ed25519.NewKeyFromSeed(sum[:]), PathLength: 2}))
	key := must(ecdsa.ParseRawPrivateKey(elliptic.P256(), sum[:]))
	r := wire.Rekord{Hash: crypto.SHA256, Sum: sum[:], KeyPEM: must(cryptoutils.MarshalPublicKeyToPEM(key.Public()))}
	r.Signature = must(key.Sign(nil, sum[:], crypto.SHA256)) // deterministic without a source of randomness
	return must(log.Add(must(r.Body()), noon)), []rekor.Log{log.Trust()}
}

func FuzzVerify(f *testing.F) {
	entry, trusted := fuzzSeed()
	want := must(rekor.Verify(entry.JSON, crypto.SHA256, sum[:], trusted))
	f.Add(entry.JSON)
	f.Add([]byte(`{"` + entry.UUID + `":` + string(entry.JSON) + `}`))
	f.Add([]byte(`{"body":"e30=","verification":{"inclusionProof":{"hashes":[null]}}}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		got, err := rekor.Verify(text, crypto.SHA256, sum[:], trusted)
		checkMessage(t, err)
		if err == nil && (got.LeafHash != want.LeafHash || got.Index != want.Index || got.Time != want.Time) {
			t.Errorf("verified %+v, which the log never signed", got)
		}
	})
}

func FuzzCheckpoint(f *testing.F) {
	entry, trusted := fuzzSeed()
	var e wire.Entry
	if err := jsonio.Read(entry.JSON, &e); err != nil {
		f.Fatal(err)
	}
	proof := e.Verification.InclusionProof
	signed, _, _ := strings.Cut(proof.Checkpoint, "\n\n")
	f.Add(proof.Checkpoint)
	f.Add(proof.Checkpoint + "— witness AAAAAAA=\n")
	f.Add("a\n1\n\n\n— a AAAA\n")
	f.Fuzz(func(t *testing.T, checkpoint string) {
		proof.Checkpoint = checkpoint
		_, err := rekor.Verify(must(jsonio.Marshal(e)), crypto.SHA256, sum[:], trusted)
		checkMessage(t, err)
		if err == nil && !strings.HasPrefix(checkpoint, signed+"\n\n") {
			t.Errorf("verified %q, which the log never signed", checkpoint)
		}
	})
}

func FuzzBody(f *testing.F) {
	f.Add(newFixture().proposal)
	f.Add([]byte(`{"apiVersion":"0.0.1","kind":"hashedrekord","spec":null}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		r, err := wire.ParseRekord(body)
		checkMessage(t, err)
		if err != nil {
			return
		}
		_, err = r.Signer()
		checkMessage(t, err)
		if again, err := wire.ParseRekord(must(r.Body())); err != nil || !again.Equal(r) {
			t.Errorf("the body does not survive being written: %v", err)
		}
	})
}
