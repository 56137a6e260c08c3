// Package metrics reports on proofkit's servers to Prometheus. It is the only
// package of the library that imports Prometheus: the others offer typed hooks,
// which cost nothing while they are not set.
//
// Every name starts with "proofkit_". Every label has a fixed set of values, and
// each series is there, at zero, before the first event.
package metrics

import "time"

const (
	namespace = "proofkit"
	// storeTimeout is how long a scrape waits for a store. Prometheus gives up after 10 seconds by default.
	storeTimeout = 2 * time.Second
)
