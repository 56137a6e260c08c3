package proofkit_test

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/check"
	pt "github.com/proofkit/proofkit/internal/prooftest"
)

// bundle returns the bundle as an input.
func bundle(t *testing.T, v *proofkit.Verifier, in proofkit.Input, want string, open ...string) proofkit.Input {
	t.Helper()
	in.Source = "a.json"
	b, err := v.Bundle(t.Context(), in, open...)
	expect(t, b.Report, want)
	verified := b.Report.Verdict == check.VerdictVerified
	if verified != (err == nil) || verified != (b.Document != nil) || b.Report.Source != in.Source {
		t.Errorf("%s from %q, with error %v and %d bytes", b.Report.Verdict, b.Report.Source, err, len(b.Document))
	}
	return proofkit.Input{Document: b.Document}
}

func TestBundlesHaveTwoWitnessesOfflineAndNoSecret(t *testing.T) {
	const both = "verified timestamp:pass transparency_log:pass proven="
	v := newNetwork(t).verifier()
	for _, version := range pt.Versions {
		shapes := world.Shapes(version)
		for _, shape := range shapes {
			bare := shape.Doc.Without("transparency_log.entry",
				"proof.transparency_log.entry", "result.proof.transparency_log.entry")
			b := bundle(t, v, inputOf(bare), fmt.Sprint(both, shape.Proves))
			verify(t, offline(), b, fmt.Sprint(both, shapes[1].Proves))
			text := string(b.Document)
			if strings.Contains(text, "\n") || strings.Contains(text, "txn_") || strings.Contains(text, "price") ||
				strings.Contains(text, shapes[0].Doc.Get("parties.buyer_fingerprint").(string)) ||
				strings.Contains(text, "nonces") {
				t.Errorf("%s %s: a line end or a secret in %s", version, shape.Name, text)
			}
			if again := bundle(t, offline(), b, "verified"); !bytes.Equal(again.Document, b.Document) {
				t.Errorf("%s %s: the bundle of a bundle differs", version, shape.Name)
			}
		}
		verify(t, offline(), bundle(t, v, inputOf(shapes[0].Doc), "verified", "all"), fmt.Sprint(both, shapes[0].Proves))
	}
}

func TestBundleOpensWhatIsAsked(t *testing.T) {
	owner := world.Proof("3.1")
	n := newNetwork(t, owner)
	v, byID := n.verifier(), idOf(owner)
	byID.Disclosure = pt.Disclosure(owner, "seller").JSON()
	verify(t, offline(), bundle(t, v, byID, "verified"), "verified transparency_log:pass proven=5")
	n.log.wantCalls(t, 1, 1)
	verify(t, offline(), bundle(t, v, inputOf(owner), "verified", "seller", "timestamp"), "verified proven=6")
	bundle(t, v, inputOf(owner), "malformed invalid_disclosure | not a field", "price")
	bundle(t, v, inputOf(served(owner)), "malformed invalid_disclosure | owner's view", "seller")
	bundle(t, v, inputOf(served(owner).With("agent_identity", "did:web:b.example")), "failed copy_mismatch")
	bundle(t, v, proofkit.Input{Document: owner.JSON(), Response: []byte("1")}, "failed body_mismatch")
	bundle(t, v, proofkit.Input{Document: []byte("{")}, "malformed not_json")
	// Written in ASCII, it would be too large to be read again.
	bundle(t, v, inputOf(owner.With("dispute_id", strings.Repeat("é", 300<<10))), "malformed too_large")
}

func TestBundleRefreshesAPendingProof(t *testing.T) {
	pending := world.Seal("3.1", pt.Fields())
	envelope := inputOf(pt.Envelope(pt.Public(pending).Without("disclosed"), pt.Response))
	n := newNetwork(t)
	v := n.verifier()
	const stale = "incomplete issuer_unreachable | "
	bundle(t, v, envelope, stale+"Proof not found")
	n.publish(world.Proof("3.1").With("proof_id", pending["proof_id"]))
	bundle(t, v, envelope, stale+"another chain hash")
	n.publish(pending)
	bundle(t, v, envelope, "waiting")
	bundle(t, v, idOf(pending), "waiting")
	n.issuer.wantCalls(t, 4, 4)

	n.publish(world.Anchor(pending)[0])
	verify(t, v, envelope, "waiting") // verifying judges the document as it is
	bundle(t, v, inputOf(pending.With("seller", "b.example")), "failed")
	bundle(t, v, inputOf(pending.Without("proof_id")), "waiting")
	n.issuer.wantCalls(t, 4, 4)
	huge := bytes.Repeat([]byte(" "), 32<<20+1)
	bundle(t, v, proofkit.Input{Document: pending.JSON(), Response: huge}, "malformed too_large")
	verify(t, offline(), bundle(t, v, envelope, "verified"), "verified transparency_log:pass proven=4")
	verify(t, offline(), bundle(t, v, inputOf(pending), "verified", "seller"), "verified proven=5")
	n.publish(world.Anchor(pending)[0].With("batch_anchor.leaf_index", 5))
	bundle(t, v, envelope, stale+"the issuer's copy is not valid")
	n.issuer.set(answer(503, ""))
	bundle(t, v, envelope, stale+"503")
}

// A verifier remembers that an entry was good for longer than it keeps the entry.
func TestBundleWhenTheLogGoesBadAfterItsFirstAnswer(t *testing.T) {
	owner := world.Proof("3.1")
	for _, later := range []http.Handler{answer(503, ""), answer(404, "{}"), lyingLog(owner)} {
		synctest.Test(t, func(t *testing.T) {
			log := http.Handler(world.Log)
			v := inMemory(func(r *http.Request) (*http.Response, error) { return recorded(log, r) })
			verify(t, v, inputOf(served(owner)), "verified transparency_log:pass")
			log = later
			time.Sleep(time.Hour)
			bundle(t, v, inputOf(served(owner)), "incomplete log_unreachable")
		})
	}
}

func TestBundleAll(t *testing.T) {
	n := newNetwork(t)
	batch := world.Anchor(world.Seal("3.1", pt.Fields()), world.Seal("3.1", pt.Fields()))
	a, b := inputOf(batch[0].Without("transparency_log.entry")), inputOf(batch[1].Without("transparency_log.entry"))
	var got []string
	for made, err := range n.verifier().BundleAll(t.Context(), slices.Values([]proofkit.Input{a, {}, b, a}), "seller") {
		got = append(got, fmt.Sprint(made.Report.Verdict, " ", made.Report.Duplicate, err))
		if made.Document != nil {
			in := proofkit.Input{Document: made.Document}
			report := verify(t, offline(), in, "verified transparency_log:pass proven=5")
			if report.ID != made.Report.ID {
				t.Errorf("the bundle of %s is %s", made.Report.ID, report.ID)
			}
		}
	}
	want := []string{"verified false <nil>", "malformed false <nil>", "verified false <nil>", "verified true <nil>"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	n.log.wantCalls(t, 1, 1)
}
