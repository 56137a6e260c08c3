package issue_test

import (
	"encoding/json"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/proofkit/proofkit/anchor"
	"github.com/proofkit/proofkit/internal/sqlstore"
	"github.com/proofkit/proofkit/proof/issue"
)

// batchSizes returns the number of steps in each batch that has any, in order. It
// checks that each has a place of its own, and that a checkpoint comes after them.
func (r *rig) batchSizes(i *issue.Issuer) (sizes []int64) {
	r.t.Helper()
	var last anchor.Inclusion
	for p, err := range i.Export(r.t.Context(), issue.OwnerView) {
		noError(r.t, err)
		var view struct {
			Batch anchor.Inclusion `json:"batch_anchor"`
		}
		noError(r.t, json.Unmarshal(must(p.MarshalJSON()), &view))
		in := view.Batch
		if in.BatchID != last.BatchID {
			sizes = append(sizes, 0)
		}
		if in.Status != anchor.Anchored || *in.LeafIndex != sizes[len(sizes)-1] || *in.LeafIndex == *in.TreeSize-1 {
			r.t.Fatalf("%v is at %+v after %+v", p, in, last)
		}
		sizes[len(sizes)-1]++
		last = in
	}
	return sizes
}

func (r *rig) wantBatches(i *issue.Issuer, want ...int64) {
	r.t.Helper()
	noError(r.t, i.Close(r.t.Context()))
	if got := r.batchSizes(i); !slices.Equal(got, want) {
		r.t.Errorf("the batches have %v proofs, want %v", got, want)
	}
}

func TestBatchClosesAtItsSize(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		i := r.start()
		r.seal(i, 230)
		r.wantBatches(i, 100, 100, 30)
		if stamps, _ := r.tsa.asked(); stamps != 3 {
			t.Errorf("asked for %d timestamps", stamps)
		}
	})
}

func TestBatchClosesAtItsAge(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.opts.BatchAge = 100 * time.Millisecond
		i, started := r.start(), time.Now()
		r.wantVerified(i, r.seal(i, 1)...)
		if took := time.Since(started); took < r.opts.BatchAge-time.Millisecond {
			t.Errorf("the batch closed after %v", took)
		}
	})
}

func TestBatchGrowsDuringTheGap(t *testing.T) {
	onBoth(t, func(_ *testing.T, r *rig) {
		r.opts.BatchSize, r.opts.BatchGap = 2, time.Hour
		i := r.start()
		r.seal(i, 5)
		i.Kill()
		i = r.start() // the gap outlasts a restart
		ids := r.seal(i, 6)
		i.Kill()
		r.opts.BatchGap = time.Millisecond
		i = r.start()
		r.wantVerified(i, ids...)
		r.wantBatches(i, 2, 9)
	})
}

func TestBatchGrowsWhileSixteenWait(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.set(down)
		r.opts.BatchSize = 2
		i := r.start()
		ids := r.seal(i, 41)
		if b := r.backlog(i); b.Proofs != 41 || b.MissingTimestamps != 16 || b.MissingLogEntries != 16 {
			t.Errorf("the backlog is %+v", b)
		}
		r.tsa.set(healthy) // one witness is enough
		eventually(t, "no proof waits", func() bool { return r.backlog(i).Proofs == 0 })
		r.rekor.set(healthy)
		r.wantVerified(i, ids...)
		r.wantBatches(i, append(slices.Repeat([]int64{2}, 16), 9)...)
	})
}

func TestCrashesUnderLoad(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.opts.BatchSize = 7
		random := rand.New(rand.NewPCG(1, 2))
		var ids []string
		for range 5 {
			replicas, sealed := []*issue.Issuer{r.replica(), r.replica()}, make(chan string)
			var callers sync.WaitGroup
			for n := range 8 {
				callers.Go(func() {
					for {
						p, err := replicas[n%2].Seal(t.Context(), exchange(n))
						if err != nil {
							return
						}
						sealed <- p.ID()
					}
				})
			}
			for _, replica := range replicas {
				for range random.IntN(20) {
					ids = append(ids, <-sealed)
				}
				replica.Kill()
			}
			go func() { callers.Wait(); close(sealed) }()
			for id := range sealed {
				ids = append(ids, id)
			}
		}
		i := r.start()
		noError(t, i.Close(t.Context()))
		r.wantVerified(i, ids...)
		r.batchSizes(i)
		if _, proposals := r.rekor.asked(); proposals != r.count("issuer_batches") {
			t.Errorf("%d log entries for %d batches", proposals, r.count("issuer_batches"))
		}
	})
}

func TestCloseKeepsSealsInProgress(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		i := r.start()
		var callers sync.WaitGroup
		for n := range 8 {
			callers.Go(func() {
				var err error
				for err == nil {
					_, err = i.Seal(t.Context(), exchange(n))
				}
				if !errors.Is(err, issue.ErrClosed) {
					t.Error(err)
				}
			})
		}
		eventually(t, "a proof is sealed", func() bool { return r.backlog(i).Proofs > 0 })
		noError(t, i.Close(t.Context()))
		callers.Wait()
		if b := r.backlog(i); b != (issue.Backlog{}) {
			t.Errorf("the backlog is %+v", b)
		}
	})
}

func TestStoreBesideAnIssuer(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		ctx, db := t.Context(), r.database.Open(t)
		if _, err := issue.OpenStore(ctx, db); !errors.Is(err, sqlstore.ErrNoSchema) {
			t.Errorf("an empty database: %v", err)
		}
		r.opts.BatchSize = 70
		i := r.start()
		ids := r.seal(i, 150)
		eventually(t, "two batches are witnessed", func() bool { return r.backlog(i).Proofs == 10 })

		store := must(issue.OpenStore(ctx, db))
		store.LimitTrees(100)
		var exported []string
		for p, err := range store.Export(ctx, issue.PublicView) {
			noError(t, err)
			if p.Pending() != (len(exported) >= 140) {
				t.Errorf("proof %d: pending is %v", len(exported), p.Pending())
			}
			exported = append(exported, p.ID())
			if len(exported) == 1 {
				r.seal(i, 1) // neither blocked nor exported
			}
		}
		if !slices.Equal(slices.Sorted(slices.Values(exported)), slices.Sorted(slices.Values(ids))) ||
			store.CachedTrees() != 1 {
			t.Errorf("exported %d proofs of %d, with %d trees kept", len(exported), len(ids), store.CachedTrees())
		}
		var results []bool
		for _, err := range store.Export(ctx, issue.OwnerView, ids[0], "unknown", ids[1]) {
			results = append(results, err == nil)
		}
		if !slices.Equal(results, []bool{true, false, true}) {
			t.Errorf("exporting by id: %v", results)
		}

		// Only a store that reads the leaves again can notice that one has changed.
		must(store.Public(ctx, exported[71]))
		must(db.Exec(`UPDATE issuer_proofs SET chain = buyer WHERE seq = 139`))
		must(store.Public(ctx, exported[70]))
		if _, err := must(issue.OpenStore(ctx, db)).Public(ctx, exported[70]); err == nil ||
			!strings.Contains(err.Error(), "damaged") {
			t.Errorf("a changed leaf: %v", err)
		}
	})
}
