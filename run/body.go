package run

import (
	"bytes"
	"io"

	"github.com/proofkit/proofkit/proof/exchange"
)

const (
	// maxBufferedBody is the size up to which a body is read only once, and held while its step is.
	maxBufferedBody = 1 << 20
	// maxLargeBodies is how many bytes of larger bodies are compared at once. JSON is hashed in memory.
	maxLargeBodies = exchange.MaxJSON
)

// A Body is a request or response body that matches what its step records.
type Body struct {
	size     int64
	side     side
	recorded recordedBody
	// content is the body if it is small. Otherwise open reads it again.
	content []byte
	open    func() (io.ReadCloser, error)
}

// Size returns the length of the body in bytes.
func (b *Body) Size() int64 { return b.size }

// WriteTo writes the body to w. It must be called before [Verify] returns. A body of
// over 1 MiB is read and compared again: after an error, do not rely on what was written.
func (b *Body) WriteTo(w io.Writer) (int64, error) {
	if b.open == nil {
		return bytes.NewReader(b.content).WriteTo(w)
	}
	file, err := b.open()
	if err != nil {
		return 0, err
	}
	defer file.Close()
	counter := &countingWriter{w: w}
	err = b.compareStream(io.TeeReader(file, counter))
	return counter.n, err
}

// compareStream reads content once. Only a body that may be JSON is held in memory.
func (b *Body) compareStream(content io.Reader) error {
	if b.recorded.isExchange && b.recorded.digest.JSON == nil {
		return b.recorded.match(b.side, exchange.OpenBody(func() (io.ReadCloser, error) {
			return io.NopCloser(content), nil // only a mismatch opens it again, to look for a cause
		}))
	}
	body, err := exchange.ReadBody(content)
	if err != nil {
		return err
	}
	return b.recorded.match(b.side, body)
}

type countingWriter struct {
	w io.Writer
	n int64
}

func (c *countingWriter) Write(p []byte) (int, error) {
	n, err := c.w.Write(p)
	c.n += int64(n)
	return n, err
}

// loadBody reads a body if it is small. Its size is what its directory says, which only sizes the buffer.
func loadBody(s side, recorded recordedBody, size int64, open func() (io.ReadCloser, error)) (*Body, error) {
	b := &Body{size: size, side: s, recorded: recorded, open: open}
	if size > maxBufferedBody {
		return b, nil
	}
	file, err := open()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	buffer := bytes.NewBuffer(make([]byte, 0, max(size, 0)+bytes.MinRead))
	if b.size, err = buffer.ReadFrom(io.LimitReader(file, maxBufferedBody+1)); err != nil {
		return nil, err
	}
	if b.size <= maxBufferedBody {
		b.content = buffer.Bytes()
		b.open = nil
	}
	return b, nil
}

// comparable returns the body in the form that package exchange compares.
func (b *Body) comparable() *exchange.Body {
	if b.open == nil {
		return exchange.NewBody(b.content)
	}
	return exchange.OpenBody(b.open)
}
