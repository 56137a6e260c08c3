package proofhttp

import (
	"context"
	"testing"
	"time"
)

// ExhaustBudget takes all the memory for holding bodies until the test ends.
// It fails if an earlier exchange has not given its share back.
func ExhaustBudget(t *testing.T) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	if holding.Acquire(ctx, holdingBudget) != nil {
		t.Fatal("part of the memory budget was never released")
	}
	t.Cleanup(func() { holding.Release(holdingBudget) })
}
