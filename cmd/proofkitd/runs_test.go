package main

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/cli"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/sqlstore/sqltest"
	"github.com/proofkit/proofkit/proof/issue"
	"github.com/proofkit/proofkit/proof/issue/issuetest"
	"github.com/proofkit/proofkit/proof/proofhttp"
)

// callAs makes a call that joins the run named after its agent.
func (s *server) callAs(agent string, header ...string) reply {
	s.t.Helper()
	return s.expect(http.StatusOK, "/v1/rates", []byte(`{"pair": "EUR/USD"}`),
		append(header, proofhttp.IdentityHeader, agent)...)
}

func verifyRunFile(t *testing.T, state, path string, want check.Verdict) *check.Report {
	t.Helper()
	trusted := must(cli.LoadTrust(filepath.Join(state, trustFile)))
	v := must(proofkit.NewVerifier(proofkit.Options{Trust: trusted, Offline: true}))
	report, err := v.Verify(t.Context(), proofkit.Input{Document: must(os.ReadFile(path))})
	if report.Verdict != want {
		t.Fatalf("the run file is %s, want %s: %v", report.Verdict, want, err)
	}
	return report
}

func TestRunsAreListedEndedAndExported(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, d sqltest.Database) {
		state, dir := newState(t), t.TempDir()
		file, bodies := filepath.Join(dir, "run.zip"), filepath.Join(dir, "bodies")
		runs := func(args ...string) []string {
			return append(append([]string{"runs"}, args...), "--state", state, "--db", d.DSN)
		}
		s := start(t, devArgs(state, echo(t), "--db", d.DSN, "--keep-bodies", bodies)...)
		withheld := s.callAs("eval")
		s.callAs("other")
		s.callAs("eval")

		message := refuses(t, "no ended run matches", runs("export", "-o", file, "--name", "eval")...)
		if !strings.Contains(message, `"eval"`) || strings.Contains(message, "other") {
			t.Errorf("the open run is not named: %s", message)
		}
		refuses(t, `"none" was not found`, runs("end", "none")...)
		succeeds(t, runs("end", "eval")...)
		var ended, open issue.RunInfo
		first, second, _ := strings.Cut(succeeds(t, runs("--json")...), "\n")
		ok(t, jsonio.Read([]byte(first), &ended))
		ok(t, jsonio.Read([]byte(second), &open))
		if ended.Name != "eval" || ended.Steps != 2 || ended.Ended != "asked" || open.Ended != "" {
			t.Errorf("the runs are %+v and %+v", ended, open)
		}
		if text := succeeds(t, runs()...); !strings.Contains(text, ended.ID) || !strings.Contains(text, "(open)") {
			t.Errorf("the list is\n%s", text)
		}

		succeeds(t, runs("export", "-o", file, "--name", "eval", "--bodies", bodies)...)
		report := verifyRunFile(t, state, file, check.VerdictVerified)
		if len(report.Runs) != 1 || report.BodiesCompared != 4 {
			t.Errorf("the file has %d bodies and the runs %+v", report.BodiesCompared, report.Runs)
		}
		succeeds(t, runs("export", "-o", file, "--run", ended.ID, "--withhold", withheld.proofID)...)
		if report := verifyRunFile(t, state, file, check.VerdictIncomplete); report.Runs[0].Withheld != 1 {
			t.Errorf("the runs are %+v", report.Runs)
		}

		s.Kill()
		succeeds(t, runs("end", "other")...)
		succeeds(t, runs("export", "-o", file, "--since", "2020-01-01")...)
		report = verifyRunFile(t, state, file, check.VerdictVerified)
		if len(report.Runs) != 2 || report.Runs[1].Ended != "asked" || *report.MissingCheckpoints != 0 {
			t.Errorf("the runs are %+v", report.Runs)
		}

		must(d.Open(t).Exec(`DELETE FROM issuer_batches WHERE first_seq = 0`))
		refuses(t, "the store is damaged", runs("export", "-o", file)...)
		refuses(t, "the store is damaged", "export", "--state", state, "--db", d.DSN)
		verifyRunFile(t, state, file, check.VerdictVerified)
	})
}

// A new state directory would have the public witnesses.
func TestRunsEndMakesNoKeys(t *testing.T) {
	t.Parallel()
	d := sqltest.SQLite(t)
	opts := issuetest.Options(d.Open(t))
	opts.Transient = true // so that the run stays open
	issuer := must(issue.New(t.Context(), opts))
	must(issuer.Seal(issue.WithRunName(t.Context(), "eval"), issue.Exchange{Request: 1, Response: 2}))
	ok(t, issuer.Close(t.Context()))

	state := newState(t)
	refuses(t, "takes the keys", "runs", "end", "--db", d.DSN, "--state", state, "eval")
	if _, err := os.Stat(state); err == nil {
		t.Error("a state directory was made")
	}
}

func TestExportFilters(t *testing.T) {
	t.Parallel()
	state := newState(t)
	s := start(t, devArgs(state, echo(t), "--owner-header", "Authorization")...)
	s.callAs("alice")
	wanted := s.callAs("bob", "Authorization", "Bearer key")
	s.stop()
	var owner struct {
		Hashes struct {
			Chain string `json:"chain"`
		} `json:"hashes"`
		Fee struct {
			Transaction string `json:"transaction_id"`
		} `json:"certification_fee"`
	}
	ok(t, jsonio.Read([]byte(succeeds(t, "export", "--state", state, "--owner", wanted.proofID)), &owner))
	for flag, value := range map[string]string{
		"--run": "bob", "--agent": "bob", "--buyer": fmt.Sprintf("%X", sha256.Sum256([]byte("key"))),
		"--transaction": owner.Fee.Transaction, "--chain-hash": owner.Hashes.Chain,
	} {
		got := succeeds(t, "export", "--state", state, flag, value)
		if strings.Count(got, "\n") != 1 || !strings.Contains(got, wanted.proofID) {
			t.Errorf("%s %s gives %d proofs", flag, value, strings.Count(got, "\n"))
		}
		refuses(t, flag, "export", "--state", state, flag, "")
	}
	today := time.Now().UTC().Format(time.DateOnly)
	for flags, want := range map[string]int{
		"--until " + today: 2, "--until 2020-01-01": 0, "--since 2020-01-01T10:00:00+02:00": 2,
	} {
		got := succeeds(t, append([]string{"export", "--state", state}, strings.Fields(flags)...)...)
		if strings.Count(got, "\n") != want {
			t.Errorf("%s gives %d proofs, want %d", flags, strings.Count(got, "\n"), want)
		}
	}
	refuses(t, "not a time", "export", "--state", state, "--since", "yesterday")
	refuses(t, `"carol" was not found`, "export", "--state", state, "--run", "carol")
}
