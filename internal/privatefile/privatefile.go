// Package privatefile writes files that only their owner can read, and that a
// crash leaves either whole or absent.
package privatefile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
)

// Partial begins the name of a file that is still being written.
const Partial = ".partial-"

// Write replaces the file at path in one step. It is on disk by then, with mode 0600.
func Write(path string, content io.Reader) error {
	dir := filepath.Dir(path)
	file, err := os.CreateTemp(dir, Partial)
	if err == nil {
		_, err = io.Copy(file, content)
		if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
			err = os.Rename(file.Name(), path)
		}
		if err != nil {
			os.Remove(file.Name())
		}
	}
	if err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return SyncDir(dir)
}

// MakeDir makes dir with mode 0700, unless it exists.
func MakeDir(dir string) error {
	if info, err := os.Stat(dir); err == nil && info.IsDir() {
		return nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return SyncDir(filepath.Join(dir, ".."))
}

// Restrict takes every permission on path from all but its owner. A missing file is no error.
func Restrict(path string) error {
	info, err := os.Stat(path)
	if err == nil && info.Mode()&0o077 != 0 {
		err = os.Chmod(path, info.Mode()&^0o077)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("other users cannot be kept from reading a secret: %w", err)
	}
	return nil
}

// SyncDir puts the names in dir on disk.
func SyncDir(dir string) error {
	if runtime.GOOS == "windows" { // which cannot sync a directory
		return nil
	}
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
