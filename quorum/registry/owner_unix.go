//go:build unix

package registry

import (
	"io/fs"
	"os"
	"syscall"
)

// copyOwner gives file the group and the owner of old, as far as this user may.
// Otherwise an edit under sudo would leave a keys file that its server cannot read.
func copyOwner(file *os.File, old fs.FileInfo) {
	if stat, ok := old.Sys().(*syscall.Stat_t); ok {
		_ = file.Chown(-1, int(stat.Gid)) // a member of the group may do this
		_ = file.Chown(int(stat.Uid), -1) // and only root this
	}
}
