package proofhttp

import (
	"bytes"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"fmt"
	"io"
	"os"

	"golang.org/x/sync/semaphore"

	"github.com/proofkit/proofkit/proof/exchange"
)

// The process's budget for bodies has two parts, so that it cannot deadlock.
// Nobody waits for memory to hold a body in transit: without it the body goes
// to a file. Whoever has memory to parse a body waits for nothing else.
const (
	holdingBudget = 96 << 20
	parsingBudget = exchange.MaxJSON
	// smallBody is the size up to which a body does not queue behind large ones to be parsed.
	smallBody = 64 << 10
)

var (
	holding = semaphore.NewWeighted(holdingBudget)
	parsing = semaphore.NewWeighted(parsingBudget)
)

// A spool holds one body until it is hashed and kept: in memory while it is
// within its own limit and the budget, then in a temporary file. The file is
// encrypted with a key that only the spool has, so no body is left on disk.
type spool struct {
	dir   string
	limit int // bytes in memory

	size   int64
	memory []byte // its capacity is taken from the budget
	file   *os.File
	named  bool // the file could not be unlinked while open
	key    cipher.Block
	writer io.Writer
	err    error // the first failure, after which the content is incomplete
}

func (s *spool) write(p []byte) error {
	if s.err != nil {
		return s.err
	}
	s.size += int64(len(p))
	if s.file == nil && s.reserve(len(p)) {
		s.memory = append(s.memory, p...)
		return nil
	}
	if err := s.writeFile(p); err != nil {
		s.err = fmt.Errorf("a body could not be held in a temporary file: %w", err)
	}
	return s.err
}

// reserve makes room for n more bytes in memory, if it may.
func (s *spool) reserve(n int) bool {
	need := len(s.memory) + n
	if need <= cap(s.memory) {
		return true
	}
	grown := min(max(need, 2*cap(s.memory)), s.limit)
	if need > grown || !holding.TryAcquire(int64(grown-cap(s.memory))) {
		return false
	}
	s.memory = append(make([]byte, 0, grown), s.memory...)
	return true
}

func (s *spool) writeFile(p []byte) (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp(s.dir, "proofkit-body-"); err != nil {
			return err
		}
		s.named = os.Remove(s.file.Name()) != nil
		var key [32]byte
		rand.Read(key[:])
		s.key, _ = aes.NewCipher(key[:]) // fails only for a wrong key size
		s.writer = cipher.StreamWriter{S: s.keystream(), W: s.file}
		_, err = s.writer.Write(s.memory)
		if s.freeMemory(); err != nil {
			return err
		}
	}
	_, err = s.writer.Write(p)
	return err
}

// keystream needs no random IV, since a key encrypts only one body.
func (s *spool) keystream() cipher.Stream { return cipher.NewCTR(s.key, make([]byte, aes.BlockSize)) }

// reader returns the content, which is whole if s.err is nil.
func (s *spool) reader() io.Reader {
	if s.file == nil {
		return bytes.NewReader(s.memory)
	}
	return cipher.StreamReader{S: s.keystream(), R: io.NewSectionReader(s.file, 0, s.size)}
}

// parse calls use with the content, which is no larger than parsingBudget.
func (s *spool) parse(use func([]byte)) error {
	if s.err != nil {
		return s.err
	}
	if s.size > smallBody {
		_ = parsing.Acquire(context.Background(), s.size) // fails only when cancelled
		defer parsing.Release(s.size)
	}
	content := s.memory
	if s.file != nil {
		content = make([]byte, s.size)
		if _, err := io.ReadFull(s.reader(), content); err != nil {
			return fmt.Errorf("a body could not be read from its temporary file: %w", err)
		}
	}
	use(content)
	return nil
}

func (s *spool) freeMemory() {
	if cap(s.memory) > 0 {
		holding.Release(int64(cap(s.memory)))
	}
	s.memory = nil
}

// free discards the content. It may be called again.
func (s *spool) free() {
	s.freeMemory()
	if s.file != nil {
		s.file.Close()
		if s.named {
			os.Remove(s.file.Name())
		}
	}
	*s = spool{}
}
