package sqltest

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/proofkit/proofkit/internal/proctest"
	"github.com/proofkit/proofkit/internal/testenv"
)

// A Server is a PostgreSQL server of one test's own, which the test may pause and restart.
type Server struct {
	Database

	t       testing.TB
	dir     string
	port    string
	account *syscall.Credential // nil unless the test runs as root, which PostgreSQL refuses
	process *proctest.Process
}

// StartServer starts an empty server on loopback. Like every test on PostgreSQL,
// it needs PROOFKIT_TEST_POSTGRES to be set.
func StartServer(t testing.TB) *Server {
	t.Helper()
	sharedServer(t)
	// Another account cannot enter t.TempDir.
	dir, err := os.MkdirTemp("", "proofkit-postgres-")
	check(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	s := &Server{t: t, dir: dir, port: freePort(t)}
	s.Database = onPort(s.port)
	if os.Geteuid() == 0 {
		account, err := user.Lookup("postgres")
		if err != nil {
			testenv.Missing(t, "the account postgres")
		}
		uid, _ := strconv.Atoi(account.Uid) // both are numbers on Linux
		gid, _ := strconv.Atoi(account.Gid)
		s.account = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
		check(t, os.Chown(dir, uid, gid))
	}
	s.run("initdb", "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync").Wait()
	s.Start()
	return s
}

func onPort(port string) Database {
	return Database{"pgx", "postgres://postgres@127.0.0.1:" + port + "/postgres"}
}

func freePort(t testing.TB) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	_, port, err := net.SplitHostPort(listener.Addr().String())
	check(t, err)
	return port
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// run starts a program from where Debian puts it, or else from PATH.
func (s *Server) run(program string, args ...string) *proctest.Process {
	s.t.Helper()
	for _, pattern := range []string{"/usr/lib/postgresql/*/bin/", "/usr/sbin/"} {
		if found, _ := filepath.Glob(pattern + program); found != nil {
			program = found[len(found)-1]
		}
	}
	cmd := exec.Command(testenv.Program(s.t, program), args...)
	cmd.Dir = s.dir
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.account}
	return proctest.Start(s.t, cmd)
}

// Start starts a server that was stopped, and returns once it takes connections.
func (s *Server) Start() {
	s.t.Helper()
	// Only the server ever crashes here, not the machine, so nothing needs to reach the disk.
	s.process = s.run("postgres", "-D", "data", "-p", s.port, "-h", "127.0.0.1", "-k", "",
		"-c", "fsync=off", "-c", "shared_buffers=16MB")
	s.t.Cleanup(s.Crash) // which, unlike a kill, frees its shared memory
	s.process.Logged("ready to accept connections")
}

// Stop shuts the server down as "pg_ctl stop" does.
func (s *Server) Stop() { s.end(syscall.SIGINT) }

// Crash ends the server with no word to its clients, so that its next start has to recover.
func (s *Server) Crash() { s.end(syscall.SIGQUIT) }

func (s *Server) end(signal syscall.Signal) {
	s.t.Helper()
	s.process.Signal(signal)
	s.process.Wait()
}

// Pause freezes the server, whose connections stay open, until resume is called.
func (s *Server) Pause() (resume func()) { return s.process.Pause() }

// Pooled starts PgBouncer in transaction mode, and returns the database as reached through it.
func (s *Server) Pooled() Database {
	s.t.Helper()
	port := freePort(s.t)
	// With round robin, a client's next transaction is nearly always on another session.
	config := fmt.Sprintf(`[databases]
postgres = host=127.0.0.1 port=%s user=postgres
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 4
server_round_robin = 1
`, s.port, port)
	check(s.t, os.WriteFile(filepath.Join(s.dir, "pgbouncer.ini"), []byte(config), 0o644))
	s.run("pgbouncer", "pgbouncer.ini").Logged("process up")
	return onPort(port)
}
