package cli

import (
	"cmp"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/run"
)

// A StepList keeps a line of text for each step of one run file, until its report is known.
type StepList struct {
	// OnlyWrong leaves out the steps that are verified.
	OnlyWrong bool

	byRun map[string][]stepLine
	last  stepLine
}

type stepLine struct {
	number int64
	began  int64 // in Unix microseconds
	at     int64 // in Unix seconds, or zero if it is not known
	words  string
}

// Add takes the steps in the order of their runs and trees.
func (l *StepList) Add(step *run.Step) {
	line := stepLine{number: step.Number}
	if step.Number > 1 { // a step that does not say when it began stays after the one before it
		line.began = l.last.began
	}
	if step.Request != nil {
		if began, err := time.Parse(time.RFC3339, step.Request.Began); err == nil {
			line.began = began.UnixMicro()
		}
	}
	if l.OnlyWrong && step.Report.Verdict == check.VerdictVerified {
		l.last.began = line.began
		return
	}
	if !step.Time.IsZero() {
		line.at = step.Time.Unix()
	}
	line.words = strings.TrimSpace(stepWords(step) + "  " + stepRemark(step.Report))
	if line.words == l.last.words {
		line.words = l.last.words // so that a million equal lines share their memory
	}
	if l.byRun == nil {
		l.byRun = map[string][]stepLine{}
	}
	l.byRun[step.Run] = append(l.byRun[step.Run], line)
	l.last = line
}

// WriteText is like the function [WriteText], for the report on the file whose steps were added.
func (l *StepList) WriteText(w io.Writer, report *check.Report) error {
	var t text
	flush := func() error {
		_, err := io.WriteString(w, t.String())
		t.Reset()
		return err
	}
	t.verdict(report)
	t.runs(report)
	for _, r := range report.Runs {
		lines := l.byRun[r.ID]
		if len(lines) == 0 {
			continue
		}
		slices.SortStableFunc(lines, func(a, b stepLine) int { return cmp.Compare(a.began, b.began) })
		if l.OnlyWrong {
			t.line("\n  Steps of run %s that are not verified", r.ID)
		} else {
			t.line("\n  Steps of run %s, in the order in which they began", r.ID)
		}
		format := "    step %-" + strconv.Itoa(len(strconv.FormatInt(r.Steps, 10))) + "s  %-23s  %s"
		for _, line := range lines {
			at := "time not shown"
			if line.at != 0 {
				at = timeWords(time.Unix(line.at, 0))
			}
			t.line(format, strconv.FormatInt(line.number, 10), at, line.words)
			if err := flush(); err != nil {
				return err
			}
		}
	}
	t.checks(report.Checks)
	for _, note := range report.Notes {
		t.line("\n  Note: %s", note)
	}
	return flush()
}

func (t *text) runs(report *check.Report) {
	if len(report.Runs) == 0 {
		return
	}
	if caveat := runsCaveat(report); caveat != "" {
		t.line("  %s", caveat)
	}
	byID := map[string]check.Run{}
	for _, r := range report.Runs {
		byID[r.ID] = r
	}
	for _, r := range report.Runs {
		t.line("\n  %s", runTitle(r))
		for _, sentence := range runSentences(r, byID) {
			t.line("    %s", sentence)
		}
	}
	t.line("\n  %s", otherRunsSentence(*report.MissingCheckpoints))
	t.line("")
	t.issuer(report, check.NameCheckpoints)
	if report.Check(check.NameTimely).Supplied {
		t.line("  Witnesses   named by your trust file, so they are independent only if that file is honest")
	}
}
