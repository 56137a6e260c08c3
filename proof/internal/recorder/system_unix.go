//go:build unix && !aix

package recorder

import (
	"errors"
	"math"
	"os"

	"golang.org/x/sys/unix"
)

// descriptorLimit returns how many files the process may have open.
func descriptorLimit() int {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) != nil {
		return math.MaxInt32
	}
	return int(min(limit.Cur, math.MaxInt32))
}

// lockFile locks file until it is closed. Where there are no locks, removeUnlocked gets none either.
func lockFile(file *os.File) {
	for errors.Is(unix.Flock(int(file.Fd()), unix.LOCK_EX), unix.EINTR) {
		continue
	}
}

// removeUnlocked removes the file at path, unless someone has it locked.
func removeUnlocked(path string) {
	file, err := os.OpenFile(path, os.O_RDWR, 0) // NFS locks only what is open for writing
	if err != nil {
		return
	}
	defer file.Close()
	if unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil {
		os.Remove(path)
	}
}
