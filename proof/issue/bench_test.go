package issue_test

import (
	"context"
	"crypto/ed25519"
	"database/sql"
	"database/sql/driver"
	"fmt"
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
		name, database string
		gap            time.Duration
	}{{"tmpfs", "tmpfs", 0}, {"tmpfs-nogap", "tmpfs", issue.NoGap}, {"disk", "disk", 0}} {
		b.Run(c.name, func(b *testing.B) {
			r := benchmarkRig(b, c.database)
			db, commits := countCommits(b, r.database.DSN)
			opts := r.opts
			opts.DB, opts.BatchGap = db, c.gap
			i := must(issue.New(b.Context(), opts))
			b.ReportAllocs()
			b.ResetTimer()
			sealMany(b, i, b.N)
			noError(b, i.Close(b.Context()))
			b.ReportMetric(float64(b.N)/float64(commits.Load()), "proofs/commit")
		})
	}
}

// A call is an intent and its seal. The baseline is a direct Seal, which takes one commit.
func BenchmarkCall(b *testing.B) {
	direct := func(ctx context.Context, i *issue.Issuer) (*proof.Proof, error) {
		return i.Seal(ctx, issue.Exchange{Facts: typical})
	}
	withIntent := func(ctx context.Context, i *issue.Issuer) (*proof.Proof, error) { return makeCall(ctx, i, call(0)) }
	for _, database := range []string{"tmpfs", "disk", "postgres"} {
		for _, c := range []struct{ callers, runs int }{{1, 1}, {4, 1}, {64, 1}, {64, 5000}} {
			name := fmt.Sprintf("%s/callers=%d/runs=%d/", database, c.callers, c.runs)
			b.Run(name+"baseline=Seal", func(b *testing.B) { benchmarkCallers(b, database, c.callers, c.runs, direct) })
			b.Run(name+"intent", func(b *testing.B) { benchmarkCallers(b, database, c.callers, c.runs, withIntent) })
		}
	}
}

// benchmarkRig returns a rig with the default gap and pauses.
func benchmarkRig(b *testing.B, database string) *rig {
	d := sqltest.SQLite(b)
	switch database {
	case "postgres":
		d = sqltest.Postgres(b)
	case "tmpfs":
		dir, err := os.MkdirTemp("/dev/shm", "proofkit")
		if err != nil {
			b.Skip(err)
		}
		b.Cleanup(func() { os.RemoveAll(dir) })
		d.DSN = filepath.Join(dir, "proofs.db")
	}
	r := newRig(b, d)
	r.opts.BatchGap, r.opts.FirstPause, r.opts.Logger = 0, 0, nil
	return r
}

type recordFunc = func(context.Context, *issue.Issuer) (*proof.Proof, error)

func benchmarkCallers(b *testing.B, database string, callers, runs int, record recordFunc) {
	i := benchmarkRig(b, database).start()
	b.ReportAllocs()
	b.ResetTimer()
	var taken atomic.Int64
	var all errgroup.Group
	for range callers {
		all.Go(func() (err error) {
			for n := int(taken.Add(1)); n <= b.N && err == nil; n = int(taken.Add(1)) {
				_, err = record(issue.WithRunName(b.Context(), strconv.Itoa(n%runs)), i)
			}
			return err
		})
	}
	noError(b, all.Wait())
}

// The transaction that adds a checkpoint and closes its batch. The goal is at most 2x the baseline.
func BenchmarkCheckpoint(b *testing.B) {
	for name, steps := range map[string]uint{"baseline=100": 100, "steps=999998": 999_998} {
		b.Run(name, func(b *testing.B) {
			r := benchmarkRig(b, "tmpfs")
			i := r.start()
			for b.Loop() {
				b.StopTimer()
				id := r.seal(i, 1)[0]
				r.growRuns(steps)
				b.StartTimer()
				noError(b, i.Flush(b.Context()))
				b.StopTimer()
				must(i.Wait(b.Context(), id))
				r.exec(`UPDATE issuer_proofs SET step = NULL WHERE step IS NOT NULL`) // so that the next can have its place
				b.StartTimer()
			}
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
