// Package sqlstore is the SQL plumbing that the issuer and the registry share.
// It runs one SQL text on SQLite and on PostgreSQL, and imports no driver.
//
// Write parameters as $1, $2 and so on, and use the column types TEXT, BIGINT
// and BYTEA. A component's write transactions run one at a time across all
// processes, so what one reads stays true until it commits.
package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"hash/fnv"
	"time"
)

const (
	// lockTimeout is how long a transaction waits for the lock of another process.
	lockTimeout = 10 * time.Second
	// maxReaders keeps a burst of requests from opening a connection each.
	maxReaders = 4
	// serverTimeout ends a transaction on a connection that has gone silent,
	// which would otherwise block every other writer of this process.
	serverTimeout = 2 * time.Minute
	// defaultIdle is how many connections database/sql keeps unless told otherwise.
	defaultIdle = 2
)

// A Store is one component's handle on a database. It is safe for concurrent
// use, and holds no connection between transactions, so it needs no closing.
type Store struct {
	db          *sql.DB
	schema      Schema
	outdated    bool // whether each transaction has to look up the schema's version
	postgres    bool
	file        string
	lockTimeout time.Duration
	writer      chan struct{}
	readers     chan struct{}
}

// connect finds out which database db is, and whether its schema is current. It changes nothing in it.
func connect(ctx context.Context, db *sql.DB, schema Schema) (*Store, error) {
	if db == nil {
		return nil, errors.New("there is no database")
	}
	s := &Store{
		db: db, schema: schema, outdated: true, lockTimeout: lockTimeout,
		writer: make(chan struct{}, 1), readers: make(chan struct{}, maxReaders),
	}
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, fmt.Errorf("opening the database: %w", explain(err))
	}
	var file string
	err = conn.QueryRowContext(context.WithoutCancel(ctx), "PRAGMA database_list").Scan(new(int), new(string), &file)
	conn.Close()
	switch {
	case sqlState(err) == syntaxError:
		s.postgres = true
	case errors.Is(explain(err), ErrLocked): // only a file can be locked
	case err != nil:
		return nil, fmt.Errorf("opening the database: %w", explain(err))
	case file == "":
		// Each connection to ":memory:" is a database of its own, which ends with it.
		db.SetMaxOpenConns(1)
		db.SetMaxIdleConns(1)
		db.SetConnMaxLifetime(0)
		db.SetConnMaxIdleTime(0)
	}
	return s, s.Read(ctx, func(tx *Tx) error {
		s.outdated = tx.Version < len(schema.Migrations)
		return nil
	})
}

func lockID(name string) int64 {
	h := fnv.New64a()
	h.Write([]byte("proofkit " + name))
	return int64(h.Sum64())
}

// Postgres reports whether the database is PostgreSQL. Otherwise it is SQLite.
func (s *Store) Postgres() bool { return s.postgres }

// File returns the path of the SQLite file that [Open] opened, or "" for any other database.
func (s *Store) File() string { return s.file }

// Write runs do in a transaction, which is on disk when Write returns nil. If do
// returns an error, nothing is written. Do must not start another transaction.
func (s *Store) Write(ctx context.Context, do func(*Tx) error) error {
	// These settings belong to a connection, and the pool may hand out a new one at any time.
	begin := sqliteWait + "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; BEGIN IMMEDIATE"
	if s.postgres {
		// The idle timeout frees the lock of a process that froze or was cut off.
		begin = fmt.Sprintf(`BEGIN ISOLATION LEVEL READ COMMITTED;
			SET LOCAL lock_timeout = %d; SET LOCAL idle_in_transaction_session_timeout = '30s';
			SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off';
			SELECT pg_advisory_xact_lock(%d)`, s.lockTimeout.Milliseconds(), lockID(s.schema.Component))
	}
	return s.transact(ctx, s.writer, begin, do)
}

// Read runs do on one snapshot of the database, beside any writer. Do must not
// start another transaction.
func (s *Store) Read(ctx context.Context, do func(*Tx) error) error {
	// SQLite takes its snapshot, and any lock that it needs, at the first read.
	begin := sqliteWait + "BEGIN; PRAGMA schema_version"
	if s.postgres {
		begin = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
	}
	return s.transact(ctx, s.readers, begin, do)
}

// sqliteWait is short because a context cannot end SQLite's own wait. [Tx.acquire] repeats it.
const sqliteWait = "PRAGMA busy_timeout = 100; "

func (s *Store) transact(ctx context.Context, slots chan struct{}, begin string, do func(*Tx) error) error {
	select {
	case slots <- struct{}{}:
		defer func() { <-slots }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if s.postgres {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, serverTimeout)
		defer cancel()
	}
	tx, err := s.newTx(ctx)
	if err != nil {
		return err
	}
	committed := false
	defer func() {
		if !committed {
			tx.rollback()
		}
		s.release(tx.conn)
	}()
	if err := tx.acquire(begin); err != nil {
		return err
	}
	if s.outdated {
		if tx.Version, err = s.schema.version(tx); err != nil {
			return err
		}
	}
	if err := cmp.Or(do(tx), ctx.Err()); err != nil {
		return err
	}
	err = tx.finish("COMMIT")
	committed = err == nil
	return err
}

// release returns conn to the pool. A pool of the default size would close and
// open connections all the time, so it is made larger once it is seen to; a
// size that the user chose stays.
func (s *Store) release(conn *sql.Conn) {
	dropped := s.db.Stats().MaxIdleClosed
	conn.Close()
	if pool := s.db.Stats(); pool.MaxIdleClosed > dropped && pool.Idle == defaultIdle {
		s.db.SetMaxIdleConns(2 * (maxReaders + 1)) // enough for two components
	}
}
