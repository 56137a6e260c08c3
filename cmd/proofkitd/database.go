package main

import (
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite" // the driver "sqlite"

	"github.com/proofkit/proofkit/internal/privatefile"
)

const (
	connectTimeout = 10 * time.Second
	idleConns      = 8 // a store's readers and its writer
)

// A database is what --db names: a SQLite file or a PostgreSQL server. No
// message repeats a DSN, which may hold a password.
type database struct {
	file     string
	postgres *pgx.ConnConfig
}

// parseDatabase reads the value of --db, which stands for defaultFile if it is empty.
func parseDatabase(value, defaultFile string) (database, error) {
	switch {
	case value == "":
		return database{file: defaultFile}, nil
	case matches(`^postgres(ql)?://|^\s*[a-z_]+\s*=`, value):
		config, err := pgx.ParseConfig(value)
		// An @ in those two is the end of a password that was not escaped.
		if err != nil || strings.Contains(config.Host+config.Database, "@") {
			return database{}, errors.New("--db is not a usable PostgreSQL DSN, such as postgres://user:password@host:5432/name with the password percent-encoded")
		}
		if config.ConnectTimeout == 0 {
			config.ConnectTimeout = connectTimeout
		}
		return database{postgres: config}, nil
	case matches(`(?i)^(file|sqlite3?|postgres(ql)?|:memory):|://|:.*@|password\s*=`, value):
		return database{}, errors.New("--db is neither the plain path of a SQLite file nor a PostgreSQL DSN such as postgres://user@host/name")
	}
	return database{file: value}, nil
}

func matches(pattern, text string) bool { return regexp.MustCompile(pattern).MatchString(text) }

func (d database) String() string {
	if d.postgres != nil {
		return "PostgreSQL"
	}
	return d.file
}

// fault names the database in an error. The driver's list of the addresses that it tried comes on one line.
func (d database) fault(err error) error {
	if _, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		err = errors.New(strings.ReplaceAll(err.Error(), "\n\t", " "))
	}
	return fmt.Errorf("%v: %w", d, err)
}

// open opens a database that exists.
func (d database) open() (db *sql.DB, err error) {
	if d.postgres != nil {
		db = stdlib.OpenDB(*d.postgres)
	} else if db, err = openSQLite(d.file); err != nil {
		return nil, err
	}
	db.SetMaxIdleConns(idleConns)
	return db, nil
}

// create is open, but first makes a SQLite file that is missing. SQLite itself
// would let anyone read it.
func (d database) create() (*sql.DB, error) {
	if d.postgres == nil {
		file, err := os.OpenFile(d.file, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err == nil {
			err = errors.Join(file.Close(), privatefile.SyncDir(filepath.Dir(d.file)))
		}
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
	}
	return d.open()
}

func openSQLite(path string) (*sql.DB, error) {
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("there is no store at %s", path)
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("the store %s is not a file", path)
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	// As a URI, a path may hold any character.
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: "mode=rw"}
	return sql.Open("sqlite", uri.String())
}
