//go:build unix

package main

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/proofkit/proofkit/internal/keyfile"
	"github.com/proofkit/proofkit/internal/kmstest"
	"github.com/proofkit/proofkit/internal/proctest"
	"github.com/proofkit/proofkit/internal/sqlstore/sqltest"
)

// kmsKeys are an issuer's two keys in the test KMS.
type kmsKeys struct{ signing, rekor *kmstest.Key }

func newKMSKeys(t *testing.T) kmsKeys {
	return kmsKeys{testKMS.NewKey(t, keyfile.Ed25519), testKMS.NewKey(t, keyfile.P256)}
}

func (k kmsKeys) flags(more ...string) []string {
	return append([]string{"--key", k.signing.Reference, "--rekor-key", k.rekor.Reference}, more...)
}

// wantKeys checks how many keys of each kind a state's trust file has, and how many of all are retired.
func wantKeys(t *testing.T, state string, each, retired int) {
	t.Helper()
	proctest.Eventually(t, func() error {
		h := history(t, state)
		gotRetired := strings.Count(string(must(h.PubkeyDocument())), `"retired_at": "`)
		if len(h.Keys) != each || len(h.RekorKeys) != each || gotRetired != retired {
			return fmt.Errorf("the history is %+v, want %d keys of each kind and %d retired", h, each, retired)
		}
		return nil
	})
}

func wantNoPrivateKeys(t *testing.T, state string) {
	t.Helper()
	if has(state, keyfile.Signing) || has(state, keyfile.Rekor) {
		t.Errorf("%s has a private key of its own", state)
	}
}

func TestReplicasShareKeysInAKMS(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, d sqltest.Database) {
		keys := newKMSKeys(t)
		flags := keys.flags("--db", d.DSN, "--batch-age", "50ms")
		state := newState(t)
		stays := start(t, devArgs(state, echo(t), flags...)...)
		var calls []reply
		for _, leave := range []func(*server){(*server).stop, (*server).Kill, (*server).stop} {
			fresh := newState(t)
			pod := start(t, devArgs(fresh, echo(t), flags...)...)
			calls = append(calls, pod.call())
			pod.anchored(state, calls[len(calls)-1])
			leave(pod)
			wantNoPrivateKeys(t, fresh)
			calls = append(calls, stays.call())
		}
		stays.stop()
		wantKeys(t, state, 1, 0)
		audit(t, state, calls, "--db", d.DSN)
	})
}

func TestAProxyFollowsKeysThatRotate(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, d sqltest.Database) {
		keys := newKMSKeys(t)
		state := newState(t)
		rotate := func() {
			keys.signing.Rotate()
			keys.rekor.Rotate()
		}
		upstream := serveHTTP(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/rotate" { // between the call's intent and its proof
				rotate()
			}
			sayHello(w, r)
		})
		args := devArgs(state, upstream, "--db", d.DSN, "--batch-age", "50ms")
		s := start(t, slices.Concat(args, keys.flags())...)
		calls := []reply{s.call(), s.expect(http.StatusOK, "/rotate", []byte("{}")), s.call()}
		s.stop()
		wantKeys(t, state, 2, 0)

		// A restart takes up the latest versions, under the names that the directory remembers.
		rotate()
		s = start(t, args...)
		calls = append(calls, s.call())
		s.stop()
		wantKeys(t, state, 3, 0)
		wantNoPrivateKeys(t, state)
		audit(t, state, calls, "--db", d.DSN)
	})
}

// becomes waits until /healthz has a status.
func (s *server) becomes(status int) {
	s.t.Helper()
	proctest.Eventually(s.t, func() error {
		if r, err := send(s.url+"/healthz", nil); err != nil || r.status != status {
			return fmt.Errorf("/healthz is %d (%w), want %d", r.status, err, status)
		}
		return nil
	})
}

func TestNoCallIsMadeWhileTheKMSIsDown(t *testing.T) {
	t.Parallel()
	keys := newKMSKeys(t)
	state := newState(t)
	api := newMockAPI(t, sayHello)
	s := start(t, devArgs(state, api.url, keys.flags()...)...)
	keys.signing.Set(kmstest.Down)
	s.becomes(http.StatusServiceUnavailable)
	s.expect(http.StatusServiceUnavailable, "/refused", []byte("{}"))
	keys.signing.Set(kmstest.Healthy)
	s.becomes(http.StatusOK)
	call := s.call()
	s.stop()
	audit(t, state, []reply{call})
	if seen := api.seen("/"); len(seen) != 1 {
		t.Errorf("the upstream got %q", seen)
	}
}

func TestRetiringAKeyThatIsNamed(t *testing.T) {
	t.Parallel()
	for how, flags := range map[string]func(kmsKeys) []string{
		"KMS":   func(k kmsKeys) []string { return k.flags() },
		"files": func(k kmsKeys) []string { return []string{"--key", k.signing.File, "--rekor-key", k.rekor.File} },
	} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			keys := newKMSKeys(t)
			state := newState(t)
			s := start(t, devArgs(state, echo(t), append(flags(keys), "--batch-age", "50ms")...)...)
			calls := []reply{s.call()}
			first := history(t, state)
			succeeds(t, "retire", "--state", state, first.Keys[0].ID)
			succeeds(t, "retire", "--state", state, first.RekorKeys[0].ID)
			s.expect(http.StatusServiceUnavailable, "/refused", []byte("{}"))
			s.Logged(`(rotate the key in its KMS)`)

			keys.signing.Rotate()
			keys.rekor.Rotate()
			calls = append(calls, s.call())
			s.stop()
			wantKeys(t, state, 2, 2)
			wantNoPrivateKeys(t, state)
			audit(t, state, calls)
		})
	}
}

func TestOneKeyIsNamedAndTheOtherIsTheDirectorys(t *testing.T) {
	t.Parallel()
	key := testKMS.NewKey(t, keyfile.Ed25519)
	state := newState(t)
	s := start(t, devArgs(state, echo(t), "--key", key.Reference)...)
	succeeds(t, "retire", "--state", state, history(t, state).RekorKeys[0].ID)
	call := s.call()
	s.stop()
	audit(t, state, []reply{call})
	if h := history(t, state); has(state, keyfile.Signing) || len(h.Keys) != 1 || len(h.RekorKeys) != 2 {
		t.Errorf("the history is %+v, or there is a signing key in the directory", h)
	}
}

func TestAUsedDirectoryMovesToAKMS(t *testing.T) {
	t.Parallel()
	upstream := echo(t)
	state, before := usedState(t, upstream)
	keys := newKMSKeys(t)
	s := start(t, devArgs(state, upstream, keys.flags()...)...)
	after := s.call()
	s.stop()
	wantKeys(t, state, 2, 0)
	audit(t, state, []reply{before, after})

	// It does not fall back on its own keys.
	keys.signing.Set(kmstest.Down)
	refuses(t, "key-names.json names it", devArgs(state, upstream)...)
}

func TestWrongKeysLeaveNoState(t *testing.T) {
	t.Parallel()
	keys := newKMSKeys(t)
	state := newState(t)
	for want, flags := range map[string][]string{
		"sigstore-kms-absent, is not on PATH": {"--key", "absent://key"},
		"is not an ECDSA P-256 key":           {"--rekor-key", keys.signing.Reference},
		"not an Ed25519 key":                  {"--key", keys.rekor.File},
		"absent.key: no such file":            {"--key", "absent.key"},
		"name is empty":                       {"--key", ""},
	} {
		refuses(t, want, devArgs(state, echo(t), flags...)...)
		refuses(t, want, slices.Concat([]string{"record", "--dev", "--state", state}, flags, []string{"true"})...)
		refuses(t, want, slices.Concat([]string{"mcp", "--dev", "--state", state}, flags, []string{"true"})...)
	}
	if has(filepath.Split(state)) {
		t.Error("a refused start made the state directory")
	}
}

func TestAKeyInPlaceOfItsPathIsNotLogged(t *testing.T) {
	t.Parallel()
	text := must(keyfile.P256.Generate())
	secret := strings.Fields(string(text))[3] // its first line of base64
	encoded := base64.StdEncoding.EncodeToString(text)
	for _, flags := range [][]string{{"--key"}, {"--rekor-key"}, {"--tls-cert", "tls.crt", "--tls-key"}} {
		for _, key := range []string{string(text), encoded} {
			said := refuses(t, "not its content", devArgs(newState(t), echo(t), append(flags, key)...)...)
			if strings.Contains(said, secret) || strings.Contains(said, encoded[40:80]) {
				t.Errorf("%v quotes the key: %s", flags, said)
			}
		}
	}
}

func TestEveryCommandThatIssuesTakesKeysInAKMS(t *testing.T) {
	t.Parallel()
	keys := newKMSKeys(t)

	// The MCP server below a recording needs no flags.
	recorded := newState(t)
	agent := `echo "$PING" | "$0" mcp -- sh -c "$SERVER"`
	env := []string{"PING=" + mcpPing, "SERVER=" + answerPing}
	r := startRecord(t, recorded, env, keys.flags("--upstream", "API="+echo(t), "--", "sh", "-c", agent, binary)...)
	r.prints(mcpPong)
	r.exits(0, "calls: 1")
	wantRuns(t, recorded, "sh 1 asked")

	relayed := newState(t)
	c := startMCP(t, nil, answerPing, keys.flags("--state", relayed)...)
	c.call(mcpPong)
	c.exits(0)
	wantRuns(t, relayed, "sh 1 asked")

	ended := newState(t)
	s := start(t, devArgs(ended, echo(t), keys.flags()...)...)
	s.call()
	s.Kill()
	succeeds(t, "runs", "end", "--state", ended, "")

	for _, state := range []string{recorded, relayed, ended} {
		wantKeys(t, state, 1, 0)
		wantNoPrivateKeys(t, state)
	}
}
