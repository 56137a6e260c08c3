package sqlstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/proofkit/proofkit/internal/privatefile"
)

// ErrNotSQLite says that [Store.Backup] was asked to copy a PostgreSQL database.
var ErrNotSQLite = errors.New("only a SQLite store can be copied: back up PostgreSQL with pg_dump")

// Backup copies one snapshot of a SQLite database, with the tables of all its
// components, to a new file of mode 0600. It blocks no writer. The file gets its
// name only once it is whole and on disk. If path exists, the error matches [os.ErrExist].
func (s *Store) Backup(ctx context.Context, path string) error {
	if s.postgres {
		return ErrNotSQLite
	}
	path, err := filepath.Abs(path) // SQLite takes a name that starts with "file:" for a URI
	if err != nil {
		return err
	}
	return privatefile.Save(path, privatefile.Options{CreateOnly: true}, func(partial io.Writer) error {
		// SQLite fills an empty file that exists, which so keeps its mode.
		name := partial.(*os.File).Name()
		defer os.Remove(name + "-journal") // an error may leave it
		// This reads one snapshot. SQLite's backup API would start over at each write by another process.
		statements := "VACUUM INTO $1"
		if s.schema.MarkCopy != "" {
			statements += "; ATTACH $1 AS copy; " + s.schema.MarkCopy + "; DETACH copy"
		}
		if err := s.outsideTransaction(ctx, statements, name); err != nil {
			return fmt.Errorf("copying the store: %w", err)
		}
		return nil
	})
}

// outsideTransaction runs statements that SQLite allows in no transaction. They may take long, so ctx interrupts them.
func (s *Store) outsideTransaction(ctx context.Context, statements string, args ...any) error {
	tx, err := s.newTx(ctx, time.Now().Add(s.beginTimeout))
	if err != nil {
		return err
	}
	defer tx.close()
	if s.file != "" { // an interrupt would lose a database in memory
		tx.running = ctx
	}
	query, args := tx.adapt(fmt.Sprintf("PRAGMA busy_timeout = %d; %s", s.beginTimeout.Milliseconds(), statements), args)
	_, err = tx.conn.ExecContext(tx.running, query, args...)
	if err != nil {
		_, _ = tx.conn.ExecContext(context.WithoutCancel(ctx), "DETACH copy") // it may not be attached
	}
	return explainUnder(ctx, err)
}
