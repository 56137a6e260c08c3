//go:build unix

package registry

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/proofkit/proofkit/internal/certtest"
)

func TestKeysFileKeepsItsOwner(t *testing.T) {
	path := filepath.Join(t.TempDir(), "keys.json")
	_, entry, err := AddKey(path, "ada", true)
	certtest.NoError(t, err)
	if err := os.Chown(path, 1234, 5678); err != nil {
		t.Skip("only root can give a file away:", err)
	}
	_, err = RevokeKey(path, entry.KeyID)
	certtest.NoError(t, err)
	info, err := os.Stat(path)
	certtest.NoError(t, err)
	stat := info.Sys().(*syscall.Stat_t)
	certtest.Equal(t, []uint32{stat.Uid, stat.Gid}, []uint32{1234, 5678})
}
