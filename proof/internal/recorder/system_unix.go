//go:build unix && !aix

package recorder

import (
	"math"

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
