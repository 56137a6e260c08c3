package issue_test

import (
	"bytes"
	"errors"
	"flag"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/sqlstore/sqltest"
	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/proof/issue"
	"github.com/proofkit/proofkit/proof/issue/issuetest"
	"github.com/proofkit/proofkit/proof/proofhttp"
	"github.com/proofkit/proofkit/signature"
	"github.com/proofkit/proofkit/trust"
)

// Each directory in testdata/stores is a store as one version of the schema left
// it after a crash. Never change one. For a new version, add another:
//
//	go test ./proof/issue -run TestRecordAStore -record v4
var record = flag.String("record", "", "the `name` of a store to add to testdata/stores")

const storedOwner = "the buyer's key"

// A storedProof is what proofs.json says of one proof in a recorded store.
type storedProof struct {
	ID        string          `json:"id"`
	ChainHash digest.Prefixed `json:"chain_hash"`
	Request   string          `json:"request"`
	Witnesses int             `json:"witnesses"`
}

func TestStoresOfEarlierReleasesOpenWhole(t *testing.T) {
	t.Parallel()
	stores := must(filepath.Glob("testdata/stores/*"))
	if len(stores) == 0 {
		t.Fatal("there is no recorded store")
	}
	for _, dir := range stores {
		t.Run(filepath.Base(dir), func(t *testing.T) { openWhole(t, dir) })
	}
}

func openWhole(t *testing.T, dir string) {
	read := func(name string) []byte { return must(os.ReadFile(filepath.Join(dir, name))) }
	trusted := must(trust.Parse(read("trust.json")))
	var proofs []storedProof
	noError(t, jsonio.Unmarshal(read("proofs.json"), &proofs))
	database := sqltest.SQLite(t)
	noError(t, os.WriteFile(database.DSN, read("proofs.db"), 0o600))

	opts := issuetest.Options(database.Open(t))
	witnesses := interruptible(&opts)
	witnesses.down.Store(new("/"))
	keyless := must(issue.OpenStore(t.Context(), database.Open(t)))
	issuer := must(issue.New(t.Context(), opts))
	t.Cleanup(issuer.Kill)
	get := func(path string) []byte {
		t.Helper()
		w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil)
		r.Header.Set("Authorization", "Bearer "+storedOwner)
		(&proofhttp.Handler{Store: keyless}).ServeHTTP(w, r)
		if w.Code != http.StatusOK {
			t.Fatalf("%s: %d %s", path, w.Code, w.Body)
		}
		return w.Body.Bytes()
	}
	verify := func(p storedProof, witnesses int) {
		t.Helper()
		want := check.VerdictVerified
		if witnesses == 0 {
			want = check.VerdictWaiting
		}
		v := must(proofkit.NewVerifier(proofkit.Options{Trust: trusted, Offline: true, MinWitnesses: witnesses}))
		public, owner := get("/v1/proof/"+p.ID), get("/v1/proof/"+p.ID+"/full")
		for _, input := range []proofkit.Input{{Document: public},
			{Document: owner, Request: []byte(p.Request), Response: []byte(`"ok"`)}} {
			if report, err := v.Verify(t.Context(), input); report.Verdict != want ||
				must(proof.Parse(input.Document)).ChainHash() != p.ChainHash {
				t.Errorf("%s, with %d witnesses, is %v: %v", p.ID, witnesses, report.Verdict, err)
			}
		}
	}

	var exported []string
	for p, err := range issuer.Export(t.Context(), issue.PublicView) {
		noError(t, err)
		exported = append(exported, p.ID())
	}
	if len(proofs) == 0 || !slices.EqualFunc(exported, proofs, func(id string, p storedProof) bool { return id == p.ID }) {
		t.Fatalf("the store holds %v, want %v", exported, proofs)
	}
	for _, p := range proofs {
		verify(p, p.Witnesses)
	}
	get("/healthz")
	then, now := trusted.Issuers[0].History, must(signature.ParseHistory(get("/v1/pubkey")))
	kept := signature.History{Keys: now.Keys[:len(now.Keys)-1], RekorKeys: now.RekorKeys[:len(now.RekorKeys)-1]}
	if !bytes.Equal(must(kept.PubkeyDocument()), must(then.PubkeyDocument())) || kept.Keys[0].RetiredAt.IsZero() {
		t.Errorf("the key history is %+v, want %+v and the two new keys", now, then)
	}

	witnesses.down.Store(nil)
	noError(t, issuer.Close(within(t, patience)))
	trusted = trust.Trust{
		Issuers:     must(issuer.Trust(t.Context())).Issuers,
		Authorities: slices.Concat(trusted.Authorities, opts.Trust.Authorities),
		Logs:        slices.Concat(trusted.Logs, opts.Trust.Logs),
	}
	for _, p := range proofs {
		verify(p, 2)
	}
}

// An outage is a transport that fails the calls whose URL holds a given text.
type outage struct {
	next http.RoundTripper
	down atomic.Pointer[string]
}

func interruptible(opts *issue.Options) *outage {
	o := &outage{next: opts.HTTPClient.Transport}
	opts.HTTPClient, opts.FirstPause = &http.Client{Transport: o}, 10*time.Millisecond
	return o
}

func (o *outage) RoundTrip(r *http.Request) (*http.Response, error) {
	if down := o.down.Load(); down != nil && strings.Contains(r.URL.String(), *down) {
		return nil, errors.New("down")
	}
	return o.next.RoundTrip(r)
}

func TestRecordAStore(t *testing.T) {
	if *record == "" {
		t.Skip("runs only with -record")
	}
	dir := filepath.Join("testdata", "stores", *record)
	noError(t, os.Mkdir(dir, 0o755))
	synctest.Test(t, func(t *testing.T) {
		// A date that no clock is behind, or its batches could not be finished there.
		time.Sleep(time.Until(time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)))
		ctx, db := t.Context(), sqltest.SQLite(t).Open(t)
		opts := issuetest.Options(db)
		opts.BatchSize, opts.NextKey = 3, nextKey
		witnesses := interruptible(&opts)
		issuer := must(issue.New(ctx, opts))
		var proofs []storedProof
		seal := func(n, witnesses int) {
			for range n {
				e := exchange(len(proofs))
				e.BuyerFingerprint, e.Identity.Agent = digest.Sum([]byte(storedOwner)), "agent-7"
				p := must(issuer.Seal(ctx, e))
				proofs = append(proofs, storedProof{p.ID(), p.ChainHash(), string(must(jsonio.Marshal(e.Request))),
					witnesses})
			}
			time.Sleep(time.Second)
		}
		seal(3, 2)
		history := must(issuer.History(ctx))
		must(issuer.Retire(ctx, history.Keys[0].ID))
		must(issuer.Retire(ctx, history.RekorKeys[0].ID))
		time.Sleep(time.Minute)
		seal(3, 2)
		witnesses.down.Store(&opts.RekorURL)
		seal(3, 1)
		witnesses.down.Store(new("/"))
		seal(3, 0)
		seal(2, 0) // these stay in the open batch
		issuer.Kill()

		must(db.ExecContext(ctx, `VACUUM INTO ?`, filepath.Join(dir, "proofs.db")))
		noError(t, os.WriteFile(filepath.Join(dir, "trust.json"),
			append(must(must(issuer.Trust(ctx)).MarshalJSON()), '\n'), 0o644))
		noError(t, os.WriteFile(filepath.Join(dir, "proofs.json"),
			append(must(jsonio.Marshal(proofs, jsonio.Indented)), '\n'), 0o644))
	})
}

// A server of the first release that runs on during a migration can still add a proof.
func TestProofOfAReleasedServerJoinsNoRun(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		i, db := r.start(), r.database.Open(t)
		ids := r.seal(i, 1)
		old := must(proof.Seal(issue.NewID(), typical, r.opts.Key, r.history(i).Keys[0].ID))
		chain := old.ChainHash()
		r.exec(`UPDATE issuer_open SET end_seq = 2`)
		must(db.Exec(`INSERT INTO issuer_proofs (seq, id, chain, buyer, body) VALUES (1, $1, $2, $3, $4)`,
			old.ID(), chain[:], typical.BuyerFingerprint[:], must(old.MarshalJSON())))
		for _, query := range []string{`SELECT stamp FROM issuer_batches`, `SELECT holder FROM issuer_jobs`} {
			if _, err := db.Exec(query); err == nil {
				t.Errorf("it can still close batches or take jobs: %s works", query)
			}
		}
		ids = append(ids, old.ID(), r.seal(i, 1)[0])
		noError(t, i.Close(t.Context()))
		r.wantVerified(i, ids...)
		if r.count("issuer_runs WHERE steps = 2 AND ended = 'stopped'") != 1 {
			t.Error("the run does not have the two other proofs")
		}
	})
}
