package sqlstore_test

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/proofkit/proofkit/internal/proctest"
	"github.com/proofkit/proofkit/internal/sqlstore"
	"github.com/proofkit/proofkit/internal/sqlstore/sqltest"
)

var notes = sqlstore.Schema{Component: "notes", Migrations: []string{
	`CREATE TABLE notes (seq SERIAL_KEY, n BIGINT NOT NULL UNIQUE); CREATE TABLE notes_tags (tag TEXT)`,
	`ALTER TABLE notes ADD COLUMN body BYTEA`,
}}

func open(t *testing.T, db *sql.DB) *sqlstore.Store {
	t.Helper()
	s, err := sqlstore.Open(t.Context(), db, notes)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// next reads and then writes, which fails unless writes are serialized.
func next(tx *sqlstore.Tx) error {
	var n int
	if err := tx.Row(`SELECT count(*) FROM notes`).Scan(&n); err != nil {
		return err
	}
	_, err := tx.Exec(`INSERT INTO notes (body, n) VALUES ($2, $1)`, n, []byte{0})
	return err
}

func wantNotes(t *testing.T, s *sqlstore.Store, want int) {
	t.Helper()
	got := 0
	err := s.Read(t.Context(), func(tx *sqlstore.Tx) error {
		return tx.Each(func(*sql.Rows) error { got++; return nil }, `SELECT seq FROM notes`)
	})
	if err != nil || got != want {
		t.Fatalf("got %d notes, %v; want %d", got, err, want)
	}
}

func TestProcessesStartAndWriteAtOnce(t *testing.T) { sqltest.Each(t, startAndWriteAtOnce) }

func startAndWriteAtOnce(t *testing.T, d sqltest.Database) {
	other := sqlstore.Schema{Component: "other", Migrations: []string{`CREATE TABLE other (n BIGINT)`}}
	var all errgroup.Group
	for range 4 {
		all.Go(func() error {
			_, err := sqlstore.Open(t.Context(), d.Open(t), other)
			return err
		})
		all.Go(func() error {
			s, err := sqlstore.Open(t.Context(), d.Open(t), notes)
			for n := 0; n < 10 && err == nil; n++ {
				err = s.Write(t.Context(), next)
			}
			return err
		})
	}
	if err := all.Wait(); err != nil {
		t.Fatal(err)
	}
	wantNotes(t, open(t, d.Open(t)), 40)
}

func TestVersions(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, d sqltest.Database) {
		ctx, db := t.Context(), d.Open(t)
		old := sqlstore.Schema{Component: "notes", Migrations: notes.Migrations[:1]}
		broken := sqlstore.Schema{Component: "notes", Migrations: append(notes.Migrations[:2:2], "nonsense")}
		vetoed := notes
		vetoed.Finish = func(*sqlstore.Tx) error { return os.ErrPermission }
		for n, step := range []struct {
			open   func(context.Context, *sql.DB, sqlstore.Schema) (*sqlstore.Store, error)
			schema sqlstore.Schema
			want   error
		}{
			{sqlstore.OpenExisting, old, sqlstore.ErrNoSchema},
			{sqlstore.Open, old, nil},
			{sqlstore.Open, vetoed, os.ErrPermission},
			{sqlstore.OpenExisting, notes, nil},
			{sqlstore.Open, old, nil}, // neither of those migrated
			{sqlstore.Open, notes, nil},
			{sqlstore.Open, old, sqlstore.ErrNewerSchema},
			{sqlstore.OpenExisting, old, sqlstore.ErrNewerSchema},
			{sqlstore.OpenExisting, notes, nil},
		} {
			if _, err := step.open(ctx, db, step.schema); !errors.Is(err, step.want) {
				t.Fatalf("step %d: got %v, want %v", n, err, step.want)
			}
			if _, err := sqlstore.Open(ctx, db, broken); err == nil {
				t.Fatal("a broken migration passed")
			}
		}
	})
}

func TestRefusedFileIsUntouched(t *testing.T) {
	newer, text := sqltest.SQLite(t), sqltest.SQLite(t)
	_, err := newer.Open(t).Exec(`CREATE TABLE proofkit_schemas (component, version);
		INSERT INTO proofkit_schemas VALUES ('notes', 3)`)
	if err := errors.Join(err, os.WriteFile(text.DSN, []byte(strings.Repeat("a letter\n", 100)), 0o600)); err != nil {
		t.Fatal(err)
	}
	for d, want := range map[sqltest.Database]error{newer: sqlstore.ErrNewerSchema, text: sqlstore.ErrNotDatabase} {
		before, _ := os.ReadFile(d.DSN)
		if _, err := sqlstore.Open(t.Context(), d.Open(t), notes); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
		if after, _ := os.ReadFile(d.DSN); !bytes.Equal(before, after) {
			t.Errorf("the file changed, though %v", want)
		}
	}
}

func TestDurableWhateverTheDSN(t *testing.T) {
	d := sqltest.SQLite(t)
	d.DSN += "?_pragma=synchronous(OFF)"
	db := d.Open(t)
	db.SetMaxIdleConns(0) // a new connection each time
	var synchronous, journal string
	err := open(t, db).Write(t.Context(), func(tx *sqlstore.Tx) error {
		return errors.Join(tx.Row(`PRAGMA synchronous`).Scan(&synchronous), tx.Row(`PRAGMA journal_mode`).Scan(&journal))
	})
	if err != nil || synchronous != "2" || journal != "wal" {
		t.Errorf("synchronous = %s, journal_mode = %s, %v; want 2 (FULL) and wal", synchronous, journal, err)
	}
}

func TestMemorySurvivesPoolAndCancellation(t *testing.T) {
	s := open(t, sqltest.Database{Driver: "sqlite", DSN: ":memory:"}.Open(t))
	var all errgroup.Group
	for range 20 {
		all.Go(func() error { return s.Write(t.Context(), next) })
		all.Go(func() error {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			if err := s.Read(ctx, func(tx *sqlstore.Tx) error {
				cancel()
				return next(tx)
			}); !errors.Is(err, context.Canceled) {
				t.Errorf("a cancelled transaction: %v", err)
			}
			return nil
		})
	}
	if err := all.Wait(); err != nil {
		t.Fatal(err)
	}
	wantNotes(t, s, 20)
}

func TestInsertIsAllOrNothing(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, d sqltest.Database) {
		s := open(t, d.Open(t))
		var rows [][]any
		for n := range 300 {
			rows = append(rows, []any{n, []byte("body")})
		}
		insert := func(rows [][]any) error {
			return s.Write(t.Context(), func(tx *sqlstore.Tx) error { return tx.Insert("notes (n, body)", rows) })
		}
		if err := insert(append(rows, rows[0])); !errors.Is(err, sqlstore.ErrDuplicate) {
			t.Errorf("got %v, want ErrDuplicate", err)
		}
		wantNotes(t, s, 0)
		if err := insert(rows); err != nil {
			t.Error(err)
		}
		wantNotes(t, s, 300)
	})
}

func TestLocked(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, d sqltest.Database) {
		holder, waiter := open(t, d.Open(t)), open(t, d.Open(t))
		err := holder.Write(t.Context(), func(tx *sqlstore.Tx) error {
			ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
			defer cancel()
			if err := waiter.Write(ctx, next); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("with a deadline: %v", err)
			}
			waiter.SetTimeouts(500 * time.Millisecond)
			if err := waiter.Write(t.Context(), next); !errors.Is(err, sqlstore.ErrLocked) {
				t.Errorf("got %v, want ErrLocked", err)
			}
			waiter.SetTimeouts(time.Minute)
			wantNotes(t, waiter, 0) // reading goes on
			return next(tx)
		})
		if err := errors.Join(err, waiter.Write(t.Context(), next)); err != nil {
			t.Fatal(err)
		}
		wantNotes(t, waiter, 2)
	})
}

func TestFull(t *testing.T) {
	d := sqltest.SQLite(t)
	d.DSN += "?_pragma=max_page_count(20)"
	s := open(t, d.Open(t))
	err := s.Write(t.Context(), func(tx *sqlstore.Tx) error {
		return tx.Insert("notes (n, body)", [][]any{{7, []byte{1}}, {8, make([]byte, 1<<20)}})
	})
	if !errors.Is(err, sqlstore.ErrFull) {
		t.Errorf("got %v, want ErrFull", err)
	}
	if err := s.Write(t.Context(), next); err != nil {
		t.Error(err)
	}
	wantNotes(t, s, 1)
}

func TestWaitsInAQueueDoNotAddUp(t *testing.T) {
	d := sqltest.SQLite(t)
	holder, waiter := open(t, d.Open(t)), open(t, d.Open(t))
	waiter.SetTimeouts(200 * time.Millisecond)
	start := time.Now()
	err := holder.Write(t.Context(), func(*sqlstore.Tx) error {
		var writers sync.WaitGroup
		for range 100 {
			writers.Go(func() {
				if err := waiter.Write(t.Context(), next); err == nil {
					t.Error("two writers at once")
				}
			})
		}
		writers.Wait()
		return nil
	})
	if elapsed := time.Since(start); err != nil || elapsed > 9*time.Second {
		t.Errorf("100 writers with a limit of 200 ms took %v (%v)", elapsed, err)
	}
}

func TestWALShrinksOnceItsReaderEnds(t *testing.T) {
	d := sqltest.SQLite(t)
	s := open(t, d.Open(t))
	walSize := func() int64 {
		info, err := os.Stat(d.DSN + "-wal")
		if err != nil {
			t.Fatal(err)
		}
		return info.Size()
	}
	err := open(t, d.Open(t)).Read(t.Context(), func(*sqlstore.Tx) (err error) {
		for n := -1; err == nil && walSize() <= sqlstore.MaxWAL; n-- {
			err = s.Write(t.Context(), func(tx *sqlstore.Tx) error {
				return tx.Insert("notes (n, body)", [][]any{{n, make([]byte, 4<<20)}})
			})
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	proctest.Eventually(t, func() error {
		if err := s.Write(t.Context(), next); err != nil || walSize() > 1<<20 {
			return errors.Join(err, fmt.Errorf("the WAL has %d bytes", walSize()))
		}
		return nil
	})
}

// readTogether has four transactions open at once.
func readTogether(t *testing.T, s *sqlstore.Store) {
	var inside, readers sync.WaitGroup
	inside.Add(4)
	for range 4 {
		readers.Go(func() {
			err := s.Read(t.Context(), func(*sqlstore.Tx) error {
				inside.Done()
				inside.Wait()
				return nil
			})
			if err != nil {
				t.Error(err)
				inside.Done()
			}
		})
	}
	readers.Wait()
}

func TestPoolKeepsItsConnections(t *testing.T) {
	db := sqltest.SQLite(t).Open(t)
	s := open(t, db)
	for range 10 {
		readTogether(t, s)
	}
	if dropped := db.Stats().MaxIdleClosed; dropped > 2 {
		t.Errorf("the pool closed %d connections", dropped)
	}
}
