//go:build unix

package privatefile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func text(content string) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, content)
		return err
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// expect also checks that no temporary file is left beside path.
func expect(t *testing.T, path, content string, perm fs.FileMode) {
	t.Helper()
	got, err := os.ReadFile(path)
	must(t, err)
	info, err := os.Stat(path)
	must(t, err)
	left, err := filepath.Glob(filepath.Join(filepath.Dir(path), Partial+"*"))
	must(t, err)
	if string(got) != content || info.Mode().Perm() != perm || left != nil {
		t.Errorf("got %q with mode %v and %v, want %q with mode %v", got, info.Mode(), left, content, perm)
	}
}

func TestReplace(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	must(t, Write(path, strings.NewReader("first")))
	must(t, os.Chmod(path, 0o660))
	must(t, Save(path, Options{KeepPerm: true}, text("second")))
	expect(t, path, "second", 0o660)

	err := Save(path, Options{}, func(w io.Writer) error { return errors.Join(text("half")(w), io.ErrClosedPipe) })
	if !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v, want the writer's error", err)
	}
	expect(t, path, "second", 0o660)

	must(t, Save(path, Options{}, text("third")))
	expect(t, path, "third", 0o600)
}

func TestCreateOnly(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	opts := Options{CreateOnly: true, Perm: 0o400}
	err := Save(path, opts, func(io.Writer) error { return Save(path, opts, text("winner")) })
	if !errors.Is(err, fs.ErrExist) {
		t.Errorf("losing a race gave %v", err)
	}
	err = Save(path, opts, func(io.Writer) error { return errors.New("the content was asked for") })
	if !errors.Is(err, fs.ErrExist) {
		t.Errorf("an existing file gave %v", err)
	}
	expect(t, path, "winner", 0o400)
}

func TestFollow(t *testing.T) {
	target := filepath.Join(t.TempDir(), "target")
	link := filepath.Join(t.TempDir(), "link")
	must(t, Write(target, strings.NewReader("old")))
	must(t, os.Symlink(target, link))
	must(t, Save(link, Options{Follow: true}, text("new")))
	must(t, Save(link, Options{}, text("in place of the link")))
	expect(t, target, "new", 0o600)
	expect(t, link, "in place of the link", 0o600)
}
