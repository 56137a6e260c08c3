package ancestry

import "golang.org/x/sys/unix"

// parentOf returns the parent of a process, or 0 if it has none or is gone.
func parentOf(pid int) int {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return 0
	}
	return int(info.Eproc.Ppid)
}

func pidNamespace() string { return "" }
