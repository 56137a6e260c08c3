// Package ctxio lets a context cancel a long read.
package ctxio

import (
	"context"
	"io"
)

// NewReader returns a reader of r that fails with ctx.Err() once ctx has ended.
// It does not interrupt a Read that is blocked. Closing it closes r.
func NewReader(ctx context.Context, r io.ReadCloser) io.ReadCloser {
	return reader{ctx, r}
}

type reader struct {
	ctx context.Context //nolint:containedctx // Read cannot take one
	io.ReadCloser
}

func (r reader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.ReadCloser.Read(p)
}
