package recorder

import (
	"bufio"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"io"
	"iter"
	"strings"

	"github.com/klauspost/compress/zstd"
)

const (
	// A body may decompress to expansionFloor plus maxExpansion times its size.
	// Text stays far below that, and a bomb reaches it in a fraction of a second.
	expansionFloor = 64 << 20
	maxExpansion   = 256
	// maxZstdWindow bounds the memory that a zstd frame may ask for.
	maxZstdWindow = 32 << 20
	// maxUndecoded is more than any decompressor reads before its first output.
	maxUndecoded = 256 << 10
)

// ErrTooCompressed says that a body is a compression bomb.
var ErrTooCompressed = errors.New("the body decompresses past the limit of 64 MiB plus 256 times its size")

// A decompressFunc passes each stream of decompressed bytes in a body to drain.
type decompressFunc func(body *bufio.Reader, drain func(io.Reader) error) error

func decompressorOf(coding string) decompressFunc {
	switch strings.ToLower(strings.TrimSpace(coding)) {
	case "gzip", "x-gzip":
		return decompressGzip
	case "deflate":
		return decompressDeflate
	case "zstd":
		return decompressZstd
	}
	return nil
}

// decompressGzip takes the members one by one. In multistream mode, package gzip
// withholds a member's last bytes until it has seen whether another follows.
func decompressGzip(body *bufio.Reader, drain func(io.Reader) error) error {
	var member gzip.Reader
	for {
		if err := member.Reset(body); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		member.Multistream(false)
		if err := drain(&member); err != nil {
			return err
		}
	}
}

// decompressDeflate takes the coding as clients do: some servers leave out the
// zlib wrapper (RFC 1950), and their callers still save the decompressed body.
func decompressDeflate(body *bufio.Reader, drain func(io.Reader) error) error {
	start, err := body.Peek(2)
	if err != nil {
		return err
	}
	if start[0]&0x8f != 8 || binary.BigEndian.Uint16(start)%31 != 0 {
		return drain(flate.NewReader(body))
	}
	stream, err := zlib.NewReader(body)
	if err != nil {
		return err
	}
	return drain(stream)
}

func decompressZstd(body *bufio.Reader, drain func(io.Reader) error) error {
	stream, err := zstd.NewReader(body, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxZstdWindow))
	if err != nil {
		return err
	}
	defer stream.Close()
	return drain(stream)
}

// A decoder decompresses the bytes that are written to it. Decompressors pull
// their input, so it runs one as a coroutine, which yields when it needs more.
// A body that fails before its first decompressed byte is not what its header
// says, and is passed on as it came.
type decoder struct {
	output func([]byte)
	resume func() (struct{}, bool)
	stop   func()

	input               []byte // what the decompressor has yet to read
	undecoded           []byte // all the input, until there is output
	compressed, decoded int64
	ended               bool  // the decompressor has returned
	err                 error // what it returned
	passThrough         bool
}

// newDecoder returns a decoder that writes to output, or nil if it does not know the coding.
func newDecoder(coding string, buffers *BufferPool, output func([]byte)) *decoder {
	decompress := decompressorOf(coding)
	if decompress == nil {
		return nil
	}
	d := &decoder{output: output}
	d.resume, d.stop = iter.Pull(func(yield func(struct{}) bool) {
		buffer := buffers.Get()
		defer buffers.Put(buffer)
		input := readerFunc(func(p []byte) (int, error) {
			if len(d.input) == 0 && !yield(struct{}{}) {
				return 0, io.EOF
			}
			n := copy(p, d.input)
			d.input = d.input[n:]
			return n, nil
		})
		d.err = decompress(bufio.NewReader(input), func(stream io.Reader) error { return d.drain(stream, buffer) })
		d.ended = true
	})
	return d
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func (d *decoder) drain(stream io.Reader, buffer []byte) error {
	for {
		n, err := stream.Read(buffer)
		d.decoded += int64(n)
		if d.decoded > expansionFloor+maxExpansion*d.compressed {
			return ErrTooCompressed
		}
		d.output(buffer[:n])
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// write returns once all that p decompresses to has been output. p is not empty.
func (d *decoder) write(p []byte) error {
	if d.passThrough {
		d.output(p)
		return nil
	}
	if !d.ended { // what follows damage is the caller's to judge
		d.compressed += int64(len(p))
		d.input = p
		d.resume()
		if d.decoded == 0 && d.compressed <= maxUndecoded {
			d.undecoded = append(d.undecoded, p...)
		} else {
			d.undecoded = nil
		}
		d.passThroughIfNotCompressed()
	}
	if errors.Is(d.err, ErrTooCompressed) {
		return d.err
	}
	return nil
}

func (d *decoder) passThroughIfNotCompressed() {
	if d.err != nil && d.decoded == 0 && int64(len(d.undecoded)) == d.compressed {
		d.passThrough = true
		d.output(d.undecoded)
		d.undecoded = nil
		d.err = nil
	}
}

// finish ends the input, which is whole or not, and reports whether the output is whole.
func (d *decoder) finish(whole bool) bool {
	d.stop()
	if whole {
		d.passThroughIfNotCompressed()
	}
	return whole && d.err == nil
}
