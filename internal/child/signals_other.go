//go:build !unix

package child

import (
	"os"
	"syscall"
)

func relayedSignals() []os.Signal { return []os.Signal{os.Interrupt, syscall.SIGTERM} }
