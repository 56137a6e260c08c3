package database

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"regexp"
)

// maxIdleStatements bounds the cache of one connection. A store has far fewer
// statements, but one with a list of values has a text for each length.
const maxIdleStatements = 256

// reusable matches the statements that are worth keeping. A PRAGMA must not be: it may act when it is parsed.
var reusable = regexp.MustCompile(`^(SELECT|INSERT|UPDATE|DELETE)\b`)

// A cachingConnector gives each SQLite connection a cache of prepared statements,
// as pgx has for PostgreSQL. Parsing a commit's statements takes as long as running them.
type cachingConnector struct{ driver.Connector }

// A sqliteConn has no Exec or Query, so database/sql prepares each statement and closes it after use.
type sqliteConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.SessionResetter
	driver.Validator
}

type sqliteStmt interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

func (c cachingConnector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := narrow[sqliteConn](c.Connector.Connect(ctx))
	if err != nil {
		return nil, err
	}
	return &cachingConn{conn, map[string]*cachedStmt{}}, nil
}

// narrow asserts that what the driver returned has the methods of T.
func narrow[T any](value interface{ Close() error }, err error) (narrowed T, _ error) {
	if err != nil {
		return narrowed, err
	}
	narrowed, ok := value.(T)
	if !ok {
		return narrowed, errors.Join(fmt.Errorf("the SQLite driver's %T lacks a method", value), value.Close())
	}
	return narrowed, nil
}

// A cachingConn needs no lock: database/sql never uses a connection or its statements concurrently.
type cachingConn struct {
	sqliteConn
	// idle has the statements that are not in use, by their text.
	idle map[string]*cachedStmt
}

func (c *cachingConn) PrepareContext(ctx context.Context, query string) (driver.Stmt, error) {
	if cached := c.idle[query]; cached != nil {
		delete(c.idle, query)
		return cached, nil
	}
	if !reusable.MatchString(query) {
		return c.sqliteConn.PrepareContext(ctx, query)
	}
	stmt, err := narrow[sqliteStmt](c.sqliteConn.PrepareContext(ctx, query))
	if err != nil {
		return nil, err
	}
	return &cachedStmt{stmt, c, query}, nil
}

// Close closes the statements first, or SQLite would keep the file open for them.
func (c *cachingConn) Close() error { return errors.Join(c.closeIdle(), c.sqliteConn.Close()) }

func (c *cachingConn) closeIdle() (err error) {
	for _, cached := range c.idle {
		err = errors.Join(err, cached.sqliteStmt.Close())
	}
	clear(c.idle)
	return err
}

type cachedStmt struct {
	sqliteStmt
	conn  *cachingConn
	query string
}

// Close returns the statement to the cache. The driver has reset it and cleared its values.
func (s *cachedStmt) Close() (err error) {
	if s.conn.idle[s.query] != nil {
		return s.sqliteStmt.Close()
	}
	if len(s.conn.idle) == maxIdleStatements {
		err = s.conn.closeIdle()
	}
	s.conn.idle[s.query] = s
	return err
}
