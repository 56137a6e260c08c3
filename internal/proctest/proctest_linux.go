package proctest

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/proofkit/proofkit/internal/testenv"
)

// dieWithTest ends the process of a test that panics or times out.
func dieWithTest(cmd *exec.Cmd) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = new(syscall.SysProcAttr)
	}
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
}

// Pause freezes the process and its children until resume is called or the test ends.
func (p *Process) Pause() (resume func()) {
	p.Signal(syscall.SIGSTOP)
	children := childrenOf(p.cmd.Process.Pid)
	signalChildren := func(signal syscall.Signal) {
		for _, child := range children {
			_ = child.Signal(signal) // it may have exited
		}
	}
	signalChildren(syscall.SIGSTOP)
	resume = func() {
		signalChildren(syscall.SIGCONT)
		p.Signal(syscall.SIGCONT)
	}
	p.t.Cleanup(resume)
	return resume
}

func childrenOf(parent int) (children []*os.Process) {
	files, _ := filepath.Glob("/proc/[0-9]*/status") // the pattern is valid
	for _, file := range files {
		status, _ := os.ReadFile(file) // a process that has exited is nobody's child
		if bytes.Contains(status, []byte("\nPPid:\t"+strconv.Itoa(parent)+"\n")) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(file)))
			child, _ := os.FindProcess(pid) // it never fails on Linux
			children = append(children, child)
		}
	}
	return children
}

// A Disk is a small file system of a test's own.
type Disk struct {
	Dir string
	t   testing.TB
}

// MountDisk mounts a tmpfs of so many bytes until the test ends.
func MountDisk(t testing.TB, size int) Disk {
	t.Helper()
	dir := t.TempDir()
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "mode=0700,size="+strconv.Itoa(size)); err != nil {
		testenv.Missing(t, "the right to mount a tmpfs ("+err.Error()+")")
	}
	t.Cleanup(func() {
		if err := syscall.Unmount(dir, syscall.MNT_DETACH); err != nil {
			t.Error(err)
		}
	})
	return Disk{dir, t}
}

// Fill takes all the free space, until free is called.
func (d Disk) Fill() (free func()) {
	d.t.Helper()
	ballast, err := os.CreateTemp(d.Dir, "ballast")
	if err != nil {
		d.t.Fatal(err)
	}
	defer ballast.Close()
	for block := make([]byte, 1<<20); err == nil; {
		_, err = ballast.Write(block)
	}
	return func() {
		if err := os.Remove(ballast.Name()); err != nil {
			d.t.Error(err)
		}
	}
}

// PeakMemory runs cmd, and returns its greatest resident size in bytes. The
// figure that wait gives would include this process's own, from before exec.
func PeakMemory(t testing.TB, cmd *exec.Cmd) (peak float64) {
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	done := make(chan error, 1)
	go func() { done <- cmd.Wait() }()
	highWater := regexp.MustCompile(`VmHWM:\s*(\d+) kB`)
	for {
		select {
		case err := <-done:
			if err != nil {
				t.Fatal(err)
			}
			return peak
		case <-time.After(20 * time.Millisecond):
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid)) // gone once it has ended
			if match := highWater.FindSubmatch(status); match != nil {
				kib, _ := strconv.ParseFloat(string(match[1]), 64) // they are digits
				peak = max(peak, 1024*kib)
			}
		}
	}
}
