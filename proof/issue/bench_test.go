package issue_test

import (
	"context"
	"crypto/ed25519"
	"database/sql"
	"database/sql/driver"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"modernc.org/sqlite"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/sqlstore/sqltest"
	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/proof/issue"
)

// A commitCounter opens a SQLite file, and has SQLite itself count the commits.
type commitCounter struct {
	path    string
	commits atomic.Int64
}

func (c *commitCounter) Driver() driver.Driver { return &sqlite.Driver{} }

func (c *commitCounter) Connect(context.Context) (driver.Conn, error) {
	conn, err := c.Driver().Open(c.path)
	if err == nil {
		conn.(sqlite.HookRegisterer).RegisterCommitHook(func() int32 { c.commits.Add(1); return 0 })
	}
	return conn, err
}

func countCommits(t testing.TB, path string) (*sql.DB, *atomic.Int64) {
	counter := &commitCounter{path: path}
	db := sql.OpenDB(counter)
	t.Cleanup(func() { db.Close() })
	return db, &counter.commits
}

var typical = proof.Facts{
	RequestHash: digest.Sum([]byte("request")), ResponseHash: digest.Sum([]byte("response")),
	Time: time.Now(), TransactionID: "order-4711", BuyerFingerprint: digest.Sum([]byte("api key")),
	Seller: "api.example.com", Identity: proof.Identity{Agent: "did:web:agent.example.com"},
}

// sealMany seals n proofs from 64 callers, and returns the id of one.
func sealMany(t testing.TB, i *issue.Issuer, n int) (id string) {
	var taken atomic.Int64
	var callers errgroup.Group
	for range 64 {
		callers.Go(func() error {
			for k := taken.Add(1); k <= int64(n); k = taken.Add(1) {
				p, err := i.Seal(t.Context(), issue.Exchange{Facts: typical})
				if err != nil {
					return err
				}
				if k == 1 {
					id = p.ID()
				}
			}
			return nil
		})
	}
	noError(t, callers.Wait())
	return id
}

func benchmarkSign(b *testing.B) {
	key, message := newKey().(ed25519.PrivateKey), make([]byte, 64)
	for b.Loop() {
		ed25519.Sign(key, message)
	}
}

// The goal is at most 2x the baseline.
func BenchmarkSeal(b *testing.B) {
	b.Run("baseline=ed25519.Sign", benchmarkSign)
	b.Run("proof.Seal", func(b *testing.B) {
		key, id := newKey(), issue.NewID()
		b.ReportAllocs()
		for b.Loop() {
			must(proof.Seal(id, typical, key, "key-1"))
		}
	})
}

// The goals are at least 10 proofs a commit and, on tmpfs, at most 8x the
// baseline. Without the gap, the time includes both witnesses' own work for
// every 100 proofs.
func BenchmarkDurable(b *testing.B) {
	b.Run("baseline=ed25519.Sign", benchmarkSign)
	for _, c := range []struct {
		name, parent string
		gap          time.Duration
	}{{"tmpfs", "/dev/shm", 0}, {"tmpfs-nogap", "/dev/shm", issue.NoGap}, {"disk", "", 0}} {
		b.Run(c.name, func(b *testing.B) {
			dir, err := os.MkdirTemp(c.parent, "proofkit")
			if err != nil {
				b.Skip(err)
			}
			b.Cleanup(func() { os.RemoveAll(dir) })
			opts := newRig(b, sqltest.Database{}).opts
			db, commits := countCommits(b, filepath.Join(dir, "proofs.db"))
			opts.DB, opts.BatchGap, opts.FirstPause, opts.Logger = db, c.gap, 0, nil
			i := must(issue.New(b.Context(), opts))
			b.ReportAllocs()
			b.ResetTimer()
			sealMany(b, i, b.N)
			noError(b, i.Close(b.Context()))
			b.ReportMetric(float64(b.N)/float64(commits.Load()), "proofs/commit")
		})
	}
}

// Serving a proof should cost about the same in a batch of any size.
func BenchmarkPublic(b *testing.B) {
	for _, size := range []int{100, 100_000} {
		b.Run("batch="+strconv.Itoa(size), func(b *testing.B) {
			r := newRig(b, sqltest.SQLite(b))
			r.opts.BatchSize, r.opts.FirstPause = size, 0
			i := r.start()
			id := sealMany(b, i, size)
			r.wantVerified(i, id)
			for b.Loop() {
				must(i.Public(b.Context(), id))
			}
		})
	}
}
