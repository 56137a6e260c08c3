package main

import (
	"strings"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/prooftest"
)

// The bodies of the call that recordedCall proves.
const (
	chargeRequest  = `{"amount": 41.5, "currency": "eur"}`
	chargeResponse = "paid\n"
)

// recordedCall returns the owner's view of a proof with both exchange documents, and what it proves.
func (w world) recordedCall() (owner, proven doc) {
	request := doc{
		"type": "proofkit.http/1", "salt": otherHash()[:32], "method": "POST",
		"target": "https://api.example.com/v1/charges", "query_sha256": digest.Sum([]byte("order=7")).String(),
		"json_sha256": prooftest.HashJSON(chargeRequest),
	}
	response := doc{
		"type": "proofkit.http/1", "salt": otherHash()[32:], "status": 201,
		"bytes_sha256": digest.Sum([]byte(chargeResponse)).String(),
	}
	committed := fields().
		With("request_hash", prooftest.HashJSON(string(request.JSON()))).
		With("response_hash", prooftest.HashJSON(string(response.JSON())))
	data := doc{"request_data": request, "response_data": response}
	return w.stamped("3.1", committed).Merged(data).With("proof_id", proofID), committed.Merged(data)
}

// requirements adds the vectors in which the caller says what the proof must prove.
func (w world) requirements(l *list) {
	owner, proven := w.recordedCall()
	l.add("expect-all", "Every expected value is proven.", owner, verified(proven).and("expected=pass")).
		Require = []string{
		"issuer=issuer.test", "seller=api.example.com", "agent=did:web:agent.example", "transaction=txn_7f3a9c",
		"method=POST", "target=https://api.example.com/v1/charges?order=7", "status=201",
		"after=2026-11-02T08:59:00Z", "before=2026-11-02T09:01:00Z",
	}
	for _, other := range []string{
		"issuer=second.test", "seller=other.example", "agent=did:web:other.example", "transaction=txn_other",
		"method=DELETE", "target=https://api.example.com/v1/charges?order=8", "status=200",
		"after=2026-11-02T09:01:00Z", "before=2026-11-02T08:59:00Z",
	} {
		name, _, _ := strings.Cut(other, "=")
		l.add("expect-other-"+name, "The proof proves another value.", owner, failed("expected", "not_as_expected")).
			Require = []string{other}
	}
	l.add("expect-no-query", "A target without a query does not match a request that had one.", owner,
		failed("expected", "not_as_expected")).
		Require = []string{"target=https://api.example.com/v1/charges"}

	public, notProven := prooftest.Public(owner), unavailable("expected", "not_proven")
	l.add("expect-claimed-seller", "The seller is stated as expected, and is not opened.", public, notProven).
		Require = []string{"seller=api.example.com"}
	l.add("expect-claimed-status", "upstream_status_code is bound by nothing.", public, notProven).
		Require = []string{"status=200"}
}

// keptBodies adds the vectors in which the caller has a directory of bodies.
func (w world) keptBodies(l *list) {
	owner, proven := w.recordedCall()
	directory := func(response string) map[string][]byte {
		return map[string][]byte{proofID + ".request": []byte(chargeRequest), proofID + ".response": []byte(response)}
	}
	l.add("bodies-kept", "Both bodies are the recorded ones.", owner, verified(proven).and("exchange=pass")).
		keptBodies = directory(chargeResponse)
	l.add("bodies-edited", "The kept response was edited.", owner, failed("exchange", "body_mismatch")).
		keptBodies = directory("refunded\n")
	l.add("bodies-missing", "The response was not kept.", owner, unavailable("exchange", "body_missing")).
		keptBodies = map[string][]byte{proofID + ".request": []byte(chargeRequest)}
}
