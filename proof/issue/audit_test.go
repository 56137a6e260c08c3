package issue_test

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/commit/merkle"
	"github.com/proofkit/proofkit/proof/issue"
	"github.com/proofkit/proofkit/run"
)

// An auditedRun is a run as its checkpoints tell it.
type auditedRun struct {
	run.Checkpoint          // its latest
	ids            []string // of its steps, in order
	times          []time.Time
	leaves         []digest.Hash
}

// auditRuns reads every proof of a store whose batches are all witnessed, and
// returns its runs in the order of their first steps. It requires that each proof is a step
// or a checkpoint that verifies, that the numbers have no gap, that each
// checkpoint has the root of all the steps before it, and that nothing follows an end.
func auditRuns(t testing.TB, db *sql.DB, store *issue.Store) (runs []*auditedRun) {
	t.Helper()
	ctx := t.Context()
	type place struct {
		id   string
		run  int64
		step sql.NullInt64
	}
	var places []place
	rows := must(db.QueryContext(ctx, `SELECT id, run, step FROM issuer_proofs ORDER BY seq`))
	for rows.Next() {
		var p place
		noError(t, rows.Scan(&p.id, &p.run, &p.step))
		places = append(places, p)
	}
	noError(t, rows.Err())

	verifier := must(proofkit.NewVerifier(proofkit.Options{Trust: must(store.Trust(ctx)), Offline: true}))
	bySeq := map[int64]*auditedRun{}
	var number int64
	for _, at := range places {
		p, _, err := store.Owner(ctx, at.id)
		noError(t, err)
		text := must(p.MarshalJSON())
		_, err = verifier.Verify(ctx, proofkit.Input{Document: text})
		noError(t, err)
		r := bySeq[at.run]
		if r == nil {
			r = new(auditedRun)
			bySeq[at.run] = r
			runs = append(runs, r)
		}
		if r.Ended != "" {
			t.Fatalf("%s comes after the end of its run", at.id)
		}
		if at.step.Valid {
			r.ids = append(r.ids, at.id)
			r.leaves = append(r.leaves, digest.Hash(p.ChainHash()))
			if at.step.Int64 != int64(len(r.ids)) {
				t.Fatalf("step %d of its run has the number %d", len(r.ids), at.step.Int64)
			}
			continue
		}
		var view struct {
			Seller  string          `json:"seller"`
			Time    time.Time       `json:"timestamp"`
			Request json.RawMessage `json:"request_data"`
			Hashes  struct {
				Response digest.Prefixed `json:"response"`
			} `json:"hashes"`
		}
		noError(t, json.Unmarshal(text, &view))
		c := must(run.ParseCheckpoint(canon.Value(view.Request)))
		number++
		if c.Number != number || c.Steps != int64(len(r.leaves)) || c.Root != merkle.Root(r.leaves) ||
			view.Seller != run.Seller || digest.Hash(view.Hashes.Response) != digest.Sum([]byte("null")) {
			t.Fatalf("checkpoint %d, after %d steps, is %s", number, len(r.leaves), text)
		}
		r.Checkpoint = c
		r.times = append(r.times, view.Time)
	}
	for _, r := range runs {
		if r.Steps != int64(len(r.ids)) {
			t.Fatalf("a run has %d steps, and its checkpoints cover %d", len(r.ids), r.Steps)
		}
	}
	return runs
}

// describeRuns gives each run as "NAME STEPS ENDED", and then "<N" if it follows the one at that index.
func describeRuns(runs []*auditedRun) []string {
	var all []string
	for _, r := range runs {
		text := strings.TrimSpace(fmt.Sprint(r.Name, " ", r.Steps, " ", r.Ended))
		if r.Follows != "" {
			text += fmt.Sprint(" <", slices.IndexFunc(runs, func(other *auditedRun) bool { return other.Run == r.Follows }))
		}
		all = append(all, text)
	}
	return all
}

// settle closes the open batch, waits for all witnesses, and audits the store.
func (r *rig) settle(i *issue.Issuer) []*auditedRun {
	r.t.Helper()
	if err := i.Flush(r.t.Context()); !errors.Is(err, issue.ErrClosed) {
		noError(r.t, err)
	}
	eventually(r.t, "all is witnessed", func() bool { return r.backlog(i) == issue.Backlog{} })
	return auditRuns(r.t, r.database.Open(r.t), i.Store)
}

func (r *rig) wantRuns(i *issue.Issuer, want ...string) []*auditedRun {
	r.t.Helper()
	runs := r.settle(i)
	if got := describeRuns(runs); !slices.Equal(got, want) {
		r.t.Fatalf("the runs are %q, want %q", got, want)
	}
	return runs
}
