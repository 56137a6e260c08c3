package issue_test

import (
	"encoding/json"
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/proof"
	documents "github.com/proofkit/proofkit/proof/exchange"
	"github.com/proofkit/proofkit/proof/issue"
)

func call(n int) issue.Call {
	return issue.Call{Seller: "api.example.com", Request: documents.Request{
		Salt: documents.NewSalt(), Method: "POST", Target: "https://api.example.com/" + strconv.Itoa(n),
		Began:      time.Now().UTC().Format(documents.BeganLayout),
		BodyDigest: documents.BodyDigest{Bytes: new(digest.Sum(nil))},
	}}
}

func answer(c issue.Call) issue.Outcome {
	return issue.Outcome{Request: c.Request, Response: documents.Response{
		Salt: documents.NewSalt(), Status: 200, BodyDigest: c.Request.BodyDigest,
	}}
}

// recorded is what the owner's view of a proof says of a call.
type recorded struct {
	Request  documents.Request  `json:"request_data"`
	Response documents.Response `json:"response_data"`
	Time     time.Time          `json:"timestamp"`
}

func recordedIn(t testing.TB, p *proof.Proof) (r recorded) {
	t.Helper()
	noError(t, json.Unmarshal(must(p.MarshalJSON()), &r))
	return r
}

func (r *rig) recorded(i *issue.Issuer, id string) recorded {
	r.t.Helper()
	p, _, err := i.Owner(r.t.Context(), id)
	for deadline := time.Now().Add(patience); errors.Is(err, issue.ErrInFlight) && time.Now().Before(deadline); {
		p, _, err = i.Owner(r.t.Context(), id)
	}
	noError(r.t, err)
	return recordedIn(r.t, p)
}

// crash kills an issuer, and does not wait for its lease to lapse.
func (r *rig) crash(i *issue.Issuer) {
	i.Kill()
	if r.database.Driver != "sqlite" {
		r.lapse(i)
	}
}

func (r *rig) lapse(i *issue.Issuer) {
	r.exec(`UPDATE issuer_processes SET lease_until = 0 WHERE id = '` + i.ProcessID() + `'`)
}

func TestLifeOfAnIntent(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		ctx, i, c := t.Context(), r.start(), call(1)
		c.BodyDir = t.TempDir()
		noError(t, i.Health(ctx))
		in := must(i.Begin(ctx, c))
		store := must(issue.OpenStore(ctx, r.database.Open(t)))
		if _, err := store.Public(within(t, time.Second/2), in.ID()); !errors.Is(err, issue.ErrInFlight) {
			t.Errorf("before the seal: %v", err)
		}
		asked := make(chan error)
		go func() {
			_, err := store.Public(ctx, in.ID())
			asked <- err
		}()
		p := must(in.Seal(ctx, answer(c)))
		noError(t, <-asked)
		if again := must(in.Seal(ctx, issue.Outcome{})); again.ChainHash() != p.ChainHash() || p.ID() != in.ID() {
			t.Errorf("the intent %s gave %v and then %v", in.ID(), p, again)
		}
		if got := r.recorded(i, in.ID()); got.Response.Status != 200 || got.Request.Salt != c.Request.Salt {
			t.Errorf("the proof says %+v", got)
		}
		noError(t, i.Close(ctx))
		r.wantVerified(i, in.ID())
		if in.CutOff().Err() != nil || r.count("issuer_intents")+r.count("issuer_processes") != 0 {
			t.Error("a sealed call was cut off, or something is left of it or its process")
		}
	})
}

func TestIntentsOfADeadProcessAreInterrupted(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		for by, calls := range map[string]int{"the next start": 70, "a running replica": 2} {
			var survivor *issue.Issuer
			if by == "a running replica" {
				survivor = r.replica()
			}
			victim := r.replica()
			var ids []string
			for n := range calls {
				ids = append(ids, must(victim.Begin(t.Context(), call(n))).ID())
			}
			r.crash(victim)
			if survivor == nil {
				survivor = r.replica()
				if left := r.count("issuer_intents"); left != 0 {
					t.Errorf("the next start left %d intents", left)
				}
			}
			for n, id := range ids {
				got := r.recorded(survivor, id)
				if got.Response.Unanswered != documents.Interrupted || got.Request.Target != call(n).Request.Target {
					t.Fatalf("%s recorded %+v", by, got)
				}
			}
			noError(t, survivor.Close(t.Context()))
			r.wantVerified(survivor, ids[0], ids[calls-1])
		}
	})
}
