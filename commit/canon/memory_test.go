package canon_test

import (
	"runtime"
	"strings"
	"testing"

	"github.com/proofkit/proofkit/commit/canon"
)

func TestSumAllocatesALargeFormOnce(t *testing.T) {
	const letters = 3 << 20
	text := []byte(`["` + strings.Repeat("é", letters) + `"]`)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := canon.Sum(text)
	runtime.ReadMemStats(&after)
	// The race detector makes slices.Grow allocate twice.
	form := uint64(letters * len(`\u00e9`))
	if allocated := after.TotalAlloc - before.TotalAlloc; err != nil || allocated > form*5/2 {
		t.Errorf("allocated %d bytes for a form of %d: %v", allocated, form, err)
	}
}
