//go:build !unix || aix

package privatefile

import "os"

// Hold has nothing to do, since Windows does not remove a file that is open.
func Hold(*os.File) {}

// RemoveUnlessHeld removes the file at path, unless a process has it open.
func RemoveUnlessHeld(path string) { os.Remove(path) }
