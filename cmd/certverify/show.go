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

// A table is text whose tabs are aligned as columns.
type table struct{ strings.Builder }

// line writes a line. Its string arguments are escaped, so they cannot forge a line or a column.
func (t *table) line(format string, args ...any) {
	for i, arg := range args {
		if text, ok := arg.(string); ok {
			args[i] = safetext.Escape(safetext.Clip(text, maxShown))
		}
	}
	fmt.Fprintf(t, format+"\n", args...)
}

func (t *table) print(w io.Writer) error {
	var aligned strings.Builder
	columns := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	_, _ = io.WriteString(columns, t.String()) // a strings.Builder never fails
	_ = columns.Flush()
	_, err := io.WriteString(w, aligned.String())
	return err
}

// showReport prints the checks and, if the certificate verified, what it says.
func showReport(w io.Writer, c *certificate.Certificate, report *check.Report) error {
	if err := cli.WriteText(w, report); err != nil {
		return err
	}
	var t table
	if report.FailureClass != "" {
		t.line("\n  Failure class: %s", report.FailureClass)
	}
	if c != nil {
		t.run(&c.Body)
		t.numbers(&c.Body)
		t.line("\n  Anyone can make a key, so be sure whose this is. The signature shows that these")
		t.line("  numbers are the signer's; what they mean is for you to judge.")
	}
	return t.print(w)
}

func (t *table) run(b *certificate.Body) {
	t.line("\n  The run, as the signer states it")
	t.line("    run\t%s", b.RunID)
	t.line("    harness\t%s", b.Harness)
	t.line("    model\t%s", b.Model)
	t.line("    window\t%s", b.Window)
	t.line("    arms\t%s", strings.Join(b.Arms, ", "))
	t.line("    valid\t%t (the harness's own verdict)", b.Valid)
	for _, reason := range b.InvalidReasons {
		t.line("    invalid because\t%s", reason)
	}
	for _, name := range slices.Sorted(maps.Keys(b.Extra)) {
		// The quotes keep an extra member from imitating one of those above.
		value, _ := jsonio.Marshal(b.Extra[name]) // it has been parsed
		t.line("    %s\t%s", safetext.Quote(name), string(value))
	}
}

func (t *table) numbers(b *certificate.Body) {
	t.line("\n  Arm deltas: %d", len(b.ArmDeltas))
	if len(b.ArmDeltas) > 0 {
		t.line("    ARM\tBASELINE\tMETRIC\tN\tDELTA\tINTERVAL")
	}
	for _, d := range b.ArmDeltas {
		t.line("    %s\t%s\t%s\t%d\t%+g\t[%+g, %+g]", d.Arm, d.Baseline, d.Metric, d.N, d.Delta, d.Low, d.High)
	}

	outcome := "not detected"
	if b.PositiveControl.Detected {
		outcome = "detected"
	}
	t.line("\n  Positive control: %s, score %g (%s)", outcome, b.PositiveControl.Score, b.PositiveControl.Name)
	if b.DateProbe == nil {
		t.line("  Date probe: not reported")
	} else {
		t.line("  Date probe: the true date was recovered in %d of %d trials", b.DateProbe.Recovered, b.DateProbe.Trials)
	}
	if b.AuditFindings == nil {
		t.line("  Audit findings: not reported")
	} else {
		t.line("  Audit findings: %d", len(b.AuditFindings))
	}
	for _, f := range b.AuditFindings {
		t.line("    step %d\t%s\t%s", f.Step, f.Rule, f.Quote)
	}
}
