package interop

import (
	"crypto/x509"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/proofkit/proofkit/internal/keytext"
	"github.com/proofkit/proofkit/internal/web"
	"github.com/proofkit/proofkit/rekor"
	"github.com/proofkit/proofkit/trust"
	"github.com/proofkit/proofkit/tsa"
)

// Every port is free in a new namespace.
const (
	authorityURL = "http://127.0.0.1:3000/api/v1/timestamp"
	logURL       = "http://127.0.0.1:3001"
	patience     = 2 * time.Minute
)

var programs = []string{"timestamp-server", "trillian_log_server", "trillian_log_signer", "rekor-server"}

// startServers starts the four programs, and returns the trust in their new keys.
func startServers(t *testing.T, dsn string) trust.Trust {
	// The authority comes first: it exits if the metrics port is taken, and Rekor does not.
	start(t, "2112", "timestamp-server", "serve", "--timestamp-signer", "memory", "--disable-ntp-monitoring", "--host",
		"127.0.0.1", "--port", "3000")
	storage := []string{"-storage_system", "postgresql", "-quota_system", "noop", "-postgresql_uri", dsn,
		"-http_endpoint="}
	start(t, "8090", "trillian_log_server", append(storage, "-rpc_endpoint", "127.0.0.1:8090")...)
	start(t, "8091", "trillian_log_signer",
		append(storage, "-rpc_endpoint", "127.0.0.1:8091", "-force_master", "-sequencer_interval", "50ms")...)
	start(t, "3001", "rekor-server", "serve", "--rekor_server.signer", "memory", "--enable_retrieve_api=false",
		"--rekor_server.address", "127.0.0.1", "--port", "3001", "--rekor_server.hostname", "rekor.test",
		"--trillian_log_server.address", "127.0.0.1", "--trillian_log_server.port", "8090")

	var chain keytext.Certificates
	var key keytext.PublicKey
	if err := chain.UnmarshalText(get(t, authorityURL+"/certchain")); err != nil {
		t.Fatal(err)
	}
	if err := key.UnmarshalText(get(t, logURL+"/api/v1/log/publicKey")); err != nil {
		t.Fatal(err)
	}
	last := len(chain) - 1
	return trust.Trust{
		Authorities: []tsa.Authority{{Name: "timestamp-server", Roots: []*x509.Certificate{chain[last]},
			Certificates: chain[:last]}},
		Logs: []rekor.Log{{URL: logURL, Key: key.Key}},
	}
}

// start runs a program until the test ends, and returns once it listens on port.
func start(t *testing.T, port, program string, args ...string) {
	dir := t.TempDir()
	log := must(os.Create(filepath.Join(dir, "log")))
	defer log.Close()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, []string{"HOME=" + dir, "TMPDIR=" + dir}, log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan *os.ProcessState, 1)
	go func() {
		_ = cmd.Wait() // it is killed when the test ends
		exited <- cmd.ProcessState
	}()
	t.Cleanup(func() {
		<-exited
		text := must(os.ReadFile(log.Name()))
		if t.Failed() {
			t.Logf("the log of %s ends:\n%s", program, text[max(0, len(text)-1500):])
		}
	})
	for deadline := time.Now().Add(patience); len(exited) == 0 &&
		time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if conn, err := net.Dial("tcp", "127.0.0.1:"+port); err == nil {
			conn.Close()
			return
		}
	}
	t.Fatalf("%s did not come to listen on port %s", program, port)
}

// get tries until the server is ready.
func get(t *testing.T, url string) []byte {
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		answer, err := web.Do(t.Context(), nil, web.Request{URL: url, Header: map[string][]string{"Accept": {"*/*"}}})
		if err == nil {
			return answer.Body
		}
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}
