package filehash

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"testing/iotest"

	"github.com/proofkit/proofkit/commit/digest"
)

func TestStreamHashesWhatWasNotRead(t *testing.T) {
	s := NewStream(strings.NewReader("abcdef"))
	if _, err := s.Read(make([]byte, 2)); err != nil {
		t.Fatal(err)
	}
	if sum, whole := s.Finish(); sum != digest.Sum([]byte("abcdef")) || !whole {
		t.Errorf("got %v, %t", sum, whole)
	}
	broken := io.MultiReader(strings.NewReader("ab"), iotest.ErrReader(io.ErrClosedPipe))
	if sum, whole := NewStream(broken).Finish(); sum != digest.Sum([]byte("ab")) || whole {
		t.Errorf("after an error, got %v, %t", sum, whole)
	}
}

func TestFileGivesOnlyTheBytesThatWereHashed(t *testing.T) {
	for _, size := range []int{1, blockSize, 2*blockSize + 5} {
		content := make([]byte, size)
		rand.Read(content)
		path := filepath.Join(t.TempDir(), "f")
		writeErr := os.WriteFile(path, content, 0o600)
		f, err := PinFile(path)
		if err := errors.Join(writeErr, err); err != nil {
			t.Fatal(err)
		}
		got, err := io.ReadAll(io.NewSectionReader(f, 0, f.Size+1))
		if err != nil || !bytes.Equal(got, content) || f.Sum != digest.Sum(content) {
			t.Errorf("%d bytes: read %d, with %v", size, len(got), err)
		}
		content[size-1]++
		for _, changed := range [][]byte{content, content[:size-1]} {
			if err := os.WriteFile(path, changed, 0o600); err != nil {
				t.Fatal(err)
			}
			if _, err := f.ReadAt(make([]byte, 1), f.Size-1); !errors.Is(err, ErrChanged) {
				t.Errorf("%d bytes, changed: got %v", size, err)
			}
		}
	}
}

func TestDirGivesOnlyTheFilesThatWereHashed(t *testing.T) {
	files := fstest.MapFS{"a/1": {Data: []byte("one")}, "a.txt": {Data: []byte("two")}}
	dir, err := PinDir(files)
	if err != nil {
		t.Fatal(err)
	}
	listing := fmt.Sprintf("%v  ./a.txt\n%v  ./a/1\n", digest.Sum([]byte("two")), digest.Sum([]byte("one")))
	if dir.Sum != digest.Sum([]byte(listing)) {
		t.Errorf("%v is not the hash of %q", dir.Sum, listing)
	}
	if err := fstest.TestFS(dir, "a/1", "a.txt"); err != nil {
		t.Error(err)
	}
	files["a/1"] = &fstest.MapFile{Data: []byte("uno")}
	files["a/2"] = &fstest.MapFile{}
	for _, name := range []string{"a/1", "a/2"} {
		if _, err := fs.ReadFile(dir, name); !errors.Is(err, ErrChanged) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if entries, err := fs.ReadDir(dir, "a"); err != nil || len(entries) != 1 {
		t.Errorf("got %v, %v, want only the entry that was hashed", entries, err)
	}
}
