package interop

import (
	"bytes"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sys/unix"

	"github.com/proofkit/proofkit/internal/testenv"
)

// insideVariable gives the isolated run of a test the DSN of its database.
const insideVariable = "PROOFKIT_TEST_ISOLATED_DSN"

// rerunIsolated runs the test again in a network namespace that has only
// loopback, because both of Sigstore's servers bind port 2112 on every
// interface and have no flag for it. The database is reached through a Unix socket.
func rerunIsolated(t *testing.T, dsn string) {
	cmd := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.v", "-test.timeout=5m", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), insideVariable+"="+bridge(t, dsn))
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	if os.Getuid() != 0 {
		cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}}
	}
	var out bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, &out
	if err := cmd.Start(); err != nil {
		testenv.Missing(t, "leave to make a network namespace: "+err.Error())
	}
	if err := cmd.Wait(); err != nil || !bytes.Contains(out.Bytes(), []byte("--- PASS: "+t.Name()+" ")) {
		t.Errorf("the isolated run did not pass: %v", err)
	}
	t.Log("\n", out.String())
}

// bridge returns a DSN that leads to the same database through a Unix socket.
func bridge(t *testing.T, dsn string) string {
	config := must(pgconn.ParseConfig(dsn))
	network, address := pgconn.NetworkAddress(config.Host, config.Port)
	dir := must(os.MkdirTemp("", "pg")) // the path of a socket must be short
	listener := must(net.Listen("unix", filepath.Join(dir, ".s.PGSQL.5432")))
	t.Cleanup(func() {
		listener.Close()
		os.RemoveAll(dir)
	})
	go func() {
		for inner, err := listener.Accept(); err == nil; inner, err = listener.Accept() {
			outer, err := net.Dial(network, address)
			if err != nil {
				inner.Close()
				continue
			}
			go relay(inner, outer)
			go relay(outer, inner)
		}
	}()
	bridged := url.URL{
		Scheme: "postgresql", User: url.UserPassword(config.User, config.Password), Path: "/" + config.Database,
		RawQuery: url.Values{"host": {dir}, "port": {"5432"}}.Encode(),
	}
	return bridged.String()
}

func relay(to, from net.Conn) {
	_, _ = io.Copy(to, from) // either end may hang up
	to.Close()
}

// raiseLoopback brings up the only interface of a new namespace.
func raiseLoopback(t *testing.T) {
	socket := must(unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0))
	defer unix.Close(socket)
	request := must(unix.NewIfreq("lo"))
	request.SetUint16(unix.IFF_UP)
	if err := unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request); err != nil {
		t.Fatal(err)
	}
	for _, address := range must(net.InterfaceAddrs()) {
		if !address.(*net.IPNet).IP.IsLoopback() {
			t.Fatalf("the namespace has the address %v", address)
		}
	}
}
