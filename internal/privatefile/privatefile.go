// Package privatefile writes files atomically: after an error or a crash, a
// file has either its old content or all of the new. By default only its owner
// can read it.
package privatefile

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
)

// Partial is the prefix of the temporary file that holds content until it is complete.
const Partial = ".partial-"

// Options configure [Save]. The zero value replaces whatever is at the path with a file of mode 0600.
type Options struct {
	// Perm is the mode of the new file, before the umask: 0600 if zero.
	Perm fs.FileMode
	// KeepPerm gives the new file the mode of the one that it replaces, if there is one.
	KeepPerm bool
	// CreateOnly refuses a path that exists, with an error that matches
	// [fs.ErrExist]. It checks before it asks for the content, and again atomically after.
	CreateOnly bool
	// Follow is for a path that a user named. It replaces the target of a
	// symbolic link instead of the link, and writes straight to a pipe, a device
	// or this process's standard output.
	Follow bool
}

// Write replaces the file at path with content, as [Save] does by default.
func Write(path string, content io.Reader) error {
	return Save(path, Options{}, func(w io.Writer) error {
		_, err := io.Copy(w, content)
		return err
	})
}

// Copy copies a file to a new one of mode 0600, and syncs that. Unlike [Save] it is not atomic
// and leaves the directory to be synced, so it is for filling a directory that is not in use yet.
func Copy(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	file, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, source)
	return cmp.Or(err, file.Sync(), file.Close())
}

// Save stores what write produces at path, and syncs it to disk. If write
// fails, Save returns that error unwrapped and leaves path as it was.
func Save(path string, opts Options, write func(io.Writer) error) error {
	if _, err := os.Lstat(path); opts.CreateOnly && err == nil {
		return existsError(path)
	}
	if opts.Follow {
		if streamed, err := stream(path, write); streamed {
			return err
		}
		if target, err := filepath.EvalSymlinks(path); err == nil {
			path = target
		}
	}
	dir := filepath.Dir(path)
	temp, err := os.OpenFile(filepath.Join(dir, Partial+rand.Text()),
		os.O_WRONLY|os.O_CREATE|os.O_EXCL, cmp.Or(opts.Perm, 0o600))
	if err != nil {
		return fmt.Errorf("cannot write in %s: %w", dir, errors.Unwrap(err))
	}
	defer os.Remove(temp.Name())
	defer temp.Close()
	if err := write(temp); err != nil {
		return err
	}
	if err := opts.commit(temp, path); err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	// A directory that can be written but not read, such as a drop box, cannot be synced.
	if err := SyncDir(dir); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return nil
}

// stream calls write directly if path is not a file that can be replaced.
func stream(path string, write func(io.Writer) error) (streamed bool, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return false, err
	}
	if stdout, err := os.Stdout.Stat(); err == nil && os.SameFile(info, stdout) {
		return true, write(os.Stdout)
	}
	if info.Mode().IsRegular() {
		return false, nil
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return true, err
	}
	return true, cmp.Or(write(file), file.Close())
}

// commit syncs and closes temp, and gives it the name path.
func (opts Options) commit(temp *os.File, path string) error {
	if old, err := os.Stat(path); opts.KeepPerm && err == nil {
		if err := temp.Chmod(old.Mode().Perm()); err != nil {
			return err
		}
	}
	if err := cmp.Or(temp.Sync(), temp.Close()); err != nil {
		return err
	}
	if opts.CreateOnly {
		// Unlike a rename, a link never replaces a file. Some file systems have no links.
		if os.Link(temp.Name(), path) == nil {
			return nil
		}
		if _, err := os.Lstat(path); err == nil {
			return fs.ErrExist
		}
	}
	return os.Rename(temp.Name(), path)
}

type existsError string

func (path existsError) Error() string { return string(path) + " exists already, and is left as it is" }
func (existsError) Unwrap() error      { return fs.ErrExist }

// MakeDir creates dir with mode 0700, unless it exists.
func MakeDir(dir string) error {
	if info, err := os.Stat(dir); err == nil && info.IsDir() {
		return nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return SyncDir(filepath.Join(dir, ".."))
}

// Restrict removes all permissions on path but its owner's. A missing file is not an error.
func Restrict(path string) error {
	info, err := os.Stat(path)
	if err == nil && info.Mode()&0o077 != 0 {
		err = os.Chmod(path, info.Mode()&^0o077)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot make a secret file private: %w", err)
	}
	return nil
}

// SyncDir syncs the entries of dir to disk.
func SyncDir(dir string) error {
	if runtime.GOOS == "windows" { // Windows cannot sync a directory
		return nil
	}
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
