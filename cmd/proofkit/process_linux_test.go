package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/proofkit/proofkit/internal/testenv"
)

// offline returns the command, to be run among the fixture's files.
func (f *fixture) offline(t *testing.T, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, "proofkit", append(args, "--offline", "--trust", "trust.json")...)
	cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), "TERM=xterm", "NO_COLOR=")
	ok(t, f.write(cmd.Dir))
	return cmd
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func interrupt(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	ok(t, cmd.Process.Signal(os.Interrupt))
	err := cmd.Wait()
	if cmd.ProcessState.ExitCode() != 130 {
		t.Errorf("%v ended with %v", cmd.Args, err)
	}
}

func TestEachReportComesBeforeTheNextLineIsSent(t *testing.T) {
	f := newFixture(t)
	cmd := f.offline(t, "verify", "--json", "-")
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdin, reports := must(cmd.StdinPipe()), bufio.NewReader(must(cmd.StdoutPipe()))
	ok(t, cmd.Start())
	for _, step := range [][2]string{{"public.json", "verified"}, {"error.json", "malformed"}, {"pending.json", "waiting"}} {
		fmt.Fprintf(stdin, "%s\n", f.files[step[0]])
		if line, err := reports.ReadString('\n'); !strings.Contains(line, `"verdict":"`+step[1]) {
			t.Fatalf("%s: got %q, %v", step[0], line, err)
		}
	}
	interrupt(t, cmd)
	if !strings.Contains(stderr.String(), "3 documents") || !strings.HasSuffix(stderr.String(), "proofkit: interrupted\n") {
		t.Errorf("standard error has %q", stderr.String())
	}
}

func TestInterruptEndsABlockedReadAndLosesNothing(t *testing.T) {
	f := newFixture(t)
	for _, args := range [][]string{
		{"verify", "public.json", "--response", "pipe"},
		{"trust", "--issuer", "pipe"},
		{"bundle", "public.json", "pipe", "-o", "other.json"},
	} {
		cmd := f.offline(t, args...)
		ok(t, unix.Mkfifo(filepath.Join(cmd.Dir, "pipe"), 0o600))
		entries := len(must(os.ReadDir(cmd.Dir)))
		ok(t, cmd.Start())
		pipe := must(os.OpenFile(filepath.Join(cmd.Dir, "pipe"), os.O_WRONLY, 0)) // returns once the command reads
		interrupt(t, cmd)
		pipe.Close()
		if len(must(os.ReadDir(cmd.Dir))) != entries ||
			string(must(os.ReadFile(filepath.Join(cmd.Dir, "other.json")))) != string(f.files["other.json"]) {
			t.Errorf("%v left a draft, or changed its output file", args)
		}
	}
}

// terminal returns the two ends of a new pseudo-terminal.
func terminal(t *testing.T) (screen, tty *os.File) {
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		testenv.Missing(t, "a pseudo-terminal")
	}
	t.Cleanup(func() { screen.Close() })
	ok(t, unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
	number := must(unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN))
	return screen, must(os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0))
}

func TestColourOnATerminal(t *testing.T) {
	f := newFixture(t)
	for setting, want := range map[string]string{
		"NO_COLOR=":  "\x1b[32mVERIFIED\x1b[0m",
		"NO_COLOR=1": "VERIFIED",
		"TERM=dumb":  "VERIFIED",
	} {
		screen, tty := terminal(t)
		cmd := f.offline(t, "verify", "public.json")
		cmd.Stdout, cmd.Env = tty, append(cmd.Env, setting)
		ok(t, cmd.Start())
		tty.Close()
		shown, _ := io.ReadAll(screen) // a terminal ends with an error
		ok(t, cmd.Wait())
		if !strings.HasPrefix(string(shown), want) || want == "VERIFIED" && strings.Contains(string(shown), "\x1b") {
			t.Errorf("%s: got %q", setting, shown)
		}
	}
}

func TestProgressStaysUpWhileReportsGoElsewhere(t *testing.T) {
	f := newFixture(t)
	screen, tty := terminal(t)
	cmd := f.offline(t, "verify", "--json", "-")
	cmd.Stderr = tty
	stdin, reports := must(cmd.StdinPipe()), bufio.NewReader(must(cmd.StdoutPipe()))
	ok(t, cmd.Start())
	tty.Close()
	for _, pause := range []time.Duration{barInterval, 0} {
		fmt.Fprintf(stdin, "%s\n", f.files["public.json"])
		must(reports.ReadString('\n'))
		time.Sleep(pause)
	}
	ok(t, cmd.Process.Kill()) // so that the screen stays as it is
	_ = cmd.Wait()
	shown, _ := io.ReadAll(screen)
	if line := shown[strings.LastIndexByte(string(shown), '\r')+1:]; !strings.Contains(string(line), "checking") {
		t.Errorf("the screen has %q", shown)
	}
}

func TestOutputToStandardOutputByNameAppends(t *testing.T) {
	cmd := newFixture(t).offline(t, "bundle", "public.json", "-o", "stdout")
	path := filepath.Join(cmd.Dir, "log")
	ok(t, os.WriteFile(path, []byte("earlier\n"), 0o666))
	ok(t, os.Symlink("/proc/self/fd/1", filepath.Join(cmd.Dir, "stdout")))
	file := must(os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0))
	defer file.Close()
	cmd.Stdout = file
	ok(t, cmd.Run())
	if got := string(must(os.ReadFile(path))); !strings.HasPrefix(got, "earlier\n{") {
		t.Errorf("got %.40q", got)
	}
}

func TestFileNamesAreEscaped(t *testing.T) {
	f := newFixture(t)
	for _, args := range [][]string{
		{"verify", evil, evil + "gone"}, {"verify", "--json", evil}, {"bundle", evil + "gone"}, {"bundle", evil, "-o", evil},
		{"verify", evil, "--disclose", evil + "gone"}, {"trust", "--issuer", evil}, {"verify", "--" + evil},
	} {
		cmd := f.offline(t, args...)
		ok(t, os.WriteFile(filepath.Join(cmd.Dir, evil), f.files["public.json"], 0o666))
		out, _ := cmd.CombinedOutput()
		if text := string(out); !strings.Contains(text, `\nVERIFIED\r`) || isRaw(text) {
			t.Errorf("%q: got %q", args, out)
		}
	}
}
