//go:build unix

package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/heldrun"
	"github.com/proofkit/proofkit/proof/issue"
	"github.com/proofkit/proofkit/proof/issue/statedir"
)

const (
	mcpPing = `{"jsonrpc":"2.0","id":1,"method":"ping"}`
	mcpPong = `{"jsonrpc":"2.0","id":1,"result":{}}`
	// answerPing is a shell's way to answer one request.
	answerPing = `read line; echo '` + mcpPong + `'; `
)

// An mcpClient is the test's side of a running "proofkitd mcp".
type mcpClient struct {
	t      *testing.T
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	stdout io.ReadCloser
	lines  *bufio.Scanner
	stderr bytes.Buffer
}

// startMCP runs a shell script as the server, with no environment but PATH and env.
func startMCP(t *testing.T, env []string, script string, flags ...string) *mcpClient {
	t.Helper()
	ok(t, build())
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	args := append(append([]string{"mcp", "--dev"}, flags...), "--", "sh", "-c", script)
	c := &mcpClient{t: t, cmd: exec.CommandContext(ctx, binary, args...)}
	c.cmd.Env = append([]string{"PATH=" + os.Getenv("PATH")}, env...)
	c.cmd.Stderr = &c.stderr
	c.stdin = must(c.cmd.StdinPipe())
	c.stdout = must(c.cmd.StdoutPipe())
	c.lines = bufio.NewScanner(c.stdout)
	ok(t, c.cmd.Start())
	return c
}

// call sends a request, and checks that the next line has want in it.
func (c *mcpClient) call(want string) {
	c.t.Helper()
	must(fmt.Fprintln(c.stdin, mcpPing))
	if !c.lines.Scan() || !strings.Contains(c.lines.Text(), want) {
		c.t.Fatalf("read %q, want %q", c.lines.Text(), want)
	}
}

func (c *mcpClient) exits(want int) {
	c.t.Helper()
	if c.lines.Scan() {
		c.t.Errorf("standard output also has %q", c.lines.Text())
	}
	_ = c.cmd.Wait()
	if code := c.cmd.ProcessState.ExitCode(); code != want {
		c.t.Fatalf("exit %d, want %d: %s", code, want, &c.stderr)
	}
}

// wantRuns checks each run of a state's verified run file, as "name steps ended".
func wantRuns(t *testing.T, state string, want ...string) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "run.zip")
	succeeds(t, "runs", "export", "--state", state, "-o", file)
	var got []string
	for _, r := range verifyRunFile(t, state, file, check.VerdictVerified).Runs {
		got = append(got, fmt.Sprintln(r.Name, r.Steps, r.Ended))
	}
	if strings.Join(got, "") != strings.Join(want, "\n")+"\n" {
		t.Errorf("the runs are %q, want %q", got, want)
	}
}

func TestMCPPassesOnTheExitCodeAndKeepsNoSecret(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	env := []string{"HOME=" + home, "TOKEN=hunter2", "PROOFKIT_KEY_PASSWORD=not for the server"}
	c := startMCP(t, env, answerPing+`echo "$TOKEN$PROOFKIT_KEY_PASSWORD" >&2; exit 3 # hunter2`)
	c.call(mcpPong)
	c.exits(3)
	if got := c.stderr.String(); got != "hunter2\n" {
		t.Errorf("standard error has %q", got)
	}
	var state string
	ok(t, filepath.WalkDir(home, func(path string, entry fs.DirEntry, err error) error {
		if filepath.Base(path) == "dev-state" {
			state = path
		}
		if err == nil && !entry.IsDir() && bytes.Contains(must(os.ReadFile(path)), []byte("hunter2")) {
			t.Errorf("%s holds the secret", path)
		}
		return err
	}))
	wantRuns(t, state, "sh 1 asked")
}

func TestMCPEndsItsRunHoweverTheSessionEnds(t *testing.T) {
	t.Parallel()
	const ready = "read line; echo ready; "
	closeStdin := func(c *mcpClient) { c.stdin.Close() }
	signal := func(s os.Signal) func(*mcpClient) { return func(c *mcpClient) { ok(c.t, c.cmd.Process.Signal(s)) } }
	for name, test := range map[string]struct {
		script string
		stop   func(*mcpClient)
		code   int
	}{
		"input closes":           {ready + "read line; exit 0", closeStdin, 0},
		"SIGTERM":                {ready + "read line", signal(syscall.SIGTERM), 143},
		"SIGINT":                 {"trap 'exit 9' INT; " + ready + "while :; do sleep 0.05; done", signal(os.Interrupt), 9},
		"SIGTERM is ignored":     {"trap '' TERM; " + ready + "read line; exit 4", signal(syscall.SIGTERM), 4},
		"a child keeps the pipe": {"exec 3<&0; " + ready + "cat <&3 & exit 5", func(*mcpClient) {}, 5},
		"the client is gone": {
			"trap '' PIPE; " + ready + "while echo more; do sleep 0.05; done; exit 6",
			func(c *mcpClient) {
				c.stdout.Close()
				c.lines = bufio.NewScanner(c.stdout)
			}, 6,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			state := newState(t)
			c := startMCP(t, nil, test.script, "--state", state, "--server-name", "slow")
			c.call("ready")
			test.stop(c)
			c.exits(test.code)
			succeeds(t, "runs", "end", "--state", state, "slow") // on a loaded machine, the witnesses may be left to do
			wantRuns(t, state, "slow 1 asked")
		})
	}
}

func TestMCPThatIsKilledIsFinishedByTheNext(t *testing.T) {
	t.Parallel()
	state := newState(t)
	c := startMCP(t, nil, "read line; echo ready; read line", "--state", state)
	c.call("ready")
	ok(t, c.cmd.Process.Kill())
	c.exits(-1)
	startMCP(t, nil, "exit 0", "--state", state).exits(0)
	wantRuns(t, state, "sh 1 interrupted")
}

func TestMCPServersShareANamedRun(t *testing.T) {
	t.Parallel()
	state := newState(t)
	var clients []*mcpClient
	for range 3 {
		clients = append(clients, startMCP(t, nil, answerPing+"read line; exit 0", "--state", state, "--run", "team"))
	}
	for _, c := range clients {
		c.call(mcpPong)
	}
	for _, c := range clients {
		c.stdin.Close()
		c.exits(0)
	}
	wantRuns(t, state, "team 3 stopped")
}

// This test is not parallel, since every process that the tests start would find its run.
func TestMCPJoinsTheRunAboveIt(t *testing.T) {
	state := newState(t)
	issuer := must(statedir.Start(t.Context(), statedir.Options{
		Location: statedir.Location{Dir: state}, Dev: true, Shared: true, Issuer: issue.Options{BatchGap: issue.NoGap},
	}))
	defer issuer.Close(t.Context())
	outer := must(issuer.BeginRun(t.Context(), "outer"))
	held := heldrun.Run{Dir: state, ID: outer.ID()}
	session := func(want string, env []string, flags ...string) *mcpClient {
		c := startMCP(t, env, answerPing+"exit 0", flags...)
		c.call(want)
		c.stdin.Close()
		return c
	}

	session(mcpPong, held.Environ()).exits(0)
	defer must(held.Announce(t.Context()))()
	session(mcpPong, nil).exits(0)
	session(mcpPong, nil, "--state", state+"/.").exits(0)

	elsewhere := newState(t)
	c := session(mcpPong, nil, "--state", elsewhere)
	c.exits(0)
	if !strings.Contains(c.stderr.String(), "another state directory") {
		t.Errorf("no warning: %s", &c.stderr)
	}
	wantRuns(t, elsewhere, "sh 1 asked")

	ok(t, outer.End(t.Context()))
	c = startMCP(t, nil, "cat")
	c.call(`"proofkit":"run_ended"`)
	c.stdin.Close()
	c.exits(0)
	wantRuns(t, state, "outer 3 asked")
}

func TestMCPRefusesWrongCalls(t *testing.T) {
	t.Parallel()
	state := newState(t)
	refuses(t, "name the server's command", "mcp", "--dev", "--state", state)
	refuses(t, "control character", "mcp", "--dev", "--state", state, "--run", "a\nb", "--", "cat")
	stdout, stderr, code := run(t, "mcp", "--dev", "--state", state, "--", "server --token hunter2")
	if code != 127 || stdout != "" || !strings.Contains(stderr, "not found") || strings.Contains(stderr, "hunter2") {
		t.Errorf("exit %d: %s%s", code, stdout, stderr)
	}
	unused := heldrun.Run{Dir: state, ID: strings.Repeat("0", 32)}
	startMCP(t, unused.Environ(), "exit 0").exits(2)
	if _, err := os.Stat(state); err == nil {
		t.Error("a wrong call left a state directory")
	}
}

func TestMCPLogsTheTraceOfAnUnansweredCall(t *testing.T) {
	t.Parallel()
	const traceID = "4bf92f3577b34da6a3ce929d0e0e4736"
	c := startMCP(t, nil, "read line", "--state", newState(t))
	must(fmt.Fprintln(c.stdin, `{"jsonrpc":"2.0","id":1,"method":"tools/call",`+
		`"params":{"_meta":{"traceparent":"00-`+traceID+`-00f067aa0ba902b7-01"},"name":"a"}}`))
	c.exits(0)
	log := c.stderr.String()
	if !strings.Contains(log, "proof_id=prf_") || !strings.Contains(log, "target=stdio:sh trace_id="+traceID) {
		t.Errorf("the log is %s", log)
	}
}
