package parallel_test

import (
	"context"
	"errors"
	"testing"

	"github.com/proofkit/proofkit/internal/parallel"
)

func TestEachStopsAtTheFirstErrorInOrder(t *testing.T) {
	errWork, errUse := errors.New("work failed"), errors.New("use failed")
	for _, c := range []struct {
		workFailsFrom, useFailsAt, used int
		want                            error
	}{
		{workFailsFrom: 5000, useFailsAt: 5000, used: 5000},
		{workFailsFrom: 777, useFailsAt: 778, used: 777, want: errWork},
		{workFailsFrom: 777, useFailsAt: 776, used: 776, want: errUse},
	} {
		var drawing bool // not atomic, so that the race detector sees a goroutine that outlives Each
		inputs := func(yield func(int) bool) {
			drawing = true
			for n := 0; n < 5000 && yield(n); {
				n++
			}
			drawing = false
		}
		work := func(_ context.Context, n int) (int, error) {
			if n >= c.workFailsFrom {
				return 0, errWork
			}
			return n, nil
		}
		used := 0
		err := parallel.Each(t.Context(), 4, inputs, func(int) int { return 10 << 10 }, work, func(n int) error {
			if n != used || n == c.useFailsAt {
				return errUse
			}
			used++
			return nil
		})
		if !errors.Is(err, c.want) || used != c.used || drawing {
			t.Errorf("%+v: used %d, still drawing %t, error %v", c, used, drawing, err)
		}
	}
}
