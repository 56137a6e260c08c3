package rekor_test

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/x509"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"testing"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/testenv"
	"github.com/proofkit/proofkit/rekor"
)

func parsePEM(text string) crypto.PublicKey {
	block, _ := pem.Decode([]byte(text))
	return must(x509.ParsePKIXPublicKey(block.Bytes))
}

func readShared[T any](t *testing.T, name string) (v T) {
	t.Helper()
	if err := json.Unmarshal(testenv.ReadShared(t, name), &v); err != nil {
		t.Fatal(err)
	}
	return v
}

type pinnedKey struct {
	PEM string `json:"public_pem"`
}

func publicLog(t *testing.T) []rekor.Log {
	return []rekor.Log{{Key: parsePEM(string(testenv.ReadShared(t, "data/trust/rekor.pub")))}}
}

func TestEntriesOfThePublicLog(t *testing.T) {
	trusted := publicLog(t)
	for name, c := range map[string]struct {
		hash        crypto.Hash // zero if the entry is no hashedrekord
		index, time int64
	}{
		"rekor/hashedrekord-1633569217-p384":         {crypto.SHA384, 1633569217, 1779805323},
		"rekor/hashedrekord-27246492-timestamp-line": {crypto.SHA256, 27246492, 1689177396},
		"rekor/hashedrekord-771488337-public-key":    {crypto.SHA256, 771488337, 1766077479},
		"rekor/hashedrekord-79571823-certificate":    {crypto.SHA256, 79571823, 1710869186},
		"rekor/jar-3120029":                          {0, 3120029, 1659719927},
		"arkforge/rekor_entry":                       {crypto.SHA256, 1018479057, 1772554735},
		"arkforge/rekor_unrelated":                   {0, 1018479000, 1772554735},
	} {
		t.Run(name, func(t *testing.T) {
			file := "data/" + name + ".json"
			text := testenv.ReadShared(t, file)
			want := otherHash
			if c.hash == crypto.SHA384 {
				want = unsupported
			}
			expect(t, want, text, trusted)
			if _, err := rekor.VerifyMessage(text, nil, trusted); classify(err) != otherHash {
				t.Errorf("for another message: %v", err)
			}

			var uuid string
			var body struct {
				Spec struct {
					Data struct{ Hash struct{ Value string } }
				}
			}
			for key, entry := range readShared[map[string]struct{ Body []byte }](t, file) {
				uuid = key
				if err := json.Unmarshal(entry.Body, &body); err != nil {
					t.Fatal(err)
				}
			}
			r, err := rekor.CheckLogged(text, trusted)
			if c.hash != 0 {
				r, err = rekor.Verify(text, c.hash, must(hex.DecodeString(body.Spec.Data.Hash.Value)), trusted)
			}
			if err != nil || r.Index != c.index || r.Time.Unix() != c.time || !r.HasUUID(uuid) ||
				len(uuid) == 80 && r.TreeID != uuid[:16] {
				t.Errorf("got %+v, %v", r, err)
			}
		})
	}
}

func TestEntryOfARealProof(t *testing.T) {
	proof := readShared[struct{ Hashes struct{ Chain digest.Hash } }](t, "data/arkforge/proof_rekor.json")
	published := readShared[struct {
		Keys []pinnedKey `json:"rekor_keys"`
	}](t, "data/arkforge/published_keys.json")
	logged := digest.Sum([]byte(proof.Hashes.Chain.String()))
	r, err := rekor.Verify(testenv.ReadShared(t, "data/arkforge/rekor_entry.json"), crypto.SHA256, logged[:],
		publicLog(t))
	if err != nil || !parsePEM(published.Keys[0].PEM).(*ecdsa.PublicKey).Equal(r.Submitter) {
		t.Errorf("got %+v, %v", r, err)
	}
}

func TestEntriesOfAnIndependentGenerator(t *testing.T) {
	trusted := []rekor.Log{{Key: parsePEM(readShared[struct{ Logs []pinnedKey }](t, "cases/trust.json").Logs[0].PEM)}}
	// Who logged an entry, and what a proof says about it, are the caller's to judge.
	cases := map[string]outcome{
		"entry-a-day-late-by-a-new-key.json": passes,
		"entry-by-a-stranger.json":           passes,
		"entry-in-its-map.json":              passes,
		"entry-index-differs.json":           passes,
		"entry-of-another-batch.json":        otherHash,
		"entry-path-edited.json":             fails,
		"entry-root-not-in-checkpoint.json":  fails,
		"entry-time-moved.json":              fails,
	}
	for name, want := range cases {
		proof := readShared[struct {
			Batch struct{ Root digest.Hash } `json:"batch_anchor"`
			Log   struct {
				Entry json.RawMessage
				Index int64 `json:"log_index"`
			} `json:"transparency_log"`
		}](t, "cases/"+name)
		logged := digest.Sum([]byte(proof.Batch.Root.String()))
		r, err := rekor.Verify(proof.Log.Entry, crypto.SHA256, logged[:], trusted)
		if got := classify(err); got != want {
			t.Errorf("%s: got %s (%v), want %s", name, got, err, want)
		}
		if err == nil && (r.Index != proof.Log.Index) != (name == "entry-index-differs.json") {
			t.Errorf("%s: the entry's index is %d, and the proof's %d", name, r.Index, proof.Log.Index)
		}
	}
}
