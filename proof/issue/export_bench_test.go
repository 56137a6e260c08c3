package issue_test

import (
	"database/sql"
	"io"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/sqlstore/sqltest"
	"github.com/proofkit/proofkit/internal/versus"
	"github.com/proofkit/proofkit/proof/issue"
	"github.com/proofkit/proofkit/proof/issue/issuetest"
)

const storedCalls = 10_000

// onStores runs a benchmark on each database, with one ended run of HTTP calls in batches of 100.
func onStores(b *testing.B, benchmark func(b *testing.B, db *sql.DB, postgres bool)) {
	for _, name := range []string{"sqlite", "postgres"} {
		b.Run(name, func(b *testing.B) {
			database := sqltest.SQLite
			if name == "postgres" {
				database = sqltest.Postgres
			}
			db := database(b).Open(b)
			i := must(issue.New(b.Context(), issuetest.Options(db)))
			var callers errgroup.Group
			callers.SetLimit(25)
			for n := range storedCalls {
				callers.Go(func() error {
					_, err := recordCall(b.Context(), i, "")
					return err
				})
				if n%100 == 99 {
					noError(b, callers.Wait())
					eventually(b, "the batch is witnessed", func() bool {
						return must(i.Backlog(b.Context())).Proofs < 500
					})
				}
			}
			noError(b, i.Close(b.Context()))
			benchmark(b, db, name == "postgres")
		})
	}
}

// versusVerify runs work with a store that has nothing in its caches. Set GOMAXPROCS=1 for the time on one core.
func versusVerify(b *testing.B, db *sql.DB, work func(*issue.Store)) {
	versus.Run(b, "verify", versus.Ed25519(storedCalls), storedCalls, func() {
		work(must(issue.OpenStore(b.Context(), db)))
	})
}

// The goal is at most 0.7x the baseline.
func BenchmarkExport(b *testing.B) {
	onStores(b, func(b *testing.B, db *sql.DB, _ bool) {
		versusVerify(b, db, func(store *issue.Store) {
			for p, err := range store.Export(b.Context(), issue.PublicView) {
				must(io.Discard.Write(must(must(p, err).MarshalJSON())))
			}
		})
	})
}

// The goal is at most 0.7x the baseline.
func BenchmarkExportRuns(b *testing.B) {
	onStores(b, func(b *testing.B, db *sql.DB, _ bool) {
		path := filepath.Join(b.TempDir(), "run.zip")
		versusVerify(b, db, func(store *issue.Store) { must(store.ExportRuns(b.Context(), path, issue.ExportOptions{})) })
	})
}

// This is the cost of each proof that a filter leaves out.
func BenchmarkFindNothing(b *testing.B) {
	onStores(b, func(b *testing.B, db *sql.DB, _ bool) {
		versusVerify(b, db, func(store *issue.Store) {
			for p, err := range store.Find(b.Context(), issue.PublicView, issue.Filter{Agent: "nobody"}) {
				b.Fatal(p, err)
			}
		})
	})
}

// The goal is at most 700 bytes, with the indexes, checkpoints and witnesses.
func BenchmarkStoredBytes(b *testing.B) {
	onStores(b, func(b *testing.B, db *sql.DB, postgres bool) {
		query := `SELECT page_count * page_size FROM pragma_page_count, pragma_page_size`
		if postgres {
			// The other tables hold only work in progress, so autovacuum keeps them at a constant size.
			query = `SELECT CAST(sum(pg_total_relation_size(name)) AS BIGINT) FROM unnest(CAST(
				'{issuer_proofs, issuer_batches, issuer_answers, issuer_checkpoints}' AS regclass[])) AS name`
		}
		var size int64
		for b.Loop() {
			noError(b, db.QueryRowContext(b.Context(), query).Scan(&size))
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(float64(size)/storedCalls, "B/proof")
	})
}

// This is the cost of each proof when all of a SQLite store are erased, and when none matches.
func BenchmarkErase(b *testing.B) {
	original := newRig(b, sqltest.SQLite(b))
	i := original.start()
	original.seal(i, storedCalls)
	noError(b, i.Close(b.Context()))
	for _, c := range []struct {
		name string
		opts issue.EraseOptions
		want int64
	}{
		{"all", issue.EraseOptions{Before: time.Now().Add(time.Second)}, storedCalls},
		{"none", issue.EraseOptions{Buyer: digest.Sum(nil)}, 0},
	} {
		// Each round needs a copy of its own, which it pays for.
		b.Run(c.name, func(b *testing.B) {
			versus.Run(b, "verify", versus.Ed25519(storedCalls), storedCalls, func() {
				copied := sqltest.SQLite(b)
				noError(b, i.Backup(b.Context(), copied.DSN))
				db := copied.Open(b)
				defer db.Close()
				if erased := must(must(issue.OpenStore(b.Context(), db)).Erase(b.Context(), c.opts)); erased.Proofs != c.want {
					b.Fatalf("%d proofs were erased", erased.Proofs)
				}
			})
		})
	}
}
