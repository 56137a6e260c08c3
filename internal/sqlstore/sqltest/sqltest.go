// Package sqltest gives tests a database of their own, on SQLite and on the
// PostgreSQL server whose URL is in PROOFKIT_TEST_POSTGRES.
package sqltest

import (
	"crypto/rand"
	"database/sql"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib" // the driver "pgx"
	_ "modernc.org/sqlite"             // the driver "sqlite"

	"github.com/proofkit/proofkit/internal/testenv"
)

const variable = "PROOFKIT_TEST_POSTGRES"

// A Database is the two arguments of [sql.Open].
type Database struct{ Driver, DSN string }

// Open returns a new pool, as another process would have. It is closed when the test ends.
func (d Database) Open(t testing.TB) *sql.DB {
	t.Helper()
	db, err := sql.Open(d.Driver, d.DSN)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	return db
}

// Each runs test as the subtests "sqlite" and "postgres", each on an empty database.
func Each(t *testing.T, test func(t *testing.T, d Database)) {
	t.Helper()
	t.Run("sqlite", func(t *testing.T) { test(t, SQLite(t)) })
	t.Run("postgres", func(t *testing.T) { test(t, Postgres(t)) })
}

// SQLite returns a file that does not exist yet.
func SQLite(t testing.TB) Database {
	return Database{"sqlite", filepath.Join(t.TempDir(), "test.db")}
}

func sharedServer(t testing.TB) string {
	t.Helper()
	server := os.Getenv(variable)
	if server == "" {
		testenv.Missing(t, "a PostgreSQL server's URL in "+variable)
	}
	return server
}

// Postgres returns an empty database, which is dropped when the test ends. Its DSN is a URL.
func Postgres(t testing.TB) Database {
	t.Helper()
	server := sharedServer(t)
	address, err := url.Parse(server)
	if err != nil || address.Scheme == "" {
		t.Fatalf("%s is not a URL such as postgres://user@127.0.0.1:5432/postgres", variable)
	}
	admin := Database{"pgx", server}.Open(t)
	admin.SetMaxIdleConns(0)
	name := "proofkit_test_" + strings.ToLower(rand.Text())
	if _, err := admin.Exec("CREATE DATABASE " + name); err != nil {
		t.Fatalf("creating a database on the server in %s: %v", variable, err)
	}
	t.Cleanup(func() {
		if _, err := admin.Exec("DROP DATABASE " + name + " WITH (FORCE)"); err != nil {
			t.Errorf("dropping the test's database: %v", err)
		}
	})
	address.Path = "/" + name
	return Database{"pgx", address.String()}
}
