//go:build linux && !race

package systemtest

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/proofkit/proofkit/internal/proctest"
	"github.com/proofkit/proofkit/internal/testenv"
)

// The paths of the programs under test.
var proofkit, proofkitd string

func TestMain(m *testing.M) {
	// The tests spend much of their time waiting for a lease or a timeout.
	if err := flag.Set("test.parallel", "4"); err != nil {
		panic(err)
	}
	dir, err := os.MkdirTemp("", "proofkit-system-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	proofkit = filepath.Join(dir, "proofkit")
	proofkitd = filepath.Join(dir, "proofkitd")
	m.Run()
}

var build = sync.OnceValue(func() error {
	return errors.Join(
		proctest.Build(testenv.Root(), "proofkit", proofkit),
		proctest.Build(testenv.Root(), "proofkitd", proofkitd))
})

// begin starts every test.
func begin(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("takes too long for -short")
	}
	t.Parallel()
	ok(t, build())
}

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// run requires that a program exits with 0, and returns its standard output.
func run(t testing.TB, program string, args ...string) []byte {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), proctest.Patience)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("%q: %v\n%.3000s\n%.3000s", cmd.Args, err, stdout, &stderr)
	}
	return stdout
}

// A replica is a proxy that keeps its directories across restarts.
type replica struct {
	*proctest.Process

	t             *testing.T
	upstream      string
	state, bodies string
	db            string   // empty for the state directory's own
	flags         []string // further ones
	shell         string   // if not empty, a script that starts the proxy with exec "$@"
	address       atomic.Pointer[string]
}

// newReplica returns a proxy in front of tr's upstream. Its fields may change until it starts.
func (tr *traffic) newReplica(db string) *replica {
	dir := tr.t.TempDir()
	r := &replica{
		t: tr.t, upstream: tr.upstream.URL, db: db,
		state: filepath.Join(dir, "state"), bodies: filepath.Join(dir, "bodies"),
	}
	tr.replicas = append(tr.replicas, r)
	return r
}

// onStore returns args with the flags that name the replica's store.
func (r *replica) onStore(args ...string) []string {
	args = append(args, "--state", r.state)
	if r.db != "" {
		args = append(args, "--db", r.db)
	}
	return args
}

func (r *replica) trustFile() string { return filepath.Join(r.state, "trust.json") }

func (r *replica) command() *exec.Cmd {
	args := append(r.onStore("proxy", "--dev", "--listen", ":0", "--upstream", r.upstream,
		"--keep-bodies", r.bodies, "--batch-size", "25", "--batch-age", "1s"), r.flags...)
	if r.shell != "" {
		return exec.Command("sh", append([]string{"-c", r.shell, "sh", proofkitd}, args...)...)
	}
	return exec.Command(proofkitd, args...)
}

const listening = `msg=listening \S+ address=(\S+)\n`

// start returns once the proxy listens.
func (r *replica) start() *replica {
	r.t.Helper()
	r.Process = proctest.Start(r.t, r.command())
	r.address.Store(new(r.Logged(listening)))
	return r
}

// kill is kill -9. Callers stay away until the next start, since another test may get the port.
func (r *replica) kill() {
	r.address.Store(nil)
	r.Kill()
}

// stop requires a clean exit after SIGTERM.
func (r *replica) stop() {
	r.t.Helper()
	r.address.Store(nil)
	r.Signal(syscall.SIGTERM)
	r.Wait()
}

// awaitHealth waits until /healthz answers with a status.
func (r *replica) awaitHealth(status int) {
	r.t.Helper()
	proctest.Eventually(r.t, func() error { return get("http://"+*r.address.Load()+"/healthz", status) })
}

func get(url string, status int) error {
	response, err := (&http.Client{Timeout: proctest.Patience}).Get(url)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != status {
		return fmt.Errorf("%s answers %d, want %d", url, response.StatusCode, status)
	}
	return nil
}
