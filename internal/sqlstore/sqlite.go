package sqlstore

import (
	"cmp"
	"context"
	"errors"
	"os"
	"runtime"
	"time"

	"github.com/proofkit/proofkit/internal/privatefile"
)

const (
	// sqliteWait is short because a context cannot end SQLite's own wait. [Tx.acquire] repeats it.
	sqliteWait = "PRAGMA busy_timeout = 100; "
	// maxWAL is four times the size at which SQLite normally starts its WAL over.
	maxWAL = 16 << 20
)

func (tx *Tx) beginSQLite(write bool, deadline time.Time) error {
	if write {
		// These settings belong to a connection, and the pool may hand out a new one at any time.
		begin := "PRAGMA synchronous = FULL; BEGIN IMMEDIATE"
		// Only Apple's systems have this, and setting it makes SQLite parse every prepared statement again.
		if runtime.GOOS == "darwin" || runtime.GOOS == "ios" {
			begin = "PRAGMA fullfsync = ON; " + begin
		}
		if tx.store.schema.Secret {
			begin = "PRAGMA secure_delete = ON; " + begin
		}
		return tx.acquire(begin, deadline)
	}
	// SQLite takes its snapshot, and any lock that it needs, at the first read.
	return tx.acquire("BEGIN; PRAGMA schema_version", deadline)
}

// acquire runs a statement that takes a lock, waiting for other processes.
func (tx *Tx) acquire(statement string, deadline time.Time) error {
	for ; ; time.Sleep(time.Millisecond) {
		_, err := tx.conn.ExecContext(tx.running, sqliteWait+statement)
		err = explain(err)
		if !errors.Is(err, ErrLocked) || time.Now().After(deadline) {
			return err
		}
		_ = tx.end("ROLLBACK") // there may be no transaction
		if tx.ctx.Err() != nil {
			return errors.Join(tx.ctx.Err(), err)
		}
	}
}

// prepareFile puts a SQLite file in WAL mode and, if it is secret, makes it private.
func (s *Store) prepareFile(ctx context.Context) error {
	deadline := time.Now().Add(s.beginTimeout)
	tx, err := s.newTx(ctx, deadline)
	if err != nil {
		return err
	}
	defer tx.close()
	if err := tx.acquire("PRAGMA journal_mode = WAL", deadline); err != nil {
		return err
	}
	s.file, err = tx.mainFile()
	if err != nil || s.file == "" || !s.schema.Secret {
		return err
	}
	// The database comes first, since SQLite creates the other two with its mode.
	return cmp.Or(privatefile.Restrict(s.file), privatefile.Restrict(s.file+"-wal"), privatefile.Restrict(s.file+"-shm"))
}

// truncateWAL empties a WAL that has grown too large. SQLite by itself starts it
// over only at a moment with no reader, which a busy store may never have, and
// never gives its space back.
func (s *Store) truncateWAL(committed *Tx) {
	start := time.Now()
	if s.file == "" || start.Before(s.nextTruncation) {
		return
	}
	if info, err := os.Stat(s.file + "-wal"); err != nil || info.Size() <= maxWAL {
		return
	}
	// This waits briefly for the readers. A long one, such as a backup, makes it
	// fail until that ends, so attempts take at most a tenth of the writer's time.
	_, _ = committed.conn.ExecContext(committed.running, "PRAGMA wal_checkpoint(TRUNCATE)")
	s.nextTruncation = start.Add(10 * time.Since(start))
}

func (tx *Tx) mainFile() (string, error) {
	return Value[string](tx, `SELECT file FROM pragma_database_list WHERE name = 'main'`)
}
