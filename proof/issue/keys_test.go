package issue_test

import (
	"context"
	"crypto"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/proofkit/proofkit/internal/sqlstore/sqltest"
	"github.com/proofkit/proofkit/proof/issue"
	"github.com/proofkit/proofkit/signature"
)

func (r *rig) history(i *issue.Issuer) signature.History { return must(i.History(r.t.Context())) }

func TestRetirementWaitsForTheLastProof(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.set(down)
		r.opts.NextKey = nextKey
		ctx, i := t.Context(), r.start()
		store, old := must(issue.OpenStore(ctx, r.database.Open(t))), r.history(i).Keys[0]
		ids := r.seal(i, 2)
		if at := must(store.Retire(ctx, old.ID)); !at.IsZero() || old.ValidFrom.IsZero() {
			t.Errorf("a key with unwitnessed proofs is valid from %v to %v", old.ValidFrom, at)
		}
		ids = append(ids, r.seal(i, 2)...)
		if keys := r.history(i).Keys; len(keys) != 2 || !keys[0].RetiredAt.IsZero() {
			t.Errorf("the keys are %v", keys)
		}

		r.tsa.set(healthy) // no flush: retiring closed the batch
		eventually(t, "the window closes", func() bool { return !r.history(i).Keys[0].RetiredAt.IsZero() })
		if at := must(store.ForceRetire(ctx, old.ID)); at != r.history(i).Keys[0].RetiredAt {
			t.Errorf("retiring again gave %v", at)
		}
		r.rekor.set(healthy)
		noError(t, i.Close(ctx))
		r.wantVerified(i, ids...)
		for _, unknown := range []string{"key-0", "\x00", "a\xffb"} {
			if _, err := store.Retire(ctx, unknown); !errors.Is(err, issue.ErrNotFound) {
				t.Errorf("%q: %v", unknown, err)
			}
		}
	})
}

func TestNoProofIsSignedAfterRetirement(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.set(down) // so the backlog counts every proof
		r.opts.NextKey = nextKey
		ctx, i := t.Context(), r.start()
		store := must(issue.OpenStore(ctx, r.database.Open(t)))
		retired := make(chan struct{})
		var callers sync.WaitGroup
		for n := range 8 {
			callers.Go(func() {
				for last := false; !last; {
					select {
					case <-retired:
						last = true
					default:
					}
					if _, err := i.Seal(ctx, exchange(n)); err != nil {
						t.Error(err)
					}
				}
			})
		}
		eventually(t, "proofs are sealed", func() bool { return r.backlog(i).Proofs > 8 })
		old := r.history(i).Keys[0].ID
		at, err := store.ForceRetire(ctx, old)
		stored := r.backlog(i).Proofs
		close(retired)
		callers.Wait()
		if err != nil || at.IsZero() {
			t.Fatalf("retired at %v, %v", at, err)
		}

		var ids []string
		for p, err := range store.Export(ctx, issue.PublicView) {
			noError(t, err)
			var view struct {
				KeyID string `json:"arkforge_kid"`
			}
			noError(t, json.Unmarshal(must(p.MarshalJSON()), &view))
			ids = append(ids, p.ID())
			if len(ids) > stored && view.KeyID == old {
				t.Errorf("proof %d has the key that was retired at %d", len(ids), stored)
			}
		}
		if keys := r.history(i).Keys; len(keys) != 2 {
			t.Errorf("the keys are %v", keys)
		}
		r.set(healthy)
		noError(t, i.Flush(ctx))
		r.wantVerified(i, ids[len(ids)-16:]...)
	})
}

func TestRetiringARekorKey(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.opts.NextKey = nextKey
		ctx, i := t.Context(), r.start()
		for n, c := range []struct {
			force     bool
			proposals int // a stolen key's proposal is signed again
		}{{false, 1}, {true, 2}} {
			r.rekor.set(down)
			_, before := r.rekor.asked()
			ids := r.seal(i, 1)
			noError(t, i.Flush(ctx))
			r.rekor.awaitPosts(t, 1)
			retire := i.Retire
			if c.force {
				retire = i.ForceRetire
			}
			if at := must(retire(ctx, r.history(i).RekorKeys[n].ID)); at.IsZero() == c.force {
				t.Errorf("force %v: retired at %v", c.force, at)
			}
			r.rekor.set(healthy)
			r.wantVerified(i, ids...)
			if _, after := r.rekor.asked(); after-before != c.proposals || r.history(i).RekorKeys[n].RetiredAt.IsZero() {
				t.Errorf("force %v: %d proposals, and the keys %v", c.force, after-before, r.history(i).RekorKeys)
			}
		}
	})
}

func TestRetiredKeyWithNoNextOne(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		ctx, i := t.Context(), r.start()
		if must(i.Retire(ctx, r.history(i).Keys[0].ID)).IsZero() {
			t.Error("a key with no proofs is not retired at once")
		}
		if _, err := i.Seal(ctx, exchange(1)); !errors.Is(err, issue.ErrKeyRetired) {
			t.Errorf("sealing: %v", err)
		}
		i.Kill()

		r.opts.DB = r.database.Open(t)
		for _, next := range []func(context.Context, crypto.Signer) (crypto.Signer, error){
			nil,
			func(_ context.Context, same crypto.Signer) (crypto.Signer, error) { return same, nil },
			func(context.Context, crypto.Signer) (crypto.Signer, error) { return newRekorKey(), nil },
			func(context.Context, crypto.Signer) (crypto.Signer, error) { return nil, errors.New("the KMS is down") },
		} {
			r.opts.NextKey = next
			if _, err := issue.New(ctx, r.opts); !errors.Is(err, issue.ErrKeyRetired) {
				t.Errorf("starting: %v", err)
			}
		}
		r.opts.NextKey = nextKey
		i = r.start()
		if history := r.history(i); len(history.Keys) != 2 || len(history.RekorKeys) != 1 {
			t.Errorf("the history is %v", history)
		}
		r.seal(i, 1)
	})
}

func TestWindowIncludesWitnessesWhoseClocksAreAhead(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.set(late)
		ctx, i := t.Context(), r.start()
		ids := r.seal(i, 1)
		noError(t, i.Close(ctx))
		history := r.history(i)
		for _, id := range []string{history.Keys[0].ID, history.RekorKeys[0].ID} {
			if must(i.Retire(ctx, id)).IsZero() {
				t.Errorf("%s is not retired", id)
			}
		}
		r.wantVerified(i, ids...)
	})
}

func TestKeyDir(t *testing.T) {
	t.Parallel()
	r := newRig(t, sqltest.SQLite(t))
	r.opts.BatchSize, r.opts.KeyDir = 1, filepath.Join(t.TempDir(), "keys")
	refused := func(want string) {
		t.Helper()
		opts := r.opts
		opts.DB = r.database.Open(t)
		if _, err := issue.New(t.Context(), opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	refused("leave those out")
	r.opts.Key, r.opts.RekorKey = nil, nil

	i := r.start()
	ids := r.seal(i, 1)
	first := must(i.History(t.Context()))
	must(i.Retire(t.Context(), first.Keys[0].ID))
	must(i.Retire(t.Context(), first.RekorKeys[0].ID))
	ids = append(ids, r.seal(i, 1)...)
	r.wantVerified(i, ids...)
	noError(t, i.Close(t.Context()))

	i = r.start()
	r.wantVerified(i, append(ids, r.seal(i, 1)...)...)
	if h := must(i.History(t.Context())); len(h.Keys) != 2 || len(h.RekorKeys) != 2 {
		t.Errorf("one retirement of each key and a restart left %+v", h)
	}
	signing, db := filepath.Join(r.opts.KeyDir, "signing.key"), r.database.DSN
	for _, path := range []string{r.opts.KeyDir, signing, filepath.Join(r.opts.KeyDir, "rekor.key"), db, db + "-wal",
		db + "-shm"} {
		if mode := must(os.Stat(path)).Mode(); mode&0o077 != 0 && runtime.GOOS != "windows" {
			t.Errorf("%s has mode %v", path, mode)
		}
	}

	noError(t, os.WriteFile(signing, []byte("damaged"), 0o600))
	refused("signing.key cannot be used")
	if string(must(os.ReadFile(signing))) != "damaged" {
		t.Error("a damaged key was replaced")
	}
}
