package check

import (
	"encoding/json"
	"errors"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"
)

func TestVerdicts(t *testing.T) {
	ordered := []verdictRow{
		{"verified", 0, nil},
		{"waiting", 3, ErrWaiting},
		{"incomplete", 4, ErrIncomplete},
		{"failed", 1, ErrFailed},
		{"malformed", 2, ErrMalformed},
	}
	for i, row := range ordered {
		err := (&Report{Verdict: row.verdict, Detail: "why"}).Err()
		if row.verdict.ExitCode() != row.exit || err != nil && err.Error() != string(row.verdict)+": why" {
			t.Errorf("%s: exit %d, %v", row.verdict, row.verdict.ExitCode(), err)
		}
		for j, other := range ordered {
			got := row.verdict.Worse(other.verdict)
			if got != ordered[max(i, j)].verdict || errors.Is(err, other.err) != (i == j) {
				t.Errorf("%s and %s: the worse is %s, and the error %v", row.verdict, other.verdict, got, err)
			}
		}
	}
	zero := new(Report)
	if !errors.Is(zero.Err(), ErrMalformed) || zero.Verdict.ExitCode() != 2 ||
		VerdictMalformed.Worse("") != VerdictMalformed {
		t.Error("the zero report does not count as malformed")
	}
}

// Each block of reasons in the source says in its comment which status it goes with.
func TestReasonsHaveTheStatusOfTheirBlock(t *testing.T) {
	source, err := os.ReadFile("reason.go")
	if err != nil {
		t.Fatal(err)
	}
	statuses := map[string]Status{
		"malformed":   StatusFail,
		"failed":      StatusFail,
		"unavailable": StatusUnavailable,
		"waiting":     StatusWaiting,
		"skipped":     StatusSkipped,
	}
	var want Status
	seen := map[Status]bool{}
	groupOrReason := regexp.MustCompile(`hy a \w+ (?:is )?(\w+)|Reason = "(\w+)"`)
	for _, match := range groupOrReason.FindAllStringSubmatch(string(source), -1) {
		if match[1] != "" {
			want = statuses[match[1]]
			continue
		}
		seen[want] = true
		if got := Reason(match[2]).Status(); got != want {
			t.Errorf("%s is %s, want %s", match[2], got, want)
		}
	}
	if len(seen) != 4 {
		t.Errorf("found only reasons for %v", seen)
	}
}

func TestReportJSON(t *testing.T) {
	r := Report{
		Kind: KindProof, Verdict: VerdictVerified, WitnessedAt: time.Unix(0, 0).UTC(),
		Checks: []Result{
			{Name: NameSignature, Status: StatusPass, Detail: "a"},
			{Name: NameTimestamp, Status: StatusPass, Independent: true, Detail: "b"},
		},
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
	if err := json.Unmarshal(text, &back); err != nil || len(back.Proven) != 2 ||
		back.Proven[0].Name != `"` || string(back.Proven.Get("amount")) != "1.0" {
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
	fields := Fields{
		{"text", []byte(`"\u00e9"`)},
		{"empty", []byte(`""`)},
		{"null", []byte("null")},
		{"number", []byte("1")},
		{"lone", []byte(`"\ud800"`)},
	}
	for name := range strings.FieldsSeq("text empty null number lone absent") {
		want, wantOK := map[string]string{"text": "é", "empty": ""}[name]
		if got, ok := fields.Text(name); got != want || ok != wantOK {
			t.Errorf("%s: %q, %v", name, got, ok)
		}
	}
}

func TestDecideNeverImprovesAVerdict(t *testing.T) {
	r := Report{Checks: []Result{{Name: NameSignature, Status: StatusPass}}, Proven: Fields{{Name: "seller"}}}
	r.Decide(1)
	r.Decide(0)
	if r.Verdict != VerdictIncomplete || r.Reason != ReasonTooFewWitnesses || r.Proven != nil || len(r.Claimed) != 1 {
		t.Errorf("got %+v", r)
	}
}
