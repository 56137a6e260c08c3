package proofkit_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/check"
	pt "github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/trust"
)

var world = pt.NewWorld()

func offline() *proofkit.Verifier {
	return pt.Must(proofkit.NewVerifier(proofkit.Options{Trust: world.Trust(), Offline: true}))
}

func inputOf(d pt.Doc) proofkit.Input { return proofkit.Input{Document: d.JSON()} }

func idOf(d pt.Doc) proofkit.Input { return proofkit.Input{ID: d["proof_id"].(string)} }

// served returns a public view as an issuer serves it, without its log entry.
func served(owner pt.Doc) pt.Doc { return pt.Public(owner).Without("transparency_log.entry") }

func expect(t *testing.T, report *check.Report, want string) {
	t.Helper()
	if err := pt.Mismatch(report, want); err != nil {
		t.Error(err)
	}
}

func verify(t *testing.T, v *proofkit.Verifier, in proofkit.Input, want string) *check.Report {
	t.Helper()
	report, err := v.Verify(t.Context(), in)
	expect(t, report, want)
	if (err == nil) != (report.Verdict == check.VerdictVerified) {
		t.Errorf("the error is %v with the verdict %s", err, report.Verdict)
	}
	return report
}

// A service is a loopback server that counts its calls, and whose handler a test can change.
type service struct {
	*httptest.Server
	calls   atomic.Int64
	handler atomic.Pointer[http.Handler]
}

func serve(t *testing.T, handler http.Handler) *service {
	s := new(service)
	s.set(handler)
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.calls.Add(1)
		(*s.handler.Load()).ServeHTTP(w, r)
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *service) set(handler http.Handler) { s.handler.Store(&handler) }

func (s *service) wantCalls(t *testing.T, least, most int64) {
	t.Helper()
	if calls := s.calls.Load(); calls < least || calls > most {
		t.Errorf("%d calls, want %d to %d", calls, least, most)
	}
}

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func endless(w http.ResponseWriter, _ *http.Request) {
	for spaces := bytes.Repeat([]byte(" "), 1<<16); ; {
		if _, err := w.Write(spaces); err != nil {
			return
		}
	}
}

// A network is the world's issuer and log on loopback.
type network struct {
	issuer, log *service // issuer serves /v1/proof alone, so that its calls are those for proofs
	proofs      sync.Map
	trust       trust.Trust
}

func newNetwork(t *testing.T, proofs ...pt.Doc) *network {
	n := &network{log: serve(t, world.Log), trust: world.Trust()}
	n.issuer = serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if text, ok := n.proofs.Load(path.Base(r.URL.Path)); ok && strings.HasPrefix(r.URL.Path, "/v1/proof/") {
			answer(http.StatusOK, text.(string))(w, r)
		} else {
			notFound := `{"error": {"code": "not_found", "message": "Proof not found", "status": 404}}`
			answer(http.StatusNotFound, notFound)(w, r)
		}
	}))
	n.trust.Logs[0].URL = n.log.URL
	for _, proof := range proofs {
		n.publish(proof)
	}
	return n
}

func (n *network) publish(proof pt.Doc) {
	n.proofs.Store(proof["proof_id"], string(served(proof).JSON()))
}

func (n *network) verifier() *proofkit.Verifier {
	return pt.Must(proofkit.NewVerifier(proofkit.Options{Trust: n.trust, IssuerURL: n.issuer.URL + "/"}))
}

// A transport answers in memory, so that nothing is dialled and a test can run on a fake clock.
type transport func(*http.Request) (*http.Response, error)

func (f transport) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func recorded(handler http.Handler, r *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	handler.ServeHTTP(recorder, r)
	return recorder.Result(), nil
}

// inMemory returns an online verifier whose issuer and log are both behind f.
func inMemory(f transport) *proofkit.Verifier {
	t := world.Trust()
	t.Logs[0].URL = "https://log.test"
	opts := proofkit.Options{Trust: t, IssuerURL: "https://issuer.test", HTTPClient: &http.Client{Transport: f}}
	return pt.Must(proofkit.NewVerifier(opts))
}

// lyingLog serves the proof's entry with another time than the one that the log signed.
func lyingLog(owner pt.Doc) http.HandlerFunc {
	entry := owner.Get("transparency_log.entry").(pt.Doc).With("integratedTime", 1)
	return answer(http.StatusOK, string(pt.Doc{owner.Get("transparency_log.uuid").(string): entry}.JSON()))
}

func jsonOf(v any) string { return string(pt.Must(json.Marshal(v))) }
