package report

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/plural"
)

// A Tally counts reports by verdict and reason. The zero value is ready for use.
type Tally struct {
	documents, duplicates, bodies int
	// steps counts those of the runs that are shown.
	steps  int64
	counts map[check.Verdict]map[check.Reason]int
}

// byUrgency lists the verdicts in the order in which a reader should meet them: a stray file must not hide a false one.
func byUrgency() []check.Verdict {
	return []check.Verdict{
		check.VerdictFailed, check.VerdictMalformed, check.VerdictIncomplete, check.VerdictWaiting, check.VerdictVerified,
	}
}

// Add counts a report.
func (t *Tally) Add(r *check.Report) {
	t.documents++
	if r.Duplicate {
		t.duplicates++
		return
	}
	if t.counts == nil {
		t.counts = map[check.Verdict]map[check.Reason]int{}
	}
	if t.counts[r.Verdict] == nil {
		t.counts[r.Verdict] = map[check.Reason]int{}
	}
	t.counts[r.Verdict][r.Reason]++
	t.bodies += r.BodiesCompared
	for _, run := range r.Runs {
		if run.Shown {
			t.steps += run.Steps
		}
	}
}

// Documents returns how many reports were added.
func (t *Tally) Documents() int { return t.documents }

// Worst returns the worst verdict, which decides a command's exit code.
func (t *Tally) Worst() check.Verdict {
	worst := check.VerdictVerified
	for verdict := range t.counts {
		worst = worst.Worse(verdict)
	}
	return worst
}

func (t *Tally) count(verdict check.Verdict) (total int) {
	for _, n := range t.counts[verdict] {
		total += n
	}
	return total
}

// otherTotals returns the counts that follow those of the verdicts.
func (t *Tally) otherTotals() (totals []total) {
	if t.duplicates > 0 {
		totals = append(totals, total{int64(t.duplicates), "duplicate (verified before, and not counted again)"})
	}
	if t.steps > 0 {
		totals = append(totals, total{t.steps, "steps in run files"})
	}
	if t.bodies == 0 {
		return append(totals, total{0, "bodies compared (so no request or response body is shown to be the recorded one)"})
	}
	return append(totals, total{int64(t.bodies), "bodies compared"})
}

// A total is a number with what it counts.
type total struct {
	n     int64
	words string
}

// WriteText writes the counts, with the reasons under the names that --json gives them.
func (t *Tally) WriteText(w io.Writer) error {
	text := fmt.Appendf(nil, "\n%s\n%9d verified\n", plural.Count(t.documents, "document"), t.count(check.VerdictVerified))
	for _, verdict := range []check.Verdict{
		check.VerdictWaiting, check.VerdictIncomplete, check.VerdictFailed, check.VerdictMalformed,
	} {
		var reasons []string
		for _, reason := range slices.Sorted(maps.Keys(t.counts[verdict])) {
			reasons = append(reasons, fmt.Sprintf("%d %s", t.counts[verdict][reason], reason))
		}
		if reasons != nil {
			text = fmt.Appendf(text, "%9d %s (%s)\n", t.count(verdict), verdict, strings.Join(reasons, ", "))
		}
	}
	for _, total := range t.otherTotals() {
		text = fmt.Appendf(text, "%9d %s\n", total.n, total.words)
	}
	_, err := w.Write(text)
	return err
}

// totals returns the counts in a lay reader's words, the most urgent first.
func (t *Tally) totals() (totals []total) {
	for _, verdict := range byUrgency() {
		if n := t.count(verdict); n > 0 {
			totals = append(totals, total{int64(n), strings.ToLower(headline(verdict))})
		}
	}
	return append(totals, t.otherTotals()...)
}
