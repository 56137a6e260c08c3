package issue_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/proof/issue"
)

func TestOutagesAcrossARestart(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		ctx, batches := t.Context(), 0
		for _, f := range []fault{down, slow, lying, dropping} {
			for _, c := range []struct{ tsa, rekor fault }{{f, healthy}, {healthy, f}, {f, f}} {
				t.Logf("the authority is %s, the log is %s", c.tsa, c.rekor)
				r.tsa.set(c.tsa)
				r.rekor.set(c.rekor)
				var ids []string
				want, verdict := issue.Backlog{}, check.VerdictVerified
				for range 2 {
					stamps, _ := r.tsa.asked()
					entries, _ := r.rekor.asked()
					i := r.start()
					ids = append(ids, r.seal(i, 2)...)
					noError(t, i.Flush(ctx))
					batches++
					if c.tsa == f {
						want.MissingTimestamps++
					}
					if c.rekor == f {
						want.MissingLogEntries++
					}
					if c.tsa == c.rekor {
						want.Proofs, verdict = len(ids), check.VerdictWaiting
					}
					eventually(t, fmt.Sprintf("both are asked and the backlog is %+v", want), func() bool {
						s, _ := r.tsa.asked()
						e, _ := r.rekor.asked()
						got := r.backlog(i)
						got.Since = time.Time{}
						return s > stamps && e > entries && got == want
					})
					verify := r.verifier(i, 1)
					for _, id := range ids {
						if got := verify(must(i.Public(ctx, id))); got != verdict {
							t.Fatalf("the proof is %v, want %v", got, verdict)
						}
					}
					i.Kill()
				}
				r.set(healthy)
				i := r.start()
				r.wantVerified(i, ids...)
				i.Kill()
			}
		}
		if _, proposals := r.rekor.asked(); proposals != batches {
			t.Errorf("%d proposals for %d batches", proposals, batches)
		}
	})
}

func TestRestartResumesAtOnce(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.set(down)
		r.opts.FirstPause = time.Hour // so leases last ten hours
		i := r.start()
		ids := r.seal(i, 1)
		noError(t, i.Flush(t.Context()))
		r.rekor.awaitFirstPost(t)
		i.Kill()
		r.set(healthy)
		r.wantVerified(r.replica(), ids...)
	})
}

func TestReplicaFinishesForOneThatDied(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.set(dropping)
		r.opts.BatchSize, r.opts.BatchAge = 3, time.Second
		survivor, victim := r.start(), r.replica()
		ids := r.seal(victim, 5)
		r.rekor.awaitFirstPost(t)
		victim.Kill()
		r.set(healthy)
		r.wantVerified(survivor, ids...)
		if _, proposals := r.rekor.asked(); proposals != len(r.batchSizes(survivor)) {
			t.Errorf("%d proposals for the batches %v", proposals, r.batchSizes(survivor))
		}
	})
}

func TestStoredWitnessIsNeverReplaced(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.set(slow)
		ctx, stalled := t.Context(), r.start()
		id := r.seal(stalled, 1)[0]
		noError(t, stalled.Flush(ctx))
		r.tsa.awaitFirstPost(t)
		r.rekor.awaitFirstPost(t)

		var tsa, rekor service // the same witnesses, at addresses that answer
		tsa.serve(t, r.tsa.honest, nil)
		rekor.serve(t, r.rekor.honest, nil)
		r.opts.TSAURLs, r.opts.RekorURL = []string{tsa.url}, rekor.url
		other := r.replica()
		first := must(must(other.Wait(within(t, patience), id)).MarshalJSON())
		other.Kill()

		// The stalled replica gets to a later batch only after its late answers.
		r.set(healthy)
		later := r.seal(stalled, 1)[0]
		noError(t, stalled.Flush(ctx))
		r.wantVerified(stalled, later, id)
		if last := must(must(stalled.Wait(ctx, id)).MarshalJSON()); !bytes.Equal(first, last) {
			t.Errorf("the proof changed from\n%s\nto\n%s", first, last)
		}
	})
}

func TestWitnessThatIsDownIsAskedForOneBatchAtATime(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.rekor.set(down)
		r.opts.BatchSize = 1
		i := r.start()
		var ids []string
		for range 20 {
			ids = append(ids, r.seal(i, 1)...)
			eventually(t, "the timestamp is there", func() bool { return r.backlog(i).Proofs == 0 })
		}
		posts, _ := r.rekor.asked()
		if waits := strings.Count(r.logged.String(), "no log entry yet"); posts > waits+1 {
			t.Errorf("the log was asked %d times with only %d waits between", posts, waits)
		}
		if backlog := r.backlog(i); backlog.MissingLogEntries != 20 {
			t.Errorf("the backlog is %+v", backlog)
		}

		p, err := i.Wait(within(t, 500*time.Millisecond), ids[0])
		if !errors.Is(err, issue.ErrWaiting) || !errors.Is(err, context.DeadlineExceeded) || p == nil ||
			r.verifier(i, 1)(p) != check.VerdictVerified {
			t.Errorf("waiting for both: %v, %v", p, err)
		}
		if err := i.Close(within(t, 20*time.Millisecond)); !errors.Is(err, issue.ErrWaiting) {
			t.Errorf("closing: %v", err)
		}
		if _, err := i.Wait(t.Context(), ids[0]); !errors.Is(err, issue.ErrClosed) {
			t.Errorf("waiting after Close: %v", err)
		}
		r.rekor.set(healthy)
		r.wantVerified(r.start(), ids...)
	})
}

func TestRetryAfterAppliesToEveryBatch(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.set(limiting)
		r.opts.BatchSize = 1
		r.seal(r.start(), 3)
		eventually(t, "several attempts have failed", func() bool {
			logged := r.logged.String()
			return strings.Count(logged, "no log entry yet") > 3 && strings.Count(logged, "no timestamp yet") > 3
		})
		stamps, _ := r.tsa.asked()
		entries, _ := r.rekor.asked()
		if stamps != 1 || entries != 1 {
			t.Errorf("the authority was asked %d times and the log %d, want once each", stamps, entries)
		}
	})
}

func TestRefusedBatchBlocksNoOther(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.rekor.set(down)
		r.opts.BatchSize = 1
		i := r.start()
		r.seal(i, 1)
		r.rekor.awaitFirstPost(t)
		r.rekor.mu.Lock()
		r.rekor.refused = r.rekor.posts[0]
		r.rekor.mu.Unlock()
		r.rekor.set(healthy)
		r.wantVerified(i, r.seal(i, 2)...)
	})
}

func TestWitnessDatedBeforeTheProofIsNotKept(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.set(early)
		i := r.start()
		ids := r.seal(i, 1)
		noError(t, i.Flush(t.Context()))
		r.tsa.awaitPosts(t, 2)
		r.rekor.awaitPosts(t, 2)
		if !must(i.Public(t.Context(), ids[0])).Pending() {
			t.Error("the proof is anchored")
		}
		r.set(healthy)
		r.wantVerified(i, ids...)
	})
}

func TestCloseResetsTheBackoff(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.set(down)
		r.opts.FirstPause = time.Hour
		i := r.start()
		ids := r.seal(i, 1)
		noError(t, i.Flush(t.Context()))
		r.tsa.awaitFirstPost(t)
		r.rekor.awaitFirstPost(t)
		r.set(healthy)
		noError(t, i.Close(within(t, patience)))
		r.wantVerified(i, ids...)
	})
}
