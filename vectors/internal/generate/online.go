package main

import (
	"net/http"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/signature"
)

const proofID = "prf_20261102_090000_5ca1ab"

func (w world) online(l *list) {
	w.fetchedProofs(l)
	w.fetchedEntries(l)
	w.fetchedKeys(l)
}

func (w world) fetchedProofs(l *list) {
	p := w.smallStamped().With("proof_id", proofID)
	fetch := func(name, about string, status int, body []byte, want expect) {
		l.addText(name, about, nil, want).
			reply("/v1/proof/"+proofID, status, body).
			ID = proofID
	}
	down := incomplete("issuer_unreachable")
	fetch("fetch-proof", "The issuer serves the proof.", http.StatusOK, p.JSON(), verified(w.bound()).by("issuer.test"))
	fetch("fetch-other-proof", "The issuer serves a genuine proof with another id.", http.StatusOK,
		p.With("proof_id", "prf_20261102_090000_000000").JSON(), malformed("wrong_proof"))
	fetch("fetch-no-such-proof", "The issuer has no proof of that id.", http.StatusNotFound, apiError("not_found", 404),
		malformed("proof_not_found"))
	fetch("fetch-rate-limited", "The issuer refuses for now.", http.StatusTooManyRequests,
		apiError("rate_limited", 429), down)
	fetch("fetch-gateway-page", "A gateway answers for the issuer.", http.StatusBadGateway, []byte(gatewayPage), down)
}

func (w world) fetchedEntries(l *list) {
	whole := w.small()
	p := whole.Without("transparency_log.entry")
	path := "/api/v1/log/entries/" + whole.Get("transparency_log.uuid").(string)
	down := unavailable("transparency_log", "log_unreachable").and("timestamp=pass")
	l.add("log-serves-entry", "The entry is fetched by its uuid.", p, verified(w.bound()).and("transparency_log=pass")).
		reply(path, http.StatusOK, served(whole).JSON()).
		MinWitnesses = 2
	l.add("log-down", "An outage is no sign of forgery.", p, down).online()
	l.add("log-serves-page", "Nor is an answer that is not an entry.", p, down).
		reply(path, http.StatusOK, []byte(gatewayPage))
	l.add("log-has-no-entry", "Nor is a 404, which nobody signs.", p,
		unavailable("transparency_log", "entry_not_found").and("timestamp=pass")).
		reply(path, http.StatusNotFound, []byte(`{"code":404,"message":"no such entry"}`))
	l.add("log-down-entry-inside", "A bundle does not need the log.", whole,
		verified(w.bound()).and("transparency_log=pass")).online()

	body := []byte(`{"apiVersion":"9.0.0","kind":"hashedrekord","spec":{}}`)
	uuid := digest.Sum(append([]byte{0}, body...)).String()
	l.add("log-entry-of-unknown-version", "An entry that cannot be read is not thereby false.",
		p.With("transparency_log", doc{"uuid": uuid}), unavailable("transparency_log", "unsupported_witness")).
		reply("/api/v1/log/entries/"+uuid, http.StatusOK, doc{uuid: doc{"body": body}}.JSON())

	other := w.another()
	l.add("log-entry-of-other-proof", "The uuid is that of a genuine entry for another hash.",
		p.With("transparency_log", other.Without("transparency_log.entry")["transparency_log"]),
		failed("transparency_log", "witness_of_other_hash")).
		reply("/api/v1/log/entries/"+other.Get("transparency_log.uuid").(string), http.StatusOK, served(other).JSON())
}

func (w world) fetchedKeys(l *list) {
	const path = "/v1/pubkey"
	history := func(name string, window signature.Window) []byte {
		key := signature.Key{ID: name, Public: edPublic(name), Window: window}
		return must(signature.History{Keys: []signature.Key{key}}.PubkeyDocument())
	}
	p, rotated := w.smallStamped(), w.signedBy("rotated").smallStamped()
	outside := failed("signature", "key_outside_window")
	l.add("history-adds-key", "The issuer's history has a key that is not pinned.", rotated,
		verified(w.bound()).by("issuer.test")).
		reply(path, http.StatusOK, history("rotated", signature.Window{}))
	l.add("history-down-new-key", "Without the history, that key is unknown.", rotated,
		unavailable("signature", "unknown_key")).online()
	l.add("history-down-pinned-key", "Without the history, the pins decide.", p, verified(w.bound())).online()
	l.add("history-retires-key", "The history narrows the window of a pin, but a server's word fails no proof.",
		p, unavailable("signature", "key_time_unknown")).
		reply(path, http.StatusOK, history("current", signature.Window{RetiredAt: longAgo}))
	l.add("history-cannot-revive-key", "It never widens one.", w.signedBy("ancient").smallStamped(), outside).
		reply(path, http.StatusOK, history("ancient", signature.Window{}))
}
