package main

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/cli"
)

// A summary counts reports by verdict and reason.
type summary struct {
	documents, duplicates int
	counts                map[check.Verdict]map[check.Reason]int
	// logDown is whether a log that did not answer decided any check.
	logDown bool
}

func (s *summary) add(r *check.Report) {
	if s.documents++; r.Duplicate {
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
	s.logDown = s.logDown || r.Reason == check.ReasonLogUnreachable || r.Check(check.NameTransparencyLog).Reason == check.ReasonLogUnreachable
}

// finish prints the counts, if there are several documents, and returns what
// ends the command: stopped if that is not nil, and otherwise the worst verdict.
func (s *summary) finish(w io.Writer, stopped error) error {
	if s.documents > 1 {
		s.print(w)
	}
	if s.logDown {
		fmt.Fprintln(w, "The log could not be reached. With --offline, proofs are judged by the witnesses that they carry.")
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
	for _, verdict := range []check.Verdict{check.VerdictVerified, check.VerdictWaiting, check.VerdictIncomplete, check.VerdictFailed, check.VerdictMalformed} {
		total, reasons := 0, []string{}
		for _, reason := range slices.Sorted(maps.Keys(s.counts[verdict])) {
			count := s.counts[verdict][reason]
			total, reasons = total+count, append(reasons, fmt.Sprintf("%d %s", count, reason))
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
}
