package main

import (
	"bytes"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/cli"
	"github.com/proofkit/proofkit/internal/sqlstore/sqltest"
	"github.com/proofkit/proofkit/internal/testenv"
	"github.com/proofkit/proofkit/proof/proofhttp"
)

// The customer to erase. The API key is the buyer.
const (
	customer     = "alice-the-customer"
	customerKey  = "alice's key"
	customerText = "alice's secret question"
)

var customerBuyer = digest.Sum([]byte(customerKey))

func (s *server) callAsCustomer(header ...string) reply {
	s.t.Helper()
	return s.expect(http.StatusOK, "/v1/rates", fmt.Appendf(nil, `{"q": %q}`, customerText),
		append(header, proofhttp.IdentityHeader, customer, "X-Api-Key", customerKey)...)
}

func wantText(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from:\n%s", want, text)
		}
	}
}

// filesWith returns the files below the directories that hold any of the secrets.
func filesWith(t *testing.T, secrets [][]byte, dirs ...string) (found []string) {
	t.Helper()
	for _, dir := range dirs {
		ok(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
			content, _ := os.ReadFile(path) // a directory has none, and a partial file may be gone
			for _, secret := range secrets {
				if bytes.Contains(content, secret) {
					found = append(found, fmt.Sprintf("%s has %q", path, secret))
				}
			}
			return err
		}))
	}
	return found
}

// storedSecrets returns the seed and the signature of a stored proof.
func storedSecrets(t *testing.T, d sqltest.Database, id string) [][]byte {
	db := d.Open(t)
	defer db.Close()
	var body []byte
	ok(t, db.QueryRow(`SELECT body FROM issuer_proofs WHERE id = $1`, id).Scan(&body))
	return [][]byte{body[2:34], body[34:98]}
}

func verifyWithheld(t *testing.T, state, path string) *check.Report {
	t.Helper()
	trusted := must(cli.LoadTrust(filepath.Join(state, trustFile)))
	v := must(proofkit.NewVerifier(proofkit.Options{Trust: trusted, Offline: true, AllowWithheld: true}))
	report, err := v.Verify(t.Context(), proofkit.Input{Document: must(os.ReadFile(path))})
	ok(t, err)
	return report
}

func TestEraseBesideABusyServer(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, d sqltest.Database) {
		state, bodies, file := newState(t), t.TempDir(), filepath.Join(t.TempDir(), "run.zip")
		at := func(args ...string) []string { return append(args, "--state", state, "--db", d.DSN) }
		s := start(t, devArgs(state, echo(t), "--db", d.DSN, "--keep-bodies", bodies, "--batch-size", "16",
			"--owner-header", "X-Api-Key")...)
		secrets := [][]byte{[]byte(customer), []byte(customerText), customerBuyer[:]}
		var erased, others []reply
		for range 30 {
			erased = append(erased, s.callAsCustomer(proofhttp.RunHeader, "shared"))
			others = append(others, s.callAs("bob", proofhttp.RunHeader, "shared"))
		}
		for _, call := range erased {
			secrets = append(secrets, storedSecrets(t, d, call.proofID)...)
		}
		s.anchored(state, erased[0]) // so its batch is in the server's cache; the last ones are in the open batch
		crashed := filepath.Join(bodies, ".partial-OFADEADPROCESS")
		ok(t, os.WriteFile(crashed, []byte(customerText), 0o600))
		dirs := []string{state, bodies}
		if d.Driver == "sqlite" {
			dirs = append(dirs, filepath.Dir(d.DSN))
			if len(filesWith(t, secrets, filepath.Dir(d.DSN))) < len(secrets)-1 {
				t.Fatal("the search does not find the secrets in the store")
			}
		}

		erase := at("erase", "--buyer", customerBuyer.String())
		wantText(t, succeeds(t, erase...), "proofs that match: 30\n", bodies, "--yes")
		s.proof(erased[0].proofID)

		var mu sync.Mutex
		wait := s.load(func(r reply) {
			mu.Lock()
			defer mu.Unlock()
			others = append(others, r)
		})
		said := succeeds(t, append(erase, "--yes")...)
		wantText(t, said, "proofs erased: 30\n", "body files removed: 60\n", `"shared"`)
		if strings.Contains(said, "VACUUM FULL") != (d.Driver != "sqlite") {
			t.Errorf("it says\n%s", said)
		}
		if left := filesWith(t, secrets, dirs...); left != nil {
			t.Errorf("secrets are left:\n%s", strings.Join(left, "\n"))
		}
		for _, view := range []string{"", "/tsr", "/full"} {
			s.expect(http.StatusGone, "/v1/proof/"+erased[0].proofID+view, nil)
			s.expect(http.StatusGone, "/v1/proof/"+erased[29].proofID+view, nil, "X-Api-Key", customerKey)
		}
		succeeds(t, at("runs", "end", "shared")...)
		s.stop()
		wait()
		wantText(t, succeeds(t, append(erase, "--yes")...), "proofs erased: 0\n")

		proofs, said, code := run(t, at("export")...)
		wantText(t, said, "erased, and are left out: 30")
		v := verifier(t, state)
		for line := range strings.Lines(proofs) {
			must(v.Verify(t.Context(), proofkit.Input{Document: []byte(line)}))
		}
		if count := strings.Count(proofs, "\n"); code != 0 || count < len(others) {
			t.Errorf("export exits with %d after %d proofs, want %d", code, count, len(others))
		}
		refuses(t, erased[0].proofID+" was erased", at("export", erased[0].proofID)...)

		_, said, _ = run(t, at("runs", "export", "--name", "shared", "-o", file)...)
		wantText(t, said, "erased (30)")
		verifyRunFile(t, state, file, check.VerdictIncomplete)
		if report := verifyWithheld(t, state, file); report.Runs[0].Steps != 60 || report.Runs[0].Withheld != 30 {
			t.Errorf("the run is %+v", report.Runs[0])
		}
	})
}

func TestEraseKeepsARunsNameUnlessTheRunIsForgotten(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, d sqltest.Database) {
		state, file := newState(t), filepath.Join(t.TempDir(), "run.zip")
		at := func(args ...string) []string { return append(args, "--state", state, "--db", d.DSN) }
		s := start(t, devArgs(state, echo(t), "--db", d.DSN, "--batch-size", "1")...)
		s.callAs("bob")
		s.callAsCustomer()
		s.callAsCustomer()
		forget := at("erase", "--agent", customer, "--forget-runs", "--yes")
		wantText(t, succeeds(t, forget...), "proofs erased: 2\n", "runs forgotten: 0\n", `"`+customer+`"`) // it is open
		s.callAsCustomer()
		succeeds(t, at("runs", "end", customer)...)
		wantText(t, succeeds(t, at("erase", "--run", customer, "--yes")...), "proofs erased: 1\n")
		succeeds(t, at("runs", "export", "--name", customer, "-o", file)...)
		if report := verifyWithheld(t, state, file); report.Runs[0].Withheld != 3 {
			t.Errorf("the run is %+v", report.Runs[0])
		}

		said := succeeds(t, forget...)
		wantText(t, said, "runs forgotten: 1\n")
		s.callAs("bob")
		s.stop()
		if said += succeeds(t, at("runs")...); strings.Contains(said, customer) {
			t.Errorf("the name is still shown:\n%s", said)
		}
		if d.Driver == "sqlite" {
			if left := filesWith(t, [][]byte{[]byte(customer)}, filepath.Dir(d.DSN)); left != nil {
				t.Error(left)
			}
		}
		succeeds(t, at("runs", "export", "--since", "2020-01-01", "-o", file)...)
		if report := verifyRunFile(t, state, file, check.VerdictVerified); *report.MissingCheckpoints != 4 {
			t.Errorf("the forgotten run leaves a gap of %d checkpoints, want 4", *report.MissingCheckpoints)
		}
		if proofs := succeeds(t, at("export")...); strings.Count(proofs, "\n") != 2 {
			t.Errorf("the store has\n%s", proofs)
		}
	})
}

func TestEraseClaimsNoSuccessWhileAnythingIsLeft(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, d sqltest.Database) {
		state, bodies, moved := newState(t), filepath.Join(t.TempDir(), "bodies"), filepath.Join(t.TempDir(), "moved")
		erase := []string{"erase", "--agent", customer, "--yes", "--state", state, "--db", d.DSN}
		arrived, answer := make(chan struct{}), make(chan struct{})
		upstream := serveHTTP(t, func(_ http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Slow") != "" {
				close(arrived)
				<-answer
			}
		})
		s := start(t, devArgs(state, upstream, "--db", d.DSN, "--keep-bodies", bodies)...)
		s.callAsCustomer()
		var call sync.WaitGroup
		call.Go(func() { s.callAsCustomer("Slow", "yes") })
		<-arrived
		refuses(t, "in flight", erase...)
		close(answer)
		call.Wait()
		s.stop()

		ok(t, os.Rename(bodies, moved))
		refuses(t, "bodies were not found", erase...)
		refuses(t, "bodies were not found", erase...) // though nothing matches any more
		wantText(t, succeeds(t, append(erase, "--bodies", moved)...), "body files removed: 2\n")
		if files := must(os.ReadDir(moved)); len(files) > 0 {
			t.Errorf("%v are left", files)
		}
		succeeds(t, erase...)
	})
}

func TestEraseProofsOfTheFirstRelease(t *testing.T) {
	t.Parallel()
	for _, migrated := range []bool{false, true} {
		dir := t.TempDir()
		db := filepath.Join(dir, "proofs.db")
		fixture := filepath.Join(testenv.Root(), "proof", "issue", "testdata", "stores", "v1", "proofs.db")
		ok(t, os.WriteFile(db, must(os.ReadFile(fixture)), 0o600))
		if migrated {
			start(t, devArgs(newState(t), echo(t), "--db", db)...).stop()
		}
		buyer := digest.Sum([]byte("the buyer's key"))
		secrets := [][]byte{[]byte("agent-7"), []byte("api.example.com"), buyer[:], []byte(buyer.String())}
		if len(filesWith(t, secrets, dir)) != len(secrets) {
			t.Fatal("the search does not find the secrets")
		}
		wantText(t, succeeds(t, "erase", "--db", db, "--before", "2026-01-01", "--yes"), "proofs erased: 0\n")
		wantText(t, succeeds(t, "erase", "--db", db, "--before", "2026-01-01T12:00:01Z", "--yes"), "proofs erased: 3\n")
		wantText(t, succeeds(t, "erase", "--db", db, "--agent", "agent-7", "--yes"), "proofs erased: 11\n")
		if left := filesWith(t, secrets, dir); left != nil {
			t.Errorf("migrated is %v, and %v", migrated, left)
		}
	}
}

// The first release did not record where it kept bodies, or whether.
func TestEraseCallsOfTheFirstRelease(t *testing.T) {
	t.Parallel()
	for _, inside := range []bool{false, true} {
		state, bodies := newState(t), t.TempDir()
		if inside {
			bodies = filepath.Join(state, "kept")
		}
		s := start(t, devArgs(state, echo(t), "--keep-bodies", bodies)...)
		s.callAsCustomer()
		s.stop()
		db := sqltest.Database{Driver: "sqlite", DSN: filepath.Join(state, "proofs.db")}.Open(t)
		must(db.Exec(`UPDATE issuer_proofs SET run = NULL, step = NULL, body_dir = NULL WHERE step IS NOT NULL;
			DELETE FROM issuer_body_dirs`))
		ok(t, db.Close())

		erase := []string{"erase", "--state", state, "--agent", customer, "--yes"}
		said := succeeds(t, erase...)
		if !inside {
			wantText(t, said, "proofs erased: 1\n", "any bodies of 1 proof from the first release")
			said = succeeds(t, append(erase, "--bodies", bodies)...)
		}
		wantText(t, said, "body files removed: 2\n")
	}
}

func TestEraseInACopyLeavesTheOriginalsBodies(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ inside, started bool }{{false, false}, {false, true}, {true, true}} {
		state, bodies, backup := newState(t), t.TempDir(), newState(t)
		if c.inside {
			bodies = filepath.Join(state, "kept")
		}
		start(t, devArgs(state, echo(t), "--keep-bodies", bodies)...).callAsCustomer()
		succeeds(t, "backup", "--state", state, "-o", backup, "--bodies", bodies)
		if c.started { // as in a drill
			start(t, devArgs(backup, echo(t))...).stop()
		}
		erase := []string{"erase", "--state", backup, "--agent", customer, "--yes"}
		wantText(t, succeeds(t, erase...), "body files removed: 2\n", "left alone: the bodies in "+bodies)
		if left := must(os.ReadDir(bodies)); len(left) != 2 {
			t.Errorf("with %+v, the original has %v", c, left)
		}
		wantText(t, succeeds(t, append(erase, "--bodies", bodies)...), "body files removed: 2\n")
	}
}

func TestRestoredStoreTakesOverADirectoryInWhichItKeepsBodies(t *testing.T) {
	t.Parallel()
	state, bodies, backup := newState(t), t.TempDir(), newState(t)
	start(t, devArgs(state, echo(t), "--keep-bodies", bodies)...).callAsCustomer()
	succeeds(t, "backup", "--state", state, "-o", backup)
	start(t, devArgs(backup, echo(t), "--keep-bodies", bodies)...).callAsCustomer()
	wantText(t, succeeds(t, "erase", "--state", backup, "--agent", customer, "--yes"), "body files removed: 4\n")
}

func TestEraseNeedsOneExactSelectorAndYesOnTheCommandLine(t *testing.T) {
	t.Parallel()
	state := newState(t)
	s := start(t, devArgs(state, echo(t))...)
	call := s.call() // with no buyer and no agent, in the run named ""
	s.callAs("bob")
	erase := func(args ...string) []string { return append([]string{"erase", "--state", state, "--yes"}, args...) }
	for want, args := range map[string][]string{
		"exactly one of buyer": {},
		"exactly one":          {"--agent", "bob", "--before", "2020-01-01"},
		`"--agent" flag`:       {"--agent", ""},
		`"--run" flag`:         {"--run", ""},
		`"--buyer" flag`:       {"--buyer", ""},
		"zeros":                {"--buyer", strings.Repeat("0", 64)},
		`"--before" flag`:      {"--before", ""},
		"future":               {"--before", time.Now().AddDate(0, 0, 2).Format(time.DateOnly)},
		"no arguments":         {"bob"},
		"no runs to forget":    {"--buyer", customerBuyer.String(), "--forget-runs"},
		"not a directory":      {"--agent", "bob", "--bodies", filepath.Join(state, "none")},
	} {
		refuses(t, want, erase(args...)...)
	}
	for _, selector := range []string{"--agent=bo", "--agent=%", "--run=bo", "--run=\xff"} {
		wantText(t, succeeds(t, erase(selector)...), "proofs erased: 0\n")
	}
	for variable, args := range map[string][]string{
		"PROOFKITD_YES=true": {"erase", "--state", state, "--agent", "bob"},
		"PROOFKITD_RUN=bob":  erase(),
	} {
		cmd := exec.CommandContext(t.Context(), binary, args...)
		cmd.Env = append(os.Environ(), variable)
		if said, err := cmd.CombinedOutput(); err == nil || !bytes.Contains(said, []byte("is refused")) {
			t.Errorf("with %s it says %s", variable, said)
		}
	}
	s.proof(call.proofID)
	wantText(t, succeeds(t, "erase", "--state", state, "--agent", "bob"), "proofs that match: 1\n")
}
