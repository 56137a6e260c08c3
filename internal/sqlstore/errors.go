package sqlstore

import (
	"errors"
	"fmt"
	"strings"
)

// The errors of this package match these where they apply.
var (
	ErrFull        = errors.New("the store is full")
	ErrLocked      = errors.New("the store is locked by another process")
	ErrReadOnly    = errors.New("the store is read-only")
	ErrNotDatabase = errors.New("the store is damaged or is not a database")
	ErrDuplicate   = errors.New("the store has that key already")
	ErrNewerSchema = errors.New("the store was written by a newer version of proofkit")
	ErrNoSchema    = errors.New("the store has not been set up")
)

const syntaxError = "42601"

// explain wraps a driver's error in the matching error of this package. It
// recognizes SQLite's errors by their text, which every driver passes on.
func explain(err error) error {
	if err == nil {
		return nil
	}
	state := sqlState(err)
	for _, c := range []struct {
		cause           error
		sqlite, sqlCode string
	}{
		{ErrFull, "database or disk is full", "53100"},
		{ErrLocked, "database is locked", "55P03"},
		{ErrReadOnly, "readonly database", "25006"},
		{ErrNotDatabase, "file is not a database", "XX001"},
		{ErrNotDatabase, "database disk image is malformed", "XX002"},
		{ErrDuplicate, "UNIQUE constraint failed", "23505"},
	} {
		if state == c.sqlCode || state == "" && strings.Contains(err.Error(), c.sqlite) {
			return fmt.Errorf("%w: %w", c.cause, err)
		}
	}
	return err
}

// sqlState returns PostgreSQL's code for err, or "".
func sqlState(err error) string {
	var coded interface{ SQLState() string }
	if errors.As(err, &coded) {
		return coded.SQLState()
	}
	return ""
}
