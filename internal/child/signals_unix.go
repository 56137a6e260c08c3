//go:build unix

package child

import (
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

func relayedSignals() []os.Signal {
	return []os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2}
}

// prepareRelay returns the function that passes a signal on to cmd, so that a
// signal to this whole process group, such as Ctrl-C, reaches it only once.
func prepareRelay(cmd *exec.Cmd) func(os.Signal) {
	if _, hasTerminal := foregroundGroup(); hasTerminal {
		// The program stays in this group, so that it can read the terminal and be suspended.
		return func(s os.Signal) {
			foreground, _ := foregroundGroup()
			fromKeyboard := (s == syscall.SIGINT || s == syscall.SIGQUIT) && foreground == syscall.Getpgrp()
			if !fromKeyboard {
				_ = cmd.Process.Signal(s) // it may have exited
			}
		}
	}
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = new(syscall.SysProcAttr)
	}
	cmd.SysProcAttr.Setpgid = true
	return func(s os.Signal) { _ = syscall.Kill(-cmd.Process.Pid, s.(syscall.Signal)) }
}

// foregroundGroup returns the process group that the controlling terminal sends its signals to.
func foregroundGroup() (group int, hasTerminal bool) {
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return 0, false
	}
	defer terminal.Close()
	group, err = unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP)
	return group, err == nil
}
