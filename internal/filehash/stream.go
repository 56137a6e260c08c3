// Package filehash finds the SHA-256 of the very bytes that a verifier reads. Hashing a
// file before or after it is verified would not do, since it could change in between.
package filehash

import (
	"crypto/sha256"
	"errors"
	"hash"
	"io"
	"io/fs"

	"github.com/proofkit/proofkit/commit/digest"
)

// ErrChanged says that a file no longer has the bytes that were hashed.
var ErrChanged = errors.New("the file changed while it was being checked")

// maxUnread is how far a stream is read past what its reader wanted. It may be endless.
const maxUnread = 256 << 20

// A Stream hashes what is read through it.
type Stream struct {
	r    io.Reader
	hash hash.Hash
	err  error // of the last read
}

// NewStream returns a stream that reads from r.
func NewStream(r io.Reader) *Stream { return &Stream{r: r, hash: sha256.New()} }

func (s *Stream) Read(p []byte) (n int, err error) {
	if s.err != nil { // a terminal would wait for a second end of input
		return 0, s.err
	}
	n, s.err = s.r.Read(p)
	s.hash.Write(p[:n])
	return n, s.err
}

// Finish reads what is left and returns the hash. If it finds no end, the hash is of the start only, and whole is false.
func (s *Stream) Finish() (sum digest.Hash, whole bool) {
	_, _ = io.CopyN(io.Discard, s, maxUnread) // s keeps the error
	return digest.Hash(s.hash.Sum(nil)), errors.Is(s.err, io.EOF)
}

// Watch returns dir, but calls closed with the result of [Stream.Finish] for each file that is closed.
// Its directories cannot be listed.
func Watch(dir fs.FS, closed func(name string, sum digest.Hash, whole bool)) fs.FS {
	return watchedFS{dir, closed}
}

type watchedFS struct {
	dir    fs.FS
	closed func(name string, sum digest.Hash, whole bool)
}

func (w watchedFS) Open(name string) (fs.File, error) {
	file, err := w.dir.Open(name)
	if err != nil {
		return nil, err
	}
	return watchedFile{file, NewStream(file), name, w}, nil
}

type watchedFile struct {
	fs.File
	stream *Stream
	name   string
	fs     watchedFS
}

func (f watchedFile) Read(p []byte) (int, error) { return f.stream.Read(p) }

func (f watchedFile) Close() error {
	sum, whole := f.stream.Finish()
	f.fs.closed(f.name, sum, whole)
	return f.File.Close()
}
