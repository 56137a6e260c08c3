package sqlstore_test

import (
	"context"
	"database/sql"
	"errors"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/proofkit/proofkit/internal/proctest"
	"github.com/proofkit/proofkit/internal/sqlstore"
	"github.com/proofkit/proofkit/internal/sqlstore/sqltest"
)

// prompt is far above any limit that these tests set, and below every default one.
const prompt = 8 * time.Second

// wantFault requires that a transaction fails promptly, and with an unknown outcome only if that is wanted.
func wantFault(t *testing.T, what string, transaction func() error, want ...error) {
	t.Helper()
	start := time.Now()
	err := transaction()
	if elapsed := time.Since(start); elapsed > prompt {
		t.Errorf("%s: it took %v", what, elapsed)
	}
	for _, cause := range want {
		if !errors.Is(err, cause) {
			t.Errorf("%s: got %v, want %v", what, err, cause)
		}
	}
	if errors.Is(err, sqlstore.ErrUnknownCommit) && !errors.Is(want[0], sqlstore.ErrUnknownCommit) {
		t.Errorf("%s: got %v, though nothing was committed", what, err)
	}
}

func TestPausedServer(t *testing.T) {
	t.Parallel()
	server := sqltest.StartServer(t)
	db := server.Open(t)
	written := 0
	// Each moment is tried with a context that ends, and with the store's own limits.
	for _, cause := range []error{context.Canceled, sqlstore.ErrUnavailable} {
		for _, moment := range []string{"begin", "statement", "rollback", "commit"} {
			s := open(t, db)
			ctx, cancel := context.WithCancel(t.Context())
			var resume func()
			pauseAt := func(now string) {
				if now != moment {
					return
				}
				resume = server.Pause()
				if errors.Is(cause, context.Canceled) {
					time.AfterFunc(200*time.Millisecond, cancel)
				}
			}
			if !errors.Is(cause, context.Canceled) {
				s.SetTimeouts(time.Second)
			}
			want := []error{cause}
			switch moment {
			case "rollback":
				want = []error{sql.ErrNoRows}
			case "commit":
				want = []error{sqlstore.ErrUnknownCommit, cause}
			}
			pauseAt("begin")
			wantFault(t, moment, func() error {
				return s.Write(ctx, func(tx *sqlstore.Tx) error {
					pauseAt("statement")
					err := next(tx)
					pauseAt("rollback")
					pauseAt("commit")
					if moment == "rollback" {
						return sql.ErrNoRows
					}
					return err
				})
			}, want...)
			cancel()
			resume()
			s.SetTimeouts(time.Minute)
			// A write sees the outcome, which then stays as it is.
			err := s.Write(t.Context(), func(tx *sqlstore.Tx) (err error) {
				if moment == "commit" {
					written, err = sqlstore.Value[int](tx, `SELECT count(*) FROM notes`)
				}
				return errors.Join(err, next(tx))
			})
			if err != nil {
				t.Fatalf("after a pause at the %s: %v", moment, err)
			}
			written++
			wantNotes(t, s, written)
		}
	}

	server.Pause()
	for what, db := range map[string]*sql.DB{"opening on an idle connection": db, "connecting": server.Open(t)} {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		wantFault(t, what, func() error {
			_, err := sqlstore.Open(ctx, db, notes)
			return errors.Join(err, db.Close())
		}, context.DeadlineExceeded)
		cancel()
	}
}

func TestRestartedServer(t *testing.T) {
	t.Parallel()
	server := sqltest.StartServer(t)
	s := open(t, server.Open(t))
	write := func(do func(*sqlstore.Tx) error) func() error {
		return func() error { return s.Write(t.Context(), do) }
	}
	for n, stop := range []func(){server.Stop, server.Crash} {
		wantFault(t, "in a transaction", write(func(tx *sqlstore.Tx) error {
			stop()
			return next(tx)
		}), sqlstore.ErrUnavailable)
		wantFault(t, "while it is down", write(next), sqlstore.ErrUnavailable)
		server.Start()
		wantFault(t, "at the commit", write(func(tx *sqlstore.Tx) error {
			defer stop()
			return next(tx)
		}), sqlstore.ErrUnknownCommit, sqlstore.ErrUnavailable)
		server.Start()

		// Connections that died in the pool cost no transaction.
		readTogether(t, s)
		stop()
		server.Start()
		if err := s.Write(t.Context(), next); err != nil {
			t.Fatal(err)
		}
		wantNotes(t, s, n+1)
	}
}

func TestPausedWriterLosesItsLock(t *testing.T) {
	t.Parallel()
	server := sqltest.StartServer(t)
	routes := map[string]sqltest.Database{"direct": server.Database, "pooled": server.Pooled()}
	var all errgroup.Group
	for route, d := range routes {
		for moment, query := range map[string]string{
			"idle":    `SELECT 'one row'`,
			"reading": `SELECT repeat('x', 1000000) FROM generate_series(1, 100)`,
		} {
			// Each component has a lock of its own.
			schema := sqlstore.Schema{Component: route + moment, Migrations: []string{`SELECT 1`}}
			paused, err1 := sqlstore.Open(t.Context(), d.Open(t), schema)
			other, err2 := sqlstore.Open(t.Context(), d.Open(t), schema)
			if err := errors.Join(err1, err2); err != nil {
				t.Fatal(err)
			}
			all.Go(func() error {
				var otherErr error
				err := paused.Write(t.Context(), func(tx *sqlstore.Tx) error {
					return tx.Each(func(*sql.Rows) error {
						otherErr = errors.Join(otherErr, other.Write(t.Context(), func(*sqlstore.Tx) error { return nil }))
						return otherErr
					}, query)
				})
				if otherErr != nil || !errors.Is(err, sqlstore.ErrUnavailable) {
					t.Errorf("%s, %s: the other writer got %v, and the paused one %v", route, moment, otherErr, err)
				}
				return paused.Write(t.Context(), func(*sqlstore.Tx) error { return nil })
			})
		}
	}
	if err := all.Wait(); err != nil {
		t.Error(err)
	}
}

func TestPausedReadersGiveUpThePoolersSessions(t *testing.T) {
	t.Parallel()
	pooled := sqltest.StartServer(t).Pooled()
	paused, other := open(t, pooled.Open(t)), open(t, pooled.Open(t))
	var inside, readers sync.WaitGroup
	resume := make(chan struct{})
	for range 4 { // as many as the pooler has
		inside.Add(1)
		readers.Go(func() {
			enter := sync.OnceFunc(inside.Done)
			defer enter()
			err := paused.Read(t.Context(), func(*sqlstore.Tx) error {
				enter()
				<-resume
				return nil
			})
			if err != nil && !errors.Is(err, sqlstore.ErrUnavailable) {
				t.Error(err)
			}
		})
	}
	inside.Wait()
	if err := other.Write(t.Context(), next); err != nil {
		t.Error(err)
	}
	close(resume)
	readers.Wait()
}

// An interrupted statement costs the connection and a cancel request, which a stop must not send by the dozen.
func TestQuickStatementOutlastsItsContext(t *testing.T) {
	t.Parallel()
	db := sqltest.Postgres(t).Open(t)
	s := open(t, db)
	proctest.Eventually(t, func() error { // a loaded machine may take longer than the grace
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		var statementErr error
		err := s.Write(ctx, func(tx *sqlstore.Tx) error {
			cancel()
			statementErr = next(tx)
			return statementErr
		})
		if !errors.Is(err, context.Canceled) {
			t.Fatalf("got %v, want context.Canceled", err)
		}
		if db.Stats().Idle == 0 {
			return errors.New("the connection was dropped")
		}
		return statementErr
	})
	wantNotes(t, s, 0)
}

func TestBehindPgBouncer(t *testing.T) {
	t.Parallel()
	server := sqltest.StartServer(t)
	pooled := server.Pooled()
	startAndWriteAtOnce(t, pooled)
	if open(t, server.Open(t)).Pooled() {
		t.Error("a direct connection does without named statements")
	}
	for _, mode := range []string{"cache_describe", "describe_exec", "exec", "simple_protocol"} {
		chosen := sqltest.Database{Driver: "pgx", DSN: pooled.DSN + "?default_query_exec_mode=" + mode}
		if err := open(t, chosen.Open(t)).Write(t.Context(), next); err != nil {
			t.Errorf("%s: %v", mode, err)
		}
	}
}

func TestFullDiskThatIsFreed(t *testing.T) {
	t.Parallel()
	disk := proctest.MountDisk(t, 8<<20)
	s := open(t, sqltest.Database{Driver: "sqlite", DSN: filepath.Join(disk.Dir, "test.db")}.Open(t))
	written := 0
	for range 2 {
		free := disk.Fill()
		wantFault(t, "on a full disk", func() error {
			for ; ; written++ {
				if err := s.Write(t.Context(), next); err != nil {
					return err
				}
			}
		}, sqlstore.ErrFull)
		readTogether(t, s) // on new connections too
		wantNotes(t, s, written)
		free()
		if err := s.Write(t.Context(), next); err != nil {
			t.Fatal(err)
		}
		written++
	}
	wantNotes(t, s, written)
}
