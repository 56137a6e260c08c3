package vaulttest

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	vaultapi "github.com/hashicorp/vault/api"
	_ "github.com/sigstore/sigstore/pkg/signature/kms/hashivault" // registers the provider

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/certificate"
	"github.com/proofkit/proofkit/internal/proctest"
	"github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/internal/sqlstore/sqltest"
	"github.com/proofkit/proofkit/internal/testenv"
	"github.com/proofkit/proofkit/kms"
	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/proof/issue"
	"github.com/proofkit/proofkit/proof/issue/issuetest"
	"github.com/proofkit/proofkit/proof/issue/statedir"
	"github.com/proofkit/proofkit/signature"
)

// In this program the scheme hashivault goes to the linked provider, so here the plug-in has a second name.
const (
	byProvider = "hashivault://"
	byPlugin   = "plugin://"
)

// programs is the directory of the plug-in and the commands.
var programs string

func TestMain(m *testing.M) {
	programs = prooftest.Must(os.MkdirTemp("", "hashivault-"))
	defer os.RemoveAll(programs)
	m.Run()
}

var buildPlugin = sync.OnceValue(func() error {
	plugin := filepath.Join(programs, "sigstore-kms-hashivault")
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s", "-o", plugin)
	build.Dir = filepath.Join(testenv.Root(), "plugins", "sigstore-kms-hashivault")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building the plug-in: %w\n%s", err, out)
	}
	return os.Link(plugin, filepath.Join(programs, "sigstore-kms-plugin"))
})

func noError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A vault is a real server with the keys "signing" and "rekor", as its administrator sees it.
type vault struct {
	t      testing.TB
	client *vaultapi.Client
}

// documentedPolicy returns the policy that the docs give.
func documentedPolicy() string {
	page := prooftest.Must(os.ReadFile(filepath.Join(testenv.Root(), "docs", "issuing.md")))
	_, rest, _ := strings.Cut(string(page), "```hcl\n")
	policy, _, _ := strings.Cut(rest, "```")
	return policy
}

// startVault also points the environment at the server, with a token that can only sign.
func startVault(t testing.TB) vault {
	t.Helper()
	program := testenv.Program(t, "vault")
	noError(t, buildPlugin())
	t.Setenv("PATH", programs+string(os.PathListSeparator)+os.Getenv("PATH"))
	listener := prooftest.Must(net.Listen("tcp", "127.0.0.1:0"))
	address := listener.Addr().String()
	noError(t, listener.Close())
	t.Setenv("VAULT_ADDR", "http://"+address)
	proctest.Start(t, exec.Command(program, "server", "-dev", "-dev-listen-address="+address,
		"-dev-no-store-token", "-dev-root-token-id=root"))

	v := vault{t, prooftest.Must(vaultapi.NewClient(nil))}
	v.client.SetToken("root")
	v.client.SetMaxRetries(0)
	proctest.Eventually(t, func() error { return v.client.Sys().Mount("transit", &vaultapi.MountInput{Type: "transit"}) })
	v.write("transit/keys/signing", map[string]any{"type": "ed25519"})
	v.write("transit/keys/rekor", map[string]any{"type": "ecdsa-p256"})
	noError(t, v.client.Sys().PutPolicy("issuer", documentedPolicy()))
	token, err := v.client.Auth().Token().Create(&vaultapi.TokenCreateRequest{Policies: []string{"issuer"}})
	noError(t, err)
	t.Setenv("VAULT_TOKEN", token.Auth.ClientToken)
	return v
}

func (v vault) write(path string, data map[string]any) {
	if _, err := v.client.Logical().Write(path, data); err != nil {
		v.t.Error(err)
	}
}

func (v vault) rotate() {
	v.write("transit/keys/signing/rotate", nil)
	v.write("transit/keys/rekor/rotate", nil)
}

// wantStore requires a number of keys of each kind, and of proofs, which must all verify with both witnesses.
func wantStore(t *testing.T, store *issue.Store, keys, proofs int) {
	t.Helper()
	ctx := t.Context()
	if h := prooftest.Must(store.History(ctx)); len(h.Keys) != keys || len(h.RekorKeys) != keys {
		t.Errorf("the history is %+v, want %d keys of each kind", h, keys)
	}
	opts := proofkit.Options{Trust: prooftest.Must(store.Trust(ctx)), Offline: true, MinWitnesses: 2}
	verifier := prooftest.Must(proofkit.NewVerifier(opts))
	found := 0
	for p, err := range store.Export(ctx, issue.PublicView) {
		noError(t, err)
		_, err := verifier.Verify(ctx, proofkit.Input{Document: prooftest.Must(p.MarshalJSON())})
		noError(t, err)
		found++
	}
	if found != proofs {
		t.Errorf("the store has %d proofs, want %d", found, proofs)
	}
}

// startIssuer uses the keys in Vault by a scheme, or keys in memory if that is empty.
func startIssuer(t testing.TB, db *sql.DB, scheme string) *issue.Issuer {
	t.Helper()
	opts := issuetest.Options(db)
	if scheme != "" {
		opts.Key = prooftest.Must(kms.SigningKey(t.Context(), scheme+"signing", nil))
		opts.RekorKey = prooftest.Must(kms.RekorKey(t.Context(), scheme+"rekor", nil))
	}
	issuer := prooftest.Must(issue.New(t.Context(), opts))
	t.Cleanup(func() { noError(t, issuer.Close(context.Background())) })
	return issuer
}

func seal(t testing.TB, issuer *issue.Issuer) *proof.Proof {
	p, err := issuer.Seal(t.Context(), issue.Exchange{Request: 1, Response: 2, Facts: proof.Facts{Seller: "api.test"}})
	noError(t, err)
	return p
}

func TestTheProviderPinsTheVersion(t *testing.T) {
	v := startVault(t)
	ctx := t.Context()
	db := sqltest.SQLite(t).Open(t)
	issuer := startIssuer(t, db, byProvider)
	sealAndWait := func() {
		p := seal(t, issuer)
		noError(t, issuer.Flush(ctx))
		prooftest.Must(issuer.Wait(ctx, p.ID()))
	}
	sealAndWait()
	v.rotate()
	sealAndWait()
	wantStore(t, issuer.Store, 1, 2)

	// Retiring the pinned versions moves to the latest.
	first := prooftest.Must(issuer.History(ctx))
	prooftest.Must(issuer.Retire(ctx, first.Keys[0].ID))
	prooftest.Must(issuer.Retire(ctx, first.RekorKeys[0].ID))
	sealAndWait()
	wantStore(t, issuer.Store, 2, 3)

	// So does a Vault that no longer signs with them.
	v.rotate()
	v.write("transit/keys/signing/config", map[string]any{"min_encryption_version": 3})
	v.write("transit/keys/rekor/config", map[string]any{"min_encryption_version": 3})
	proctest.Eventually(t, func() error {
		if err := issuer.Health(ctx); err != nil || len(prooftest.Must(issuer.History(ctx)).Keys) < 3 {
			return fmt.Errorf("the issuer has not moved on (%w)", err)
		}
		return nil
	})
	sealAndWait()
	wantStore(t, issuer.Store, 3, 4)

	// So does a restart.
	v.rotate()
	noError(t, issuer.Close(ctx))
	issuer = startIssuer(t, db, byProvider)
	sealAndWait()
	wantStore(t, issuer.Store, 4, 5)
}

func command(t *testing.T, name string) string {
	t.Helper()
	program := filepath.Join(programs, name)
	noError(t, proctest.Build(testenv.Root(), name, program))
	return program
}

func TestReplicasFollowARotationThroughThePlugin(t *testing.T) {
	v := startVault(t)
	proofkitd := command(t, "proofkitd")
	upstream := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/rotate" { // between the call's intent and its proof
			v.rotate()
		}
	}))
	defer upstream.Close()
	for name, database := range map[string]func(testing.TB) sqltest.Database{
		"sqlite": sqltest.SQLite, "postgres": sqltest.Postgres,
	} {
		t.Run(name, func(t *testing.T) {
			dsn := database(t).DSN
			var replicas []*proctest.Process
			for range 2 {
				replicas = append(replicas, proctest.Start(t, exec.Command(proofkitd, "proxy", "--dev", "--listen", ":0",
					"--state", t.TempDir(), "--db", dsn, "--upstream", upstream.URL, "--batch-size", "1",
					"--key", "hashivault://signing", "--rekor-key", "hashivault://rekor")))
				replicas[len(replicas)-1].Logged(`msg=(listening)`)
			}
			for n, path := range []string{"/", "/", "/rotate", "/", "/"} {
				response, err := http.Get("http://" + replicas[n%2].Logged(`msg=listening \S+ address=(\S+)`) + path)
				noError(t, err)
				body, err := io.ReadAll(response.Body)
				noError(t, response.Body.Close())
				if err != nil || response.StatusCode != http.StatusOK {
					t.Fatalf("call %d: %s %s (%v)", n, response.Status, body, err)
				}
			}
			for _, replica := range replicas {
				replica.Signal(syscall.SIGTERM)
				replica.Wait()
			}
			store := prooftest.Must(statedir.OpenStore(t.Context(), statedir.Location{DB: dsn}))
			defer store.Close()
			wantStore(t, store.Store, 2, 5)
		})
	}
}

func TestCertverifySignsThroughThePlugin(t *testing.T) {
	startVault(t)
	certverify := command(t, "certverify")
	body := filepath.Join(t.TempDir(), "body.json")
	noError(t, os.WriteFile(body, []byte(`{"run_id": "r", "harness": "h", "model": "m", "window": "w", "arms": ["a"],
		"valid": true, "arm_deltas": [], "positive_control": {"name": "n", "detected": true, "score": 1}}`), 0o600))
	sign := func(key string) ([]byte, error) {
		return exec.Command(certverify, "sign", body, "--key", key, "--served-rows", body, "--transcript", body).
			CombinedOutput()
	}
	file, err := sign("hashivault://signing")
	if err != nil {
		t.Fatalf("%v: %s", err, file)
	}
	key := prooftest.Must(kms.SigningKey(t.Context(), byProvider+"signing", nil))
	signed, report := certificate.Verify(t.Context(), file, certificate.Options{})
	if signed == nil || signed.PublicKey != prooftest.Must(signature.PublicKeyOf(key)) {
		t.Errorf("the certificate is not of the key in Vault: %v", report.Err())
	}
	for key, want := range map[string]string{"rekor": "not an Ed25519 key", "other": "permission denied"} {
		if out, err := sign("hashivault://" + key); err == nil || !strings.Contains(string(out), want) {
			t.Errorf("%s: %v: %s", key, err, out)
		}
	}
}

// BenchmarkSeal times one caller's Seal on SQLite, with Vault on loopback.
func BenchmarkSeal(b *testing.B) {
	startVault(b)
	for _, key := range []struct{ name, scheme string }{{"memory", ""}, {"provider", byProvider}, {"plugin", byPlugin}} {
		b.Run(key.name, func(b *testing.B) {
			issuer := startIssuer(b, sqltest.SQLite(b).Open(b), key.scheme)
			for b.Loop() {
				seal(b, issuer)
			}
		})
	}
}
