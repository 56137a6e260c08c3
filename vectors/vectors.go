// Package vectors runs conformance vectors, to show that a verifier, this one
// or yours, follows the rules.
//
// Use [RunOfficial] on a file in the format of the specification's own
// test-vectors.json. Those test only hashing, so a verifier can pass them and
// accept forgeries. Use [Run] on a manifest of the suite in this package's
// directory, whose vectors are whole documents, honest and forged, with the
// verdict that each must get. It tests any [Verifier]: [Proofkit], a program run
// by [Command], or a function of yours.
//
// The suite is also the record of what every later release must verify:
// vectors are added to it, and changed only to correct a wrong expectation.
package vectors

import (
	"fmt"
	"path"
	"slices"

	"github.com/proofkit/proofkit/internal/safetext"
)

//go:generate go run ./internal/generate suite

// An Outcome is the result of one vector.
type Outcome struct {
	Name string
	// Faults says what differs from the expectation. It is empty if the vector passed.
	Faults []string
	// VerdictOnly is true if the verifier gave no report, so that nothing but its verdict was compared.
	VerdictOnly bool
}

// Passed reports whether there are outcomes and all of them passed.
func Passed(outcomes []Outcome) bool {
	return len(outcomes) > 0 && !slices.ContainsFunc(outcomes, func(o Outcome) bool { return len(o.Faults) > 0 })
}

// A filter selects vectors by name, with patterns as in [path.Match]. An empty filter selects all.
type filter []string

func (f filter) validate() error {
	for _, pattern := range f {
		if _, err := path.Match(pattern, ""); err != nil {
			return fmt.Errorf("the name pattern %s: %w", safetext.Quote(pattern), err)
		}
	}
	return nil
}

func (f filter) selects(name string) bool {
	return len(f) == 0 || slices.ContainsFunc(f, func(pattern string) bool {
		matched, _ := path.Match(pattern, name) // validate reports a bad pattern
		return matched
	})
}
