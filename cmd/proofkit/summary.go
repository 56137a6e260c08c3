package main

import (
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/cli"
	"github.com/proofkit/proofkit/internal/report"
)

var errNoDocument = errors.New("no input: there is no document in what was named")

// A summary counts reports, and ends a command with their verdict.
type summary struct {
	tally report.Tally
	// always prints the counts for a single document too.
	always bool
	// logDown is whether a log that did not answer decided any check.
	logDown bool
}

// collect counts each report and passes it to write. It stops at the first error.
func (s *summary) collect(reports iter.Seq2[*check.Report, error], out *output, write func(*check.Report) error) error {
	for r, err := range reports {
		if err != nil {
			return err
		}
		s.add(r)
		out.advance()
		if err := write(r); err != nil {
			return err
		}
	}
	if s.tally.Documents() == 0 {
		return errNoDocument
	}
	return nil
}

func (s *summary) add(r *check.Report) {
	s.tally.Add(r)
	s.logDown = s.logDown || r.Reason == check.ReasonLogUnreachable ||
		r.Check(check.NameTransparencyLog).Reason == check.ReasonLogUnreachable
}

// finish prints the counts, if there are several documents, and returns what
// ends the command: stopped if that is not nil, and otherwise the worst verdict.
func (s *summary) finish(w io.Writer, stopped error) error {
	if s.tally.Documents() > 1 || s.always {
		_ = s.tally.WriteText(w) // the exit code matters more than a message that cannot be shown
	}
	if s.logDown {
		fmt.Fprintln(w, "The log could not be reached. "+
			"With --offline, proofs are judged by the witnesses that they carry.")
	}
	if stopped != nil {
		return stopped
	}
	if s.tally.Documents() == 0 {
		return errNoDocument
	}
	return cli.Exit(s.tally.Worst())
}
