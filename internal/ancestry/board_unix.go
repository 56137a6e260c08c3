//go:build unix

package ancestry

import (
	"fmt"
	"os"
	"strconv"
	"syscall"
)

// userBoard ignores TMPDIR and HOME, which a descendant may not have.
func userBoard() board { return board("/tmp/proofkit-" + strconv.Itoa(os.Geteuid())) }

// checkPrivate refuses a directory in which another user could have left a note.
func checkPrivate(path string) error {
	info, err := os.Lstat(path)
	if err != nil {
		return err
	}
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok || int(stat.Uid) != os.Geteuid() || !info.IsDir() || info.Mode().Perm()&0o077 != 0 {
		return fmt.Errorf("%s is not a directory of this user's with mode 0700", path)
	}
	return nil
}
