// Package proctest builds and runs programs for tests, and ends them with the test.
package proctest

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

// Patience is how long a test waits for what should happen, even on a loaded machine.
const Patience = 90 * time.Second

// Build compiles a command of the module in dir to the file program.
func Build(dir, command, program string) error {
	cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s", "-o", program, "./cmd/"+command)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "GOPROXY=off") // no test uses the network
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building %s: %w\n%s", command, err, out)
	}
	return nil
}

// Eventually fails the test unless try returns nil within [Patience].
func Eventually(t testing.TB, try func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		err := try()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
		time.Sleep(pause)
	}
}

// A Process is a running program.
type Process struct {
	t       testing.TB
	cmd     *exec.Cmd
	logFile string
	exited  chan struct{}
}

// Start starts cmd with its output in a log, whose end is shown if the test fails.
func Start(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{t: t, cmd: cmd, logFile: filepath.Join(t.TempDir(), "log"), exited: make(chan struct{})}
	log, err := os.Create(p.logFile)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	cmd.Stdout = log
	if cmd.Stderr == nil {
		cmd.Stderr = log
	}
	dieWithTest(cmd)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = cmd.Wait() // ProcessState has the outcome
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.Kill()
		if log := p.Log(); t.Failed() || strings.Contains(log, "DATA RACE") {
			t.Errorf("the log of %q ends:\n%s", cmd.Args, log[max(0, len(log)-1500):])
		}
	})
	return p
}

// Log returns the output so far.
func (p *Process) Log() string {
	text, err := os.ReadFile(p.logFile)
	if err != nil {
		p.t.Error(err)
	}
	return string(text)
}

// Logged waits for a pattern in the log, and returns its last group.
func (p *Process) Logged(pattern string) string {
	p.t.Helper()
	var match []string
	Eventually(p.t, func() error {
		exited := p.Exited()
		match = regexp.MustCompile(pattern).FindStringSubmatch(p.Log())
		if match != nil {
			return nil
		}
		if exited {
			p.t.Fatalf("the process exited without logging %q", pattern)
		}
		return fmt.Errorf("the process did not log %q", pattern)
	})
	return match[len(match)-1]
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Kill ends the process as kill -9 does, and waits for that.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // it may have exited
	<-p.exited
}

// Signal sends a signal, or skips the test on a system that has none.
func (p *Process) Signal(signal os.Signal) {
	p.t.Helper()
	if err := p.cmd.Process.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
		p.t.Skipf("needs the signal %q: %v", signal, err)
	}
}

// Wait requires that the process exits with 0.
func (p *Process) Wait() {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(Patience):
		p.t.Fatal("the process did not stop")
	}
	if !p.cmd.ProcessState.Success() {
		p.t.Fatalf("the process ended with %v", p.cmd.ProcessState)
	}
}
