package parallel

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// The inputs are their own sizes. Each is held from when it is drawn until the work on it ends.
func TestInputsHeldAtOnce(t *testing.T) {
	for size, want := range map[int]int64{MaxAheadBytes / 4: 5, MaxAheadBytes: 1, 2 * MaxAheadBytes: 1} {
		synctest.Test(t, func(t *testing.T) {
			var held atomic.Int64
			var most int64
			inputs := func(yield func(int) bool) {
				for range 20 {
					most = max(most, held.Add(1))
					yield(size)
				}
			}
			work := func(context.Context, int) bool {
				time.Sleep(time.Second)
				held.Add(-1)
				return true
			}
			results := 0
			for done, err := range Map(t.Context(), 8, inputs, func(size int) int { return size }, work) {
				if !done || err != nil {
					t.Fatal(done, err)
				}
				results++
			}
			if results != 20 || most != want {
				t.Errorf("inputs of %d bytes: %d results, and %d were held at once, want %d", size, results, most, want)
			}
		})
	}
}
