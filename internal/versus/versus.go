// Package versus benchmarks work beside its baseline. The two alternate, so
// that a change in the machine's speed affects both and not their ratio.
package versus

import (
	"crypto/ed25519"
	"fmt"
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
	baseline() // warm up, so that one-time initialization is not measured
	work()
	var baselineTime, workTime time.Duration
	for b.Loop() {
		start := time.Now()
		baseline()
		middle := time.Now()
		work()
		workTime += time.Since(middle)
		baselineTime += middle.Sub(start)
	}
	perBaseline := float64(baselineTime) / float64(b.N*baselineItems)
	perWork := float64(workTime) / float64(b.N*workItems)
	b.ReportMetric(perWork, "ns/op")
	b.ReportMetric(perBaseline, "ns/"+baselineName)
	b.ReportMetric(perWork/perBaseline, "x-"+baselineName)
}

// Ed25519 returns a baseline that verifies n signatures like those of proofs.
func Ed25519(n int) func() {
	public, private, _ := ed25519.GenerateKey(nil) // crypto/rand does not fail
	// The time depends on the signature, and with only one the branch predictor would learn it.
	var messages, signatures [100][]byte
	for i := range messages {
		messages[i] = fmt.Appendf(nil, "%064x", i)
		signatures[i] = ed25519.Sign(private, messages[i])
	}
	return func() {
		for i := range n {
			if !ed25519.Verify(public, messages[i%len(messages)], signatures[i%len(messages)]) {
				panic("a good signature was refused")
			}
		}
	}
}
