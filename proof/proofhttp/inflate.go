package proofhttp

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"compress/zlib"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
)

// A body may decompress to inflationFloor plus maxInflation times its size.
// Text stays far below that, and a bomb reaches it in a fraction of a second.
const (
	inflationFloor = 64 << 20
	maxInflation   = 256
)

// decompressor returns the reader of a content coding, or nil if there is none.
func decompressor(coding string) func(io.Reader) (io.ReadCloser, error) {
	switch strings.ToLower(strings.TrimSpace(coding)) {
	case "gzip", "x-gzip":
		return func(r io.Reader) (io.ReadCloser, error) { return gzip.NewReader(r) }
	case "deflate":
		return zlib.NewReader
	}
	return nil
}

// readableEncodings returns header with only those codings in its Accept-Encoding
// that can be decompressed. If that changes anything, it returns a copy.
func readableEncodings(header http.Header) http.Header {
	const name = "Accept-Encoding"
	offer := strings.Join(header[name], ",")
	if offer == "" {
		return header
	}
	offered := strings.Split(offer, ",")
	readable := slices.DeleteFunc(offered, func(item string) bool {
		coding, _, _ := strings.Cut(item, ";")
		return decompressor(coding) == nil && !strings.EqualFold(strings.TrimSpace(coding), "identity")
	})
	if len(readable) == len(offered) {
		return header
	}
	header = header.Clone()
	header.Set(name, cmp.Or(strings.TrimSpace(strings.Join(readable, ",")), "identity"))
	return header
}

// An inflater decompresses the bytes that it is given, on a goroutine of its
// own, since decompressors pull their input.
type inflater struct {
	input      *io.PipeWriter
	compressed atomic.Int64
	whole      chan bool
}

// inflate returns an inflater that feeds out, or nil if header names no coding that it reads.
func inflate(header http.Header, out func([]byte) error) *inflater {
	open := decompressor(strings.Join(header["Content-Encoding"], ","))
	if open == nil {
		return nil
	}
	pr, pw := io.Pipe()
	f := &inflater{input: pw, whole: make(chan bool, 1)}
	go func() {
		whole, err := f.run(bufio.NewReader(pr), open, out)
		if err == nil {
			_, _ = io.Copy(io.Discard, pr) // what follows damage is the caller's to judge
		}
		pr.CloseWithError(err)
		f.whole <- whole
	}()
	return f
}

// run reports whether all of in decompressed. An error stops the transfer.
func (f *inflater) run(in *bufio.Reader, open func(io.Reader) (io.ReadCloser, error), out func([]byte) error) (bool, error) {
	// A body that is empty, or not what its header says, is recorded as it came.
	var plain io.Reader = in
	if start, _ := in.Peek(2); beginsCompressed(start) {
		var err error
		if plain, err = open(in); err != nil {
			return false, nil // damage makes the body truncated
		}
	}
	buf := chunks.Get()
	defer chunks.Put(buf)
	for size := int64(0); ; {
		n, readErr := plain.Read(buf)
		if size += int64(n); size > inflationFloor+maxInflation*f.compressed.Load() {
			return false, errBomb
		}
		if err := out(buf[:n]); err != nil || readErr != nil {
			return err == nil && isEnd(readErr), err
		}
	}
}

// beginsCompressed reports whether b is the first two bytes of gzip (RFC 1952) or zlib (RFC 1950).
func beginsCompressed(b []byte) bool {
	return len(b) == 2 && (b[0] == 0x1f && b[1] == 0x8b || b[0]&0x8f == 8 && (int(b[0])<<8|int(b[1]))%31 == 0)
}

func (f *inflater) write(p []byte) error {
	f.compressed.Add(int64(len(p)))
	_, err := f.input.Write(p)
	return err
}

// finish waits for the last output, and reports whether everything decompressed.
func (f *inflater) finish() bool {
	f.input.Close()
	return <-f.whole
}
