// Package versus benchmarks work beside its baseline. The two take turns, so
// that a machine whose speed drifts moves both and leaves their ratio alone.
package versus

import (
	"testing"
	"time"
)

// Run reports the time of work and of its baseline for each of the n items that
// both handle, and the ratio of the first to the second.
func Run(b *testing.B, baselineName string, baseline func(), n int, work func()) {
	RunScaled(b, baselineName, baseline, n, work, n)
}

// RunScaled is [Run] for a baseline and work that handle different numbers of items.
func RunScaled(b *testing.B, baselineName string, baseline func(), baselineItems int, work func(), workItems int) {
	baseline() // neither pays for what the first use of a package sets up
	work()
	var baselineTime, workTime time.Duration
	for b.Loop() {
		start := time.Now()
		baseline()
		middle := time.Now()
		work()
		baselineTime, workTime = baselineTime+middle.Sub(start), workTime+time.Since(middle)
	}
	perBaseline := float64(baselineTime) / float64(b.N*baselineItems)
	perWork := float64(workTime) / float64(b.N*workItems)
	b.ReportMetric(perWork, "ns/op")
	b.ReportMetric(perBaseline, "ns/"+baselineName)
	b.ReportMetric(perWork/perBaseline, "x-"+baselineName)
}
