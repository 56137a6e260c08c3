package filehash

import (
	"crypto/sha256"
	"errors"
	"io"
	"os"

	"github.com/proofkit/proofkit/commit/digest"
)

// blockSize weighs the 32 bytes that are held for each block against hashing whole blocks for a short read.
const blockSize = 8 << 10

// A File reads a file at any offset, and fails rather than return other bytes than
// those that were hashed. It keeps no file open, and is safe for concurrent use.
type File struct {
	Sum  digest.Hash
	Size int64

	path   string
	blocks []digest.Hash
}

// PinFile hashes the regular file at path.
func PinFile(path string) (*File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	f := &File{path: path}
	whole := sha256.New()
	block := make([]byte, blockSize)
	for {
		n, err := io.ReadFull(file, block)
		whole.Write(block[:n])
		f.blocks = append(f.blocks, digest.Sum(block[:n]))
		f.Size += int64(n)
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			f.Sum = digest.Hash(whole.Sum(nil))
			return f, nil
		}
		if err != nil {
			return nil, err
		}
	}
}

// ReadAt implements [io.ReaderAt].
func (f *File) ReadAt(p []byte, offset int64) (n int, err error) {
	if offset < 0 {
		return 0, os.ErrInvalid
	}
	file, err := os.Open(f.path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	buffer := make([]byte, blockSize)
	for n < len(p) {
		at := offset + int64(n)
		if at >= f.Size {
			return n, io.EOF
		}
		start := at - at%blockSize
		block := buffer[:min(blockSize, f.Size-start)]
		read, err := file.ReadAt(block, start)
		if err != nil && !errors.Is(err, io.EOF) {
			return n, err
		}
		if digest.Sum(block[:read]) != f.blocks[start/blockSize] {
			return n, ErrChanged
		}
		n += copy(p[n:], block[at-start:])
	}
	return n, nil
}
