package zipfile

import (
	"bufio"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"sync"

	"github.com/klauspost/compress/flate"
)

// An inflater is the state of decompression, which costs far more to allocate than a small entry does to read.
type inflater struct {
	in    *bufio.Reader
	flate io.Reader
}

var inflaters = sync.Pool{New: func() any {
	in := bufio.NewReaderSize(nil, 32<<10)
	return &inflater{in, flate.NewReader(in)}
}}

// Open returns the content of an entry from [Reader.Entries]. Reading it fails
// unless it has the stated size and checksum, and gives no more than that size.
func (r *Reader) Open(e Entry) io.ReadCloser {
	c := &content{in: io.NewSectionReader(r.file, e.offset, e.packed), left: e.Size, want: e.crc}
	if e.method == methodDeflate {
		c.inflater = inflaters.Get().(*inflater)
		c.inflater.in.Reset(c.in)
		c.err = c.inflater.flate.(flate.Resetter).Reset(c.inflater.in, nil)
		c.in = c.inflater.flate
	}
	return c
}

type content struct {
	in        io.Reader
	inflater  *inflater // nil for a stored entry
	left      int64
	crc, want uint32
	err       error
}

func (c *content) Read(p []byte) (int, error) {
	if c.err != nil {
		return 0, c.err
	}
	n, err := c.in.Read(p)
	_, corrupt := errors.AsType[flate.CorruptInputError](err)
	ended := errors.Is(err, io.EOF)
	switch {
	case int64(n) > c.left:
		n = 0
		err = invalid("it is longer than the ZIP directory says")
	case corrupt || errors.Is(err, io.ErrUnexpectedEOF):
		err = invalid("its compressed content is damaged")
	case ended && int64(n) < c.left:
		err = invalid("it is shorter than the ZIP directory says")
	}
	c.left -= int64(n)
	c.crc = crc32.Update(c.crc, crc32.IEEETable, p[:n])
	if errors.Is(err, io.EOF) {
		err = c.checkEnd()
	}
	c.err = err
	return n, err
}

func (c *content) checkEnd() error {
	if c.crc != c.want {
		return invalid("its content does not match its CRC-32, so the ZIP file is damaged")
	}
	if c.inflater != nil {
		if _, err := c.inflater.in.Peek(1); err == nil {
			return invalid("other data follows its compressed content")
		}
	}
	return io.EOF
}

func (c *content) Close() error {
	if c.inflater != nil {
		c.inflater.in.Reset(nil)
		inflaters.Put(c.inflater)
	}
	*c = content{err: fs.ErrClosed}
	return nil
}
