package retry

import (
	"context"
	"errors"
	"io"
	"testing"
	"testing/synctest"
	"time"
)

func TestWaitsGrowToSixtyTimesTheFirst(t *testing.T) {
	for first, unit := range map[time.Duration]time.Duration{0: time.Second, -1: time.Second, time.Hour: time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			var calls []time.Time
			err := Backoff{First: first}.Do(t.Context(), func(context.Context) error {
				calls = append(calls, time.Now())
				if len(calls) <= 20 {
					return io.EOF
				}
				return nil
			})
			shortest, longest := calls[1].Sub(calls[0]), calls[20].Sub(calls[19])
			if err != nil || shortest < unit/2 || shortest > 2*unit || longest < 30*unit || longest > 91*unit {
				t.Errorf("First %v: waited from %v to %v, and got %v", first, shortest, longest, err)
			}
		})
	}
}

func TestResetEndsOneWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		reset := make(chan struct{})
		close(reset)
		calls := 0
		err := Backoff{First: time.Hour, Reset: reset}.Do(ctx, func(context.Context) error {
			calls++
			return io.EOF
		})
		if calls != 2 || !errors.Is(err, io.EOF) || !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v after %d calls, want both causes after 2", err, calls)
		}
	})
}
