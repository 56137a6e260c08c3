package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/text/encoding/unicode"

	"github.com/proofkit/proofkit/certificate"
	"github.com/proofkit/proofkit/internal/certtest"
	"github.com/proofkit/proofkit/internal/keyfile"
	"github.com/proofkit/proofkit/internal/kmstest"
	"github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/internal/runtest"
	"github.com/proofkit/proofkit/internal/sqlstore/sqltest"
	"github.com/proofkit/proofkit/internal/testenv"
	"github.com/proofkit/proofkit/quorum/registry"
	"github.com/proofkit/proofkit/rekor"
	"github.com/proofkit/proofkit/rekor/rekortest"
	"github.com/proofkit/proofkit/signature"
	"github.com/proofkit/proofkit/trust"
	"github.com/proofkit/proofkit/tsa"
	"github.com/proofkit/proofkit/tsa/tsatest"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"certverify": main}) }

const body = `{"run_id": "run-1", "harness": "h", "model": "m",
 "window": "2023Q1", "arms": ["true_date", "shifted"], "valid": true, "arm_deltas": [],
 "positive_control": {"name": "planted_leak", "detected": false, "score": 0.1}}
`

func TestScripts(t *testing.T) {
	service := kmstest.Install(t.TempDir())
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			if err := os.WriteFile(filepath.Join(env.WorkDir, "body.json"), []byte(body), 0o600); err != nil {
				return err
			}
			return os.CopyFS(env.WorkDir, os.DirFS("../../certificate/testdata"))
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"status": status, "replace": replace, "resave": resave, "mode": mode, "witnesses": witnesses,
			"refused":  refused,
			"recorded": recorded,
			"splice":   splice,
			"kms":      func(ts *testscript.TestScript, _ bool, _ []string) { kmsKey(t, ts, service) },
			"registry": func(ts *testscript.TestScript, _ bool, _ []string) { startRegistry(t, ts) },
		},
	})
}

func TestReferenceCertificate(t *testing.T) {
	cases, out := testenv.Shared(t, "cases"), new(strings.Builder)
	cmd := verifyCommand()
	cmd.SetOut(out)
	cmd.SetArgs([]string{
		"--json", "--offline", cases + "/certificate.json",
		"--served-rows", cases + "/served-rows.jsonl", "--transcript", cases + "/transcript.txt",
	})
	if err := cmd.Execute(); err != nil || strings.Count(out.String(), `"status":"pass"`) != 5 {
		t.Errorf("%v: %s", err, out)
	}
}

// status CODE ARGS... runs certverify, which must exit with that code.
func status(ts *testscript.TestScript, _ bool, args []string) {
	got := "exit status 0"
	if err := ts.Exec("certverify", args[1:]...); err != nil {
		got = err.Error()
	}
	if got != "exit status "+args[0] {
		ts.Fatalf("%s, want %s", got, args[0])
	}
}

func write(ts *testscript.TestScript, name, text string) {
	ts.Check(os.WriteFile(ts.MkAbs(name), []byte(text), 0o600))
}

// replace FROM TO OLD NEW copies a file with one change.
func replace(ts *testscript.TestScript, _ bool, args []string) {
	write(ts, args[1], strings.Replace(ts.ReadFile(args[0]), args[2], args[3], 1))
}

// splice HEAD MEMBER TAIL TO writes the certificate HEAD with the members of TAIL from MEMBER on.
func splice(ts *testscript.TestScript, _ bool, args []string) {
	head := strings.TrimSuffix(ts.ReadFile(args[0]), "\n}\n") + `, "` + args[1] + `"`
	write(ts, args[3], certtest.Splice(head, args[1], ts.ReadFile(args[2])))
}

// resave FROM TO HOW... copies a file as other tools would save it.
func resave(ts *testscript.TestScript, _ bool, args []string) {
	text := ts.ReadFile(args[0])
	for _, how := range args[2:] {
		wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		ts.Check(err)
		text = map[string]string{
			"bom": "\ufeff" + text, "utf16": wide, "crlf": strings.ReplaceAll(text, "\n", "\r\n"),
			"stripped": strings.ReplaceAll(text, "\n", ""), "padded": text + strings.Repeat(" ", certificate.MaxSize),
		}[how]
	}
	write(ts, args[1], text)
}

// mode FILE prints a file's mode.
func mode(ts *testscript.TestScript, _ bool, args []string) {
	info, err := os.Stat(ts.MkAbs(args[0]))
	ts.Check(err)
	fmt.Fprintln(ts.Stdout(), info.Mode())
}

func serve(ts *testscript.TestScript, variable string, h http.Handler) {
	server := httptest.NewServer(h)
	ts.Defer(server.Close)
	ts.Setenv(variable, server.URL)
}

// witnesses starts an authority at $TSA and a log at $REKOR, and writes trust.json.
func witnesses(ts *testscript.TestScript, _ bool, _ []string) {
	authority, err := tsatest.New(tsatest.Options{})
	ts.Check(err)
	log, err := rekortest.New(rekortest.Options{})
	ts.Check(err)
	serve(ts, "TSA", authority)
	serve(ts, "REKOR", log)
	text, err := json.Marshal(trust.Trust{Authorities: []tsa.Authority{authority.Trust()}, Logs: []rekor.Log{log.Trust()}})
	ts.Check(err)
	write(ts, "trust.json", string(text))
}

// kmsKey names a key in a KMS as $KEY, and its public half as $PUBLIC_KEY.
func kmsKey(t *testing.T, ts *testscript.TestScript, service *kmstest.KMS) {
	key := service.NewKey(t, keyfile.Ed25519)
	signer, err := keyfile.Ed25519.ReadFile(key.File, nil)
	ts.Check(err)
	ts.Setenv("KEY", key.Reference)
	ts.Setenv("PUBLIC_KEY", prooftest.Must(signature.PublicKeyOf(signer)).String())
}

// startRegistry starts a registry at $REGISTRY, with the API keys $ADA, $BEA and $FREE.
// $STRICT_REGISTRY is a replica with the lowest limits.
func startRegistry(t *testing.T, ts *testscript.TestScript) {
	for _, account := range []string{"ADA", "BEA", "FREE"} {
		key, _, err := registry.AddKey(ts.MkAbs("keys.json"), account, account != "FREE")
		ts.Check(err)
		ts.Setenv(account, key)
	}
	keys, err := registry.OpenKeyFile(ts.MkAbs("keys.json"))
	ts.Check(err)
	store, err := registry.OpenStore(t.Context(), sqltest.SQLite(t).Open(t))
	ts.Check(err)
	serve(ts, "REGISTRY", registry.NewHandler(store, keys, nil))
	strict := registry.Options{Auth: keys, RequestsPerMinute: 1, StorageBytes: 1}
	serve(ts, "STRICT_REGISTRY", registry.NewServer(store, strict))
}

// refused FILE CLASS checks that the registry and the command refuse a file with the same class.
func refused(ts *testscript.TestScript, _ bool, args []string) {
	client := registry.Client{URL: ts.Getenv("REGISTRY"), APIKey: ts.Getenv("ADA")}
	_, _, err := client.Submit(context.Background(), []byte(ts.ReadFile(args[0])), registry.Listed)
	why, ok := errors.AsType[*registry.Error](err)
	if !ok || why.Status != http.StatusUnprocessableEntity || why.Param != args[1] {
		ts.Fatalf("the registry said: %v", err)
	}
	if ts.Exec("certverify", "verify", "--offline", "--json", args[0]) == nil ||
		!strings.Contains(ts.ReadFile("stdout"), `"failure_class":"`+args[1]+`"`) {
		ts.Fatalf("the command gave another class")
	}
}

// recorded writes a run file, a copy with one call taken out, its issuer's keys, and a trust file of its witnesses.
func recorded(ts *testscript.TestScript, _ bool, _ []string) {
	write := func(name string, content []byte) { ts.Check(os.WriteFile(ts.MkAbs(name), content, 0o600)) }
	issuer := runtest.NewIssuer(prooftest.NewWorld())
	run := issuer.Run("eval", 3)
	files := runtest.FilesOf(run)
	write("run.zip", files.ZIP())
	files.DeleteLine(run.StepsName(), 2)
	write("cut.zip", files.ZIP())
	trusted := issuer.Trust()
	write("keys.json", prooftest.Must(trusted.Issuers[0].PubkeyDocument()))
	trusted.Issuers = []trust.Issuer{}
	write("witnesses.json", prooftest.Must(trusted.MarshalJSON()))
}
