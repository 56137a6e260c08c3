// Package database opens the SQLite file or the PostgreSQL server that a user
// names. It links both drivers.
package database

import (
	"cmp"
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
	"modernc.org/sqlite"

	"github.com/proofkit/proofkit/internal/privatefile"
)

const (
	connectTimeout = 10 * time.Second
	idleConns      = 8 // a store's readers and its writer
)

// An Address is a SQLite file or a PostgreSQL server. No
// message repeats a DSN, which may hold a password.
type Address struct {
	file     string
	postgres *pgx.ConnConfig
}

// Parse reads a PostgreSQL DSN or the path of a SQLite file. An empty value means defaultFile.
func Parse(value, defaultFile string) (Address, error) {
	switch {
	case value == "":
		return Address{file: defaultFile}, nil
	case matches(`^postgres(ql)?://|^\s*[a-z_]+\s*=`, value):
		config, err := pgx.ParseConfig(value)
		// An @ in those two is the end of a password that was not escaped.
		if err != nil || strings.Contains(config.Host+config.Database, "@") {
			return Address{}, errors.New("the database is not a usable PostgreSQL DSN, such as " +
				"postgres://user:password@host:5432/name with the password percent-encoded")
		}
		config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
		return Address{postgres: config}, nil
	case matches(`(?i)^(file|sqlite3?|postgres(ql)?|:memory):|://|:.*@|password\s*=`, value):
		return Address{}, errors.New("the database is neither the plain path of a SQLite file " +
			"nor a PostgreSQL DSN such as postgres://user@host/name")
	}
	return Address{file: value}, nil
}

func matches(pattern, text string) bool { return regexp.MustCompile(pattern).MatchString(text) }

// String names the database without revealing its DSN.
func (d Address) String() string {
	if d.postgres != nil {
		return "PostgreSQL"
	}
	return d.file
}

// Wrap names the database in an error, and puts the driver's list of the addresses that it tried on one line.
func (d Address) Wrap(err error) error {
	if _, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		err = errors.New(strings.ReplaceAll(err.Error(), "\n\t", " "))
	}
	return fmt.Errorf("%v: %w", d, err)
}

// Open opens a database that exists.
func (d Address) Open() (db *sql.DB, err error) {
	if d.postgres != nil {
		db = stdlib.OpenDB(*d.postgres)
	} else {
		db, err = openSQLite(d.file)
	}
	if err != nil {
		return nil, err
	}
	db.SetMaxIdleConns(idleConns)
	return db, nil
}

// Create is Open, but first creates a missing SQLite file. SQLite itself
// would let anyone read it.
func (d Address) Create() (*sql.DB, error) {
	if d.postgres == nil {
		file, err := os.OpenFile(d.file, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err == nil {
			err = errors.Join(file.Close(), privatefile.SyncDir(filepath.Dir(d.file)))
		}
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
	}
	return d.Open()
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
	connector, err := sqlite.NewConnector(uri.String())
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(cachingConnector{connector}), nil
}
