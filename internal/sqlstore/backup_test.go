package sqlstore_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/proofkit/proofkit/internal/sqlstore"
	"github.com/proofkit/proofkit/internal/sqlstore/sqltest"
)

func TestBackupCopiesALiveDatabase(t *testing.T) {
	d := sqltest.SQLite(t)
	server := open(t, d.Open(t))
	if err := server.Write(t.Context(), next); err != nil {
		t.Fatal(err)
	}
	tool, err := sqlstore.OpenExisting(t.Context(), d.Open(t), notes)
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	path := filepath.Join(dir, "it's a copy.db")

	// A write that is not committed neither blocks the copy nor is in it.
	writing, copied := make(chan struct{}), make(chan struct{})
	var writer errgroup.Group
	writer.Go(func() error {
		return server.Write(t.Context(), func(tx *sqlstore.Tx) error {
			err := next(tx)
			close(writing)
			<-copied
			return err
		})
	})
	<-writing
	err = tool.Backup(t.Context(), path)
	close(copied)
	if err := errors.Join(err, writer.Wait()); err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(path); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the copy is %v, %v; want mode 0600", info, err)
	}
	if err := tool.Backup(t.Context(), path); !errors.Is(err, os.ErrExist) {
		t.Errorf("a second copy to the same path: %v", err)
	}
	canceled, cancel := context.WithCancel(t.Context())
	cancel()
	if err := tool.Backup(canceled, filepath.Join(dir, "canceled.db")); !errors.Is(err, context.Canceled) {
		t.Errorf("a canceled copy: %v", err)
	}
	if files, _ := os.ReadDir(dir); len(files) != 1 {
		t.Errorf("the directory has %v, want only the copy", files)
	}
	wantNotes(t, open(t, sqltest.Database{Driver: "sqlite", DSN: path}.Open(t)), 1)
}

func TestBackupOfPostgresNamesTheTool(t *testing.T) {
	err := open(t, sqltest.Postgres(t).Open(t)).Backup(t.Context(), filepath.Join(t.TempDir(), "copy.db"))
	if !errors.Is(err, sqlstore.ErrNotSQLite) || !strings.Contains(err.Error(), "pg_dump") {
		t.Errorf("got %v", err)
	}
}
