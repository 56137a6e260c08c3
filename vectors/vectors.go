// Package vectors runs conformance vectors.
//
// Use [RunOfficial] on a file in the format of the specification's own
// test-vectors.json, which tests hashing.
package vectors

// An Outcome is how one vector went.
type Outcome struct {
	Name string
	// Faults says what differs from the expected. It is empty if the vector passed.
	Faults []string
}

// Passed reports whether there are outcomes and none has a fault.
func Passed(outcomes []Outcome) bool {
	for _, outcome := range outcomes {
		if len(outcome.Faults) > 0 {
			return false
		}
	}
	return len(outcomes) > 0
}
