package main

import (
	"bytes"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/proofkit/proofkit/internal/cli"
	"github.com/proofkit/proofkit/internal/privatefile"
	"github.com/proofkit/proofkit/internal/proctest"
	"github.com/proofkit/proofkit/internal/sqlstore/sqltest"
	"github.com/proofkit/proofkit/signature"
)

// The files of a state directory.
const (
	identityFile     = "state.json"
	lockFile         = "lock"
	storeFile        = "proofs.db"
	trustFile        = "trust.json"
	signingKeyFile   = "signing.key"
	rekorKeyFile     = "rekor.key"
	devAuthorityFile = "dev-tsa.pem"
	devLogKeyFile    = "dev-log.key"
)

func has(state, name string) bool {
	_, err := os.Lstat(filepath.Join(state, name))
	return err == nil
}

var keyFiles = []string{signingKeyFile, rekorKeyFile, devAuthorityFile, devLogKeyFile}

// usedState returns a directory in which a --dev server has proved one call.
func usedState(t *testing.T, upstream string) (state string, call reply) {
	t.Helper()
	state = filepath.Join(t.TempDir(), "a state #1 100% é")
	s := start(t, devArgs(state, upstream)...)
	call = s.call()
	s.stop()
	return state, call
}

func read(state, name string) []byte { return must(os.ReadFile(filepath.Join(state, name))) }

func write(t *testing.T, state, name string, data []byte) {
	t.Helper()
	ok(t, os.WriteFile(filepath.Join(state, name), data, 0o600))
}

func history(t *testing.T, state string) signature.History {
	t.Helper()
	trusted, err := cli.LoadTrust(filepath.Join(state, trustFile))
	ok(t, err)
	return trusted.Issuers[0].History
}

func TestTheStateDirectoryIsPrivate(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "windows" {
		t.Skip("needs file modes")
	}
	upstream := echo(t)
	for name, c := range map[string]struct {
		subdirectory, want fs.FileMode
	}{"ours": {0o700, 0o700}, "shared": {0o755, 0o755}} {
		// A crash leaves SQLite's -wal and -shm, and a careless restore opens every file.
		state := newState(t)
		s := start(t, devArgs(state, upstream)...)
		s.call()
		s.Kill()
		write(t, state, privatefile.Partial+"1", nil)
		for _, entry := range must(os.ReadDir(state)) {
			ok(t, os.Chmod(filepath.Join(state, entry.Name()), 0o644))
		}
		write(t, state, "notes.txt", nil)
		other := filepath.Join(state, "other")
		ok(t, errors.Join(os.Mkdir(other, 0o700), os.Chmod(other, c.subdirectory), os.Chmod(state, 0o755)))

		s = start(t, devArgs(state, upstream)...)
		s.call()
		if mode := must(os.Stat(state)).Mode().Perm(); mode != c.want || has(state, privatefile.Partial+"1") ||
			!has(state, storeFile+"-wal") {
			t.Errorf("%s: the mode is %v, and the files are %v", name, mode, must(os.ReadDir(state)))
		}
		for _, entry := range must(os.ReadDir(state)) {
			if mode := must(entry.Info()).Mode().Perm(); mode != 0o600 && !entry.IsDir() {
				t.Errorf("%s: %s has mode %v", name, entry.Name(), mode)
			}
		}
		s.Logged("not independent")
	}

	everyones := t.TempDir()
	ok(t, os.Chmod(everyones, fs.ModeSticky|0o777))
	refuses(t, "every user can write", devArgs(everyones, upstream, "--listen", ":0")...)
	if left := must(os.ReadDir(everyones)); len(left) > 0 || must(os.Stat(everyones)).Mode().Perm() != 0o777 {
		t.Errorf("a directory that was refused was changed, and holds %v", left)
	}
}

func TestKeyFilesAsEditorsSaveThem(t *testing.T) {
	t.Parallel()
	upstream := echo(t)
	state, call := usedState(t, upstream)
	calls, before, clean := []reply{call}, read(state, trustFile), map[string][]byte{}
	for _, name := range append(keyFiles, identityFile) {
		clean[name] = read(state, name)
	}
	crlf := func(text []byte) []byte { return bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n")) }
	for _, save := range []func([]byte) []byte{
		func(text []byte) []byte { return append([]byte("\ufeff"), crlf(text)...) },
		func(text []byte) []byte { return append([]byte("\n\n"), bytes.TrimSpace(text)...) },
		func(text []byte) []byte {
			return must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(crlf(text)))
		},
	} {
		for name, text := range clean {
			write(t, state, name, save(text))
		}
		write(t, state, trustFile, []byte("damaged"))
		s := start(t, devArgs(state, upstream)...)
		calls = append(calls, s.call())
		s.stop()
		if after := read(state, trustFile); !bytes.Equal(before, after) {
			t.Fatalf("the trust file changed from\n%s\nto\n%s", before, after)
		}
	}
	audit(t, state, calls)
}

func TestADamagedStateIsRefusedAndLeftAlone(t *testing.T) {
	t.Parallel()
	upstream := echo(t)
	state, call := usedState(t, upstream)
	args := devArgs(state, upstream, "--listen", ":0")
	block, public := pem.Decode(read(state, signingKeyFile))
	block.Bytes[len(block.Bytes)-1] ^= 1
	type damage struct {
		file string
		data []byte // nil for a missing file
		want string
	}
	cases := []damage{
		{signingKeyFile, read(state, rekorKeyFile), "not an Ed25519 key"},
		{rekorKeyFile, read(state, signingKeyFile), "not an ECDSA P-256 key"},
		{signingKeyFile, public, "PRIVATE KEY"},
		{signingKeyFile, append(pem.EncodeToMemory(block), public...), "halves do not match"},
		{signingKeyFile, bytes.Repeat([]byte("A"), 3<<20), "1 MiB"},
		{identityFile, []byte("{"), identityFile},
		{storeFile, nil, "there is no store"},
		{storeFile, []byte{}, "another store"},
		{storeFile, bytes.Repeat([]byte("text "), 1000), "not a database"},
	}
	for _, name := range keyFiles {
		cases = append(cases, damage{name, nil, name + " is missing"}, damage{name, []byte{}, name},
			damage{name, read(state, name)[:70], name})
	}
	for _, c := range cases {
		good := read(state, c.file)
		ok(t, os.Remove(filepath.Join(state, c.file)))
		if c.data != nil {
			write(t, state, c.file, c.data)
		}
		refuses(t, c.want, args...)
		if now, err := os.ReadFile(filepath.Join(state, c.file)); !bytes.Equal(now, c.data) ||
			(err != nil) != (c.data == nil) {
			t.Errorf("%s (%s) was rewritten", c.file, c.want)
		}
		write(t, state, c.file, good)
	}
	s := start(t, args...)
	s.anchored(state, call)
	refuses(t, "in use by another server", args...)
	s.call()
}

func TestDevOrNotIsPermanent(t *testing.T) {
	t.Parallel()
	w, upstream := newWitnesses(t), echo(t)
	dev, _ := usedState(t, upstream)
	refuses(t, "for --dev only", w.args(dev, upstream, "--listen", ":0")...)

	state := newState(t)
	start(t, w.args(state, upstream)...).stop()
	refuses(t, "not for --dev", devArgs(state, upstream, "--listen", ":0")...)
	refuses(t, "the store is not for --dev",
		devArgs(newState(t), upstream, "--listen", ":0", "--db", filepath.Join(state, storeFile))...)
	refuses(t, "another store", w.args(state, upstream, "--listen", ":0", "--db", filepath.Join(dev, storeFile))...)

	// A start that failed decides nothing.
	state = newState(t)
	refuses(t, "not an http or https URL", withFlag(w.args(state, upstream, "--listen", ":0"), "--rekor", "nowhere")...)
	start(t, devArgs(state, upstream)...).stop()
}

func TestRetirementBesideARunningServer(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db sqltest.Database) {
		t.Parallel()
		w, state := newWitnesses(t), newState(t)
		args := w.args(state, echo(t), "--db", db.DSN, "--batch-size", "1")
		retire := func(more ...string) string {
			return succeeds(t, append([]string{"retire", "--state", state, "--db", db.DSN}, more...)...)
		}
		s := start(t, args...)
		kid, rekorKID := s.Logged(` kid=(\S+)`), s.Logged(`rekor_kid=(\S+)`)
		w.set(down, down)
		calls := []reply{s.call()}
		if out := retire(kid); !strings.Contains(out, "signs no more") || !history(t, state).Keys[0].RetiredAt.IsZero() {
			t.Errorf("a key whose proof has no witness was retired: %s", out)
		}
		retire(rekorKID)
		calls = append(calls, s.call())
		if keys := history(t, state).Keys; len(keys) != 2 {
			t.Errorf("the trust file has %d keys after the next one has signed", len(keys))
		}
		if !bytes.Contains(s.proof(calls[0].proofID), []byte(kid)) ||
			bytes.Contains(s.proof(calls[1].proofID), []byte(kid)) {
			t.Error("the server did not move from the retired key")
		}
		w.set(healthy, healthy)
		s.finish()
		proctest.Eventually(t, func() error {
			if h := history(t, state); h.Keys[0].RetiredAt.IsZero() || h.RekorKeys[0].RetiredAt.IsZero() {
				return fmt.Errorf("the trust file does not show both retirements: %+v", h)
			}
			return nil
		})

		// With no server running, --force closes the window though a proof waits.
		w.set(down, down)
		calls = append(calls, s.call())
		s.Kill()
		out := retire("--force", history(t, state).Keys[1].ID)
		if history(t, state).Keys[1].RetiredAt.IsZero() {
			t.Errorf("the trust file does not show that %s", out)
		}
		w.set(healthy, healthy)
		s = start(t, args...)
		calls = append(calls, s.call())
		served := must(signature.ParseHistory(s.expect(http.StatusOK, "/v1/pubkey", nil).body))
		if len(served.Keys) != 3 || len(served.RekorKeys) != 2 {
			t.Errorf("/v1/pubkey has %+v", served)
		}
		s.stop()
		audit(t, state, calls, "--db", db.DSN)
		refuses(t, "the keys in use are: "+served.Keys[2].ID, "retire", "--db", db.DSN, "key-0000")
	})
}
