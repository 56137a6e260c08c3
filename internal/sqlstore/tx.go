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
	// ctx is the caller's, and running is the one that statements get.
	ctx, running context.Context
}

func (s *Store) newTx(ctx context.Context) (*Tx, error) {
	conn, err := s.db.Conn(ctx)
	if err != nil {
		return nil, explain(err)
	}
	tx := &Tx{Version: len(s.schema.Migrations), store: s, conn: conn, ctx: ctx, running: ctx}
	if !s.postgres {
		// The pool drops an interrupted SQLite connection, and with it a database in memory.
		tx.running = context.WithoutCancel(ctx)
	}
	return tx, nil
}

// acquire runs a statement that takes a lock, waiting for other processes.
func (tx *Tx) acquire(statement string) error {
	for deadline := time.Now().Add(tx.store.lockTimeout); ; time.Sleep(time.Millisecond) {
		_, err := tx.conn.ExecContext(tx.running, statement)
		err = explain(err)
		if !errors.Is(err, ErrLocked) || tx.store.postgres || time.Now().After(deadline) {
			return err
		}
		tx.rollback()
		if tx.ctx.Err() != nil {
			return errors.Join(tx.ctx.Err(), err)
		}
	}
}

// finish runs a statement that ends the transaction, whether or not its context has ended.
func (tx *Tx) finish(statement string) error {
	ctx := context.WithoutCancel(tx.ctx)
	if tx.store.postgres {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, 3*lockTimeout)
		defer cancel()
	}
	_, err := tx.conn.ExecContext(ctx, statement)
	return explain(err)
}

func (tx *Tx) rollback() {
	// SQLite refuses when the error has already ended the transaction, which is fine.
	if err := tx.finish("ROLLBACK"); err != nil && tx.store.postgres {
		_ = tx.conn.Raw(func(any) error { return driver.ErrBadConn }) // keeps the connection out of the pool
	}
}

// Postgres reports whether the database is PostgreSQL. Otherwise it is SQLite.
func (tx *Tx) Postgres() bool { return tx.store.postgres }

func (tx *Tx) text(query string) string {
	if tx.store.postgres {
		return query
	}
	return strings.ReplaceAll(query, "$", "?") // to SQLite, $1 is a name and ?1 a position
}

// Exec runs a statement, and returns the number of rows that it changed.
func (tx *Tx) Exec(query string, args ...any) (int64, error) {
	result, err := tx.conn.ExecContext(tx.running, tx.text(query), args...)
	if err != nil {
		return 0, explain(err)
	}
	return result.RowsAffected()
}

// A Row is the first row of a query.
type Row struct{ row *sql.Row }

// Row runs a query for one row.
func (tx *Tx) Row(query string, args ...any) Row {
	return Row{tx.conn.QueryRowContext(tx.running, tx.text(query), args...)}
}

// Scan copies the row into dest. It returns [sql.ErrNoRows] if there is none.
func (r Row) Scan(dest ...any) error { return explain(r.row.Scan(dest...)) }

// Each runs a query, and calls visit for each row. Visit must not use the transaction.
func (tx *Tx) Each(visit func(*sql.Rows) error, query string, args ...any) error {
	rows, err := tx.conn.QueryContext(tx.running, tx.text(query), args...)
	if err != nil {
		return explain(err)
	}
	defer rows.Close()
	for rows.Next() {
		if err := errors.Join(tx.ctx.Err(), visit(rows)); err != nil {
			return err
		}
	}
	return explain(rows.Err())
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
