// Package flight lets concurrent callers share one call, each under its own context.
package flight

import (
	"context"

	"golang.org/x/sync/singleflight"
)

// A Group runs one call at a time for each key. The zero value is ready.
type Group[T any] struct{ calls singleflight.Group }

// Do returns the result of call, or of the call with this key that is already
// running. The call outlives a caller whose context ends, since others may be waiting
// for it, so it must have a timeout of its own.
func (g *Group[T]) Do(ctx context.Context, key string, call func(context.Context) (T, error)) (value T, err error) {
	if ctx.Err() != nil {
		return value, context.Cause(ctx)
	}
	select {
	case result := <-g.calls.DoChan(key, func() (any, error) { return call(context.WithoutCancel(ctx)) }):
		value, _ = result.Val.(T) // fails only for a nil interface
		return value, result.Err
	case <-ctx.Done():
		return value, context.Cause(ctx)
	}
}
