//go:build !unix

package child

import (
	"os"
	"os/exec"
	"syscall"
)

func relayedSignals() []os.Signal { return []os.Signal{os.Interrupt, syscall.SIGTERM} }

// prepareRelay returns the function that passes a signal on to cmd. Windows
// cannot do that, but its console interrupts the program too.
func prepareRelay(cmd *exec.Cmd) func(os.Signal) {
	return func(s os.Signal) { _ = cmd.Process.Signal(s) }
}
