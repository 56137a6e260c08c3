package metrics

import (
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/proofkit/proofkit/proof/event"
)

// BenchmarkObserver is all that metrics add to a call that shares no commit.
func BenchmarkObserver(b *testing.B) {
	observer, err := NewObserver(prometheus.NewRegistry())
	if err != nil {
		b.Fatal(err)
	}
	b.ReportAllocs()
	for b.Loop() {
		observer.Committed(time.Since(time.Now()), nil)
		observer.Committed(time.Since(time.Now()), nil)
		observer.CallEnded(event.Answered)
	}
}
