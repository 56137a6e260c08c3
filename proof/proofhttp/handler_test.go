package proofhttp_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/proof/issue"
	"github.com/proofkit/proofkit/proof/proofhttp"
	"github.com/proofkit/proofkit/signature"
)

func TestOwnerView(t *testing.T) {
	r := newRig(t, proxied, echo)
	owned, unowned := r.post("hi", "Authorization", "Bearer key").id(), r.post("hi", "Authorization", "Bearer ").id()
	for _, test := range []struct {
		id, header, key string
		status          int
	}{
		{owned, "Authorization", "Bearer key", 200},
		{owned, "Authorization", "key", 200},
		{owned, "Authorization", "", 401},
		{owned, "X-Api-Key", "key", 401},
		{owned, "Authorization", "Bearer other", 403},
		{owned, "Authorization", sum("key"), 403},
		{unowned, "Authorization", "Bearer ", 401},
		{unowned, "Authorization", "key", 403},
		{"prf_none", "Authorization", "key", 404},
	} {
		a := r.get("/v1/proof/"+test.id+"/full", test.header, test.key)
		if a.status != test.status || strings.Contains(a.body, "commitment_nonces") != (test.status == 200) ||
			a.header.Get("Cache-Control") != "no-store" || a.header.Get("Access-Control-Allow-Origin") != "" {
			t.Errorf("%+v: got %+v", test, a)
		}
	}
	for _, name := range []string{"X-Api-Key", "Authorization"} {
		w := httptest.NewRecorder()
		(&proofhttp.Handler{Issuer: r.issuer}).ServeHTTP(w,
			r.request(http.MethodGet, "/v1/proof/"+owned+"/full", nil, name, "key"))
		if w.Code != http.StatusOK {
			t.Errorf("with no OwnerHeader, %s got %d", name, w.Code)
		}
	}
}

func TestPublicRoutes(t *testing.T) {
	r := newRig(t, proxied, echo)
	id := r.post("hi", "Authorization", "key").id()
	get := func(path string, status int, cache string) string {
		t.Helper()
		a := r.get(path)
		if a.status != status || !strings.HasPrefix(a.header.Get("Cache-Control"), cache) ||
			a.header.Get("Access-Control-Allow-Origin") != "*" || a.id() != "" {
			t.Fatalf("%s: got %+v", path, a)
		}
		return a.body
	}
	pending := get("/v1/proof/"+id, 200, "no-store")
	get("/v1/proof/"+id+"/tsr", 404, "no-store")
	get("/v1/proof/%00", 404, "no-store")
	const notFound = `{"error":{"code":"not_found","message":"no such proof","status":404}}`
	if got := get("/v1/proof/prf_none", 404, "no-store"); got != notFound {
		t.Errorf("got %s", got)
	}
	var health struct {
		Status  string
		Waiting int `json:"waiting_proofs"`
	}
	if text := get("/healthz", 200, "no-store"); json.Unmarshal([]byte(text), &health) != nil ||
		health.Status != "ok" || health.Waiting != 1 {
		t.Errorf("got %s", text)
	}

	p, verifier := anchored(t.Context(), r.issuer, id)
	public := get("/v1/proof/"+id, 200, "public")
	if _, err := verifier.Verify(t.Context(), proofkit.Input{Document: []byte(public)}); err != nil {
		t.Error(err)
	}
	for _, private := range []string{sum("key"), "request_data", "commitment_nonces"} {
		if strings.Contains(pending+public, private) {
			t.Errorf("a public view has %s", private)
		}
	}
	if get("/v1/proof/"+id+"/tsr", 200, "public") != string(p.Witnesses().Timestamp.Token) {
		t.Error("/tsr is not the proof's token")
	}
	key := must(r.issuer.History(t.Context())).Keys[0].Public
	for _, path := range []string{"/v1/pubkey", "/.well-known/did.json"} {
		if history := must(signature.ParseHistory([]byte(get(path, 200, "no-store")))); history.Keys[0].Public != key {
			t.Errorf("%s has %v", path, history)
		}
	}
	for method, status := range map[string]int{http.MethodHead: 200, http.MethodOptions: 204, http.MethodPost: 405} {
		if a := r.do(r.request(method, "/v1/pubkey", nil)); a.status != status {
			t.Errorf("%s: got %+v", method, a)
		}
	}
}

func TestHandlerAloneWithABrokenStore(t *testing.T) {
	issuer, closeIssuer := devIssuer("")
	closeIssuer()
	for path, status := range map[string]int{"/healthz": 503, "/v1/proof/" + issue.NewID(): 503, "/v1/models": 404} {
		w := httptest.NewRecorder()
		(&proofhttp.Handler{Issuer: issuer}).ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
		if w.Code != status {
			t.Errorf("%s: got %d %s", path, w.Code, w.Body)
		}
	}
}
