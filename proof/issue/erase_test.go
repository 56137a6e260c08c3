package issue_test

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/proof/issue"
)

// More proofs than the database sifts at a time, in runs whose times differ.
func TestFiltersAndErasureAgreeWithAFullExport(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.opts.BatchSize = 1000
		i, random := r.start(), rand.New(rand.NewPCG(3, 4))
		start := time.Now().Add(-30 * time.Minute).Truncate(time.Second)
		rare := digest.Sum([]byte("rare"))
		sealed := make([]issue.Exchange, 2200)
		var seals errgroup.Group
		seals.SetLimit(128)
		for n := range sealed {
			e := exchange(n)
			e.ID = issue.NewID()
			e.Identity.Agent = strings.Repeat("a", n/500)
			e.Time = start.Add(time.Duration(n/500)*time.Minute + time.Duration(random.IntN(2000))*time.Millisecond)
			if random.IntN(40) == 0 {
				e.BuyerFingerprint = rare
			}
			sealed[n] = e
			seals.Go(func() error {
				_, err := i.Seal(t.Context(), e)
				return err
			})
		}
		noError(t, seals.Wait())
		want := func(f issue.Filter, matches func(issue.Exchange) bool) {
			t.Helper()
			var got, want []string
			for p, err := range i.Find(t.Context(), issue.PublicView, f) {
				got = append(got, must(p, err).ID())
			}
			for _, e := range sealed {
				if matches(e) {
					want = append(want, e.ID)
				}
			}
			slices.Sort(got)
			slices.Sort(want)
			if len(want) == 0 || !slices.Equal(got, want) {
				t.Errorf("%+v finds %d proofs, want %d", f, len(got), len(want))
			}
		}
		want(issue.Filter{Buyer: rare}, func(e issue.Exchange) bool { return e.BuyerFingerprint == rare })
		// The last second of one run, and the first of the next.
		edge := issue.Period{Since: start.Add(61500 * time.Millisecond), Until: start.Add(2 * time.Minute)}
		want(issue.Filter{Period: edge}, func(e issue.Exchange) bool {
			return e.Time.Unix() == edge.Since.Unix() || e.Time.Unix() == edge.Until.Unix()
		})

		before := start.Add(3*time.Minute + time.Second)
		must(i.Erase(t.Context(), issue.EraseOptions{Before: before}))
		must(i.Erase(t.Context(), issue.EraseOptions{Buyer: rare}))
		want(issue.Filter{}, func(e issue.Exchange) bool { return !e.Time.Before(before) && e.BuyerFingerprint != rare })

		r.exec(`DELETE FROM issuer_proofs WHERE seq = 2100`)
		if _, err := i.Erase(t.Context(), issue.EraseOptions{Buyer: rare}); err == nil ||
			!strings.Contains(err.Error(), "proof number 2100 is missing") {
			t.Errorf("on a damaged store: %v", err)
		}
	})
}

// The first release did not record where it kept bodies, or whether.
func TestErasureOfAReleasedCallAsksForItsBodies(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		i, dir := r.start(), t.TempDir()
		kept := must(recordCall(t.Context(), i, dir))
		must(recordCall(t.Context(), i, ""))
		r.exec(`UPDATE issuer_proofs SET run = NULL, step = NULL, body_dir = NULL; DELETE FROM issuer_body_dirs`)
		notes := filepath.Join(dir, kept+".notes")
		noError(t, os.WriteFile(notes, nil, 0o600))

		opts := issue.EraseOptions{Agent: "billing-bot"}
		dryRun := issue.EraseOptions{Agent: opts.Agent, DryRun: true}
		if erased := must(i.Erase(t.Context(), dryRun)); erased.Unrecorded != 2 {
			t.Errorf("with no directory known: %+v", erased)
		}
		opts.BodyDirs = []string{t.TempDir()} // so bodies are kept, and these should be somewhere
		if erased, err := i.Erase(t.Context(), opts); !errors.Is(err, issue.ErrBodiesNotFound) || erased.Proofs != 2 {
			t.Fatalf("got %+v, %v", erased, err)
		}
		if _, err := i.Public(t.Context(), kept); !errors.Is(err, issue.ErrErased) {
			t.Errorf("the proof gives %v", err)
		}
		opts.BodyDirs = []string{dir}
		if erased, err := i.Erase(t.Context(), opts); !errors.Is(err, issue.ErrBodiesNotFound) || erased.Bodies != 2 {
			t.Fatalf("with one proof's bodies: %+v, %v", erased, err)
		}
		opts.NoOtherBodies = true
		must(i.Erase(t.Context(), opts))
		must(i.Erase(t.Context(), issue.EraseOptions{Agent: "another"}))
		must(os.Stat(notes))
	})
}
