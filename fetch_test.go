package proofkit_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/check"
	pt "github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/internal/verdict"
	"github.com/proofkit/proofkit/signature"
	"github.com/proofkit/proofkit/trust"
)

func TestVerifyByID(t *testing.T) {
	owner := world.Proof("3.1")
	n := newNetwork(t, owner)
	in := idOf(owner)
	in.Disclosure, in.Response = pt.Disclosure(owner, "response_hash").JSON(), []byte(pt.Response)
	verify(t, n.verifier(), in, "verified transparency_log:pass exchange:pass proven=5")
	verify(t, n.verifier(), proofkit.Input{ID: "prf_none"}, "malformed proof_not_found | Proof not found")
	invalid := []string{"x", "prf_", "prf_a/../../pubkey", "prf_a?b", "prf_a\nb", "prf_" + strings.Repeat("a", 101)}
	for _, id := range invalid {
		verify(t, n.verifier(), proofkit.Input{ID: id}, "malformed | not the id of a proof")
	}
	n.issuer.wantCalls(t, 2, 2)

	const down = "incomplete issuer_unreachable | "
	for _, c := range []struct {
		handler http.HandlerFunc
		want    string
	}{
		{answer(200, string(served(world.Proof("3.1")).JSON())), "malformed wrong_proof | another proof"},
		{answer(200, string(served(owner).Without("proof_id").JSON())), "malformed wrong_proof"},
		{answer(200, string(served(owner).With("agent_identity", "x").JSON())), "failed copy_mismatch"},
		{answer(200, string(served(owner).With("seller", 1).JSON())), "malformed invalid_member | seller"},
		{answer(200, "<html>Sign in</html>"), down + "HTML"},
		{answer(200, `{"error": {"message": "try\u001b later"}}`), down + "later"},
		{answer(200, ""), down + "empty"},
		{answer(404, "<html>No such site</html>"), down + "gateway"},
		{answer(410, `{"error": {"code": "erased"}}`), "malformed proof_not_found | has erased the proof"},
		{answer(410, "<html>This site is gone</html>"), down + "gateway"},
		{answer(429, `{"error": {"code": "rate_limited"}}`), down + "rate limit"},
		{answer(502, "<html>Bad gateway</html>"), down + "gateway"},
		{endless, down + "limit"},
	} {
		n.issuer.set(c.handler)
		verify(t, n.verifier(), idOf(owner), c.want)
	}
	n.issuer.Close()
	verify(t, n.verifier(), idOf(owner), down+"could not be reached")
}

func TestWhichIssuerIsAsked(t *testing.T) {
	pending := world.Seal("3.1", pt.Fields())
	owner := world.Anchor(pending)[0]
	n, other := newNetwork(t, owner), newNetwork(t)
	verifier := func(issuerURL string, issuers ...trust.Issuer) *proofkit.Verifier {
		n.trust.Issuers = issuers
		return pt.Must(proofkit.NewVerifier(proofkit.Options{Trust: n.trust, IssuerURL: issuerURL}))
	}
	unlisted := world.Trust().Issuers[0]
	ours, theirs := unlisted, trust.Issuer{Name: "other.test", URL: other.issuer.URL}
	ours.URL = n.issuer.URL
	unlisted.Name = "unlisted.test"
	verify(t, verifier("", unlisted), idOf(owner), "malformed | no trusted issuer has a url")
	verify(t, verifier("", unlisted, ours, theirs), idOf(owner), "verified")
	verify(t, verifier("", theirs, ours), idOf(owner), "malformed proof_not_found")
	verify(t, verifier(ours.URL, theirs, ours), idOf(owner), "verified")
	// A pending proof is refreshed from the issuer that signed it.
	bundle(t, verifier("", theirs, ours), inputOf(pending), "verified")
	bundle(t, verifier("", theirs, unlisted), inputOf(pending), "waiting")
}

func TestLiveKeyHistory(t *testing.T) {
	in := inputOf(world.Proof("3.1"))
	history := world.Trust().Issuers[0].History
	retired := world.Trust().Issuers[0].History
	retired.Keys[0].RetiredAt = pt.SealedAt.Add(-time.Hour)
	for _, c := range []struct {
		pins    signature.History
		handler http.HandlerFunc
		want    string
	}{
		{signature.History{}, answer(200, string(pt.Must(history.PubkeyDocument()))), "verified"},
		{history, answer(200, string(pt.Must(retired.PubkeyDocument()))), "incomplete key_time_unknown"},
		{retired, answer(200, string(pt.Must(history.PubkeyDocument()))), "failed signature:fail:key_outside_window"},
		{history, answer(503, ""), "verified"},
		{signature.History{}, answer(503, ""), "incomplete unknown_key | history of live.test could not be read"},
	} {
		issuer, trusted := serve(t, c.handler), world.Trust()
		trusted.Issuers = []trust.Issuer{{Name: "live.test", URL: issuer.URL, History: c.pins}}
		v := pt.Must(proofkit.NewVerifier(proofkit.Options{Trust: trusted}))
		verify(t, v, in, c.want)
		verify(t, v, in, c.want)
		issuer.wantCalls(t, 1, 1)
	}
}

func TestNoFaultOfTheLogMakesAProofFalse(t *testing.T) {
	owner, other := world.Proof("3.1"), world.Proof("3.1")
	n := newNetwork(t)
	const down = "incomplete timestamp:pass transparency_log:unavailable:log_unreachable"
	for _, handler := range []http.HandlerFunc{
		answer(500, ""), answer(429, ""), answer(404, "<html></html>"),
		answer(200, "<html></html>"), answer(200, "{}"), endless,
		answer(200, jsonOf(other.Get("transparency_log.entry"))), lyingLog(owner),
	} {
		n.log.set(handler)
		verify(t, n.verifier(), inputOf(served(owner)), down)
		verify(t, n.verifier(), inputOf(owner), "verified transparency_log:pass")
	}
	n.log.set(answer(404, `{"code": 404}`))
	verify(t, n.verifier(), inputOf(served(owner)), "incomplete transparency_log:unavailable:entry_not_found")
	n.log.Close()
	verify(t, n.verifier(), inputOf(served(owner)), down)
}

func TestAnOversizedEntrySpoilsNoOtherProof(t *testing.T) {
	n := newNetwork(t)
	v := n.verifier()
	n.log.set(http.HandlerFunc(endless))
	verify(t, v, inputOf(served(world.Proof("3.1"))), "incomplete log_unreachable | limit")
	n.log.set(world.Log)
	verify(t, v, inputOf(served(world.Proof("3.1"))), "verified transparency_log:pass")
}

// stalled is a body that sends nothing until its request is given up.
type stalled struct{ ctx context.Context }

func (s stalled) Read([]byte) (int, error) {
	<-s.ctx.Done()
	return 0, context.Cause(s.ctx)
}

func TestAStalledHostIsWaitedForOnce(t *testing.T) {
	var documents, ids []proofkit.Input
	for i := range 30 {
		documents = append(documents, inputOf(served(world.Proof("2.1"))))
		ids = append(ids, proofkit.Input{ID: fmt.Sprint("prf_", i)})
	}
	inputsByOutcome := map[string][]proofkit.Input{
		"incomplete log_unreachable":    documents,
		"incomplete issuer_unreachable": ids,
	}
	for want, inputs := range inputsByOutcome {
		synctest.Test(t, func(t *testing.T) {
			var calls atomic.Int64
			v := inMemory(func(r *http.Request) (*http.Response, error) {
				calls.Add(1)
				return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(stalled{r.Context()})}, nil
			})
			start := time.Now()
			for range 2 {
				for _, report := range audit(t, v, slices.Values(inputs)) {
					expect(t, report, want+" | no answer within")
				}
			}
			asked := calls.Load()
			if waited := time.Since(start); waited > 15*time.Second || asked > 10 {
				t.Errorf("waited %v for %d calls", waited, asked)
			}
			time.Sleep(time.Minute)
			verify(t, v, inputs[0], want)
			if calls.Load() != asked+1 {
				t.Error("the host was not asked again after the backoff")
			}
		})
	}
}

func TestNoURLInADocumentIsFetched(t *testing.T) {
	canary := serve(t, answer(200, "{}"))
	n := newNetwork(t)
	proofs := []pt.Doc{served(world.Proof("3.1")), served(pt.NewWorld().Proof("3.1")), world.Seal("3.1", pt.Fields())}
	for _, d := range proofs {
		for _, path := range []string{
			"proof_id", "verification_url", "issuer", "url", "pubkey_url",
			"timestamp_authority.provider", "timestamp_authority.tsr_download",
			"transparency_log.provider", "transparency_log.log_url", "transparency_log.verify_url",
			"provider_payment.receipt_url",
		} {
			d = d.With(path, canary.URL+"/x")
		}
		for _, d := range []pt.Doc{d, d.With("arkforge_kid", canary.URL), d.With("transparency_log.uuid", canary.URL)} {
			verify(t, n.verifier(), inputOf(d), "")
			bundle(t, n.verifier(), inputOf(d), "")
		}
	}
	canary.wantCalls(t, 0, 0)
	n.issuer.wantCalls(t, 0, 0)
	n.log.wantCalls(t, 1, 100)
}

func TestOfflineCallsNobody(t *testing.T) {
	pending := world.Seal("3.1", pt.Fields())
	owner := world.Anchor(pending)[0]
	n := newNetwork(t, owner)
	n.trust.Issuers[0].URL = n.issuer.URL
	v := pt.Must(proofkit.NewVerifier(proofkit.Options{Trust: n.trust, IssuerURL: n.issuer.URL, Offline: true}))
	bundle(t, v, inputOf(served(owner)), "verified transparency_log:skipped:offline")
	bundle(t, v, inputOf(pending), "waiting")
	bundle(t, v, inputOf(pt.NewWorld().Proof("3.1")), "incomplete unknown_key")
	bundle(t, v, idOf(owner), "malformed | offline")
	n.issuer.wantCalls(t, 0, 0)
	n.log.wantCalls(t, 0, 0)
}

// The caller's transport may verify proofs of its own, and fail with their errors.
func TestNoErrorOfTheTransportMakesAProofMalformed(t *testing.T) {
	v := inMemory(func(*http.Request) (*http.Response, error) {
		return nil, verdict.Malformedf(check.ReasonNotJSON, "of another document")
	})
	owner := world.Proof("3.1")
	verify(t, v, inputOf(served(owner)), "incomplete log_unreachable")
	verify(t, v, idOf(owner), "incomplete issuer_unreachable")
}

// Many issuers call their first key "key-1".
func TestAKeyIDThatAnUnreachableIssuerMayShareFailsNothing(t *testing.T) {
	byID := inputOf(pt.NewWorld().Seal("3.1", pt.Fields()).Without("arkforge_pubkey").With("arkforge_kid", pt.KeyID))
	down := serve(t, answer(503, ""))
	trusted := world.Trust()
	trusted.Issuers[0].URL = down.URL
	verifier := func(t trust.Trust) *proofkit.Verifier {
		return pt.Must(proofkit.NewVerifier(proofkit.Options{Trust: t}))
	}
	verify(t, verifier(trusted), byID, "failed bad_signature")

	withoutHistory := verifier(trusted.WithIssuer(trust.Issuer{Name: "other.test", URL: down.URL + "/other"}))
	verify(t, withoutHistory, byID, "incomplete unknown_key | made the signature; the key history of other.test")
	owner := world.Proof("3.1")
	unsigned := owner.With("arkforge_signature", signature.Signature{})
	verify(t, withoutHistory, inputOf(unsigned), "failed bad_signature")
}

func TestABadSignatureOfAPinnedKeyAsksNoOtherIssuer(t *testing.T) {
	other := serve(t, answer(503, ""))
	withOther := world.Trust().WithIssuer(trust.Issuer{Name: "other.test", URL: other.URL})
	v := pt.Must(proofkit.NewVerifier(proofkit.Options{Trust: withOther}))
	verify(t, v, inputOf(world.Proof("3.1").With("arkforge_signature", signature.Signature{})), "failed bad_signature")
	other.wantCalls(t, 0, 0)
}
