package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Tx is a transaction. It is valid until the function that it was passed to
// returns. After a statement fails, that function must return an error.
type Tx struct {
	// Version is that of the tables. Only a store from [OpenExisting] can see an earlier one.
	Version int

	store *Store
	conn  *sql.Conn
	// ctx is the caller's, and running is the one that statements get. On SQLite
	// that never ends: the pool drops an interrupted connection, and with it a database in memory.
	ctx, running  context.Context
	watchdog      *time.Timer // ends running if PostgreSQL is silent for answerTimeout
	answerTimeout time.Duration
	cancel        func()
	cleanedUp     <-chan struct{} // see cleanupOf; nil without a pooler
	ended         bool
	readOnly      bool // the server refused to write
}

// newTx takes a connection by the deadline.
func (s *Store) newTx(ctx context.Context, deadline time.Time) (*Tx, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	graceful, stop := withGrace(ctx)
	connecting, cancel := context.WithDeadlineCause(graceful, deadline, noAnswer(s.beginTimeout))
	defer cancel()
	conn, err := s.db.Conn(connecting)
	if err != nil {
		defer stop()
		return nil, cmp.Or(ctx.Err(), explainUnder(connecting, err))
	}
	tx := &Tx{
		Version: len(s.schema.Migrations), store: s, conn: conn,
		ctx: ctx, running: context.WithoutCancel(ctx), cancel: stop, answerTimeout: s.answerTimeout,
	}
	if s.postgres {
		running, interrupt := context.WithCancelCause(graceful)
		tx.running = running
		tx.watchdog = time.AfterFunc(s.answerTimeout, func() { interrupt(noAnswer(s.answerTimeout)) })
	}
	if s.pooled {
		tx.cleanedUp = cleanupOf(conn)
	}
	return tx, nil
}

// call runs one exchange with the database under the watchdog, and explains its error.
func (tx *Tx) call(exchange func() error) error {
	if tx.watchdog != nil {
		tx.watchdog.Reset(tx.answerTimeout)
		defer tx.watchdog.Stop()
	}
	err := explainUnder(tx.running, exchange())
	tx.readOnly = tx.readOnly || errors.Is(err, ErrReadOnly)
	return err
}

// end runs COMMIT or ROLLBACK.
func (tx *Tx) end(statement string) error {
	return tx.call(func() error {
		_, err := tx.conn.ExecContext(tx.running, statement)
		tx.ended = err == nil
		return err
	})
}

// close rolls back unless the transaction has ended, and gives up the connection.
func (tx *Tx) close() {
	defer tx.cancel()
	if !tx.ended {
		_ = tx.end("ROLLBACK") // SQLite refuses when an error has ended the transaction, which is fine
	}
	// After a failover, only a new connection finds the server that takes writes.
	if tx.store.postgres && (!tx.ended || tx.readOnly) {
		_ = tx.conn.Raw(func(any) error { return driver.ErrBadConn }) // keeps the connection out of the pool
		tx.awaitCleanup()
	}
	tx.store.release(tx.conn)
}

// Postgres reports whether the database is PostgreSQL. Otherwise it is SQLite.
func (tx *Tx) Postgres() bool { return tx.store.postgres }

// adapt returns a statement and its arguments as the driver needs them.
func (tx *Tx) adapt(query string, args []any) (string, []any) {
	if !tx.store.postgres {
		return strings.ReplaceAll(query, "$", "?"), args // to SQLite, $1 is a name and ?1 a position
	}
	if tx.store.execMode != nil {
		return query, slices.Concat(tx.store.execMode, args)
	}
	return query, args
}

// Exec runs a statement, and returns the number of rows that it changed.
func (tx *Tx) Exec(query string, args ...any) (changed int64, err error) {
	query, args = tx.adapt(query, args)
	err = tx.call(func() error {
		result, err := tx.conn.ExecContext(tx.running, query, args...)
		if err == nil {
			changed, err = result.RowsAffected()
		}
		return err
	})
	return changed, err
}

// A Row is a query for one row.
type Row struct {
	tx    *Tx
	query string
	args  []any
}

// Row returns a query for one row, which [Row.Scan] runs.
func (tx *Tx) Row(query string, args ...any) Row {
	query, args = tx.adapt(query, args)
	return Row{tx, query, args}
}

// Scan copies the first row into dest. It returns [sql.ErrNoRows] if there is none.
func (r Row) Scan(dest ...any) error {
	return r.tx.call(func() error { return r.tx.conn.QueryRowContext(r.tx.running, r.query, r.args...).Scan(dest...) })
}

// Each runs a query, and calls visit for each row. Visit must not use the transaction, nor wait for anything.
func (tx *Tx) Each(visit func(*sql.Rows) error, query string, args ...any) error {
	query, args = tx.adapt(query, args)
	var stopped error // not the database's, so it is not explained
	err := tx.call(func() error {
		rows, err := tx.conn.QueryContext(tx.running, query, args...)
		if err != nil {
			return err
		}
		defer rows.Close()
		for stopped == nil && rows.Next() {
			stopped = errors.Join(tx.ctx.Err(), visit(rows))
		}
		return rows.Err()
	})
	return cmp.Or(err, stopped)
}

// Value runs a query for one value. It returns [sql.ErrNoRows] if there is none.
func Value[T any](tx *Tx, query string, args ...any) (value T, err error) {
	err = tx.Row(query, args...).Scan(&value)
	return value, err
}

// All runs a query and returns its rows. Columns returns the fields that a row is scanned into.
func All[T any](tx *Tx, columns func(*T) []any, query string, args ...any) (all []T, err error) {
	err = tx.Each(func(rows *sql.Rows) error {
		all = append(all, *new(T))
		return rows.Scan(columns(&all[len(all)-1])...)
	}, query, args...)
	return all, err
}

// AllIn is [All] for a query whose only parameter is a set of values, written as
// "IN (...)". It runs once for every few hundred of them, in ascending order, and not at all for none.
func AllIn[T any, V cmp.Ordered](tx *Tx, columns func(*T) []any, query string, values []V) (all []T, err error) {
	for chunk := range slices.Chunk(slices.Compact(slices.Sorted(slices.Values(values))), 256) {
		args := make([]any, len(chunk))
		for n, value := range chunk {
			args[n] = value
		}
		rows, err := All(tx, columns, strings.ReplaceAll(query, "(...)", placeholders(1, len(chunk))), args...)
		if err != nil {
			return nil, err
		}
		all = append(all, rows...)
	}
	return all, nil
}

// Insert adds rows of equal length to a table, which is named with its columns: "notes (id, body)".
func (tx *Tx) Insert(table string, rows [][]any) error { return tx.Upsert(table, rows, "") }

// Upsert is [Tx.Insert] with an ON CONFLICT clause.
func (tx *Tx) Upsert(table string, rows [][]any, onConflict string) error {
	if len(rows) == 0 {
		return nil
	}
	// PostgreSQL pays for each round trip, and SQLite for each statement that it parses.
	if tx.store.postgres {
		for chunk := range slices.Chunk(rows, 128) {
			statement := "INSERT INTO " + table + " VALUES " + placeholders(len(chunk), len(rows[0])) + " " + onConflict
			if _, err := tx.Exec(statement, slices.Concat(chunk...)...); err != nil {
				return err
			}
		}
		return nil
	}
	statement, err := tx.conn.PrepareContext(tx.running,
		"INSERT INTO "+table+" VALUES (?"+strings.Repeat(",?", len(rows[0])-1)+") "+onConflict)
	if err != nil {
		return explain(err)
	}
	defer statement.Close()
	for _, row := range rows {
		if _, err := statement.ExecContext(tx.running, row...); err != nil {
			return explain(err)
		}
	}
	return nil
}

// placeholders returns "($1,$2),($3,$4)" for two rows of two columns.
func placeholders(rows, columns int) string {
	text := []byte("($1")
	for n := 1; n < rows*columns; n++ {
		separator := ",$"
		if n%columns == 0 {
			separator = "),($"
		}
		text = strconv.AppendInt(append(text, separator...), int64(n+1), 10)
	}
	return string(text) + ")"
}
