package registry

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proofkit/proofkit/certificate"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/certtest"
	"github.com/proofkit/proofkit/internal/sqlstore"
	"github.com/proofkit/proofkit/internal/sqlstore/sqltest"
	"github.com/proofkit/proofkit/quorum"
)

func TestOneKeyCannotReachQuorum(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, d sqltest.Database) {
		s := newSite(t, d)
		for i := range 5 {
			s.submit(fmt.Sprint("account", i), signed(t, fmt.Sprint(i), 1), Listed, true)
		}
		s.wantCounts(5, 1, 5, false)
		s.submit("ada", signed(t, "second", 2, func(b *certificate.Body) { slices.Reverse(b.Arms) }), Listed, true)
		s.wantCounts(6, 2, 6, false)
		third := signed(t, "third", 3, func(b *certificate.Body) { b.Valid = false })
		if row := s.submit("ada", third, "", true); row.Valid || row.Visibility != Private {
			t.Errorf("row = %+v, want a private one that is not valid", row)
		}
		s.wantCounts(6, 2, 6, false)
		s.submit("ada", third, Listed, false)
		s.wantCounts(7, 3, 6, true)
		s.submit("ada", third, Private, false)
		newSite(t, d).wantCounts(6, 2, 6, false)
	})
}

func TestOnlyVisibilityChanges(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, d sqltest.Database) {
		s := newSite(t, d)
		file := append([]byte("\ufeff"), signed(t, "run", 1)...)
		want := s.submit("ada/first", file, Listed, true)
		if want.Account != "ada" || want.KeyID != "ada/first" || time.Since(want.RegisteredAt) > time.Hour ||
			want.ArmDeltas[0].N != 62 {
			t.Errorf("row = %+v", want)
		}
		// Backdate the row, so that a rewritten time would show.
		certtest.NoError(t, s.store.db.Write(t.Context(), func(tx *sqlstore.Tx) error {
			_, err := tx.Exec(`UPDATE registry_rows SET record = replace(record, $1, '2020-01-01T00:00:00Z')`,
				want.RegisteredAt.Format(time.RFC3339))
			return err
		}))
		want.RegisteredAt = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

		resigned := signed(t, "run", 2)
		for _, v := range []Visibility{"", Listed, Private, Private, "", Listed} {
			if v != "" {
				want.Visibility = v
			}
			certtest.Equal(t, s.submit("ada/second", resigned, v, false), want)
			certtest.Equal(t, s.rows("ada"), []Row{want})
			if want.Visibility == Listed {
				s.wantCounts(1, 1, 1, false)
			} else {
				certtest.Equal(t, s.serve(http.MethodGet, cellsPath, "", nil).Body.String(), "{\"cells\":[]}\n")
			}
		}
		kept, err := s.store.File(t.Context(), want.ID)
		certtest.NoError(t, err)
		certtest.Equal(t, kept, file)
		if _, err := s.store.File(t.Context(), digest.Hash{}); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("File of no row: %v", err)
		}
	})
}

func TestConflictRevealsNothing(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, d sqltest.Database) {
		s := newSite(t, d)
		listed := s.submit("ada", signed(t, "listed", 1), Listed, true)
		s.submit("bea", signed(t, "private", 2), Private, true)
		a := s.serve(http.MethodPost, certificatesPath+"?visibility=private", "eve", signed(t, "listed", 3))
		b := s.serve(http.MethodPost, certificatesPath+"?visibility=listed", "eve", signed(t, "private", 2))
		if a.Code != http.StatusConflict || b.Code != a.Code || !strings.Contains(a.Body.String(), CodeAlreadyRegistered) {
			t.Errorf("%d and %d: %s", a.Code, b.Code, a.Body)
		}
		certtest.Equal(t, a.Body.String(), b.Body.String())
		certtest.Equal(t, a.Header(), b.Header())
		certtest.Equal(t, s.rows("eve"), nil)
		s.wantCounts(1, 1, 1, false)
		certtest.Equal(t, s.serve(http.MethodGet, certificatesPath+"?after="+listed.ID.String(), "eve", nil).Body.String(),
			s.serve(http.MethodGet, certificatesPath+"?after="+digest.Hash{}.String(), "eve", nil).Body.String())
	})
}

func TestAccountsRaceForOneCertificate(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, d sqltest.Database) {
		sites := []*site{newSite(t, d), newSite(t, d)}
		file := signed(t, "run", 1)
		statuses := make([]int, 32)
		start := make(chan struct{})
		var all sync.WaitGroup
		for i := range statuses {
			all.Go(func() {
				<-start
				statuses[i] = sites[i%2].serve(http.MethodPost, certificatesPath+"?visibility=listed",
					fmt.Sprint("account", i), file).Code
			})
		}
		close(start)
		all.Wait()
		winner := slices.Index(statuses, http.StatusCreated)
		slices.Sort(statuses)
		certtest.Equal(t, statuses, append([]int{http.StatusCreated}, slices.Repeat([]int{http.StatusConflict}, 31)...))
		certtest.Equal(t, len(sites[0].rows(fmt.Sprint("account", winner))), 1)
		sites[1].wantCounts(1, 1, 1, false)
	})
}

func TestCountsFollowTheRowsUnderRaces(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, d sqltest.Database) {
		sites := []*site{newSite(t, d), newSite(t, d)}
		files := make([][]byte, 18)
		for i := range files {
			files[i] = signed(t, fmt.Sprint(i), byte(i%4), func(b *certificate.Body) { b.Window = fmt.Sprint(i % 3) })
		}
		for round := range uint64(4) {
			var all sync.WaitGroup
			for worker := range uint64(6) {
				all.Go(func() {
					random := rand.New(rand.NewPCG(round, worker))
					for range 10 {
						v := []Visibility{Listed, Private, ""}[random.IntN(3)]
						_, _, err := sites[worker%2].as("ada").Submit(t.Context(), files[random.IntN(len(files))], v)
						if err != nil {
							t.Error(err)
						}
					}
				})
			}
			all.Wait()
			var tally quorum.Tally
			for _, row := range sites[0].rows("ada") {
				if row.Visibility == Listed {
					tally.Add(row.ID.String(), row.Cell, row.Fingerprint)
				}
			}
			want := tally.Standings()
			for i := range want {
				want[i].Accounts = 1
			}
			certtest.Equal(t, sites[1].cells(), want)
		}
	})
}

func TestCellsMatchExactlyAndSortByBytes(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, d sqltest.Database) {
		s := newSite(t, d)
		want := []string{
			"", "1", "1.0", "B", "_", "a", "a ", "a'; --", `a\x00`, "e\u0301", "z", "\u00e9", "\uff5e", "\U0001f600",
		}
		for _, window := range slices.Backward(want) {
			s.submit("ada", signed(t, "run", 1, func(b *certificate.Body) { b.Window = window }), Listed, true)
		}
		var got []string
		for _, cell := range s.cells() {
			got = append(got, cell.Window)
		}
		certtest.Equal(t, got, want)
	})
}

func TestWhateverVerifiesCanBeStoredAndServed(t *testing.T) {
	odd := signed(t, "odd\x00", 1, func(b *certificate.Body) {
		b.ArmDeltas[0] = certificate.ArmDelta{
			Arm: "odd", Baseline: "odd", Metric: "HALF",
			N: math.MaxInt64, Delta: math.MaxFloat64, Low: -math.SmallestNonzeroFloat64,
		}
		b.Arms = append(b.Arms, "odd")
		for i := range 500 { // far more than fits in an index entry
			b.Arms = append(b.Arms, digest.Sum([]byte{byte(i), byte(i >> 8)}).String())
		}
	})
	_, report := certificate.Verify(t.Context(), odd, certificate.Options{})
	body := bytes.Replace(report.Proven.Get("body"), []byte(`"HALF"`),
		[]byte(`"\u0000\ud800","more":`+strings.Repeat("9", 5000)), 1)
	odd, err := certificate.SignJSON(t.Context(), body, signOptions(1))
	certtest.NoError(t, err)

	sqltest.Each(t, func(t *testing.T, d sqltest.Database) {
		s := newSite(t, d)
		row := s.submit("ada", odd, Listed, true)
		certtest.Equal(t, row.ArmDeltas, []certificate.ArmDelta{{
			Arm: "odd", Baseline: "odd", Metric: "\x00\ufffd",
			N: math.MaxInt64, Delta: math.MaxFloat64, Low: -math.SmallestNonzeroFloat64,
		}})
		certtest.Equal(t, s.rows("ada"), []Row{row})
		certtest.Equal(t, s.cells()[0].Cell, row.Cell)
		if text := s.serve(http.MethodGet, certificatesPath, "ada", nil).Body.Bytes(); !jsontext.Value(text).IsValid() {
			t.Errorf("a strict reader refuses %.300s", text)
		}
	})
}

func TestCellQuota(t *testing.T) {
	in := func(window, run string) []byte {
		return signed(t, run, 1, func(b *certificate.Body) { b.Window = window })
	}
	sqltest.Each(t, func(t *testing.T, d sqltest.Database) {
		s := newSite(t, d)
		first, over := in("1", "run"), in("3", "run")
		s.submit("ada", first, Listed, true)
		// Enlarge the first cell until there is just room for another like it.
		size := s.serve(http.MethodGet, cellsPath, "", nil).Body.Len() - len(`{"cells":[]}`+"\n")
		certtest.NoError(t, s.store.db.Write(t.Context(), func(tx *sqlstore.Tx) error {
			_, err := tx.Exec(`UPDATE registry_cells SET size = size + $1`, cellQuota-2*size)
			return err
		}))
		s.submit("ada", in("2", "run"), Listed, true)
		refused := func() {
			t.Helper()
			_, _, err := s.as("ada").Submit(t.Context(), over, Listed)
			got, _ := errors.AsType[*Error](err)
			certtest.Equal(t, got, errQuota)
		}
		refused()
		s.submit("ada", over, Private, true) // so the refusal wrote nothing
		refused()
		s.submit("ada", in("2", "again"), Listed, true)
		s.submit("bea", in("4", "run"), Listed, true)
		s.submit("ada", first, Private, false)
		s.submit("ada", over, Listed, false)
		var cells []string
		for _, cell := range s.cells() {
			cells = append(cells, fmt.Sprint(cell.Window, cell.Counts))
		}
		certtest.Equal(t, cells, []string{"2{2 1}", "3{1 1}", "4{1 1}"})
	})
}

// insertCopies writes a row n times under made-up ids, which is quicker than signing and sending.
func (s *site) insertCopies(row Row, n int) (rows []Row) {
	certtest.NoError(s.t, s.store.db.Write(s.t.Context(), func(tx *sqlstore.Tx) (err error) {
		for i := 0; i < n && err == nil; i++ {
			row.ID = digest.Sum(fmt.Append(nil, i))
			rows = append(rows, row)
			_, err = insert(tx, row, []byte("{}"), DefaultStorageBytes)
		}
		return err
	}))
	return rows
}

func TestPages(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, d sqltest.Database) {
		s := newSite(t, d)
		first := s.submit("ada", signed(t, "first", 1), "", true)
		s.submit("bea", signed(t, "other", 1), Listed, true)
		want := append([]Row{first}, s.insertCopies(first, maxPageRows+1)...)
		certtest.Equal(t, s.rows("ada/another key"), want)
		p, err := s.store.rows(t.Context(), "ada", &want[0].ID, 2)
		certtest.NoError(t, err)
		certtest.Equal(t, p, page{want[1:3], want[2].ID.String()})
		p, err = s.store.rows(t.Context(), "ada", &want[len(want)-3].ID, 2)
		certtest.NoError(t, err)
		certtest.Equal(t, p, page{Rows: want[len(want)-2:]})
	})
}

func TestLargeRowsMakeShortPages(t *testing.T) {
	s := newSite(t, sqltest.SQLite(t))
	s.insertCopies(Row{Account: "ada", PositiveControl: certificate.PositiveControl{Name: strings.Repeat("x", 900<<10)}}, 6)
	p, err := s.store.rows(t.Context(), "ada", nil, maxPageRows)
	if err != nil || len(p.Rows) != 5 || p.Next != p.Rows[4].ID.String() {
		t.Errorf("%d rows, next %q: %v", len(p.Rows), p.Next, err)
	}
}
