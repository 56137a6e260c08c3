package check

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"
)

func TestDecide(t *testing.T) {
	var (
		signed   = NameSignature.Pass("")
		stamped  = NameTimestamp.Pass("")
		logged   = NameTransparencyLog.Pass("")
		skipped  = NameTransparencyLog.Because(ReasonOffline, "offline")
		waiting  = NameBatchAnchor.Because(ReasonBatchPending, "pending")
		unknown  = NameSignature.Because(ReasonUnknownKey, "unknown")
		failed   = NameChainHash.Because(ReasonChainMismatch, "chain")
		failedTo = NameExchange.Because(ReasonBodyMismatch, "body")
	)
	for name, test := range map[string]struct {
		checks    []Result
		witnesses int
		verdict   Verdict
		reason    Reason
	}{
		"one witness":             {[]Result{signed, stamped, skipped}, 1, VerdictVerified, ""},
		"two witnesses":           {[]Result{signed, stamped, logged}, 2, VerdictVerified, ""},
		"none asked for":          {[]Result{signed}, 0, VerdictVerified, ""},
		"the signer is no help":   {[]Result{signed}, 1, VerdictIncomplete, ReasonTooFewWitnesses},
		"nor is a skipped one":    {[]Result{stamped, skipped}, 2, VerdictIncomplete, ReasonTooFewWitnesses},
		"waiting, not too few":    {[]Result{signed, waiting}, 1, VerdictWaiting, ReasonBatchPending},
		"unavailable beats wait":  {[]Result{waiting, unknown, waiting}, 1, VerdictIncomplete, ReasonUnknownKey},
		"the first failure wins":  {[]Result{unknown, failed, failedTo, waiting, stamped}, 1, VerdictFailed, ReasonChainMismatch},
		"an unknown status fails": {[]Result{{Status: "fine"}, stamped}, 1, VerdictFailed, ""},
		"no checks":               {nil, 0, VerdictMalformed, ReasonUnreadable},
	} {
		r := Report{Reason: "stale", Checks: test.checks, Proven: Fields{{Name: "a"}}, Claimed: Fields{{Name: "b"}}}
		r.Decide(test.witnesses)
		want := `{"a":null} {"b":null}`
		if test.verdict != VerdictVerified {
			want = `{} {"a":null,"b":null}`
		}
		proven, _ := r.Proven.MarshalJSON()
		claimed, _ := r.Claimed.MarshalJSON()
		if got := fmt.Sprintf("%s %s", proven, claimed); r.Verdict != test.verdict || r.Reason != test.reason || got != want || (r.Detail == "") != (r.Reason == "") {
			t.Errorf("%s: %s, %q, %q, %s", name, r.Verdict, r.Reason, r.Detail, got)
		}
	}
}

func TestVerdicts(t *testing.T) {
	ordered := []verdictRow{
		{"verified", 0, nil}, {"waiting", 3, ErrWaiting}, {"incomplete", 4, ErrIncomplete}, {"failed", 1, ErrFailed}, {"malformed", 2, ErrMalformed},
	}
	for i, row := range ordered {
		err := (&Report{Verdict: row.verdict, Detail: "why"}).Err()
		if row.verdict.ExitCode() != row.exit || err != nil && err.Error() != string(row.verdict)+": why" {
			t.Errorf("%s: exit %d, %v", row.verdict, row.verdict.ExitCode(), err)
		}
		for j, other := range ordered {
			if got := row.verdict.Worse(other.verdict); got != ordered[max(i, j)].verdict || errors.Is(err, other.err) != (i == j) {
				t.Errorf("%s and %s: the worse is %s, and the error %v", row.verdict, other.verdict, got, err)
			}
		}
	}
	if zero := new(Report); !errors.Is(zero.Err(), ErrMalformed) || zero.Verdict.ExitCode() != 2 || VerdictMalformed.Worse("") != VerdictMalformed {
		t.Error("the zero report does not count as malformed")
	}
}

// Each block of reasons in the source says in its comment which status it goes with.
func TestReasonsHaveTheStatusOfTheirBlock(t *testing.T) {
	source, err := os.ReadFile("reason.go")
	if err != nil {
		t.Fatal(err)
	}
	statuses := map[string]Status{"malformed": StatusFail, "failed": StatusFail, "unavailable": StatusUnavailable, "waiting": StatusWaiting, "skipped": StatusSkipped}
	var want Status
	seen := map[Status]bool{}
	for _, match := range regexp.MustCompile(`hy a \w+ (?:is )?(\w+)|Reason = "(\w+)"`).FindAllStringSubmatch(string(source), -1) {
		if match[1] != "" {
			want = statuses[match[1]]
			continue
		}
		seen[want] = true
		if got := NameSigner.Because(Reason(match[2]), "").Status; got != want {
			t.Errorf("%s is %s, want %s", match[2], got, want)
		}
	}
	if len(seen) != 4 {
		t.Errorf("found only reasons for %v", seen)
	}
}

func TestRefused(t *testing.T) {
	for err, want := range map[error]string{
		errors.New("no such file"):                              "malformed unreadable no such file",
		fmt.Errorf("x: %w", Malformedf(ReasonTooDeep, "%d", 9)): "malformed too_deep 9",
		&Error{VerdictIncomplete, ReasonIssuerUnreachable, "z"}: "incomplete issuer_unreachable z",
	} {
		if r := Refused(KindCertificate, err); fmt.Sprint(r.Verdict, " ", r.Reason, " ", r.Detail) != want || r.Kind != KindCertificate {
			t.Errorf("got %+v, want %s", r, want)
		}
	}
}

func TestReportJSON(t *testing.T) {
	r := Report{
		Kind: KindProof, Verdict: VerdictVerified, WitnessedAt: time.Unix(0, 0).UTC(),
		Checks: []Result{NameSignature.Pass("a"), NameTimestamp.Pass("b")},
		Proven: Fields{{"amount", []byte("1.0")}, {`"`, []byte("12345678901234567890")}},
	}
	text, err := json.Marshal(r)
	const want = `{"kind":"proof","verdict":"verified","witnessed_at":"1970-01-01T00:00:00Z","checks":[` +
		`{"name":"signature","status":"pass","independent":false,"reason":"","detail":"a"},` +
		`{"name":"timestamp","status":"pass","independent":true,"reason":"","detail":"b"}],` +
		`"proven":{"amount":1.0,"\"":12345678901234567890},"claimed":{}}`
	if err != nil || string(text) != want {
		t.Fatalf("wrote %s, %v", text, err)
	}
	back := Report{Proven: Fields{{Name: "stale"}}}
	if err := json.Unmarshal(text, &back); err != nil || len(back.Proven) != 2 || back.Proven[0].Name != `"` || string(back.Proven.Get("amount")) != "1.0" {
		t.Errorf("read %+v, %v", back, err)
	}
	if back.Check(NameTimestamp) != r.Checks[1] || back.Check(NameExchange) != (Result{}) {
		t.Error("Check returns the wrong result")
	}
	if _, err := (Fields{{Name: "\xff"}}).MarshalJSON(); err == nil || json.Unmarshal([]byte("[]"), new(Fields)) == nil {
		t.Error("a name that is not UTF-8, or an array, passes for fields")
	}
}

func TestFieldsText(t *testing.T) {
	fields := Fields{{"text", []byte(`"\u00e9"`)}, {"empty", []byte(`""`)}, {"null", []byte("null")}, {"number", []byte("1")}, {"lone", []byte(`"\ud800"`)}}
	for name := range strings.FieldsSeq("text empty null number lone absent") {
		want, wantOK := map[string]string{"text": "é", "empty": ""}[name]
		if got, ok := fields.Text(name); got != want || ok != wantOK {
			t.Errorf("%s: %q, %v", name, got, ok)
		}
	}
}
