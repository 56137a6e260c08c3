package vectors_test

import (
	"context"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/trust"
	"github.com/proofkit/proofkit/vectors"
	"github.com/proofkit/proofkit/vectors/internal/format"
)

func suite() fs.FS { return os.DirFS("suite") }

func manifests() []string { return prooftest.Must(fs.Glob(suite(), "*.json")) }

func run(t *testing.T, verify vectors.Verifier, names ...string) (all []vectors.Outcome) {
	t.Helper()
	for _, name := range names {
		outcomes, err := vectors.Run(t.Context(), prooftest.Must(fs.ReadFile(suite(), name)), suite(), verify)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		all = append(all, outcomes...)
	}
	return all
}

func allVectors() (all []format.Vector) {
	for _, name := range manifests() {
		all = append(all, prooftest.Must(format.Parse(prooftest.Must(fs.ReadFile(suite(), name)))).Vectors...)
	}
	return all
}

func TestSuitePasses(t *testing.T) {
	if outcomes := run(t, vectors.Proofkit, manifests()...); !vectors.Passed(outcomes) {
		t.Error(strings.Join(failures(outcomes), "\n"))
	}
}

// The fake clock starts in 2000, before every witness, and then passes the end of every certificate.
// The online vectors are left out because a real socket would stall that clock.
func TestSuiteDoesNotDependOnTheDate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, years := range []int{0, 220} {
			time.Sleep(time.Until(time.Now().AddDate(years, 0, 0)))
			outcomes := run(t, vectors.Proofkit, "proofs.json", "proofs-3.1.json", "runs.json", "signers.json",
				"certificates.json")
			if !vectors.Passed(outcomes) {
				t.Errorf("in %d:\n%s", time.Now().Year(), strings.Join(failures(outcomes), "\n"))
			}
		}
	})
}

func TestEveryReasonHasAVector(t *testing.T) {
	expected := map[string]bool{string(check.ReasonCancelled): true} // no document can cause it
	for _, v := range allVectors() {
		expected[string(v.Expect.Reason)] = true
		for _, want := range v.Expect.Checks {
			_, reason, _ := strings.Cut(want, ":")
			expected[reason] = true
		}
	}
	reasons := 0
	for node := range ast.Preorder(prooftest.Must(parser.ParseFile(token.NewFileSet(), "../check/reason.go", nil, 0))) {
		if constant, ok := node.(*ast.ValueSpec); ok && strings.HasPrefix(constant.Names[0].Name, "Reason") {
			reasons++
			if reason := prooftest.Must(strconv.Unquote(constant.Values[0].(*ast.BasicLit).Value)); !expected[reason] {
				t.Errorf("no vector expects %s: add one in internal/generate, and run go generate", reason)
			}
		}
	}
	if reasons == 0 {
		t.Error("check/reason.go has no reasons")
	}
}

// A section that a trust file left out would be the built-in one, which has public URLs.
func TestSuiteReachesOnlyItsOwnServer(t *testing.T) {
	const base = "http://127.0.0.1:1"
	for _, path := range prooftest.Must(fs.Glob(suite(), "trust/*.json")) {
		text := strings.ReplaceAll(string(prooftest.Must(fs.ReadFile(suite(), path))), format.Server, base)
		parsed := prooftest.Must(trust.Parse([]byte(text)))
		if parsed.Issuers == nil || parsed.Authorities == nil || parsed.Logs == nil ||
			strings.Count(text, "://") != strings.Count(text, base) {
			t.Errorf("%s leaves out a section, or has a URL of its own", path)
		}
	}
}

func TestOneVerdictForEverythingFails(t *testing.T) {
	all := allVectors()
	for _, verdict := range format.Verdicts() {
		outcomes := run(t, func(context.Context, vectors.Case) (vectors.Answer, error) {
			return vectors.Answer{Verdict: verdict}, nil
		}, manifests()...)
		for i, outcome := range outcomes {
			passed := len(outcome.Faults) == 0
			if passed != (all[i].Expect.Verdict == verdict) || !outcome.VerdictOnly {
				t.Errorf("always %s: %+v", verdict, outcome)
			}
		}
		if vectors.Passed(outcomes) {
			t.Errorf("always %s: the suite passes", verdict)
		}
	}
}

func TestRightVerdictWithWrongReportFails(t *testing.T) {
	for want, corrupt := range map[string]func(*check.Report){
		"must not be proven: amount":    func(r *check.Report) { r.Proven = slices.Concat(r.Proven, r.Claimed) },
		"proven.seller is absent":       func(r *check.Report) { r.Proven = nil },
		"the check signature is absent": func(r *check.Report) { r.Checks = nil },
		"the verdict in the report":     func(r *check.Report) { r.Verdict = check.VerdictVerified },
	} {
		got := strings.Join(failures(run(t, func(ctx context.Context, c vectors.Case) (vectors.Answer, error) {
			answer, err := vectors.Proofkit(ctx, c)
			corrupt(answer.Report)
			return answer, err
		}, "online.json")), "\n")
		if !strings.Contains(got, want) {
			t.Errorf("want a failure with %q, got:\n%s", want, got)
		}
	}
}
