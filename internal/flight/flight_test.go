package flight

import (
	"context"
	"errors"
	"io"
	"testing"
	"testing/synctest"
	"time"
)

func TestCallOutlivesItsFirstCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var group Group[int]
		calls := 0
		call := func(ctx context.Context) (int, error) {
			time.Sleep(time.Minute)
			calls++
			return calls, ctx.Err()
		}
		impatient, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		for _, key := range []string{"shared", "never started"} {
			if _, err := group.Do(impatient, key, call); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("%s: %v", key, err)
			}
		}
		for want := 1; want <= 2; want++ {
			if got, err := group.Do(t.Context(), "shared", call); got != want || err != nil {
				t.Errorf("got %d, %v, want %d", got, err, want)
			}
		}
	})
}

func TestNilInterface(t *testing.T) {
	got, err := new(Group[io.Reader]).Do(t.Context(), "", func(context.Context) (io.Reader, error) { return nil, io.EOF })
	if got != nil || !errors.Is(err, io.EOF) {
		t.Errorf("got %v, %v", got, err)
	}
}
