package vectors

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/vectors/internal/format"
)

// maxShown keeps a message short, whatever a verifier or a manifest says.
const maxShown = 200

// differences lists how an answer differs from what was expected.
type differences []string

// expect records a difference, unless want is empty.
func (d *differences) expect(what, got, want string) {
	if want != "" && got != want {
		*d = append(*d, fmt.Sprintf("%s is %s, want %s",
			safetext.Clip(what, maxShown), safetext.Clip(cmp.Or(got, "absent"), maxShown),
			safetext.Clip(want, maxShown)))
	}
}

func compare(answer Answer, want format.Expect) []string {
	var d differences
	d.expect("the verdict", string(answer.Verdict), string(want.Verdict))
	r := answer.Report
	if r == nil {
		return d
	}
	if r.Verdict != answer.Verdict {
		d.expect("the verdict in the report", string(r.Verdict), string(want.Verdict))
	}
	d.expect("the reason", string(r.Reason), string(want.Reason))
	d.expect("failure_class", r.FailureClass, want.FailureClass)
	d.expect("issuer", r.Issuer, want.Issuer)
	d.expect("witnessed_at", timeText(r.WitnessedAt), timeText(want.WitnessedAt))
	for _, name := range slices.Sorted(maps.Keys(want.Checks)) {
		result := r.Check(name)
		got := string(result.Status)
		if result.Reason != "" && strings.Contains(want.Checks[name], ":") {
			got += ":" + string(result.Reason)
		}
		d.expect("the check "+string(name), got, want.Checks[name])
	}
	d.expectProven(r.Proven, want.Proven)
	d.expectRuns(r, want)
	if len(d) > 0 && r.Detail != "" {
		d = append(d, "the verifier says: "+safetext.Clip(r.Detail, maxShown))
	}
	return d
}

func (d *differences) expectProven(got check.Fields, want map[string]canon.Value) {
	for _, name := range slices.Sorted(maps.Keys(want)) {
		value, _ := canon.Append(nil, got.Get(name)) // what is not JSON counts as absent
		d.expect("proven."+name, string(value), string(want[name]))
	}
	var extra []string
	for _, field := range got {
		if want[field.Name] == nil {
			extra = append(extra, field.Name)
		}
	}
	if extra != nil {
		*d = append(*d, "these must not be proven: "+safetext.Clip(strings.Join(extra, ", "), maxShown))
	}
}

func (d *differences) expectRuns(r *check.Report, want format.Expect) {
	number := func(n *int64) string {
		if n == nil {
			return ""
		}
		return strconv.FormatInt(*n, 10)
	}
	d.expect("missing_checkpoints", number(r.MissingCheckpoints), number(want.MissingCheckpoints))
	if want.Runs == nil {
		return
	}
	d.expect("the number of runs", strconv.Itoa(len(r.Runs)), strconv.Itoa(len(want.Runs)))
	members := func(run check.Run) (fields check.Fields) {
		run.FirstStepAt = run.FirstStepAt.UTC()
		run.FixedBy = run.FixedBy.UTC()
		text, _ := jsonio.Marshal(run) // what cannot be written counts as absent
		_ = fields.UnmarshalJSON(text)
		return fields
	}
	for _, wanted := range want.Runs {
		var got check.Fields
		if i := slices.IndexFunc(r.Runs, func(run check.Run) bool { return run.ID == wanted.ID }); i >= 0 {
			got = members(r.Runs[i])
		}
		for _, member := range members(wanted) {
			d.expect(member.Name+" of run "+wanted.ID, string(got.Get(member.Name)), string(member.Value))
		}
	}
}

func timeText(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339Nano)
}
