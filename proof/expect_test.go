package proof_test

import (
	"strings"
	"testing"
	"time"

	"github.com/proofkit/proofkit/check"
	pt "github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/proof/exchange"
	"github.com/proofkit/proofkit/trust"
)

const (
	chargeURL = "https://api.example.com/v1/charges"
	paid      = `{"paid":true}`
)

// A call is the members of its two documents, beyond their type.
type call struct{ request, response doc }

func charge() call {
	return call{
		request:  doc{"method": "POST", "target": chargeURL, "json_sha256": pt.HashJSON(`{}`)},
		response: doc{"status": 200, "json_sha256": pt.HashJSON(paid)},
	}
}

func (c call) with(path string, value any) call {
	both := doc{"request": c.request, "response": c.response}.With(path, value)
	return call{both["request"].(doc), both["response"].(doc)}
}

// proof returns the owner's view of the call, with its witnesses.
func (c call) proof() doc {
	request, response := c.request.With("type", exchange.Type), c.response.With("type", exchange.Type)
	fields := pt.Fields().With("seller", "api.example.com").With("transaction_id", "order-7").
		With("agent_identity", "bot").
		With("request_hash", pt.HashJSON(string(request.JSON()))).
		With("response_hash", pt.HashJSON(string(response.JSON())))
	return world.ProofOf("3.1", fields).With("request_data", request).With("response_data", response)
}

func expecting(document doc, expectations ...string) input {
	in := input{document: document}
	for _, text := range expectations {
		pt.Must(0, in.expect.Set(text))
	}
	return in
}

func TestExpect(t *testing.T) {
	const (
		holds     = "verified expected:pass"
		differs   = "failed expected:fail:not_as_expected"
		notProven = "incomplete expected:unavailable:not_proven"
	)
	owner := charge().proof()
	public := pt.Public(owner).Without("request_data", "response_data")
	dryRun := charge().with("request.query_sha256", pt.HashJSON("1")).proof() // the query "1"
	pending := owner.Without("timestamp_authority", "transparency_log").With("batch_anchor", doc{"status": "pending"})
	sealed := func(d time.Duration) string { return pt.SealedAt.Add(d).Format(time.RFC3339Nano) }
	run(t, []row{
		{"nothing", expecting(owner), "verified checks=6"},
		{"everything",
			expecting(owner, "issuer="+pt.IssuerName, "seller=api.example.com", "agent=bot", "transaction=order-7",
				"method=POST", "target="+chargeURL, "status=200", "after=2026-11-02", "before=2026-11-03"),
			holds + " checks=7"},
		{"other spellings", expecting(owner, "seller=API.example.com", "method=post",
			"target=HTTPS://API.example.com:443/v1/charges"), holds},

		{"another issuer", expecting(owner, "issuer=arkforge.tech"), differs},
		{"another seller", expecting(owner, "seller=example.com"), differs + ` | records "api.example.com"`},
		{"another agent", expecting(owner, "agent=Bot"), differs},
		{"no agent", expecting(with("3.1", "agent_identity", nil), "agent=null"), differs},
		{"another transaction", expecting(owner, "transaction=order-"), differs},
		{"a DELETE", expecting(charge().with("request.method", "DELETE").proof(), "method=POST"), differs},
		{"a 500", expecting(charge().with("response.status", 500).proof(), "status=200"), differs + " | records 500"},
		{"no answer", expecting(charge().with("response", doc{"unanswered": "no_response"}).proof(), "status=200"),
			differs + " | no answer"},
		{"another path", expecting(owner, "target="+chargeURL+"/"), differs},
		{"another Host header", expecting(charge().with("request.host", "sandbox.example.com").proof(), "target="+chargeURL),
			differs + " | under the Host sandbox"},
		{"another scheme", expecting(owner, "target=http://api.example.com/v1/charges"), differs},
		{"a query where none is expected", expecting(dryRun, "target="+chargeURL), differs + " | with a query"},
		{"no query where one is expected", expecting(owner, "target="+chargeURL+"?1"), differs + " | with no query"},
		{"another query", expecting(dryRun, "target="+chargeURL+"?2"), differs},
		{"the same query", expecting(dryRun, "target="+chargeURL+"?1"), holds},

		{"within the second of after", expecting(owner, "after="+sealed(999*time.Millisecond)), holds},
		{"too early", expecting(owner, "after="+sealed(time.Second)), differs},
		{"at before", expecting(owner, "before="+sealed(0)), differs},
		{"just before", expecting(owner, "before="+sealed(time.Second)), holds},

		{"a seller in the clear", expecting(public, "seller=api.example.com"), notProven + " | seller is not opened"},
		{"a wrong seller in the clear", expecting(public, "seller=example.com"), notProven},
		{"a time in the clear", expecting(public, "after=2026-01-01"), notProven},
		{"a status in the clear", expecting(public.With("upstream_status_code", 200), "status=200"), notProven},
		{"a document whose hash is closed", expecting(public.With("request_data", owner["request_data"]), "method=POST"),
			notProven},
		{"no document", expecting(owner.Without("request_data"), "target="+chargeURL), notProven},
		{"an identity before 3.1", expecting(world.Proof("3.0"), "agent=bot"), notProven},
		{"a difference outranks a gap", expecting(public, "seller=api.example.com", "agent=other"), differs},
		{"an unknown key", expecting(stranger.Proof("3.1"), "seller=example.org"), notProven},
		{"an edited document", expecting(owner.With("response_data.status", 201), "status=201"),
			"failed expected:unavailable"},
		{"pending", expecting(pending, "status=200"), "waiting expected:pass"},
		{"a target that is no URL", input{document: owner, expect: proof.Expect{Target: "/v1"}},
			"malformed | a whole URL"},
	})
}

func TestExpectSetRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"colour=red":      `"colour" cannot be expected`,
		"Seller=a":        "cannot be expected",
		"seller":          "NAME=VALUE",
		"seller=":         "not empty",
		"agent=second":    "twice",
		"status=ok":       "HTTP status",
		"status=20":       "HTTP status",
		"target=a.b/c":    "whole URL",
		"after=yesterday": "want a time",
	} {
		expect := proof.Expect{Agent: "first"}
		wantError(t, expect.Set(text), want)
	}
}

func TestDemandedBodies(t *testing.T) {
	owner := charge().proof()
	demand := proof.Expect{ResponseBody: true}
	run(t, []row{
		{"given", input{document: owner, response: paid, expect: demand}, "verified exchange:pass checks=7"},
		{"nil", input{document: owner, expect: demand}, "incomplete exchange:unavailable:body_missing"},
		{"only the request", input{document: owner, request: `{}`, expect: demand}, "incomplete body_missing"},
		{"only the envelope's", input{document: pt.Envelope(owner, paid), expect: demand}, "incomplete body_missing"},
		{"a missing request", input{document: owner, expect: proof.Expect{RequestBody: true}}, "incomplete body_missing"},
		{"a wrong one beside it", input{document: owner, request: `[]`, expect: demand}, "failed body_mismatch"},
	})
}

// The holder of an ArkForge proof can make a service answer with text that looks like one of our documents.
func TestDocumentsNeverStandForABodyUnderArkForgesKeys(t *testing.T) {
	trusted := world.Trust()
	trusted.Issuers[0].URL = trust.Trust{}.Effective().Issuers[0].URL
	arkforge := policyOf(trusted)
	owner := charge().proof()
	answered := owner["response_data"].(doc)

	expect(t, input{document: owner, response: paid}, "verified")
	expect(t, input{document: owner, response: paid, policy: &arkforge}, "failed body_mismatch")
	expect(t, input{document: owner, request: `{}`, policy: &arkforge}, "failed body_mismatch")
	expect(t, input{document: owner, expect: proof.Expect{Status: 200}, policy: &arkforge}, "incomplete not_proven")
	report := expect(t, input{document: owner, response: answered, policy: &arkforge}, "verified")
	if report.Proven.Get("response_data") != nil || report.Claimed.Get("response_data") == nil {
		t.Errorf("proven: %s", names(report.Proven))
	}

	// ArkForge builds the request's object itself, so that does say where the call went.
	request := `{"target": "` + chargeURL + `?a=1", "method": "POST", "payload": {}, "amount": 0.0, "currency": "eur"}`
	in := input{document: with("3.1", "request_hash", pt.HashJSON(request)), policy: &arkforge}
	in.expect = proof.Expect{Method: "POST", Target: chargeURL + "?a=1"}
	expect(t, in, "incomplete not_proven")
	in.request = request
	expect(t, in, "verified expected:pass")
	in.expect.Target = chargeURL
	expect(t, in, "failed not_as_expected")
	in.request = strings.Replace(request, "?a=1", "", 1)
	expect(t, in, "failed exchange:fail expected:unavailable")
}

func TestNotes(t *testing.T) {
	dated := func(before time.Duration) doc {
		return with("3.1", "timestamp", pt.StampedAt.Add(-before).Format(time.RFC3339))
	}
	for want, document := range map[string]doc{
		"":                       dated(time.Hour),
		"61 minutes before":      dated(61 * time.Minute),
		"30 days before":         pt.Public(dated(30 * 24 * time.Hour)),
		"response was truncated": charge().with("response.truncated", true).proof(),
		"request was truncated":  charge().with("request.truncated", true).proof(),
		"ArkForge's demos":       with("3.1", "seller", "demo").With("is_demo", false),
		"never happened":         pt.Public(with("3.1", "seller", "demo")),
	} {
		report := expect(t, document, string(check.VerdictVerified))
		if got := strings.Join(report.Notes, "\n"); !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("got the notes %q, want %q", got, want)
		}
	}
}

func TestResavedBodiesNameTheCause(t *testing.T) {
	owner := charge().with("response.json_sha256", pt.HashJSON(`{"amount":10.0,"items":3}`)).proof()
	run(t, []row{
		{"a whole float", input{document: owner, response: `{"items":3,"amount":10}`},
			"failed | 10.0 was rewritten as 10"},
		{"with a mark", input{document: owner, response: "\ufeff" + `{"items":3,"amount":10}`}, "failed | rewritten"},
		{"NaN", input{document: owner, response: `{"amount":NaN}`}, "failed | though Python writes them"},
	})
	report := verify(input{document: owner, response: `{"items":3,"amount":11}`})
	if strings.Contains(report.Detail, "because") {
		t.Errorf("an edited amount is excused: %s", report.Detail)
	}
}
