package recorder

import (
	"bytes"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"io"
	"os"

	"github.com/proofkit/proofkit/proof/exchange"
)

// smallBody is the size up to which a body does not queue behind large ones to be parsed.
const smallBody = 64 << 10

// A Spool holds bytes in memory while they are within its own limit and the
// recorder's budget, and from then on in a file. It is not safe for concurrent use.
type Spool struct {
	memory *memory
	limit  int // of the bytes in memory
	// The file is a partial file in directory if that is not nil, and else a temporary file in tempDir.
	directory *Directory
	tempDir   string

	size    int64
	content []byte // its capacity is reserved in memory
	file    spoolFile
	partial *partialFile // the file, if it is one
	err     error        // why the content is lost
}

type spoolFile interface {
	io.Writer
	io.ReaderAt
	discard()
}

// NewSpool returns a spool for the face's own use, which the face must free.
func (r *Recorder) NewSpool() *Spool {
	return &Spool{memory: r.memory, tempDir: r.tempDir, limit: exchange.MaxJSON}
}

// Append adds p. After an error the spool is empty, and stays so.
func (s *Spool) Append(p []byte) error {
	if s.err != nil {
		return s.err
	}
	if s.file == nil && s.grow(len(p)) {
		s.content = append(s.content, p...)
	} else if err := s.appendToFile(p); err != nil {
		return s.fail(err)
	}
	s.size += int64(len(p))
	return nil
}

func (s *Spool) fail(cause error) error {
	s.Free()
	s.err = fmt.Errorf("a body could not be written to a file: %w", cause)
	return s.err
}

// grow makes room in memory for n more bytes, if it may.
func (s *Spool) grow(n int) bool {
	needed := len(s.content) + n
	if needed <= cap(s.content) {
		return true
	}
	grown := min(max(needed, 2*cap(s.content)), s.limit)
	if needed > grown || !s.memory.reserve(grown-cap(s.content)) {
		return false
	}
	s.content = append(make([]byte, 0, grown), s.content...)
	return true
}

func (s *Spool) appendToFile(p []byte) error {
	if s.file == nil {
		if err := s.moveToFile(); err != nil {
			return err
		}
	}
	_, err := s.file.Write(p)
	return err
}

// moveToFile moves the content out of memory. After an error it is still there.
func (s *Spool) moveToFile() (err error) {
	var file spoolFile
	var partial *partialFile
	if s.directory != nil {
		partial, err = createPartial(s.directory.path)
		file = partial
	} else {
		file, err = createTemp(s.tempDir)
	}
	if err != nil {
		return err
	}
	if _, err := file.Write(s.content); err != nil {
		file.discard()
		return err
	}
	s.file = file
	s.partial = partial
	s.freeMemory()
	return nil
}

// InMemory returns the content, if none of it is in a file. The bytes stay valid after Free.
func (s *Spool) InMemory() ([]byte, bool) { return s.content, s.file == nil }

// ReadAt implements [io.ReaderAt].
func (s *Spool) ReadAt(p []byte, offset int64) (int, error) {
	if s.file == nil {
		return bytes.NewReader(s.content).ReadAt(p, offset)
	}
	return s.file.ReadAt(p, offset)
}

// Reader returns a reader of the content so far.
func (s *Spool) Reader() io.Reader { return io.NewSectionReader(s, 0, s.size) }

// parse calls use with the content, which is no larger than parseBudget, unless that cannot be read.
func (s *Spool) parse(use func([]byte)) {
	if s.size > smallBody {
		_ = s.memory.parsing.Acquire(context.Background(), s.size) // fails only when canceled
		defer s.memory.parsing.Release(s.size)
	}
	content := s.content
	if s.file != nil {
		content = make([]byte, s.size)
		if _, err := io.ReadFull(s.Reader(), content); err != nil {
			return
		}
	}
	use(content)
}

func (s *Spool) freeMemory() {
	s.memory.release(cap(s.content))
	s.content = nil
}

// Free discards the content. It may be called again.
func (s *Spool) Free() {
	s.freeMemory()
	if s.file != nil {
		s.file.discard()
	}
	s.file = nil
	s.partial = nil
	s.size = 0
}

// A tempFile is unlinked, and encrypted with a key that only it has, so that no body is left on disk.
type tempFile struct {
	io.Writer
	file   *os.File
	key    cipher.Block
	linked bool // the system cannot unlink a file that is open
}

func createTemp(dir string) (*tempFile, error) {
	file, err := os.CreateTemp(dir, "proofkit-body-")
	if err != nil {
		return nil, err
	}
	var key [32]byte
	rand.Read(key[:])
	t := &tempFile{file: file, linked: os.Remove(file.Name()) != nil}
	t.key, _ = aes.NewCipher(key[:]) // fails only for a wrong key size
	t.Writer = cipher.StreamWriter{S: t.keystreamAt(0), W: file}
	return t, nil
}

// keystreamAt needs no random IV, since a key encrypts only one file.
func (t *tempFile) keystreamAt(offset int64) cipher.Stream {
	var counter, skipped [aes.BlockSize]byte
	binary.BigEndian.PutUint64(counter[8:], uint64(offset/aes.BlockSize))
	stream := cipher.NewCTR(t.key, counter[:])
	stream.XORKeyStream(skipped[:], skipped[:offset%aes.BlockSize])
	return stream
}

func (t *tempFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := t.file.ReadAt(p, offset)
	t.keystreamAt(offset).XORKeyStream(p[:n], p[:n])
	return n, err
}

func (t *tempFile) discard() {
	t.file.Close()
	if t.linked {
		os.Remove(t.file.Name())
	}
}
