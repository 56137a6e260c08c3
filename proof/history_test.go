package proof_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/proofkit/proofkit/check"
	pt "github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/signature"
	"github.com/proofkit/proofkit/trust"
)

// serveHistory returns the URL of a server that has the world's history as edit leaves it.
func serveHistory(t *testing.T, edit func(*signature.History)) string {
	history := world.Trust().Issuers[0].History
	edit(&history)
	document := pt.Must(history.PubkeyDocument())
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/down/v1/pubkey" {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		if r.URL.Path == "/.well-known/did.json" {
			_, _ = w.Write(didThatRetiresTheKey())
			return
		}
		_, _ = w.Write(document)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// didThatRetiresTheKey returns a did.json that lists the world's key, but has only another in use.
func didThatRetiresTheKey() []byte {
	history := world.Trust().Issuers[0].History
	history.Keys = append(history.Keys, signature.Key{ID: "next", Public: stranger.Trust().Issuers[0].Keys[0].Public})
	did := pt.ParseDoc(pt.Must(history.DIDDocument("issuer.test")))
	return did.With("assertionMethod", []string{"#next"}).JSON()
}

// trustingOnly returns the world's witnesses with these issuers.
func trustingOnly(issuers ...trust.Issuer) trust.Trust {
	t := world.Trust()
	t.Issuers = issuers
	return t
}

func pinnedAt(url string) trust.Issuer {
	issuer := world.Trust().Issuers[0]
	issuer.URL = url
	return issuer
}

func expectOnline(ctx context.Context, t *testing.T, trusted trust.Trust, d doc, want string) *check.Report {
	t.Helper()
	policy := policyOf(trusted)
	policy.Issuers = pt.Must(proof.NewKeyring(trusted, false, nil))
	report := proof.Verify(ctx, parse(d), policy)
	if err := pt.Mismatch(report, want); err != nil {
		t.Error(err)
	}
	return report
}

func retireKey(h *signature.History) { h.Keys[0].RetiredAt = pt.SealedAt.Add(-time.Hour) }

func TestAServersWordStopsAProofButNeverFailsIt(t *testing.T) {
	owner := world.Proof("3.1")
	for name, test := range map[string]struct {
		edit func(*signature.History)
		want string
	}{
		"a retired key": {retireKey, "incomplete signature:unavailable:key_time_unknown | issuer's server"},
		"a key that is not valid yet": {
			func(h *signature.History) { h.Keys[0].ValidFrom = pt.SealedAt.Add(time.Hour) },
			"incomplete signature:unavailable:key_time_unknown",
		},
		"a retired log key": {
			func(h *signature.History) { h.RekorKeys[0].RetiredAt = pt.SealedAt.Add(-time.Hour) },
			"incomplete transparency_log:unavailable:key_time_unknown | issuer's server",
		},
		"another key id": {
			func(h *signature.History) { h.Keys[0].ID = "renamed" },
			"incomplete signature:unavailable:unknown_key",
		},
	} {
		t.Run(name, func(t *testing.T) {
			url := serveHistory(t, test.edit)
			pinned := pinnedAt(url)
			pinned.Keys[0].ID = ""
			fetched := pt.Must(trust.IssuerAt(t.Context(), nil, url+"/keys.json"))
			for _, issuer := range []trust.Issuer{pinned, fetched, {Name: "live", URL: url}} {
				expectOnline(t.Context(), t, trustingOnly(issuer), owner.With("arkforge_kid", pt.KeyID), test.want)
			}
		})
	}
}

func TestALiveKeyFailsOnlyAProofThatContradictsItself(t *testing.T) {
	live := trustingOnly(trust.Issuer{Name: "live", URL: serveHistory(t, func(*signature.History) {})})
	forged := world.Proof("3.1").With("arkforge_signature", signature.Signature{})
	expectOnline(t.Context(), t, live, forged, "failed bad_signature")
	byID := forged.Without("arkforge_pubkey").With("arkforge_kid", pt.KeyID)
	expectOnline(t.Context(), t, live, byID, "incomplete unknown_key")
}

func TestAHistoryThatWasNotReadIsReported(t *testing.T) {
	owner := world.Proof("3.1")
	url := serveHistory(t, retireKey)
	expectOnline(t.Context(), t, trustingOnly(pinnedAt(url+"/down")), owner, "verified | the pins decided")

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	expectOnline(cancelled, t, trustingOnly(pinnedAt(url)), owner, "incomplete cancelled")
}

func TestAnAddedIssuerChangesNothingForAnothersProofs(t *testing.T) {
	owner := world.Proof("3.1").With("arkforge_kid", pt.KeyID)
	impostor := *world
	impostor.RekorKey = stranger.RekorKey
	first := trustingOnly(trust.Issuer{Name: "first", URL: serveHistory(t, func(*signature.History) {})})

	// The thief retires the first issuer's key, renames it, and lists a log key of its own.
	steal := func(h *signature.History) {
		retireKey(h)
		h.Keys[0].ID = "stolen"
		h.RekorKeys[0].Public = stranger.RekorKey.Public()
	}
	byFile := world.Trust().Issuers[0]
	steal(&byFile.History)
	for _, thief := range []trust.Issuer{byFile, {Name: "thief", URL: serveHistory(t, steal)}} {
		both := first.WithIssuer(thief)
		if report := expectOnline(t.Context(), t, both, owner, "verified"); report.Issuer != "first" {
			t.Errorf("the issuer is %q", report.Issuer)
		}
		expectOnline(t.Context(), t, both, impostor.Proof("3.1"), "incomplete unknown_submitter")
	}

	// Offline, the first issuer's key is unknown, and the added issuer has a key with the same id.
	both := first.WithIssuer(stranger.Trust().Issuers[0])
	expect(t, input{document: owner.Without("arkforge_pubkey"), policy: new(policyOf(both))}, "incomplete unknown_key")
}

func TestAKeyThatADIDDocumentRetired(t *testing.T) {
	owner := world.Proof("3.1")
	const retired = "incomplete signature:unavailable:unknown_key | has retired that key"
	saved := trustingOnly(pt.Must(trust.ParseIssuer("saved", didThatRetiresTheKey())))
	expectOnline(t.Context(), t, saved, owner, retired)
	expectOnline(t.Context(), t, saved.WithIssuer(world.Trust().Issuers[0]), owner, retired)

	// Only the date of its retirement, from /v1/pubkey, lets its earlier proofs verify.
	for retiredAt, want := range map[time.Time]string{
		{}:                           retired,
		time.Now().AddDate(50, 0, 0): retired,
		pt.SealedAt.Add(-time.Hour):  "incomplete",
	} {
		url := serveHistory(t, func(h *signature.History) { h.Keys[0].RetiredAt = retiredAt })
		fetched := trustingOnly(pt.Must(trust.IssuerAt(t.Context(), nil, url+"/.well-known/did.json")))
		expectOnline(t.Context(), t, fetched, owner, want)
		carried := pt.Must(trust.Parse(pt.Must(fetched.MarshalJSON())))
		expectOnline(t.Context(), t, carried, owner, want)
	}
	early := *world
	early.StampedAt = pt.StampedAt.AddDate(-1, 0, 0)
	early.LoggedAt = early.StampedAt
	url := serveHistory(t, func(h *signature.History) { h.Keys[0].RetiredAt = early.StampedAt.Add(time.Hour) })
	fetched := trustingOnly(pt.Must(trust.IssuerAt(t.Context(), nil, url+"/.well-known/did.json")))
	earlyProof := early.ProofOf("3.1", pt.Fields().With("timestamp", early.StampedAt.Format(time.RFC3339)))
	expectOnline(t.Context(), t, fetched, earlyProof, "verified")
}

func TestAKeyWithNoIDIsTriedForAnyID(t *testing.T) {
	unnamed := world.Trust().Issuers[0]
	unnamed.Keys[0].ID = ""
	both := trustingOnly(stranger.Trust().Issuers...).WithIssuer(unnamed)
	byID := world.Proof("3.1").Without("arkforge_pubkey").With("arkforge_kid", pt.KeyID)
	expect(t, input{document: byID, policy: new(policyOf(both))}, "verified")
}

func TestTheReportNamesTheKey(t *testing.T) {
	key := world.Trust().Issuers[0].Keys[0].Public
	if report := expect(t, world.Proof("3.1"), "verified | "+key.Fingerprint()); report.Key != key.String() {
		t.Errorf("the key is %q", report.Key)
	}
	if report := verify(stranger.Proof("3.1")); report.Key != "" {
		t.Errorf("an untrusted key is reported: %s", report.Key)
	}
}
