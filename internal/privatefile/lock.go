package privatefile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// WriteLock is the file that [Locked] locks in a directory.
const WriteLock = "write.lock"

// ErrLocked says that another process held a lock for the whole timeout.
var ErrLocked = errors.New("it is locked by another process")

// Lock takes an exclusive lock on the file at path, which it creates if need
// be. The lock lasts until unlock is called or the process ends.
func Lock(ctx context.Context, path string, timeout time.Duration) (unlock func() error, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, ErrLocked)
	defer cancel()
	lock := flock.New(path)
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return nil, fmt.Errorf("locking %s: %w", path, cmp.Or(context.Cause(ctx), err))
	}
	return lock.Unlock, nil
}

// IsLocked reports whether anyone holds [Lock] on the file at path, which may be missing.
func IsLocked(path string) (bool, error) {
	// A shared lock does not look like a holder to another process that tests at the same time.
	lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
	free, err := lock.TryRLock()
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("testing the lock on %s: %w", path, err)
	}
	return !free, lock.Unlock()
}

// Locked runs update, a short read and rewrite of files in dir, while no other process runs one there.
func Locked(ctx context.Context, dir string, update func() error) error {
	unlock, err := Lock(ctx, filepath.Join(dir, WriteLock), 10*time.Second)
	if err != nil {
		return err
	}
	return errors.Join(update(), unlock())
}
