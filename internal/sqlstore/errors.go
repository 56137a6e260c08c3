package sqlstore

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
)

// The errors of this package match these where they apply.
var (
	// ErrUnavailable is a fault that usually passes by itself, such as a restart, a
	// lost connection or a timeout. The transaction is worth retrying at once.
	ErrUnavailable = errors.New("the store is unavailable")
	// ErrUnknownCommit says that a write may be on disk in spite of the error,
	// which after any other error it is not. A later [Store.Write] sees which, since
	// it starts only after that one has ended. A [Store.Read] may be too early.
	ErrUnknownCommit = errors.New("the outcome of the commit is unknown")

	// These last until something outside this process changes. The store then works again by itself.
	ErrFull     = errors.New("the store is full")
	ErrLocked   = errors.New("the store is locked by another process")
	ErrReadOnly = errors.New("the store is read-only")

	// Retrying does not help with these.
	ErrNotDatabase = errors.New("the store is damaged or is not a database")
	ErrDuplicate   = errors.New("the store has that key already")
	ErrNewerSchema = errors.New("the store was written by a newer version of proofkit")
	ErrNoSchema    = errors.New("the store has not been set up")
)

const syntaxError = "42601"

// explain wraps a driver's error in the matching error of this package. It
// recognizes SQLite's errors by their text, which every driver passes on, and
// PostgreSQL's by the start of their code.
func explain(err error) error {
	if err == nil || errors.Is(err, sql.ErrNoRows) {
		return err
	}
	state := sqlState(err)
	hasState := func(prefix string) bool { return strings.HasPrefix(state, prefix) }
	hasText := func(text string) bool { return state == "" && strings.Contains(err.Error(), text) }
	for _, c := range []struct {
		cause            error
		postgres, sqlite []string
	}{
		{ErrFull, []string{"53100"}, []string{"database or disk is full"}},
		{ErrLocked, []string{"55P03"}, []string{"database is locked"}},
		{ErrReadOnly, []string{"25006"}, []string{"readonly database"}},
		{ErrNotDatabase, []string{"XX001", "XX002"}, []string{"file is not a database", "disk image is malformed"}},
		{ErrDuplicate, []string{"23505"}, []string{"UNIQUE constraint failed"}},
		{
			ErrUnavailable,
			// A broken connection, the idle timeout, a conflict, a lack of resources, a shutdown, an I/O error.
			[]string{"08", "25P03", "40", "53", "57", "58030"},
			[]string{"disk I/O error", "unable to open database file", "locking protocol"},
		},
	} {
		if slices.ContainsFunc(c.postgres, hasState) || slices.ContainsFunc(c.sqlite, hasText) {
			return fmt.Errorf("%w: %w", c.cause, err)
		}
	}
	if state == "" && lostConnection(err) {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return err
}

func lostConnection(err error) bool {
	_, network := errors.AsType[net.Error](err)
	if network || strings.HasSuffix(err.Error(), "conn closed") { // pgx's words
		return true
	}
	return slices.ContainsFunc([]error{io.EOF, io.ErrUnexpectedEOF, driver.ErrBadConn, sql.ErrConnDone},
		func(lost error) bool { return errors.Is(err, lost) })
}

// explainUnder is explain for a call that ran under ctx. Drivers have their own words for the end of a context.
func explainUnder(ctx context.Context, err error) error {
	if err == nil || ctx.Err() == nil || errors.Is(err, sql.ErrNoRows) {
		return explain(err)
	}
	if cause := context.Cause(ctx); errors.Is(cause, ErrUnavailable) || errors.Is(cause, context.DeadlineExceeded) {
		return cause
	}
	return ctx.Err()
}

// sqlState returns PostgreSQL's code for err, or "".
func sqlState(err error) string {
	var coded interface{ SQLState() string }
	if errors.As(err, &coded) {
		return coded.SQLState()
	}
	return ""
}
