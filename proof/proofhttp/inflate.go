package proofhttp

import (
	"bufio"
	"cmp"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"encoding/binary"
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

// A decoder opens a body of one content coding. Start is its first two bytes, if it has them.
type decoder func(body io.Reader, start []byte) (io.Reader, error)

// decoderOf returns the decoder of a content coding, or nil if there is none.
func decoderOf(coding string) decoder {
	switch strings.ToLower(strings.TrimSpace(coding)) {
	case "gzip", "x-gzip":
		return gunzip
	case "deflate":
		return undeflate
	}
	return nil
}

// gunzip leaves as it came a body that is empty, or not what its header says.
func gunzip(body io.Reader, start []byte) (io.Reader, error) {
	if string(start) != "\x1f\x8b" {
		return body, nil
	}
	return gzip.NewReader(body)
}

// undeflate takes the coding as clients do: some servers leave out the zlib
// wrapper (RFC 1950), and their callers still save the decompressed body.
func undeflate(body io.Reader, start []byte) (io.Reader, error) {
	switch {
	case len(start) < 2:
		return body, nil
	case start[0]&0x8f == 8 && binary.BigEndian.Uint16(start)%31 == 0:
		return zlib.NewReader(body)
	}
	return flate.NewReader(body), nil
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
		return decoderOf(coding) == nil && !strings.EqualFold(strings.TrimSpace(coding), "identity")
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
	open := decoderOf(strings.Join(header["Content-Encoding"], ","))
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
func (f *inflater) run(in *bufio.Reader, open decoder, out func([]byte) error) (bool, error) {
	start, _ := in.Peek(2)
	plain, err := open(in, start)
	if err != nil {
		return false, nil // damage makes the body truncated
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
