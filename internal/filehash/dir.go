package filehash

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"

	"github.com/proofkit/proofkit/commit/digest"
)

// A Dir is a directory that lists what it had when it was hashed. Reading one of its
// files ends in [ErrChanged], not [io.EOF], unless that still has the same bytes.
type Dir struct {
	// Sum is the hash of what sha256sum prints for the regular files, named from "./" and sorted by their bytes.
	Sum digest.Hash

	dir      fs.FS
	sums     map[string]digest.Hash
	children map[string][]fs.DirEntry
}

// PinDir hashes every regular file below dir. It follows no link.
func PinDir(dir fs.FS) (*Dir, error) {
	d := &Dir{dir: dir, sums: map[string]digest.Hash{}, children: map[string][]fs.DirEntry{}}
	buffer := make([]byte, 64<<10)
	err := fs.WalkDir(dir, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		parent := path.Dir(name)
		d.children[parent] = append(d.children[parent], entry)
		if entry.Type().IsRegular() {
			d.sums[name], err = hashFile(dir, name, buffer)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	listing := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(d.sums)) {
		fmt.Fprintf(listing, "%s  ./%s\n", d.sums[name].String(), name)
	}
	d.Sum = digest.Hash(listing.Sum(nil))
	return d, nil
}

func hashFile(dir fs.FS, name string, buffer []byte) (digest.Hash, error) {
	file, err := dir.Open(name)
	if err != nil {
		return digest.Hash{}, err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.CopyBuffer(hash, struct{ io.Reader }{file}, buffer) // a file's own WriteTo would allocate a buffer
	return digest.Hash(hash.Sum(nil)), err
}

// Open implements [fs.FS].
func (d *Dir) Open(name string) (fs.File, error) {
	file, err := d.dir.Open(name)
	if err != nil {
		return nil, err
	}
	return &pinnedEntry{File: file, stream: NewStream(file), sum: d.sums[name], unlisted: d.children[name]}, nil
}

// A pinnedEntry is an open file or directory of a [Dir].
type pinnedEntry struct {
	fs.File
	stream   *Stream
	sum      digest.Hash
	unlisted []fs.DirEntry
}

func (e *pinnedEntry) Read(p []byte) (int, error) {
	n, err := e.stream.Read(p)
	if errors.Is(err, io.EOF) {
		if sum, _ := e.stream.Finish(); sum != e.sum {
			return n, ErrChanged
		}
	}
	return n, err
}

func (e *pinnedEntry) ReadDir(n int) ([]fs.DirEntry, error) {
	if n > 0 && len(e.unlisted) == 0 {
		return nil, io.EOF
	}
	if n <= 0 || n > len(e.unlisted) {
		n = len(e.unlisted)
	}
	entries := slices.Clone(e.unlisted[:n])
	e.unlisted = e.unlisted[n:]
	return entries, nil
}
