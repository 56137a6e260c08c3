package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/proofkit/proofkit/certificate"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/cli"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/safetext"
)

// maxShown keeps one long value from widening every line of a table.
const maxShown = 400

// A sheet is text whose tabs become columns.
type sheet struct{ strings.Builder }

// line writes a line. Its string arguments are escaped, so they cannot forge a line or a column.
func (s *sheet) line(format string, args ...any) {
	for i, arg := range args {
		if text, ok := arg.(string); ok {
			args[i] = safetext.Escape(safetext.Clip(text, maxShown))
		}
	}
	fmt.Fprintf(s, format+"\n", args...)
}

func (s *sheet) print(w io.Writer) error {
	var aligned strings.Builder
	columns := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	_, _ = io.WriteString(columns, s.String()) // memory takes every write
	_ = columns.Flush()
	_, err := io.WriteString(w, aligned.String())
	return err
}

// showReport prints the checks and, if the certificate verified, what it says.
func showReport(w io.Writer, c *certificate.Certificate, report *check.Report) error {
	if err := cli.WriteText(w, report); err != nil {
		return err
	}
	var s sheet
	if report.FailureClass != "" {
		s.line("\n  Failure class: %s", report.FailureClass)
	}
	if c != nil {
		s.run(&c.Body)
		s.numbers(&c.Body)
		s.line("\n  Anyone can make a key, so be sure whose this is. The signature shows that these")
		s.line("  numbers are the signer's; what they mean is for you to judge.")
	}
	return s.print(w)
}

func (s *sheet) run(b *certificate.Body) {
	s.line("\n  The run, as the signer states it")
	s.line("    run\t%s", b.RunID)
	s.line("    harness\t%s", b.Harness)
	s.line("    model\t%s", b.Model)
	s.line("    window\t%s", b.Window)
	s.line("    arms\t%s", strings.Join(b.Arms, ", "))
	s.line("    valid\t%t (the harness's own verdict)", b.Valid)
	for _, reason := range b.InvalidReasons {
		s.line("    invalid because\t%s", reason)
	}
	for _, name := range slices.Sorted(maps.Keys(b.Extra)) {
		// Quoted, another member cannot pass for one of those above.
		value, _ := jsonio.Marshal(b.Extra[name]) // it has been parsed
		s.line("    %s\t%s", safetext.Quote(name), string(value))
	}
}

func (s *sheet) numbers(b *certificate.Body) {
	s.line("\n  Arm deltas: %d", len(b.ArmDeltas))
	if len(b.ArmDeltas) > 0 {
		s.line("    ARM\tBASELINE\tMETRIC\tN\tDELTA\tINTERVAL")
	}
	for _, d := range b.ArmDeltas {
		s.line("    %s\t%s\t%s\t%d\t%+g\t[%+g, %+g]", d.Arm, d.Baseline, d.Metric, d.N, d.Delta, d.Low, d.High)
	}

	control, outcome := b.PositiveControl, "not detected"
	if control.Detected {
		outcome = "detected"
	}
	s.line("\n  Positive control: %s, score %g (%s)", outcome, control.Score, control.Name)
	if b.DateProbe == nil {
		s.line("  Date probe: not reported")
	} else {
		s.line("  Date probe: the true date was recovered in %d of %d trials", b.DateProbe.Recovered, b.DateProbe.Trials)
	}
	if b.AuditFindings == nil {
		s.line("  Audit findings: not reported")
	} else {
		s.line("  Audit findings: %d", len(b.AuditFindings))
	}
	for _, f := range b.AuditFindings {
		s.line("    step %d\t%s\t%s", f.Step, f.Rule, f.Quote)
	}
}
