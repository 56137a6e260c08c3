//go:build !unix

package ancestry

import (
	"os"
	"path/filepath"
)

// userBoard is in the temporary directory, which on Windows is the user's own. MCP clients pass on TEMP.
func userBoard() board { return board(filepath.Join(os.TempDir(), "proofkit")) }

func checkPrivate(path string) error {
	_, err := os.Stat(path)
	return err
}
