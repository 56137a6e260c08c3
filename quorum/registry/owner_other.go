//go:build !unix

package registry

import (
	"io/fs"
	"os"
)

// copyOwner has nothing to do where a new file takes its permissions from its directory.
func copyOwner(*os.File, fs.FileInfo) {}
