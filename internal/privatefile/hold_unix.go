//go:build unix && !aix

package privatefile

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// Hold locks file until it is closed. Where there are no locks, [RemoveUnlessHeld] gets none either.
func Hold(file *os.File) {
	for errors.Is(unix.Flock(int(file.Fd()), unix.LOCK_EX), unix.EINTR) {
		continue
	}
}

// RemoveUnlessHeld removes the file at path, unless a process has called [Hold] on it.
func RemoveUnlessHeld(path string) {
	file, err := os.OpenFile(path, os.O_RDWR, 0) // NFS locks only what is open for writing
	if err != nil {
		return
	}
	defer file.Close()
	if unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil {
		os.Remove(path)
	}
}
