// Package sqlstore is the SQL plumbing that the issuer and the registry share.
// It runs one SQL text on SQLite and on PostgreSQL, and imports no driver.
//
// Write parameters as $1, $2 and so on, and use the column types TEXT, BIGINT
// and BYTEA. A component's write transactions run one at a time across all
// processes, so what one reads stays true until it commits.
//
// A transaction returns soon after its context ends, and has time limits of its
// own. It leaves nothing in a PostgreSQL session, so it works behind a pooler.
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
	// beginTimeout is how long a transaction waits for its turn, a connection and the lock together.
	beginTimeout = 10 * time.Second
	// answerTimeout ends a transaction on a connection that has gone silent,
	// which would otherwise block every other writer of this process.
	answerTimeout = 20 * time.Second
	// pauseTimeout is how long PostgreSQL leaves the write lock with a process
	// that was paused or cut off. It is well below beginTimeout, so the others only wait.
	pauseTimeout = 3 * time.Second
	// endGrace is how long a statement may outlast its context. Most then end by
	// themselves, which keeps the connection and makes the outcome of a commit known.
	endGrace = 250 * time.Millisecond
	// maxReaders keeps a burst of requests from opening a connection each.
	maxReaders = 4
	// defaultIdle is how many connections database/sql keeps unless told otherwise.
	defaultIdle = 2
)

// A Store is one component's handle on a database. It is safe for concurrent
// use, and holds no connection between transactions, so it needs no closing.
type Store struct {
	db       *sql.DB
	schema   Schema
	outdated bool // whether each transaction has to look up the schema's version
	postgres bool
	pooled   bool  // whether a pooler such as PgBouncer is in between
	execMode []any // goes before the arguments of every statement: see detectPooler
	file     string

	beginTimeout, answerTimeout time.Duration
	writer, readers             chan struct{}
	nextTruncation              time.Time // of the WAL; it belongs to whoever has the writer's slot
}

// connect finds out which database db is, and whether its schema is current. It changes nothing in it.
func connect(ctx context.Context, db *sql.DB, schema Schema) (*Store, error) {
	if db == nil {
		return nil, errors.New("there is no database")
	}
	s := &Store{
		db: db, schema: schema, outdated: true, beginTimeout: beginTimeout, answerTimeout: answerTimeout,
		writer: make(chan struct{}, 1), readers: make(chan struct{}, maxReaders),
	}
	if err := s.identify(ctx); err != nil {
		return nil, fmt.Errorf("opening the database: %w", err)
	}
	return s, s.Read(ctx, func(tx *Tx) error {
		s.outdated = tx.Version < len(schema.Migrations)
		return nil
	})
}

func (s *Store) identify(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, s.beginTimeout, noAnswer(s.beginTimeout))
	defer cancel()
	graceful, stop := withGrace(ctx)
	defer stop()
	conn, err := s.db.Conn(ctx)
	if err != nil {
		return explainUnder(ctx, err)
	}
	defer conn.Close()
	var file string
	err = conn.QueryRowContext(graceful, "PRAGMA database_list").Scan(new(int), new(string), &file)
	switch {
	case sqlState(err) == syntaxError:
		s.postgres = true
		err = s.detectPooler(graceful, conn)
	case errors.Is(explain(err), ErrLocked): // only a file can be locked
		return nil
	case err == nil && file == "":
		// Each connection to ":memory:" is a database of its own, which ends with it.
		conn.Close()
		s.db.SetMaxOpenConns(1)
		s.db.SetMaxIdleConns(1)
		s.db.SetConnMaxLifetime(0)
		s.db.SetConnMaxIdleTime(0)
	}
	return explainUnder(ctx, err)
}

func noAnswer(within time.Duration) error {
	return fmt.Errorf("%w: it has not answered in %v", ErrUnavailable, within)
}

// withGrace returns a context that ends endGrace after ctx.
func withGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		time.AfterFunc(endGrace, func() { cancel(explainUnder(ctx, ctx.Err())) })
	})
	return longer, func() {
		stop()
		cancel(nil)
	}
}

func lockID(name string) int64 {
	h := fnv.New64a()
	h.Write([]byte("proofkit " + name))
	return int64(h.Sum64())
}

// Postgres reports whether the database is PostgreSQL. Otherwise it is SQLite.
func (s *Store) Postgres() bool { return s.postgres }

// File returns the path of the SQLite file, or "" for any other database.
func (s *Store) File() string { return s.file }

// Write runs do in a transaction, which is on disk when Write returns nil. After
// an error other than [ErrUnknownCommit], nothing is written. Do must not start
// another transaction, nor wait for anything else: PostgreSQL takes a pause of 3
// seconds for a frozen process, and rolls back.
func (s *Store) Write(ctx context.Context, do func(*Tx) error) error {
	return s.transact(ctx, true, do)
}

// Read runs do on one snapshot of the database, beside any writer. Do must not
// start another transaction, nor wait for anything else.
func (s *Store) Read(ctx context.Context, do func(*Tx) error) error {
	return s.transact(ctx, false, do)
}

func (s *Store) transact(ctx context.Context, write bool, do func(*Tx) error) error {
	deadline := time.Now().Add(s.beginTimeout)
	slots := s.readers
	if write {
		slots = s.writer
	}
	select {
	case slots <- struct{}{}:
		defer func() { <-slots }()
	case <-time.After(s.beginTimeout):
		return noAnswer(s.beginTimeout)
	case <-ctx.Done():
		return ctx.Err()
	}
	tx, err := s.begin(ctx, write, deadline)
	if err != nil {
		return err
	}
	defer tx.close()
	if s.outdated {
		if tx.Version, err = s.schema.version(tx); err != nil {
			return err
		}
	}
	if err := cmp.Or(do(tx), ctx.Err()); err != nil {
		return err
	}
	err = tx.end("COMMIT")
	switch {
	case !write:
		return err
	case err == nil:
		s.truncateWAL(tx)
	case s.postgres || !errors.Is(err, ErrFull): // SQLite has not written what did not fit
		return fmt.Errorf("%w: %w", ErrUnknownCommit, err)
	}
	return err
}

// begin starts a transaction by the deadline.
func (s *Store) begin(ctx context.Context, write bool, deadline time.Time) (*Tx, error) {
	// After a restart of the server, each connection in the pool fails once.
	for stale := s.db.Stats().Idle; ; stale-- {
		tx, err := s.newTx(ctx, deadline)
		if err != nil {
			return nil, err
		}
		if s.postgres {
			err = tx.beginPostgres(write, deadline)
		} else {
			err = tx.beginSQLite(write, deadline)
		}
		if err == nil {
			return tx, nil
		}
		tx.close()
		if stale == 0 || !errors.Is(err, ErrUnavailable) || time.Now().After(deadline) {
			return nil, err
		}
	}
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
