package sqlstore_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/proofkit/proofkit/internal/sqlstore"
	"github.com/proofkit/proofkit/internal/sqlstore/sqltest"
)

const secret = "<secret>"

// mixedNotes returns a store whose even notes were secret, and were deleted by a
// writer without secure_delete. Rows of all sizes have moved between its pages.
func mixedNotes(t *testing.T, d sqltest.Database, setup string) (s *sqlstore.Store, kept map[int][]byte) {
	db := d.Open(t)
	if _, err := db.Exec(setup); err != nil {
		t.Fatal(err)
	}
	s = open(t, db)
	kept = make(map[int][]byte)
	random := rand.New(rand.NewPCG(1, 2))
	var rows [][]any
	for _, n := range random.Perm(2000) {
		size := 1 + random.IntN(100)
		if n%50 < 2 {
			size *= 20 // over a page
		}
		body := bytes.Repeat([]byte(secret), size)
		if n%2 == 1 {
			body = bytes.Repeat(fmt.Appendf(nil, "%08d", n), size)
			kept[n] = body
		}
		rows = append(rows, []any{n, n, body})
	}
	err := s.Write(t.Context(), func(tx *sqlstore.Tx) error {
		_, indexErr := tx.Exec(`CREATE INDEX notes_bodies ON notes (substr(body, 1, 40))`)
		insertErr := tx.Insert("notes (seq, n, body)", rows)
		_, err := tx.Exec(`DELETE FROM notes WHERE n % 2 = 0`)
		return errors.Join(indexErr, insertErr, err)
	})
	if err != nil {
		t.Fatal(err)
	}
	return s, kept
}

func secretsOnDisk(t *testing.T, d sqltest.Database) (count int) {
	for _, suffix := range []string{"", "-wal"} {
		content, err := os.ReadFile(d.DSN + suffix)
		if err != nil {
			t.Fatal(err)
		}
		count += bytes.Count(content, []byte(secret))
	}
	return count
}

func TestPurgeLeavesNoDeletedByteAndHarmsNoRow(t *testing.T) {
	for _, setup := range []string{"page_size = 4096", "page_size = 512", "page_size = 65536", "auto_vacuum = 2"} {
		t.Run(setup, func(t *testing.T) {
			d := sqltest.SQLite(t)
			s, kept := mixedNotes(t, d, "PRAGMA "+setup)
			if secretsOnDisk(t, d) == 0 {
				t.Fatal("the deletion left nothing to purge")
			}
			// Another process takes free pages and gives them back meanwhile.
			other := open(t, d.Open(t))
			traffic, stop := context.WithCancel(t.Context())
			var writer errgroup.Group
			writer.Go(func() error {
				for traffic.Err() == nil {
					err := other.WriteAndYield(t.Context(), func(tx *sqlstore.Tx) error {
						_, err := tx.Exec(`DELETE FROM notes_tags; INSERT INTO notes_tags VALUES (hex(randomblob(9000)))`)
						return err
					})
					if err != nil {
						return err
					}
				}
				return nil
			})
			err := s.Purge(t.Context())
			stop()
			if err := errors.Join(err, writer.Wait()); err != nil {
				t.Fatal(err)
			}
			if left := secretsOnDisk(t, d); left > 0 {
				t.Errorf("the files still have the secret %d times", left)
			}
			wantIntact(t, open(t, d.Open(t)), kept)
		})
	}
}

func wantIntact(t *testing.T, s *sqlstore.Store, kept map[int][]byte) {
	t.Helper()
	err := s.Read(t.Context(), func(tx *sqlstore.Tx) error {
		for n, want := range kept {
			if got, err := sqlstore.Value[[]byte](tx, `SELECT body FROM notes WHERE n = $1`, n); !bytes.Equal(got, want) {
				t.Fatalf("note %d has changed (%v)", n, err)
			}
		}
		result, err := sqlstore.Value[string](tx, `PRAGMA integrity_check`)
		if result != "ok" {
			t.Errorf("the integrity check says %s", result)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestPurgeDoesNotSucceedWhileAReaderHoldsTheWAL(t *testing.T) {
	d := sqltest.SQLite(t)
	s, _ := mixedNotes(t, d, "SELECT 1")
	err := open(t, d.Open(t)).Read(t.Context(), func(*sqlstore.Tx) error {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		return s.Purge(ctx)
	})
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, want it to wait for the reader", err)
	}
	if err := s.Purge(t.Context()); err != nil || secretsOnDisk(t, d) > 0 {
		t.Errorf("the next purge left secrets (%v)", err)
	}
}
