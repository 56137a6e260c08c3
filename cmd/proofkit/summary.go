package main

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/cli"
)

// A summary counts reports by verdict and reason.
type summary struct {
	documents, duplicates int
	bodies                int
	// steps counts those of the runs that are shown.
	steps  int64
	counts map[check.Verdict]map[check.Reason]int
	// always prints the counts for a single document too.
	always bool
	// logDown is whether a log that did not answer decided any check.
	logDown bool
}

// collect counts each report and passes it to write. It stops at the first error.
func (s *summary) collect(reports iter.Seq2[*check.Report, error], out *output, write func(*check.Report) error) error {
	for report, err := range reports {
		if err != nil {
			return err
		}
		s.add(report)
		out.advance()
		if err := write(report); err != nil {
			return err
		}
	}
	return nil
}

func (s *summary) add(r *check.Report) {
	s.documents++
	if r.Duplicate {
		s.duplicates++
		return
	}
	if s.counts == nil {
		s.counts = map[check.Verdict]map[check.Reason]int{}
	}
	if s.counts[r.Verdict] == nil {
		s.counts[r.Verdict] = map[check.Reason]int{}
	}
	s.counts[r.Verdict][r.Reason]++
	s.bodies += r.BodiesCompared
	for _, run := range r.Runs {
		if run.Shown {
			s.steps += run.Steps
		}
	}
	s.logDown = s.logDown || r.Reason == check.ReasonLogUnreachable ||
		r.Check(check.NameTransparencyLog).Reason == check.ReasonLogUnreachable
}

// finish prints the counts, if there are several documents, and returns what
// ends the command: stopped if that is not nil, and otherwise the worst verdict.
func (s *summary) finish(w io.Writer, stopped error) error {
	if s.documents > 1 || s.always {
		s.print(w)
	}
	if s.logDown {
		fmt.Fprintln(w, "The log could not be reached. "+
			"With --offline, proofs are judged by the witnesses that they carry.")
	}
	if stopped != nil {
		return stopped
	}
	if s.documents == 0 {
		return errors.New("no input: there is no document in what was named")
	}
	worst := check.VerdictVerified
	for verdict := range s.counts {
		worst = worst.Worse(verdict)
	}
	return cli.Exit(worst)
}

func (s *summary) print(w io.Writer) {
	fmt.Fprintf(w, "\n%d documents\n", s.documents)
	for _, verdict := range []check.Verdict{
		check.VerdictVerified, check.VerdictWaiting, check.VerdictIncomplete, check.VerdictFailed, check.VerdictMalformed,
	} {
		total, reasons := 0, []string{}
		for _, reason := range slices.Sorted(maps.Keys(s.counts[verdict])) {
			count := s.counts[verdict][reason]
			total += count
			reasons = append(reasons, fmt.Sprintf("%d %s", count, reason))
		}
		if verdict == check.VerdictVerified {
			fmt.Fprintf(w, "%9d %s\n", total, verdict)
		} else if total > 0 {
			fmt.Fprintf(w, "%9d %s (%s)\n", total, verdict, strings.Join(reasons, ", "))
		}
	}
	if s.duplicates > 0 {
		fmt.Fprintf(w, "%9d duplicate (verified before, and not counted again)\n", s.duplicates)
	}
	if s.steps > 0 {
		fmt.Fprintf(w, "%9d steps in run files\n", s.steps)
	}
	fmt.Fprintf(w, "%9d bodies compared", s.bodies)
	if s.bodies == 0 {
		fmt.Fprint(w, " (so no request or response body is shown to be the recorded one)")
	}
	fmt.Fprintln(w)
}
