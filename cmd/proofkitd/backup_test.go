package main

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/cli"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/keyfile"
	"github.com/proofkit/proofkit/internal/sqlstore/sqltest"
	"github.com/proofkit/proofkit/internal/testenv"
	"github.com/proofkit/proofkit/proof/issue"
	"github.com/proofkit/proofkit/signature"
)

func TestBackupUnderTrafficIsWholeAndPrivate(t *testing.T) {
	t.Parallel()
	state, parent := newState(t), t.TempDir()
	backup := filepath.Join(parent, "backup")
	s := start(t, devArgs(state, echo(t), "--keep-bodies", filepath.Join(state, "kept"))...)
	calls := []reply{s.callAs("eval"), s.callAs("eval")}
	succeeds(t, "runs", "end", "--state", state, "eval")
	ok(t, os.MkdirAll(filepath.Join(parent, ".partial-backup", "of a backup that was killed"), 0o700))
	wait := s.load(func(reply) {})
	succeeds(t, "backup", "--state", state, "-o", backup)
	refuses(t, "left as it is", "backup", "--state", state, "-o", backup)
	refuses(t, "no such file", "backup", "--state", state, "-o", backup+"2", "--bodies", filepath.Join(parent, "none"))
	refuses(t, "there is no store", "backup", "--state", t.TempDir(), "-o", backup+"2")
	s.stop()
	wait()
	ok(t, os.RemoveAll(state))

	if beside := must(os.ReadDir(parent)); len(beside) != 1 {
		t.Errorf("beside the backup are %v", beside)
	}
	var names []string
	ok(t, filepath.WalkDir(backup, func(path string, entry fs.DirEntry, err error) error {
		if filepath.Dir(path) == backup {
			names = append(names, entry.Name())
		}
		if mode := must(entry.Info()).Mode(); mode&0o077 != 0 && runtime.GOOS != "windows" {
			t.Errorf("%s has mode %v", path, mode)
		}
		return err
	}))
	want := strings.Fields("bodies dev-log.key dev-tsa.pem proofs.db rekor.key signing.key state.json trust.json")
	if !slices.Equal(names, want) {
		t.Errorf("the backup has %v, want %v", names, want)
	}

	s = start(t, devArgs(backup, echo(t))...)
	calls = append(calls, s.call())
	s.stop()
	audit(t, backup, calls)
	file := filepath.Join(parent, "run.zip")
	succeeds(t, "runs", "export", "--state", backup, "--name", "eval", "-o", file)
	if report := verifyRunFile(t, backup, file, check.VerdictVerified); report.BodiesCompared != 4 {
		t.Errorf("the restored run has %d bodies", report.BodiesCompared)
	}
	wantText(t, succeeds(t, "erase", "--state", backup, "--agent", "eval", "--yes"), "body files removed: 4\n")
}

func TestBackupNamesWhatItCannotHold(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, d sqltest.Database) {
		state, bodies, parent := newState(t), t.TempDir(), t.TempDir()
		start(t, devArgs(state, echo(t), "--db", d.DSN, "--keep-bodies", bodies)...).call()
		backup := func(name string, more ...string) []string {
			return append([]string{"backup", "--state", state, "--db", d.DSN, "-o", filepath.Join(parent, name)}, more...)
		}
		if d.Driver != "sqlite" {
			refuses(t, "pg_dump", backup("a")...)
			if left := must(os.ReadDir(parent)); len(left) > 0 {
				t.Errorf("it left %v", left)
			}
			return
		}
		wantText(t, succeeds(t, backup("a")...), "body files: 0", "not in it: the bodies in "+bodies)
		if said := succeeds(t, backup("b", "--bodies", bodies)...); strings.Contains(said, "not in it") {
			t.Error(said)
		}
		wantText(t, succeeds(t, "erase", "--state", filepath.Join(parent, "b"), "--agent", "nobody"), "match: 0")
	})
}

func TestBackupTakesANewParentOrAnEmptyDirectory(t *testing.T) {
	t.Parallel()
	state, empty := newState(t), t.TempDir()
	start(t, devArgs(state, echo(t))...).stop()
	for _, backup := range []string{filepath.Join(t.TempDir(), "backups", "daily", "state"), empty} {
		succeeds(t, "backup", "--state", state, "-o", backup)
		succeeds(t, "export", "--state", backup)
		if mode := must(os.Stat(backup)).Mode(); mode&0o077 != 0 && runtime.GOOS != "windows" {
			t.Errorf("%s has mode %v", backup, mode)
		}
	}
	file := filepath.Join(t.TempDir(), "file")
	ok(t, os.WriteFile(file, nil, 0o600))
	refuses(t, "left as it is", "backup", "--state", state, "-o", file)
}

// The directory still has its own key, which is no longer the one that signs.
func TestBackupNamesAKeyThatHasMoved(t *testing.T) {
	t.Parallel()
	state, key := newState(t), filepath.Join(t.TempDir(), "shared.key")
	start(t, devArgs(state, echo(t))...).stop()
	ok(t, os.WriteFile(key, must(keyfile.Ed25519.Generate()), 0o600))
	start(t, devArgs(state, echo(t), "--key", key)...).stop()
	said := succeeds(t, "backup", "--state", state, "-o", newState(t))
	if strings.Count(said, "not in it") != 1 || !strings.Contains(said, "not in it: the key "+key) {
		t.Error(said)
	}
}

// A restorer copies a live store, and returns the state directory and the database of the copy.
type restorer func(t *testing.T, state, dsn string) (newState, newDSN string)

func restoreByBackup(t *testing.T, state, dsn string) (string, string) {
	restored := newState(t)
	succeeds(t, "backup", "--state", state, "--db", dsn, "-o", restored)
	return restored, filepath.Join(restored, "proofs.db")
}

// copyKeys copies a state directory that holds no store.
func copyKeys(t *testing.T, state string) string {
	restored := newState(t)
	ok(t, os.CopyFS(restored, os.DirFS(state)))
	return restored
}

func restoreBySnapshot(t *testing.T, state, dsn string) (string, string) {
	restored, copied := copyKeys(t, state), sqltest.SQLite(t).DSN
	must(sqltest.Database{Driver: "sqlite", DSN: dsn}.Open(t).Exec(`PRAGMA busy_timeout = 9000; VACUUM INTO ?`, copied))
	refuses(t, "stop it first", "restored", "--state", state, "--db", dsn)
	succeeds(t, "restored", "--state", restored, "--db", copied)
	return restored, copied
}

func restoreByDump(t *testing.T, state, dsn string) (string, string) {
	if _, err := exec.LookPath("pg_dump"); err != nil {
		testenv.Missing(t, "pg_dump")
	}
	copied := sqltest.Postgres(t).DSN
	load := exec.CommandContext(t.Context(), "psql", "--quiet", "--set=ON_ERROR_STOP=1", copied)
	load.Stdin = bytes.NewReader(must(exec.CommandContext(t.Context(), "pg_dump", dsn).Output()))
	if said, err := load.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, said)
	}
	// In the time that a real restore takes, the lease of the original's server runs out.
	must(sqltest.Database{Driver: "pgx", DSN: copied}.Open(t).Exec(`UPDATE issuer_processes SET lease_until = 0`))
	return copyKeys(t, state), copied
}

func TestRestoredStoreContradictsNothingThatTheOriginalSigned(t *testing.T) {
	t.Parallel()
	t.Run("backup", func(t *testing.T) { restoreAndCompare(t, sqltest.SQLite(t).DSN, restoreByBackup) })
	t.Run("snapshot", func(t *testing.T) { restoreAndCompare(t, sqltest.SQLite(t).DSN, restoreBySnapshot) })
	t.Run("pg_dump", func(t *testing.T) { restoreAndCompare(t, sqltest.Postgres(t).DSN, restoreByDump) })
}

func restoreAndCompare(t *testing.T, dsn string, restore restorer) {
	arrived, answer := make(chan struct{}), make(chan struct{})
	upstream := serveHTTP(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Slow") != "" {
			close(arrived)
			<-answer
		}
	})
	state := newState(t)
	s := start(t, devArgs(state, upstream, "--db", dsn, "--batch-size", "2")...)
	s.callAs("quiet")
	s.anchored(state, s.callAs("eval"))
	s.callAs("new") // in the open batch, so its run has no checkpoint
	var inFlight reply
	var call sync.WaitGroup
	call.Go(func() { inFlight = s.callAs("eval", "Slow", "yes") })
	<-arrived
	restored, restoredDSN := restore(t, state, dsn)

	// The original goes on, and its key is retired.
	close(answer)
	call.Wait()
	oldKey := must(signature.ParseHistory(s.expect(http.StatusOK, "/v1/pubkey", nil).body)).Keys[0].ID
	succeeds(t, "retire", "--force", "--state", state, "--db", dsn, oldKey)
	lost := s.callAs("eval")
	s.callAs("eval")
	s.anchored(state, lost)
	lostProof := s.proof(lost.proofID)
	s.stop()
	original := filepath.Join(t.TempDir(), "original.zip")
	succeeds(t, "runs", "export", "--state", state, "--db", dsn, "-o", original)
	verifyRunFile(t, state, original, check.VerdictVerified)

	ok(t, os.WriteFile(filepath.Join(restored, trustFile), must(os.ReadFile(filepath.Join(state, trustFile))), 0o600))
	s = start(t, devArgs(restored, upstream, "--db", restoredDSN)...)
	s.Logged(`(restored from a backup)`)
	s.proof(inFlight.proofID)
	s.expect(http.StatusNotFound, "/v1/proof/"+lost.proofID, nil)
	if bytes.Contains(s.proof(s.callAs("eval").proofID), []byte(oldKey)) {
		t.Error("the retired key signs again")
	}
	s.stop()
	must(verifier(t, restored).Verify(t.Context(), proofkit.Input{Document: lostProof})) // its key is in the history
	start(t, devArgs(restored, upstream, "--db", restoredDSN)...).stop()

	refuses(t, "can get no end", "runs", "end", "--state", restored, "--db", restoredDSN, "quiet")
	succeeds(t, "runs", "end", "--state", restored, "--db", restoredDSN, "new")
	file := filepath.Join(t.TempDir(), "restored.zip")
	succeeds(t, "runs", "export", "--state", restored, "--db", restoredDSN, "--name", "new", "-o", file)
	originalRuns := succeeds(t, "runs", "--state", state, "--db", dsn)
	if moved := verifyRunFile(t, restored, file, check.VerdictVerified).Runs[0]; moved.Steps != 1 ||
		moved.Follows == "" || !strings.Contains(originalRuns, moved.Follows) || strings.Contains(originalRuns, moved.ID) {
		t.Errorf("the run that had no checkpoint is %+v, and the original's are\n%s", moved, originalRuns)
	}
	var ends []check.Ended
	for line := range strings.Lines(succeeds(t, "runs", "--json", "--state", restored, "--db", restoredDSN)) {
		var r issue.RunInfo
		ok(t, jsonio.Read([]byte(line), &r))
		ends = append(ends, r.Ended)
	}
	if want := []check.Ended{"restored", "restored", "interrupted", "interrupted", "stopped"}; !slices.Equal(ends, want) {
		t.Errorf("the runs ended as %v, want %v", ends, want)
	}
	_, said, _ := run(t, "runs", "export", "--state", restored, "--db", restoredDSN, "-o", file)
	wantText(t, said, "verifies as incomplete", "runs: 5, steps: 5")
	verifyRunFile(t, restored, file, check.VerdictIncomplete)

	// Whoever holds the original's file and every checkpoint of the restored store finds no conflict.
	both := t.TempDir()
	ok(t, os.CopyFS(both, openZIP(t, original)))
	const list = "proofkit-runs.jsonl"
	checkpoints := slices.Concat(must(os.ReadFile(filepath.Join(both, list))), must(fs.ReadFile(openZIP(t, file), list)))
	ok(t, os.WriteFile(filepath.Join(both, list), checkpoints, 0o600))
	var merged bytes.Buffer
	w := zip.NewWriter(&merged)
	ok(t, w.AddFS(os.DirFS(both)))
	ok(t, w.Close())
	v := must(proofkit.NewVerifier(proofkit.Options{
		Trust: must(cli.LoadTrust(filepath.Join(restored, trustFile))), Offline: true,
	}))
	_, err := v.Verify(t.Context(), proofkit.Input{Document: merged.Bytes()})
	ok(t, err)
}

func openZIP(t *testing.T, path string) fs.FS {
	file := must(zip.OpenReader(path))
	t.Cleanup(func() { file.Close() })
	return file
}
