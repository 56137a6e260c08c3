//go:build unix

package child_test

import (
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/proofkit/proofkit/internal/child"
)

func start(t *testing.T, name string, args ...string) *child.Process {
	t.Helper()
	p, err := child.Start(exec.CommandContext(t.Context(), name, args...))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Release)
	return p
}

func TestExitCode(t *testing.T) {
	if code := start(t, "sh", "-c", "exit 7").Wait(); code != 7 {
		t.Errorf("the exit code is %d, want 7", code)
	}
}

func TestSignalIsRelayed(t *testing.T) {
	p := start(t, "sleep", "60")
	if err := syscall.Kill(os.Getpid(), syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	if code := p.Wait(); code != 128+int(syscall.SIGTERM) {
		t.Errorf("the exit code is %d, want that of SIGTERM", code)
	}
}

func TestStartFailure(t *testing.T) {
	for path, want := range map[string]int{"no-such-program": 127, "/no/such/program": 127, os.DevNull: 126} {
		_, err := child.Start(exec.CommandContext(t.Context(), path))
		if code := child.StartFailureCode(err); err == nil || code != want {
			t.Errorf("%s: error %v has the code %d, want %d", path, err, code, want)
		}
	}
}
