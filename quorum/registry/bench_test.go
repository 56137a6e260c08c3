package registry

import (
	"fmt"
	"math"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/proofkit/proofkit/certificate"
	"github.com/proofkit/proofkit/internal/certtest"
	"github.com/proofkit/proofkit/internal/sqlstore"
	"github.com/proofkit/proofkit/internal/sqlstore/sqltest"
	"github.com/proofkit/proofkit/quorum"
)

func eachDatabase(b *testing.B, run func(*testing.B, func(testing.TB) sqltest.Database)) {
	b.Run("sqlite", func(b *testing.B) { run(b, sqltest.SQLite) })
	b.Run("postgres", func(b *testing.B) { run(b, sqltest.Postgres) })
}

// fill gives a store listed rows in 100 cells, with ten keys in each. Signing
// and sending a million would take too long, so the database makes up the rows.
func fill(b *testing.B, s *Store, rows int) {
	certtest.NoError(b, s.db.Write(b.Context(), func(tx *sqlstore.Tx) error {
		_, err := tx.Exec(`WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < $1)
			INSERT INTO registry_rows (id, account, visibility, record)
			SELECT CAST(10000000 + i AS TEXT), 'ada', 'listed', '{}' FROM n`, rows)
		for i := 0; i < 1000 && err == nil; i++ {
			err = count(tx, Row{Cell: quorum.Cell{Window: fmt.Sprint("window ", i%100), Arms: "a,b"},
				Account: "ada", Fingerprint: fmt.Sprint(i)}, rows/1000)
		}
		return err
	}))
}

// BenchmarkCells should take at most twice as long at 1,000,000 rows as at 10,000,
// both when the board is cached and when a write has changed it.
func BenchmarkCells(b *testing.B) {
	eachDatabase(b, func(b *testing.B, database func(testing.TB) sqltest.Database) {
		for _, rows := range []int{10_000, 1_000_000} {
			b.Run(fmt.Sprint("rows=", rows), func(b *testing.B) {
				s := newSite(b, database(b))
				fill(b, s.store, rows)
				certtest.Equal(b, s.cells()[99].Counts, quorum.Counts{Listed: rows / 100, Fingerprints: 10})
				for _, cached := range []bool{true, false} {
					b.Run(fmt.Sprint("cached=", cached), func(b *testing.B) {
						for b.Loop() {
							if !cached {
								s.handler.(*handler).cells.newest.Store(nil)
							}
							if w := s.serve(http.MethodGet, cellsPath, "", nil); w.Code != http.StatusOK {
								b.Fatal(w.Body)
							}
						}
					})
				}
			})
		}
	})
}

// BenchmarkSubmit sends new certificates as large as the golden one over HTTP.
func BenchmarkSubmit(b *testing.B) {
	c, report := certificate.Verify(b.Context(), certtest.Read(b, "certificate.json"), certificate.Options{})
	certtest.NoError(b, report.Err())
	eachDatabase(b, func(b *testing.B, database func(testing.TB) sqltest.Database) {
		client := newSiteWith(b, database(b), Options{RequestsPerMinute: math.MaxInt32}).as("ada")
		files := make([][]byte, b.N)
		for i := range files {
			files[i] = signed(b, "", 1, func(body *certificate.Body) {
				*body = c.Body
				body.RunID, body.Files = fmt.Sprint(i), certificate.Files{}
			})
		}
		var sent atomic.Int64
		b.ResetTimer()
		b.RunParallel(func(pb *testing.PB) {
			for pb.Next() {
				if _, created, err := client.Submit(b.Context(), files[sent.Add(1)-1], Listed); !created {
					b.Error("no new row: ", err)
				}
			}
		})
	})
}
