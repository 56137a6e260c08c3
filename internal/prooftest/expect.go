package prooftest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/proofkit/proofkit/check"
)

// maxDetail is the longest sentence that a report may have, whatever the document holds.
const maxDetail = 600

// Mismatch says how a report differs from want, or breaks a rule that holds for
// every report. It returns nil if it does neither.
//
// Each word of want is a verdict, the report's reason, a check as name:status or
// name:status:reason, "checks=N" or "proven=N". Text after " | " must be part of
// the report's detail or of a check's.
func Mismatch(r *check.Report, want string) error {
	has := []string{
		string(r.Verdict), string(r.Reason), fmt.Sprint("checks=", len(r.Checks)),
		fmt.Sprint("proven=", len(r.Proven)),
	}
	details := []string{r.Detail}
	for _, c := range r.Checks {
		has = append(has, fmt.Sprintf("%s:%s", c.Name, c.Status), fmt.Sprintf("%s:%s:%s", c.Name, c.Status, c.Reason))
		details = append(details, c.Detail)
	}
	words, phrase, _ := strings.Cut(want, " | ")
	verified := r.Verdict == check.VerdictVerified
	var fault string
	switch {
	case slices.ContainsFunc(strings.Fields(words), func(word string) bool { return !slices.Contains(has, word) }),
		!strings.Contains(strings.Join(details, "\n"), phrase):
		fault = "want " + want
	case !verified && len(r.Proven) > 0:
		fault = "it is not verified, yet proves fields"
	case verified != (r.Reason == "") || verified != (r.Detail == ""):
		fault = "a reason and a detail go with each verdict but verified"
	case slices.ContainsFunc(details, func(d string) bool {
		return len(d) > maxDetail ||
			strings.ContainsAny(d, "\n\r\x1b\u202e")
	}):
		fault = "a detail is too long, or could forge a line"
	default:
		return nil
	}
	got := fmt.Sprintf("%s %s proven=%d | %.700s", r.Verdict, r.Reason, len(r.Proven), r.Detail)
	for _, c := range r.Checks {
		got += fmt.Sprintf("\n  %s:%s:%s | %.700s", c.Name, c.Status, c.Reason, c.Detail)
	}
	return fmt.Errorf("%s\ngot %s", fault, got)
}
