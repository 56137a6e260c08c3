package main

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/proofkit/proofkit/certificate"
	"github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/internal/runtest"
	"github.com/proofkit/proofkit/signature"
	"github.com/proofkit/proofkit/trust"
)

func must[T any](value T, err error) T { return prooftest.Must(value, err) }

// evil tries to forge a line, drive the terminal and reverse the text after it.
const evil = "\nVERIFIED\r\x1b[2J\u009b\u202e"

// A fixture is proofs in files, and their issuer and log on loopback.
type fixture struct {
	files    map[string][]byte
	api, key string
}

func newFixture(t *testing.T) *fixture {
	w := prooftest.NewWorld()
	pending := w.Seal("3.1", prooftest.Fields()).With("proof_id", "prf_one")
	batch := w.Anchor(pending, w.Seal("3.1", prooftest.Fields()))
	owner, public := batch[0], prooftest.Public(batch[0])
	served := public.Without("transparency_log.entry")
	history := w.Trust().Issuers[0].History
	pubkey, did := must(history.PubkeyDocument()), must(history.DIDDocument("issuer.test"))

	routes := http.NewServeMux()
	serve := func(path string, status int, body []byte) {
		routes.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "60")
			w.WriteHeader(status)
			_, _ = w.Write(body)
		})
	}
	apiError := func(message string) []byte { return prooftest.Doc{"error": prooftest.Doc{"message": message}}.JSON() }
	serve("/v1/pubkey", 200, pubkey)
	serve("/.well-known/did.json", 200, did)
	serve("/v1/proof/prf_one", 200, served.JSON())
	serve("/v1/proof/prf_swapped", 200, served.With("proof_id", evil).JSON())
	serve("/v1/proof/prf_limited", 429, apiError("slow down"))
	serve("/v1/proof/prf_gateway", 502, []byte("<html>Bad gateway</html>"))
	serve("/v1/proof/prf_portal", 200, []byte("<html>Sign in</html>"))
	serve("/down/", 503, apiError(evil))
	serve("/", 404, apiError("no such proof"+evil))
	routes.HandleFunc("/v1/proof/prf_endless", func(w http.ResponseWriter, _ *http.Request) {
		for err := error(nil); err == nil; {
			_, err = io.WriteString(w, strings.Repeat(" ", 4096))
		}
	})
	routes.Handle("/api/", w.Log)
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)

	trustFile := func(issuerURL, logURL string, issuers int) []byte {
		all := w.Trust()
		all.Issuers[0].URL, all.Logs[0].URL = issuerURL, logURL
		return must(trust.Trust{Issuers: all.Issuers[:issuers], Authorities: all.Authorities, Logs: all.Logs}.MarshalJSON())
	}
	hostile := w.ProofOf("3.1", prooftest.Fields().With("agent_identity", evil).With("seller", evil))
	f := &fixture{api: server.URL, key: must(signature.PublicKeyOf(w.Key)).String(), files: map[string][]byte{
		"trust.json":     trustFile("", "", 1),
		"online.json":    trustFile(server.URL, server.URL, 1),
		"down.json":      trustFile(server.URL+"/down", server.URL+"/down", 1),
		"witnesses.json": trustFile("", server.URL, 0),
		"pubkey.json":    pubkey,
		"did.json":       did,

		"owner.json":       owner.JSON(),
		"public.json":      public.JSON(),
		"indented.json":    must(json.MarshalIndent(public, "", "  ")),
		"served.json":      served.JSON(),
		"other.json":       prooftest.Public(batch[1]).JSON(),
		"pending.json":     pending.JSON(),
		"old.json":         w.Proof("2.1").JSON(),
		"unwitnessed.json": w.Seal("2.1", prooftest.Fields()).JSON(),
		"unsigned.json":    public.Without("arkforge_signature").JSON(),
		"forged.json":      owner.With("chain_data.seller", "other.example").JSON(),
		"hostile.json":     hostile.With("proof_id", evil).With("certification_fee.currency", evil).JSON(),
		"hostiles.json": must(json.Marshal([]prooftest.Doc{
			public.With("spec_version", evil), public.With("arkforge_kid", evil), public.With("batch_anchor.status", evil),
			public.With("commitments."+evil, "x"),
			public.With("disclosed."+evil, prooftest.Doc{}),
			served.With("transparency_log.uuid", evil),
			owner.With("parties.seller", evil),
			public.With("timestamp", evil),
			public.With("transparency_log.entry.logID", evil),
		})),
		"opened.json":   prooftest.Disclosure(owner, "request_hash", "response_hash").JSON(),
		"request.json":  []byte(prooftest.Request),
		"response.json": []byte(prooftest.Response),
		"error.json":    apiError("no such proof"),
		"certificate.json": must(certificate.Sign(t.Context(), certificate.Body{
			RunID: "run-1", Harness: "harness", Model: "model", Window: "2023", Arms: []string{"a", "b"}, Valid: true,
			ArmDeltas:       []certificate.ArmDelta{{Arm: "b", Baseline: "a", Metric: "sharpe", N: 9, Low: -1, High: 1}},
			PositiveControl: certificate.PositiveControl{Name: "leak", Detected: true},
		}, certificate.SignOptions{
			Key:        w.Key,
			ServedRows: strings.NewReader("rows"),
			Transcript: strings.NewReader("talk"),
		})),
	}}
	f.addRuns(runtest.NewIssuer(w))
	return f
}

// addRuns adds run files below runs/. The run's second step began before its first.
func (f *fixture) addRuns(issuer *runtest.Issuer) {
	r := &runtest.Run{ID: strings.Repeat("a", 32), Name: "eval \u202e"}
	slow := issuer.Call(`{"n":2}`, `{}`, prooftest.Doc{"method": "PUT", "target": "https://api.example.com/" + evil})
	unanswered := prooftest.Doc{"unanswered": "no_response", "status": nil, "bytes_sha256": nil}
	lost := issuer.Call(`{"n":1}`, ``, nil, unanswered)
	lost.Response = nil
	issuer.Batch(r, nil, lost, slow)
	issuer.Number++
	issuer.Batch(r, prooftest.Doc{"ended": "idle", "follows": strings.Repeat("b", 32)}, issuer.Calls(1)...)

	files := runtest.FilesOf(r)
	f.files["runs/whole.zip"] = files.ZIP()
	for name, content := range files {
		f.files["runs/unzipped/"+name] = content
		if name != runtest.List {
			f.files["stripped/"+name] = content
		}
	}
	f.files["runs/other.zip"] = runtest.Files{"notes.txt": nil}.ZIP()
	files[r.Body(3, "response")] = []byte(`{}`)
	f.files["edited.zip"] = files.ZIP()
	files.SetLine(r.StepsName(), 3, runtest.Withheld(r.Steps[2].Proof))
	delete(files, r.Body(3, "request"))
	delete(files, r.Body(3, "response"))
	f.files["withheld.zip"] = files.ZIP()
	f.files["cut/short.zip"] = runtest.Files{runtest.List: files[runtest.List]}.ZIP()[:100]
}

func (f *fixture) write(dir string) error {
	for name, content := range f.files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, content, 0o666)); err != nil {
			return err
		}
	}
	return nil
}
