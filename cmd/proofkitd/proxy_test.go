package main

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/sqlstore/sqltest"
)

func TestWrongFlagsCreateNothing(t *testing.T) {
	t.Parallel()
	const password = "hunter2"
	parent, upstream := t.TempDir(), echo(t)
	state, taken := filepath.Join(parent, "state"), strings.TrimPrefix(upstream, "http://")
	dev := func(more ...string) []string {
		return withFlag(devArgs(state, upstream, "--listen", ":0"), more...)
	}
	for _, c := range []struct {
		want string
		args []string
	}{
		{"--upstream is required", []string{"proxy", "--dev", "--state", state}},
		{"--state is required", []string{"proxy", "--dev", "--upstream", upstream}},
		{"unknown flag", dev("--bach-size", "1")},
		{"no arguments", dev("password=" + password)},
		{"--upstream", dev("--upstream", "127.0.0.1:9000")},
		{"user info", dev("--upstream", "http://me:"+password+"@"+taken)},
		{"two upstreams have no prefix", append(devArgs(state, upstream), "--upstream", upstream)},
		{"two upstreams have the prefix /a",
			append(devArgs(state, upstream), "--upstream", "/a="+upstream, "--upstream", "/a="+upstream)},
		{"--batch-size", dev("--batch-size", "0")},
		{"--batch-age", dev("--batch-age", "10")},
		{"--batch-age", dev("--batch-age", "0")},
		{"--batch-gap", dev("--batch-gap", "-1ns")},
		{"--owner-header", dev("--owner-header", "Authorization: Bearer "+password)},
		{"takes no --tsa", dev("--tsa", upstream)},
		{"--listen is not an address", dev("--listen", upstream)},
		{"--listen is not an address", dev("--listen", "")},
		{"--proofs-listen", dev("--proofs-listen", taken)},
		{"--trust", []string{"proxy", "--state", state, "--upstream", upstream, "--trust", state}},
		{"--db", dev("--db", ":memory:")},
		{"--db", dev("--db", "mysql://me:"+password+"@127.0.0.1/x")},
		{"--db", dev("--db", "me:"+password+"@127.0.0.1/x")},
		{"--db", dev("--db", "postgres://me:"+password+"%zz@127.0.0.1/x")},
		{"--db", dev("--db", "postgres://127.0.0.1:1/"+password+"@127.0.0.1/x")},
		{"--db", dev("--db", "host=127.0.0.1 password='"+password)},
		{"--state or --db", []string{"export"}},
		{"there is no store", []string{"export", "--state", state}},
		{"there is no store", []string{"export", "--state", parent}},
		{"there is no store", []string{"retire", "--db", state, "key-1"}},
		{"name one key", []string{"retire", "--state", state}},
		{"--keys is required", []string{"registry"}},
		{"add-key", []string{"registry", "--keys", state}},
		{"--account", []string{"registry", "add-key", "--keys", state}},
	} {
		message := refuses(t, c.want, c.args...)
		if strings.Contains(message, password) || strings.Count(message, "\n") != 1 {
			t.Errorf("%q says %q", c.args, message)
		}
		if left := must(os.ReadDir(parent)); len(left) > 0 {
			t.Fatalf("%q left %v", c.args, left)
		}
	}
	// The upstream is no PostgreSQL server.
	message := refuses(t, "PostgreSQL", dev("--db", "postgres://me:"+password+"@"+taken+"/x?connect_timeout=1")...)
	if strings.Contains(message, password) || strings.Contains(message, `\n`) {
		t.Errorf("a failure to connect says %q", message)
	}
}

func TestExportLeavesAnUnusedDatabaseEmpty(t *testing.T) {
	t.Parallel()
	db := sqltest.Postgres(t)
	refuses(t, "has not been set up", "export", "--db", db.DSN)
	refuses(t, "has not been set up", "retire", "--db", db.DSN, "key-1")
	var tables int
	ok(t, db.Open(t).QueryRow(`SELECT count(*) FROM pg_tables WHERE schemaname = 'public'`).Scan(&tables))
	if tables != 0 {
		t.Errorf("the database has %d tables", tables)
	}
}

func TestExportByID(t *testing.T) {
	t.Parallel()
	state := newState(t)
	s := start(t, devArgs(state, echo(t))...)
	first, _, third := s.call(), s.call(), s.call()
	stdout, stderr, code := run(t, "export", "--state", state, third.proofID, "prf_none", first.proofID)
	if want := fmt.Sprintf("%s\n%s\n", s.proof(third.proofID), s.proof(first.proofID)); stdout != want {
		t.Errorf("got\n%swant\n%s", stdout, want)
	}
	if code != 2 || !strings.Contains(stderr, `"prf_none" was not found`) {
		t.Errorf("exit %d: %s", code, stderr)
	}
}

func TestProofsListenAndKeptBodies(t *testing.T) {
	t.Parallel()
	state, bodies := newState(t), filepath.Join(t.TempDir(), "bodies")
	s := start(t, devArgs(state, echo(t), "--proofs-listen", "0", "--keep-bodies", bodies, "--batch-age", "50ms")...)
	public := *s
	public.url = "http://" + s.Logged(`service=proofs address=(\S+)\n`)
	if !strings.HasPrefix(s.url, "http://127.0.0.1:") || !strings.HasPrefix(public.url, "http://127.0.0.1:") {
		t.Errorf("a port alone is bound on %s and %s", s.url, public.url)
	}
	call := s.call()
	public.anchored(state, call)
	public.expect(http.StatusNotFound, "/v1/rates", []byte(`{}`))
	if r := s.expect(http.StatusOK, "/v1/pubkey", nil); r.proofID == "" {
		t.Errorf("the proxy answered a route that was moved: %s", r.body)
	}
	_, err := verifier(t, state).Verify(t.Context(), proofkit.Input{
		Document: []byte(succeeds(t, "export", "--owner", "--state", state, call.proofID)),
		Request:  read(bodies, call.proofID+".request"), Response: read(bodies, call.proofID+".response"),
	})
	ok(t, err)

	builtIn := must(proofkit.NewVerifier(proofkit.Options{Offline: true}))
	if _, err := builtIn.Verify(t.Context(), proofkit.Input{Document: public.proof(call.proofID)}); err == nil {
		t.Error("a proof from --dev verifies under the built-in trust")
	}
}

func TestNoSecretLeaks(t *testing.T) {
	t.Parallel()
	const key, marker = "sk-confidential-key", "confidential"
	state := newState(t)
	s := start(t, devArgs(state, echo(t), "--owner-header", "Authorization", "--batch-size", "1", "--verbose")...)
	header := []string{"Authorization", "Bearer " + key, "Cookie", "confidential=cookie"}
	call := s.expect(http.StatusOK, "/v1/rates?token=confidential", []byte(`{"prompt": "confidential"}`), header...)
	s.expect(http.StatusNotImplemented, "/?token=confidential", nil, append(header, "Upgrade", "confidential")...)
	s.anchored(state, call)
	full := "/v1/proof/" + call.proofID + "/full"
	s.expect(http.StatusUnauthorized, full, nil)
	s.expect(http.StatusForbidden, full, nil, "Authorization", "Bearer confidential")
	var owner struct {
		Nonces map[string]string `json:"commitment_nonces"`
		Data   struct {
			TransactionID string `json:"transaction_id"`
		} `json:"chain_data"`
	}
	ok(t, jsonio.Read(s.expect(http.StatusOK, full, nil, header...).body, &owner))

	// The store holds the owner's secrets, but nothing of the call and no private key.
	neverStored := []string{marker}
	for _, name := range keyFiles {
		neverStored = append(neverStored, strings.Split(string(read(state, name)), "\n")[1])
	}
	neverShown := append([]string{digest.Sum([]byte(key)).String(), owner.Data.TransactionID}, neverStored...)
	for _, field := range []string{"request_hash", "response_hash", "buyer_fingerprint", "transaction_id", "seller"} {
		neverShown = append(neverShown, owner.Nonces[field]) // an empty one is found everywhere
	}
	absent := func(where, text string, secrets []string) {
		for _, secret := range secrets {
			if strings.Contains(text, secret) {
				t.Errorf("%s has %q", where, secret)
			}
		}
	}
	absent("the public view", string(s.proof(call.proofID)), neverShown)
	absent("the export", succeeds(t, "export", "--state", state), neverShown)
	absent("the trust file", string(read(state, trustFile)), neverShown)
	s.Logged(call.proofID)
	s.Kill()
	absent("the log", s.Log(), neverShown)
	stored := string(read(state, storeFile)) + string(read(state, storeFile+"-wal"))
	absent("the store", stored, neverStored)
	if !strings.Contains(stored, call.proofID) {
		t.Error("the files that were searched do not hold the proof")
	}
}

func TestACompressedBombIsRefused(t *testing.T) {
	t.Parallel()
	var member bytes.Buffer
	zip := gzip.NewWriter(&member)
	must(zip.Write(make([]byte, 8<<20)))
	ok(t, zip.Close())
	bomb := bytes.Repeat(member.Bytes(), 1024) // 8 GiB
	s := start(t, devArgs(newState(t), serveHTTP(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if r.URL.Path == "/bomb" {
			w.Header().Set("Content-Encoding", "gzip")
			_, _ = w.Write(bomb)
		}
	}))...)

	// The refusal comes long before the end of the body, which is never sent.
	conn := dial(t, s.url,
		fmt.Sprintf("POST / HTTP/1.1\r\nHost: a\r\nContent-Encoding: gzip\r\nContent-Length: %d\r\n\r\n", len(bomb)))
	go func() { _, _ = conn.Write(bomb[:len(bomb)/16]) }()
	status := make([]byte, len("HTTP/1.1 413"))
	if _, err := io.ReadFull(conn, status); err != nil || string(status) != "HTTP/1.1 413" {
		t.Errorf("an upload got %q (%v)", status, err)
	}
	if r, _ := send(s.url+"/bomb", nil, "Accept-Encoding", "gzip"); len(r.body) > len(bomb)/16 {
		t.Errorf("%d of the %d bytes of a download passed", len(r.body), len(bomb))
	}
	s.call()
}

func dial(t *testing.T, url, text string) net.Conn {
	conn := must(net.Dial("tcp", strings.TrimPrefix(url, "http://")))
	t.Cleanup(func() { conn.Close() })
	ok(t, conn.SetDeadline(time.Now().Add(patience)))
	must(io.WriteString(conn, text))
	return conn
}

func TestSlowClientsAreDroppedAndLongStreamsAreNot(t *testing.T) {
	t.Parallel()
	release, state := make(chan struct{}), newState(t)
	proxy := start(t, devArgs(state, streamer(t, release), "--proofs-listen", ":0")...)
	proofs := "http://" + proxy.Logged(`service=proofs address=(\S+)\n`)
	keys := filepath.Join(t.TempDir(), "keys.json")
	key := addKey(t, keys, "lab")
	registry := start(t, "registry", "--keys", keys)
	rest := openStream(t, proxy)

	const head = "POST /v1/registry/certificates HTTP/1.1\r\nHost: a\r\n"
	const body = "Content-Length: 100000\r\n\r\n"
	var clients sync.WaitGroup
	for name, conn := range map[string]net.Conn{
		"a header to the proxy":    dial(t, proxy.url, head+"X-Slow: "),
		"a header to the proofs":   dial(t, proofs, head+"X-Slow: "),
		"a header to the registry": dial(t, registry.url, head+"X-Slow: "),
		"a body to the proofs":     dial(t, proofs, head+body),
		"a body to the registry":   dial(t, registry.url, head+"Authorization: Bearer "+key+"\r\n"+body),
		"a body with no key":       dial(t, registry.url, head+body),
	} {
		go func() {
			for _, err := conn.Write([]byte("a")); err == nil; _, err = conn.Write([]byte("a")) {
				time.Sleep(250 * time.Millisecond)
			}
		}()
		clients.Go(func() {
			if _, err := io.Copy(io.Discard, conn); os.IsTimeout(err) {
				t.Errorf("a client that drips %s is never dropped", name)
			}
		})
	}
	registry.expect(http.StatusOK, "/healthz", nil)
	clients.Wait()

	close(release)
	call, err := rest()
	ok(t, err)
	proxy.stop()
	audit(t, state, []reply{call})
}
