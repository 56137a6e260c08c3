package issue_test

import (
	"context"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/sqlstore"
	"github.com/proofkit/proofkit/internal/sqlstore/sqltest"
	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/proof/issue"
	"github.com/proofkit/proofkit/rekor"
	"github.com/proofkit/proofkit/trust"
	"github.com/proofkit/proofkit/tsa"
)

func TestLifeOfAProof(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		ctx, i := t.Context(), r.start()
		request, buyer := `{"amount": 1.0, "to": "é"}`, digest.Sum([]byte("api key"))
		sealed := must(i.Seal(ctx, issue.Exchange{Request: json.RawMessage(request), Response: []int{1},
			Facts: proof.Facts{BuyerFingerprint: buyer}}))
		id := sealed.ID()
		if !regexp.MustCompile(`^prf_\d{8}_\d{6}_[0-9a-f]{24}$`).MatchString(id) {
			t.Errorf("the id is %s", id)
		}
		if verdict := r.verifier(i, 1)(must(i.Public(ctx, id))); verdict != check.VerdictWaiting {
			t.Errorf("a new proof is %v", verdict)
		}
		if b := r.backlog(i); b.Proofs != 1 || time.Since(b.Since).Abs() > time.Minute {
			t.Errorf("the backlog is %+v", b)
		}

		noError(t, i.Close(ctx))
		owner, fingerprint, err := i.Owner(ctx, id)
		if err != nil || fingerprint != buyer {
			t.Fatalf("the fingerprint is %v, %v", fingerprint, err)
		}
		v := must(proofkit.NewVerifier(proofkit.Options{Trust: must(i.Trust(ctx)), Offline: true, MinWitnesses: 2}))
		_, err = v.Verify(ctx, proofkit.Input{Document: must(owner.MarshalJSON()), Request: []byte(request),
			Response: []byte(`[1]`)})
		noError(t, err)
		r.wantVerified(i, id)
		if b := r.backlog(i); b != (issue.Backlog{}) {
			t.Errorf("the backlog is %+v", b)
		}

		if _, err := i.Seal(ctx, exchange(0)); !errors.Is(err, issue.ErrClosed) ||
			!errors.Is(i.Flush(ctx), issue.ErrClosed) {
			t.Errorf("after Close: %v", err)
		}
		noError(t, i.Close(ctx))
		for _, unknown := range []string{issue.NewID(), "", "\x00\xff\n", strings.ToUpper(id)} {
			if _, err := i.Wait(ctx, unknown); !errors.Is(err, issue.ErrNotFound) || strings.Contains(err.Error(), "\n") {
				t.Errorf("%q: %v", unknown, err)
			}
		}
	})
}

func TestStoredProofIsTheSealedOne(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		i, hash := r.start(), digest.Sum([]byte("x"))
		for _, facts := range []proof.Facts{
			{RequestHash: hash, ResponseHash: hash},
			{RequestHash: hash, ResponseHash: hash, Time: time.Date(1, 2, 3, 4, 5, 6, 7, time.UTC),
				Identity: proof.Identity{Consistent: new(false)}},
			{
				RequestData: canon.Value(`{"a":"\ud800","b":1.0}`), ResponseData: canon.Value(`[12345678901234567890]`),
				TransactionID: "\x00\xff\"", BuyerFingerprint: hash, Seller: "é.example",
				UpstreamTimestamp: "Mon, 02 Jan 2006 15:04:05 GMT", ReceiptHash: hash,
				Identity: proof.Identity{Agent: strings.Repeat("😀", 2000), Verified: true,
					DIDResolutionStatus: "bound", Consistent: new(true)},
			},
		} {
			sealed := must(i.Seal(t.Context(), issue.Exchange{Facts: facts}))
			stored, _, err := i.Owner(t.Context(), sealed.ID())
			noError(t, err)
			if got, want := must(stored.MarshalJSON()), must(sealed.MarshalJSON()); !slices.Equal(got, want) {
				t.Errorf("got  %s\nwant %s", got, want)
			}
			noError(t, i.Flush(t.Context()))
			r.wantVerified(i, sealed.ID())
		}
	})
}

func TestBadExchangeAffectsNoOther(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		ctx, i := t.Context(), r.start()
		taken, contested := r.seal(i, 1)[0], issue.NewID()
		cancelled, cancel := context.WithCancel(ctx)
		cancel()
		var all sync.WaitGroup
		for want, e := range map[string]issue.Exchange{
			"another proof has": {ID: taken, Request: 1, Response: 1},
			"from NewID":        {ID: "prf_1", Request: 1, Response: 1},
			"needs the hashes":  {Request: 1},
			"the response":      {Request: 1, Response: math.NaN()},
			"stated hash":       {Request: 1, Response: 1, Facts: proof.Facts{RequestHash: digest.Sum(nil)}},
			"not canonical":     {Request: 1, Facts: proof.Facts{ResponseData: canon.Value(`{"a": 1}`)}},
			"future":            {Request: 1, Response: 1, Facts: proof.Facts{Time: time.Now().Add(time.Hour)}},
			"8 KiB":             {Request: 1, Response: 1, Facts: proof.Facts{Seller: strings.Repeat("a", 9000)}},
		} {
			all.Go(func() {
				if _, err := i.Seal(ctx, e); err == nil || !strings.Contains(err.Error(), want) {
					t.Errorf("got %v, want %q", err, want)
				}
			})
		}
		contest := make([]error, 8)
		for n := range contest {
			all.Go(func() { _, contest[n] = i.Seal(ctx, issue.Exchange{ID: contested, Request: n, Response: n}) })
			all.Go(func() {
				if _, err := i.Seal(cancelled, exchange(n)); !errors.Is(err, context.Canceled) {
					t.Errorf("a cancelled seal: %v", err)
				}
			})
		}
		ids := r.seal(i, 40)
		all.Wait()
		won := slices.DeleteFunc(contest, func(err error) bool { return errors.Is(err, issue.ErrDuplicateID) })
		if len(won) != 1 || won[0] != nil {
			t.Errorf("one id went to %v", won)
		}
		if stored := r.backlog(i).Proofs; stored != 42 {
			t.Errorf("%d proofs were stored, want 42", stored)
		}
		noError(t, i.Flush(ctx))
		r.wantVerified(i, append(ids, taken, contested)...)
	})
}

func TestCallersShareCommits(t *testing.T) {
	r := newRig(t, sqltest.SQLite(t))
	r.opts.BatchSize = 10_000
	db, commits := countCommits(t, r.database.DSN)
	r.opts.DB = db
	i := must(issue.New(t.Context(), r.opts))
	defer i.Kill()
	const proofs = 1280
	sealMany(t, i, proofs)
	if n := commits.Load(); n > proofs/10 {
		t.Errorf("%d commits for %d proofs", n, proofs)
	}
}

func TestSecretsStayWithTheOwner(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.set(lying)
		ctx, i, e := t.Context(), r.start(), exchange(1)
		e.ID, e.TransactionID, e.BuyerFingerprint = issue.NewID(), "order-4711", digest.Sum([]byte("api key"))
		var owner struct {
			Nonces    map[string]string `json:"commitment_nonces"`
			Disclosed map[string]any    `json:"disclosed"`
		}
		noError(t, json.Unmarshal(must(must(i.Seal(ctx, e)).MarshalJSON()), &owner))
		secrets := []string{e.TransactionID, e.BuyerFingerprint.String()}
		for field, nonce := range owner.Nonces {
			if owner.Disclosed[field] == nil {
				secrets = append(secrets, nonce)
			}
		}
		_, duplicate := i.Seal(ctx, e)
		shown := duplicate.Error() + string(must(must(i.Public(ctx, e.ID)).MarshalJSON()))
		noError(t, i.Flush(ctx))
		r.rekor.awaitPosts(t, 2)
		r.set(healthy)
		r.wantVerified(i, e.ID)
		for p, err := range i.Export(ctx, issue.PublicView) {
			noError(t, err)
			shown += string(must(p.MarshalJSON()))
		}
		shown += r.logged.String()
		for _, secret := range secrets {
			if strings.Contains(shown, secret) {
				t.Errorf("%s is shown", secret)
			}
		}
		if len(secrets) != 8 || !strings.Contains(shown, "no log entry yet") {
			t.Errorf("looked for %d secrets in:\n%s", len(secrets), shown)
		}
	})
}

func TestFullStoreLosesNothing(t *testing.T) {
	t.Parallel()
	roomy := sqltest.SQLite(t)
	r := newRig(t, sqltest.Database{Driver: roomy.Driver, DSN: roomy.DSN + "?_pragma=max_page_count(48)"})
	i := r.start()
	var ids []string
	for n := 0; ; n++ {
		p, err := i.Seal(t.Context(), exchange(n))
		if errors.Is(err, sqlstore.ErrFull) && n > 0 {
			break
		}
		noError(t, err)
		ids = append(ids, p.ID())
	}
	i.Kill()
	r.database = roomy
	i = r.start()
	noError(t, i.Flush(t.Context()))
	r.wantVerified(i, ids...)
}

func TestOptions(t *testing.T) {
	r := newRig(t, sqltest.SQLite(t))
	r.opts.DB = r.database.Open(t)
	damaged := slices.Clone(r.opts.Key.(ed25519.PrivateKey))
	damaged[0]++
	for want, change := range map[string]func(*issue.Options){
		"no database":      func(o *issue.Options) { o.DB = nil },
		"no signing key":   func(o *issue.Options) { o.Key = nil },
		"no Rekor key":     func(o *issue.Options) { o.RekorKey = nil },
		"not an Ed25519":   func(o *issue.Options) { o.Key = o.RekorKey },
		"not an ECDSA":     func(o *issue.Options) { o.RekorKey = o.Key },
		"has 3 bytes":      func(o *issue.Options) { o.Key = damaged[:3] },
		"is damaged":       func(o *issue.Options) { o.Key = damaged },
		"batch size":       func(o *issue.Options) { o.BatchSize = -1 },
		"negative":         func(o *issue.Options) { o.BatchGap = -time.Second },
		"authority 1 is":   func(o *issue.Options) { o.TSAURLs = []string{"127.0.0.1:1"} },
		"the log is not":   func(o *issue.Options) { o.RekorURL = "/api" },
		"none of the":      func(o *issue.Options) { o.TSAURLs = nil },
		"no trusted log":   func(o *issue.Options) { o.RekorURL = "" },
		"needs a trusted ": func(o *issue.Options) { o.Trust.Logs = []rekor.Log{} },
	} {
		opts := r.opts
		change(&opts)
		if _, err := issue.New(t.Context(), opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}

	o := must(issue.Options{}.Completed())
	if o.BatchSize != 100 || o.BatchAge != 10*time.Minute || o.BatchGap != 10*time.Second ||
		o.RekorURL != rekor.PublicURL || !slices.Equal(o.TSAURLs, tsa.DefaultURLs()) {
		t.Errorf("the defaults are %+v", o)
	}
	r = newRig(t, sqltest.SQLite(t))
	r.opts.Trust = trust.Trust{}
	if got := must(r.start().Trust(t.Context())); got.Authorities != nil || got.Logs != nil || len(got.Issuers) != 1 {
		t.Errorf("the trust is %+v", got)
	}
}

func FuzzID(f *testing.F) {
	form := regexp.MustCompile(`^prf_\d{8}_\d{6}_[0-9a-f]{24}$`)
	f.Add(issue.NewID())
	f.Add("prf_20260923_072144_0123456789ab\x00def01234567")
	f.Add("prf_20260923_7214.4_0123456789abcdef01234567")
	f.Fuzz(func(t *testing.T, id string) {
		if issue.ValidID(id) && !form.MatchString(id) {
			t.Errorf("%q passes for an id", id)
		}
	})
}
