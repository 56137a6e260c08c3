package recorder

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/proofkit/proofkit/internal/privatefile"
)

// A partialFile is a body that does not have its name yet. Its writer keeps it
// locked, so that another process can tell it from one that a crash left behind.
type partialFile struct {
	*os.File
	synced, published bool
}

func createPartial(dir string) (*partialFile, error) {
	for {
		path := filepath.Join(dir, privatefile.Partial+rand.Text())
		file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return nil, err
		}
		privatefile.Hold(file)
		// A process that is starting may have removed the file before it was locked.
		if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
			return &partialFile{File: file}, nil
		}
		file.Close()
	}
}

// sync puts a file that is complete on disk.
func (f *partialFile) sync() error {
	if f.synced {
		return nil
	}
	err := f.Sync()
	f.synced = err == nil
	return err
}

// publish syncs a file that is complete, and moves it to path.
func (f *partialFile) publish(path string) error {
	if err := f.sync(); err != nil {
		return err
	}
	if runtime.GOOS == "windows" { // which cannot rename a file that is open
		f.Close()
	}
	err := os.Rename(f.Name(), path)
	f.published = err == nil
	return err
}

// discard closes the file, and removes it unless it was published.
func (f *partialFile) discard() {
	f.Close()
	if !f.published {
		os.Remove(f.Name())
	}
}

// removeDeadPartials removes the partial files in dir that no process is writing.
func removeDeadPartials(dir string) error {
	listing, err := os.Open(dir)
	if errors.Is(err, fs.ErrPermission) { // a drop box
		return nil
	} else if err != nil {
		return err
	}
	defer listing.Close()
	for {
		names, err := listing.Readdirnames(1024) // there may be millions
		for _, name := range names {
			if strings.HasPrefix(name, privatefile.Partial) {
				privatefile.RemoveUnlessHeld(filepath.Join(dir, name))
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}
