package proofkit_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/check"
	pt "github.com/proofkit/proofkit/internal/prooftest"
)

// paths returns the path of every member, at any depth.
func paths(d pt.Doc) (all []string) {
	for _, name := range slices.Sorted(maps.Keys(d)) {
		all = append(all, name)
		inner, _ := d[name].(pt.Doc)
		for _, rest := range paths(inner) {
			all = append(all, name+"."+rest)
		}
	}
	return all
}

// changed returns another value of the same type, which is likely to be as well spelt.
func changed(rng *rand.Rand, value any) any {
	switch v := value.(type) {
	case string:
		if data, err := base64.StdEncoding.DecodeString(v); err == nil && len(v) > 80 {
			data[rng.IntN(len(data))] ^= 1 << rng.IntN(8)
			return data
		}
		text := []byte(v + "0")[:max(len(v), 1)]
		at := len(text) - 1 - rng.IntN(min(len(text), 40))
		text[at] = "01"[min(bytes.Count(text[at:at+1], []byte("0")), 1)]
		return string(text)
	case bool:
		return !v
	case []any:
		return v[min(1, len(v)):]
	case pt.Doc:
		return pt.Doc{}
	default:
		return rng.IntN(8)
	}
}

// edits yields d with each member in turn changed, dropped, retyped, doubled and taken from other.
func edits(rng *rand.Rand, d, other pt.Doc) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for _, path := range paths(d) {
			value := d.Get(path)
			retyped := []any{nil, 1, "", true, []any{value}, pt.Doc{"value": value}, jsonOf(value)}
			if !yield("change "+path, d.With(path, changed(rng, value)).JSON()) ||
				!yield("drop "+path, d.Without(path).JSON()) ||
				!yield("retype "+path, d.With(path, retyped[rng.IntN(len(retyped))]).JSON()) ||
				!yield("double "+path, d.Twice(path, other.Get(path))) ||
				!yield("swap "+path, d.With(path, other.Get(path)).JSON()) {
				return
			}
		}
		for _, version := range pt.Versions {
			if !yield("relabel "+version, d.With("spec_version", version).JSON()) {
				return
			}
		}
	}
}

// gainsNothing fails the test if an edited document is verified and shows more than the honest one.
func gainsNothing(t *testing.T, edit string, edited, honest *check.Report) {
	t.Helper()
	if err := pt.Mismatch(edited, ""); err != nil {
		t.Errorf("%s: %v", edit, err)
	}
	if edited.Verdict != check.VerdictVerified {
		return
	}
	if edited.ChainHash != honest.ChainHash || edited.Issuer != honest.Issuer ||
		edited.WitnessedAt.Before(honest.WitnessedAt) {
		t.Errorf("%s: verified as %s", edit, jsonOf(edited))
	}
	for _, field := range edited.Proven {
		if want := honest.Proven.Get(field.Name); !bytes.Equal(field.Value, want) {
			t.Errorf("%s: %s is proven as %s, and was %s", edit, field.Name, field.Value, want)
		}
	}
}

func reportOf(t *testing.T, v *proofkit.Verifier, in proofkit.Input) *check.Report {
	report, _ := v.Verify(t.Context(), in)
	return report
}

// unlike returns the shapes of a proof that shares no value with an honest one, and was witnessed earlier.
func unlike(version string) pt.Doc {
	earlier := *world
	earlier.StampedAt, earlier.LoggedAt = pt.SealedAt, pt.SealedAt
	other := earlier.ProofOf(version, pt.Fields().Merged(pt.Doc{
		"request_hash": pt.HashJSON("1"), "response_hash": pt.HashJSON("2"),
		"buyer_fingerprint": pt.HashJSON("3"), "seller": "b.example",
		"timestamp": "2026-11-01T09:00:00Z", "upstream_timestamp": "Sun, 01 Nov 2026 09:00:00 GMT",
		"agent_identity": "did:web:b.example", "agent_identity_verified": nil,
		"did_resolution_status": "unverified", "identity_consistent": false,
	}))
	// An envelope gets its members from here too.
	nested := pt.Doc{"payment": other["certification_fee"], "proof": other, "result": pt.Envelope(other, "2")}
	return other.Merged(pt.Stored(other)).Merged(nested)
}

func TestNoEditGainsAnything(t *testing.T) {
	for i, version := range pt.Versions {
		for j, shape := range world.Shapes(version) {
			// The first four versions have one rule and the next two another, so they share the shapes out.
			if i < 4 && j%4 != i && shape.Name != "first" || (i == 4 || i == 5) && j%2 != i%2 {
				continue
			}
			t.Run(version+"/"+shape.Name, func(t *testing.T) {
				t.Parallel()
				v := offline()
				honest := verify(t, v, inputOf(shape.Doc), "verified")
				for edit, text := range edits(rand.New(rand.NewPCG(uint64(i), uint64(j))), shape.Doc, unlike(version)) {
					edited := reportOf(t, v, proofkit.Input{Document: text})
					if strings.HasPrefix(edit, "double") {
						expect(t, edited, "malformed duplicate_member")
					}
					// These swaps give the other honest proof.
					if edit != "swap proof" && edit != "swap result" && edit != "swap result.proof" {
						gainsNothing(t, edit, edited, honest)
					}
				}
			})
		}
	}
}

func TestNoEditOfADisclosureGainsAnything(t *testing.T) {
	owner, v := world.Proof("3.1"), offline()
	fields := []string{"seller", "transaction_id", "request_hash", "agent_identity_verified"}
	in := inputOf(pt.Public(owner).Without("seller", "hashes.request")) // with no plain copy to give an edit away
	file := pt.Disclosure(owner, fields...).With("request_data", pt.ParseDoc([]byte(pt.Request)))
	in.Disclosure = file.JSON()
	honest := verify(t, v, in, "verified proven=8")
	for edit, text := range edits(rand.New(rand.NewPCG(1, 2)), file, pt.Disclosure(unlike("3.1"), fields...)) {
		in.Disclosure = text
		gainsNothing(t, edit, reportOf(t, v, in), honest)
	}
}

func TestNoFlippedBitInAWitnessGainsAnything(t *testing.T) {
	rng, v := rand.New(rand.NewPCG(3, 4)), offline()
	// Each proof has one witness, so that the other cannot hide its time.
	stamped := pt.Public(world.Proof("3.1")).Without("transparency_log")
	logged := pt.Public(world.Proof("2.1")).Without("timestamp_authority")
	witnessed := map[string]pt.Doc{"timestamp_authority.tsr_base64": stamped, "transparency_log.entry.body": logged}
	for path, d := range witnessed {
		honest := verify(t, v, inputOf(d), "verified")
		data := pt.Must(base64.StdEncoding.DecodeString(d.Get(path).(string)))
		for at := range data {
			flipped := bytes.Clone(data)
			flipped[at] ^= 1 << rng.IntN(8)
			edited := reportOf(t, v, inputOf(d.With(path, flipped)))
			gainsNothing(t, fmt.Sprint(path, " at ", at), edited, honest)
			if d["transparency_log"] != nil && edited.Verdict == check.VerdictVerified {
				t.Errorf("an entry with byte %d changed is verified", at)
			}
		}
	}
}

func TestWarmAndFreshVerifiersAgree(t *testing.T) {
	n := newNetwork(t)
	for _, c := range []struct {
		doc      pt.Doc
		verifier func() *proofkit.Verifier
	}{
		{world.Proof("3.1"), offline},
		{world.Proof("2.0"), offline},
		{served(world.Proof("3.1")), n.verifier},
	} {
		warm := c.verifier()
		verify(t, warm, inputOf(c.doc), "verified transparency_log:pass")
		other := unlike(c.doc["spec_version"].(string))
		reportOf(t, warm, inputOf(served(other["proof"].(pt.Doc))))
		reportOf(t, warm, inputOf(other["proof"].(pt.Doc)))
		for edit, text := range edits(rand.New(rand.NewPCG(5, 6)), c.doc, other) {
			in := proofkit.Input{Document: text}
			if got, want := jsonOf(reportOf(t, warm, in)), jsonOf(reportOf(t, c.verifier(), in)); got != want {
				t.Errorf("%s:\n warm %s\nfresh %s", edit, got, want)
			}
		}
	}
}

// rewritten returns the text of a value with its members shuffled, spaced at random and their names escaped.
func rewritten(rng *rand.Rand, value any) string {
	d, ok := value.(pt.Doc)
	if !ok {
		return jsonOf(value)
	}
	space := func() string { return []string{"", " ", "\n", "\r\n\t"}[rng.IntN(4)] }
	var members []string
	for _, name := range slices.Sorted(maps.Keys(d)) {
		member := fmt.Sprintf(`%s"\u%04x%s"%s:%s%s%s`,
			space(), name[0], name[1:], space(), space(), rewritten(rng, d[name]), space())
		members = append(members, member)
	}
	rng.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	return "{" + strings.Join(members, ",") + "}"
}

func TestHarmlessEditsChangeNothing(t *testing.T) {
	rng, v := rand.New(rand.NewPCG(7, 8)), offline()
	unbound := pt.Doc{
		"proof_id": "prf_other", "is_demo": true, "transaction_success": false, "upstream_status_code": 500,
		"disputed": true, "integrity_verified": false,
		"views_count": "many", "certification_fee.amount": 99.5, "provider_payment.verification_status": "failed",
		"timestamp_authority.status": "failed", "timestamp_authority.provider": "x",
		"transparency_log.status": "failed", "transparency_log.provider": "x",
		"new": pt.Doc{"seller": 1}, "hashes.new": 1, "timestamp_authority.new": 1, "transparency_log.new": 1,
	}
	for _, version := range pt.Versions {
		shapes := append(world.Shapes(version),
			pt.Shape{Name: "unwitnessed", Doc: world.Seal(version, pt.Fields())},
			pt.Shape{Name: "edited", Doc: world.Proof(version).With("seller", "b.example")})
		for _, shape := range shapes {
			want := reportOf(t, v, inputOf(shape.Doc))
			got := reportOf(t, v, proofkit.Input{Document: []byte(rewritten(rng, shape.Doc))})
			if jsonOf(got) != jsonOf(want) {
				t.Errorf("%s %s rewritten:\n got %s\nwant %s", version, shape.Name, jsonOf(got), jsonOf(want))
			}
			inside := map[string]string{"envelope": "proof.", "log": "result.proof."}[shape.Name]
			harmless := maps.Clone(unbound)
			if shape.Doc.Get(inside+"batch_anchor") != nil {
				harmless["batch_anchor.batch_id"], harmless["batch_anchor.new"] = "batch_other", 1
			}
			edited := shape.Doc
			for path, value := range harmless {
				edited = edited.With(inside+path, value)
			}
			for _, d := range []pt.Doc{edited, shape.Doc.Without(slices.Collect(maps.Keys(harmless))...)} {
				got := reportOf(t, v, inputOf(d))
				if got.Verdict != want.Verdict || !slices.Equal(got.Checks, want.Checks) ||
					jsonOf(got.Proven) != jsonOf(want.Proven) {
					t.Errorf("%s %s:\n got %s\nwant %s", version, shape.Name, jsonOf(got), jsonOf(want))
				}
			}
		}
	}
}
