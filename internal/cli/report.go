package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/fatih/color"
	"golang.org/x/term"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/safetext"
)

// maxShown is how much of a value the text report shows.
const maxShown = 600

const plainTime = "2006-01-02 15:04:05 UTC"

// IsTerminal reports whether w is a terminal.
func IsTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// WriteJSON writes a report as one line.
func WriteJSON(w io.Writer, report *check.Report) error {
	line, err := jsonio.Marshal(report)
	if err == nil {
		_, err = w.Write(append(line, '\n'))
	}
	return err
}

// WriteText writes a report for people. It is in colour if standard output is a
// terminal and NO_COLOR is not set. No text from a document can start a line.
func WriteText(w io.Writer, report *check.Report) error {
	if report.Kind == check.KindRuns {
		return new(StepList).WriteText(w, report)
	}
	var t text
	t.Grow(4 << 10)
	t.head(report)
	t.checks(report.Checks)
	if len(report.Checks) > 0 {
		t.values(report)
	}
	_, err := io.WriteString(w, t.String())
	return err
}

type text struct{ strings.Builder }

// line writes one line, with each argument escaped.
func (t *text) line(format string, args ...string) {
	escaped := make([]any, len(args))
	for i, arg := range args {
		escaped[i] = safetext.Escape(arg)
	}
	fmt.Fprintf(t, format+"\n", escaped...)
}

func paint(format string, worse, better bool) string {
	switch {
	case worse:
		return color.New(color.FgRed, color.Bold).Sprint(format)
	case better:
		return color.New(color.FgGreen).Sprint(format)
	}
	return color.New(color.FgYellow).Sprint(format)
}

func (t *text) verdict(r *check.Report) {
	bad := r.Verdict == check.VerdictFailed || r.Verdict == check.VerdictMalformed
	verdict := paint("%s", bad, r.Verdict == check.VerdictVerified)
	t.line(verdict+"  %s", strings.ToUpper(string(r.Verdict)), r.Source)
	switch r.Verdict {
	case check.VerdictVerified:
		t.line("  Every check that applies has passed.")
		t.meaning(r)
	case check.VerdictWaiting:
		batch := "The proof's batch"
		if r.Kind == check.KindRuns {
			batch = "The batch of a checkpoint or step"
		}
		t.line("  Nothing is wrong so far. %s is not anchored yet: get a later copy and check that.", batch)
	case check.VerdictIncomplete:
		t.line("  Nothing shows it to be false, but it is not verified: %s.", r.Detail)
	case check.VerdictFailed:
		t.line("  Do not rely on this document: %s.", r.Detail)
	default:
		t.line("  It cannot be checked: %s.", r.Detail)
	}
}

func (t *text) head(r *check.Report) {
	t.verdict(r)
	for _, note := range r.Notes {
		t.line("  Note: %s", note)
	}
	if r.Duplicate {
		t.line("  It is a copy of a proof that came earlier, and is counted once.")
	}
	if len(r.Checks) == 0 {
		return
	}
	t.line("")
	if r.Kind == check.KindProof {
		t.line("  Proof       %s, format version %s (neither label is signed)",
			safetext.Clip(cmp.Or(r.ID, "without an id"), maxShown), cmp.Or(r.SpecVersion, "not stated"))
		t.issuer(r, check.NameSignature)
		t.line("  Chain hash  %s", r.ChainHash)
	} else {
		t.line("  Certificate %s", safetext.Clip(r.ID, maxShown))
		if key, ok := r.Proven.Text("public_key"); ok {
			t.line("  Signed by   %s", key)
		}
	}
	if r.WitnessedAt.IsZero() {
		t.line("  Witnessed   by no independent party that could be checked")
	} else {
		t.line("  Witnessed   %s", r.WitnessedAt.UTC().Format(plainTime))
	}
}

// issuer names the issuer, whose signature the named check verified.
func (t *text) issuer(r *check.Report, signed check.Name) {
	if r.Check(signed).Supplied {
		t.line("  Issuer      %s (your label for a key that you supplied)", r.Issuer)
	} else {
		t.line("  Issuer      %s", cmp.Or(r.Issuer, "not established"))
	}
}

// meaning says in plain words what a verified proof amounts to.
func (t *text) meaning(r *check.Report) {
	if r.Kind != check.KindProof {
		return
	}
	if r.Check(check.NameSignature).Supplied {
		t.line("  The key %s signed this record of a call to an API.", r.Key)
		t.line("  You supplied that key, under the label %s. Nothing here shows whose key it is.", strconv.Quote(r.Issuer))
	} else {
		t.line("  %s signed this record of a call to an API.", r.Issuer)
	}
	switch {
	case r.WitnessedAt.IsZero():
		t.line("  No independent witness confirms it, so it rests on the issuer's word alone.")
	case r.Check(check.NameTimestamp).Supplied || r.Check(check.NameTransparencyLog).Supplied:
		t.line("  A witness confirms that the record existed by %s.", r.WitnessedAt.UTC().Format(plainTime))
		t.line("  Your trust file names a witness of its own, which is independent only if that file is honest.")
	default:
		t.line("  An independent witness confirms that the record existed by %s.", r.WitnessedAt.UTC().Format(plainTime))
	}
	t.line("  Rely only on the values under Proven. They show what was recorded, not that it was right.")
}

func (t *text) checks(results []check.Result) {
	if len(results) > 0 {
		t.line("\n  Checks (* rests on an independent witness, not on the signer)")
	}
	for _, c := range results {
		name := string(c.Name)
		if c.Independent {
			name += "*"
		}
		status := paint("%-11s", c.Status == check.StatusFail, c.Status == check.StatusPass)
		t.line("    "+status+" %-17s  %s", string(c.Status), name, c.Detail)
	}
}

func (t *text) values(r *check.Report) {
	t.line("\n  Proven: bound to the signature")
	t.fields(r.Proven)
	switch {
	case r.Verdict != check.VerdictVerified:
		t.line("    No field is proven, because the %s is not verified.", string(r.Kind))
	case r.Kind != check.KindProof:
	case len(r.Proven) == 0:
		t.line("    No field is proven. This copy shows only that the issuer signed some record with this chain hash.")
	case r.Proven.Get("request_hash") == nil && r.Proven.Get("response_hash") == nil:
		t.line("    This copy does not prove which request and response it is about. Its owner can show that.")
	}
	if hasIdentity(r.Proven) {
		if string(r.Proven.Get("agent_identity_verified")) == "true" {
			t.line("    That the agent's identity was verified is the issuer's own statement.")
		} else {
			t.line("    The agent's identity is only what the caller stated. The issuer did not verify it.")
		}
	}
	if len(r.Claimed) > 0 {
		t.line("\n  Claimed: stated in the document, but not proven")
		t.fields(r.Claimed)
	}
	if r.Verdict == check.VerdictVerified && hasIdentity(r.Claimed) {
		t.line("    The agent's identity is only stated. The signature does not cover it, so anyone could have written it.")
	}
}

func hasIdentity(fields check.Fields) bool {
	identity := fields.Get("agent_identity")
	return identity != nil && string(identity) != "null"
}

func (t *text) fields(fields check.Fields) {
	for _, f := range fields {
		value := string(f.Value)
		if len(value) > maxShown {
			value = safetext.Clip(value, maxShown) + " (cut short; --json has all of it)"
		}
		t.line("    %-23s  %s", f.Name, value)
	}
}
