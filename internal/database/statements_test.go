package database

import (
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// oneConnection returns a connection to a new database with the table notes, and a function that runs a statement.
func oneConnection(t *testing.T, file string) (db *sql.DB, conn *sql.Conn, exec func(string, ...any)) {
	t.Helper()
	db, err := Address{file: file}.Create()
	ok(t, err)
	conn, err = db.Conn(t.Context())
	ok(t, err)
	t.Cleanup(func() {
		conn.Close()
		db.Close()
	})
	exec = func(query string, args ...any) {
		t.Helper()
		_, err := conn.ExecContext(t.Context(), query, args...)
		ok(t, err)
	}
	exec(`PRAGMA journal_mode = WAL; CREATE TABLE notes (id INTEGER PRIMARY KEY)`)
	return db, conn, exec
}

func TestCachedStatementOutlivesErrorsAndMigrations(t *testing.T) {
	_, conn, exec := oneConnection(t, filepath.Join(t.TempDir(), "db"))
	const insert, all = `INSERT INTO notes (id) VALUES (?)`, `SELECT * FROM notes ORDER BY id`
	exec(insert, 1)
	if _, err := conn.ExecContext(t.Context(), insert, 1); err == nil {
		t.Fatal("a duplicate was inserted")
	}
	exec(insert, 2)

	// The same text, while the first is being read, must not disturb that.
	rows, err := conn.QueryContext(t.Context(), all)
	ok(t, err)
	defer rows.Close()
	var got []int
	for rows.Next() {
		var outer, inner int
		ok(t, rows.Scan(&outer))
		ok(t, conn.QueryRowContext(t.Context(), all).Scan(&inner))
		got = append(got, outer, inner)
	}
	ok(t, rows.Err())
	if fmt.Sprint(got) != "[1 1 2 1]" {
		t.Errorf("nested reads gave %v", got)
	}

	exec(`ALTER TABLE notes ADD COLUMN body TEXT DEFAULT 'new'`)
	var body string
	ok(t, conn.QueryRowContext(t.Context(), all).Scan(new(int), &body))
	if body != "new" {
		t.Errorf("the new column is %q", body)
	}
}

func TestStatementCacheIsBoundedAndReleasesTheFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "db")
	db, conn, exec := oneConnection(t, file)
	for n := range maxIdleStatements + 10 {
		exec(fmt.Sprintf(`SELECT %d FROM notes`, n))
	}
	ok(t, conn.Raw(func(c any) error {
		if n := len(c.(*cachingConn).idle); n != 10 {
			t.Errorf("the cache has %d statements", n)
		}
		return nil
	}))
	ok(t, errors.Join(conn.Close(), db.Close()))
	// SQLite removes the log when the last connection has really closed.
	if _, err := os.Stat(file + "-wal"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the write-ahead log is still there: %v", err)
	}
}
