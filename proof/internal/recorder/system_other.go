//go:build !unix || aix

package recorder

import (
	"math"
	"os"
)

func descriptorLimit() int { return math.MaxInt32 }

// lockFile has nothing to do, since Windows does not remove a file that is open.
func lockFile(*os.File) {}

func removeUnlocked(path string) { os.Remove(path) }
