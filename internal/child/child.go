// Package child runs a program in place of this one: signals to this process
// reach it, and its exit code is there to be passed on.
package child

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"
)

// The exit codes of a shell.
const (
	exitCannotRun  = 126
	exitNotFound   = 127
	exitSignalBase = 128
)

// A Process is a program that has started.
type Process struct {
	signals chan os.Signal
	done    chan struct{}
	code    int
}

// Start starts cmd, and relays signals to it from then on. They no longer end
// this process, also after cmd has exited, until [Process.Release] is called.
// On Linux, cmd is killed if this process is.
func Start(cmd *exec.Cmd) (*Process, error) {
	p := &Process{signals: make(chan os.Signal, 8), done: make(chan struct{})}
	for _, s := range relayedSignals() {
		if !signal.Ignored(s) { // as under nohup, which the child then inherits
			signal.Notify(p.signals, s)
		}
	}
	dieWithParent(cmd)
	send := prepareRelay(cmd)
	started := make(chan error)
	go func() {
		runtime.LockOSThread() // to Linux, the parent is the thread that started the child
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // the state says how it ended
			p.code = exitCode(cmd.ProcessState)
			close(p.done)
		}
	}()
	if err := <-started; err != nil {
		p.Release()
		return nil, err
	}
	go p.relay(send)
	return p, nil
}

func (p *Process) relay(send func(os.Signal)) {
	for {
		select {
		case s := <-p.signals:
			send(s)
		case <-p.done:
			return
		}
	}
}

// Done is closed when the program has exited.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait returns the program's exit code, which is 128 plus the signal if one ended it.
func (p *Process) Wait() int {
	<-p.done
	return p.code
}

// Release stops catching signals.
func (p *Process) Release() { signal.Stop(p.signals) }

func exitCode(state *os.ProcessState) int {
	if state == nil {
		return exitCannotRun
	}
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return exitSignalBase + int(status.Signal())
	}
	return state.ExitCode()
}

// StartFailureCode returns the exit code that a shell has for an error from [Start].
func StartFailureCode(err error) int {
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return exitNotFound
	}
	return exitCannotRun
}
