package child

import (
	"os/exec"
	"syscall"
)

// dieWithParent passes on SIGKILL, which cannot be caught.
func dieWithParent(cmd *exec.Cmd) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = new(syscall.SysProcAttr)
	}
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
}
