package main

import (
	"encoding/json"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/prooftest"
)

// exchanges adds the vectors in which the caller holds a request or a response.
func (w world) exchanges(l *list) {
	request, response := []byte(prooftest.Request), []byte(prooftest.Response)
	p, differs := w.smallStamped(), failed("exchange", "body_mismatch")
	same := verified(w.bound()).and("exchange=pass")
	d := l.add("exchange-both", "The request and the response are the recorded ones.", p, same)
	d.request, d.response = request, response
	l.add("exchange-respelt", "Order, escapes and the spelling of a float do not matter.", p, same).
		response = []byte(`{"venue":"Z\u00FCrich", "price":4.150e1}`)
	l.add("exchange-attested", "The member that the proxy adds to a response is left out.", p, same).
		response = replace(response, "{", `{"_arkforge_attestation": {"id": "prf_1"}, `)
	l.add("exchange-other-response", "Another price.", p, differs).response = replace(response, "41.5", "14.5")
	l.add("exchange-integer-for-float", "2 is not 2.0, as it would be under RFC 8785.", p, differs).
		request = replace(request, "2.0", "2")
	l.add("exchange-envelope-edited", "The proof is genuine, and the body beside it is not.",
		prooftest.Envelope(p, `{"price": 14.5}`), differs)

	// The canonical form is written out, so that it does not rest on package canon.
	const canonical = `{"n":[-0.0,1e+16,1e-05,100.0,9007199254740993],"\uff21":"\ud800","\ud83c\udf0d":"\u007f"}`
	corners := w.bound().With("response_hash", digest.Sum([]byte(canonical)).String())
	l.add("exchange-canonical-corners",
		"Numbers, a lone surrogate, a repeated name and the order of names, as CPython has them.",
		w.stamped(w.version("2.1"), corners), verified(corners).and("exchange=pass")).
		response = []byte("{\"\U0001f30d\": \"\x7f\", \"\uff21\": \"\\ud800\", " +
		"\"n\": 1, \"n\": [-0.0, 1e16, 0.00001, 1E2, 9007199254740993]}")
	text := w.bound().With("response_hash", digest.Sum([]byte(`{"_raw_text":"pong"}`)).String())
	l.add("exchange-text", "A response that is not JSON is recorded as _raw_text.", w.stamped(w.version("2.1"), text),
		verified(text).and("exchange=pass")).
		response = []byte("pong")

	owner := w.stamped(w.version("3.0"), w.bound())
	l.add("exchange-hash-closed", "The stated hash matches, and nothing binds it.", prooftest.Public(owner),
		unavailable("exchange", "hash_unopened")).
		response = response
	d = l.add("exchange-hash-disclosed", "A disclosure file opens that hash.", prooftest.Public(owner),
		verified(w.published().With("response_hash", core()["response_hash"])).and("exchange=pass"))
	d.response, d.disclosure = response, prooftest.Disclosure(owner, "response_hash").JSON()

	body := []byte("lots,price\r\n2,41.5\r\n")
	data := doc{
		"type": "proofkit.http/1", "salt": otherHash()[:32], "status": json.Number("200"),
		"bytes_sha256": digest.Sum(body).String(),
	}
	recorded := w.bound().With("response_hash", prooftest.HashJSON(string(data.JSON())))
	overHTTP := w.stamped(w.version("3.0"), recorded).With("response_data", data)
	l.add("exchange-http", "response_data stands for the response, and has the hash of its bytes.", overHTTP,
		verified(recorded.With("response_data", data)).and("exchange=pass")).
		response = body
	l.add("exchange-http-other-bytes", "One line end differs.", overHTTP, differs).
		response = replace(body, "\r\n", "\n")
	l.add("exchange-http-data-edited", "response_data states another status.",
		overHTTP.With("response_data.status", 402), failed("disclosure", "data_mismatch"))
}
