//go:build linux || darwin

package ancestry

import (
	"os"
	"path/filepath"
	"testing"
)

func wantNote(t *testing.T, b board, want string) {
	t.Helper()
	if got, err := b.find(os.Getpid()); err != nil || string(got) != want {
		t.Fatalf("found %q, %v; want %q", got, err, want)
	}
}

func publish(t *testing.T, b board, pid int, note string) (withdraw func()) {
	t.Helper()
	withdraw, err := b.publish(t.Context(), pid, []byte(note))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(withdraw)
	return withdraw
}

func TestNearestAncestorWins(t *testing.T) {
	b := board(filepath.Join(t.TempDir(), "board"))
	wantNote(t, b, "")
	publish(t, b, os.Getppid(), "outer")
	wantNote(t, b, "outer")
	withdraw := publish(t, b, os.Getpid(), "inner")
	wantNote(t, b, "inner")
	withdraw()
	wantNote(t, b, "outer")
}

func TestNoteOfDeadProcessIsIgnoredAndRemoved(t *testing.T) {
	b := board(filepath.Join(t.TempDir(), "board"))
	const stranger = 1 << 30
	publish(t, b, stranger, "no ancestor")()
	for _, suffix := range []string{noteSuffix, lockSuffix} {
		if err := os.WriteFile(b.stem(os.Getppid())+suffix, []byte("stale"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	wantNote(t, b, "")
	publish(t, b, stranger, "no ancestor")
	wantNote(t, b, "")
	if left, _ := os.ReadDir(string(b)); len(left) != 2 {
		t.Errorf("the directory holds %v, want one note and its lock", left)
	}
}

func TestDirectoryMustBePrivate(t *testing.T) {
	b := board(filepath.Join(t.TempDir(), "board"))
	publish(t, b, os.Getppid(), "anyone could have written this")
	if err := os.Chmod(string(b), 0o777); err != nil {
		t.Fatal(err)
	}
	wantNote(t, b, "")
	if _, err := b.publish(t.Context(), os.Getpid(), nil); err == nil {
		t.Error("published in a directory that every user can write to")
	}
}
