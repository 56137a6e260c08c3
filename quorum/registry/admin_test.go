package registry

import (
	"errors"
	"fmt"
	"io/fs"
	"testing"

	"github.com/proofkit/proofkit/certificate"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/certtest"
	"github.com/proofkit/proofkit/internal/sqlstore"
	"github.com/proofkit/proofkit/internal/sqlstore/sqltest"
)

func openAdmin(t *testing.T, d sqltest.Database) *Admin {
	t.Helper()
	admin, err := OpenAdmin(t.Context(), d.Open(t))
	certtest.NoError(t, err)
	return admin
}

func execSQL(t *testing.T, d sqltest.Database, statements string) {
	t.Helper()
	_, err := d.Open(t).ExecContext(t.Context(), statements)
	certtest.NoError(t, err)
}

// wantRecountChangesNothing requires the running counts to be those of the rows.
func (s *site) wantRecountChangesNothing(d sqltest.Database) {
	s.t.Helper()
	cells := s.cells()
	before, err := s.store.Stats(s.t.Context())
	certtest.NoError(s.t, err)
	admin, err := OpenAdmin(s.t.Context(), d.Open(s.t))
	certtest.NoError(s.t, err)
	after, err := admin.Recount(s.t.Context())
	certtest.NoError(s.t, err)
	certtest.Equal(s.t, before, after)
	certtest.Equal(s.t, cells, s.cells())
}

// reachQuorum lists five certificates. The last is the only one of its key, and of the account eve.
func (s *site) reachQuorum() (last Row, file []byte) {
	for i, account := range []string{"ada", "ada", "bea", "bea", "eve"} {
		file = signed(s.t, fmt.Sprint(i), account[0])
		last = s.submit(account, file, Listed, true)
	}
	s.wantCounts(5, 3, 3, true)
	return last, file
}

func TestRemove(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, d sqltest.Database) {
		s := newSite(t, d)
		spam, file := s.reachQuorum()
		private := s.submit("eve", signed(t, "private", 9), Private, true)
		alone := s.submit("eve", signed(t, "alone", 9, func(b *certificate.Body) { b.Window = "other" }), Listed, true)
		admin := openAdmin(t, d)
		if _, err := admin.Remove(t.Context(), spam.ID, digest.Hash{1}); err == nil || len(s.rows("eve")) != 3 {
			t.Fatalf("with an unknown id: %v", err)
		}
		removed, err := admin.Remove(t.Context(), spam.ID, private.ID, alone.ID, spam.ID)
		certtest.NoError(t, err)
		certtest.Equal(t, removed, []Row{spam, private, alone})
		s.wantCounts(4, 2, 2, false)
		s.wantRecountChangesNothing(d)
		if _, err := s.store.File(t.Context(), spam.ID); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("the file of a removed row: %v", err)
		}
		s.submit("ada", file, Listed, true)
		s.wantCounts(5, 3, 2, true)
	})
}

func TestAccountNamedLikeAFingerprintCountsApart(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, d sqltest.Database) {
		s := newSite(t, d)
		name := s.submit("ada", signed(t, "first", 1), Listed, true).Fingerprint
		file := signed(t, "second", 1)
		s.submit(name, file, Listed, true)
		s.wantCounts(2, 1, 2, false)
		s.submit(name, file, Private, false)
		s.submit("ada", signed(t, "third", 1), Listed, true)
		s.wantCounts(2, 1, 1, false)
		s.wantRecountChangesNothing(d)
	})
}

func TestCountsComeRightAfterDeletionBySQL(t *testing.T) {
	for name, repair := range map[string]func(t *testing.T, s *site, d sqltest.Database, row Row, file []byte){
		"start": func(t *testing.T, _ *site, d sqltest.Database, _ Row, _ []byte) { newSite(t, d) },
		"recount": func(t *testing.T, _ *site, d sqltest.Database, _ Row, _ []byte) {
			_, err := openAdmin(t, d).Recount(t.Context())
			certtest.NoError(t, err)
		},
		"remove": func(t *testing.T, _ *site, d sqltest.Database, row Row, _ []byte) {
			removed, err := openAdmin(t, d).Remove(t.Context(), row.ID)
			certtest.NoError(t, err)
			certtest.Equal(t, removed, []Row{{ID: row.ID}})
		},
		"send again and unlist": func(_ *testing.T, s *site, _ sqltest.Database, _ Row, file []byte) {
			s.submit("eve", file, Listed, true)
			s.wantCounts(5, 3, 3, true)
			s.submit("eve", file, Private, false)
		},
		"send again": func(_ *testing.T, s *site, _ sqltest.Database, _ Row, file []byte) {
			s.submit("eve", file, Private, true)
		},
	} {
		t.Run(name, func(t *testing.T) {
			sqltest.Each(t, func(t *testing.T, d sqltest.Database) {
				s := newSite(t, d)
				row, file := s.reachQuorum()
				execSQL(t, d, `DELETE FROM registry_rows WHERE account = 'eve'`)
				repair(t, s, d, row, file)
				s.wantCounts(4, 2, 2, false)
				s.wantRecountChangesNothing(d)
			})
		})
	}
}

func TestAdminReadsPastOneBatch(t *testing.T) {
	d := sqltest.SQLite(t)
	s := newSite(t, d)
	first := s.submit("ada", signed(t, "first", 1), Private, true)
	first.Account = "bea"
	copies := s.insertCopies(first, recountBatch)
	s.submit("ada", signed(t, "last", 1), Listed, true)
	s.wantRecountChangesNothing(d)
	for account, want := range map[string]int{"": len(copies) + 2, "ada": 2, "eve": 0} {
		seen := map[digest.Hash]bool{}
		for row, err := range openAdmin(t, d).Rows(t.Context(), account) {
			if err != nil || seen[row.ID] {
				t.Fatalf("%s: %v", row.ID, err)
			}
			seen[row.ID] = true
		}
		certtest.Equal(t, len(seen), want)
	}
}

func TestAdminNeedsARegistry(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, d sqltest.Database) {
		if _, err := OpenAdmin(t.Context(), d.Open(t)); !errors.Is(err, sqlstore.ErrNoSchema) {
			t.Errorf("in an empty database: %v", err)
		}
	})
}
