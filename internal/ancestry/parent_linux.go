package ancestry

import (
	"bytes"
	"fmt"
	"os"
)

// parentOf returns the parent of a process, or 0 if it has none or is gone.
func parentOf(pid int) (parent int) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	// The line is "pid (name) state parent ...", and the name can hold any character.
	var state string
	_, _ = fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &parent)
	return parent
}

// pidNamespace keeps apart the equal pids of containers that share /tmp.
func pidNamespace() string {
	name, _ := os.Readlink("/proc/self/ns/pid")
	return name
}
