//go:build linux || darwin || freebsd

package recorder

import (
	"fmt"
	"io/fs"

	"golang.org/x/sys/unix"
)

// checkFreeSpace returns an error unless the disk of dir has so many bytes free.
func checkFreeSpace(dir string, needed int64) error {
	var disk unix.Statfs_t
	if err := unix.Statfs(dir, &disk); err != nil {
		return &fs.PathError{Op: "statfs", Path: dir, Err: err}
	}
	free := float64(disk.Bavail) * float64(disk.Bsize) // the types differ between systems
	if disk.Blocks > 0 && free < float64(needed) {     // some file systems report no size
		return fmt.Errorf("%s has only %.0f bytes free", dir, free)
	}
	return nil
}
