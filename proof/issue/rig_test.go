package issue_test

import (
	"bytes"
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/sqlstore/sqltest"
	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/proof/issue"
	"github.com/proofkit/proofkit/rekor"
	"github.com/proofkit/proofkit/rekor/rekortest"
	"github.com/proofkit/proofkit/trust"
	"github.com/proofkit/proofkit/tsa"
	"github.com/proofkit/proofkit/tsa/tsatest"
)

// patience is how long a test waits for what should come at once.
const patience = 30 * time.Second

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func noError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting until %s", what)
		}
	}
}

func within(t testing.TB, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

func newKey() crypto.Signer {
	_, key, _ := ed25519.GenerateKey(nil)
	return key
}

func newRekorKey() crypto.Signer { return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

func nextKey(_ context.Context, retired crypto.Signer) (crypto.Signer, error) {
	if _, ok := retired.Public().(ed25519.PublicKey); ok {
		return newKey(), nil
	}
	return newRekorKey(), nil
}

type fault string

const (
	healthy  fault = "healthy"
	down     fault = "down"
	slow     fault = "slow" // answers once it is given another fault
	lying    fault = "lying"
	dropping fault = "dropping"
	early    fault = "early" // its clock is an hour behind
	late     fault = "late"  // its clock is an hour ahead
	limiting fault = "limiting"
)

// A service is a witness behind a server that can go wrong.
type service struct {
	url          string
	honest, liar http.Handler

	mu      sync.Mutex
	fault   fault
	changed chan struct{}
	posts   []string // every body, whatever became of it
	refused string   // a body that is always refused
}

func (s *service) serve(t testing.TB, honest, liar http.Handler) {
	s.honest, s.liar, s.fault, s.changed = honest, liar, healthy, make(chan struct{})
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	s.url = server.URL
}

func (s *service) set(f fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.changed)
	s.fault, s.changed = f, make(chan struct{})
}

func (s *service) now() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Now().Add(map[fault]time.Duration{early: -time.Hour, late: time.Hour}[s.fault])
}

// asked returns the number of posts, and of different ones.
func (s *service) asked() (all, distinct int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	seen := make(map[string]bool)
	for _, body := range s.posts {
		seen[body] = true
	}
	return len(s.posts), len(seen)
}

func (s *service) awaitPosts(t testing.TB, more int) {
	t.Helper()
	before, _ := s.asked()
	eventually(t, "the witness is asked", func() bool { n, _ := s.asked(); return n >= before+more })
}

func (s *service) awaitFirstPost(t testing.TB) {
	t.Helper()
	eventually(t, "the witness is asked", func() bool { n, _ := s.asked(); return n > 0 })
}

func (s *service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	s.mu.Lock()
	f, changed := s.fault, s.changed
	if r.Method == http.MethodPost {
		s.posts = append(s.posts, string(body))
		if string(body) == s.refused {
			f = down
		}
	}
	s.mu.Unlock()
	switch f {
	case down:
		http.Error(w, "down", http.StatusBadGateway)
	case limiting:
		w.Header().Set("Retry-After", "600")
		http.Error(w, "slow down", http.StatusTooManyRequests)
	case lying:
		s.liar.ServeHTTP(w, r)
	case dropping:
		s.honest.ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	case slow:
		select {
		case <-changed:
			s.honest.ServeHTTP(w, r)
		case <-r.Context().Done():
		}
	default:
		s.honest.ServeHTTP(w, r)
	}
}

// A rig is a database, two witnesses, and the options for issuers on them.
type rig struct {
	t          testing.TB
	database   sqltest.Database
	tsa, rekor service
	opts       issue.Options
	logged     lockedBuffer
}

type lockedBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func newRig(t testing.TB, d sqltest.Database) *rig {
	r := &rig{t: t, database: d}
	authority := must(tsatest.New(tsatest.Options{Now: r.tsa.now}))
	log := must(rekortest.New(rekortest.Options{Now: r.rekor.now}))
	r.tsa.serve(t, authority, must(tsatest.New(tsatest.Options{})))
	r.rekor.serve(t, log, must(rekortest.New(rekortest.Options{})))
	r.opts = issue.Options{
		Key: newKey(), RekorKey: newRekorKey(),
		TSAURLs: []string{r.tsa.url}, RekorURL: r.rekor.url,
		Trust:    trust.Trust{Authorities: []tsa.Authority{authority.Trust()}, Logs: []rekor.Log{log.Trust()}},
		BatchGap: issue.NoGap, FirstPause: 5 * time.Millisecond,
		Logger: slog.New(slog.NewTextHandler(&r.logged, &slog.HandlerOptions{Level: slog.LevelDebug})),
	}
	return r
}

// onBoth runs a test on each database, beside other tests.
func onBoth(t *testing.T, test func(*testing.T, *rig)) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, d sqltest.Database) { test(t, newRig(t, d)) })
}

// start runs an issuer on a pool of its own, as a new process would.
func (r *rig) start() *issue.Issuer {
	r.t.Helper()
	opts := r.opts
	opts.DB = r.database.Open(r.t)
	i, err := issue.New(r.t.Context(), opts)
	noError(r.t, err)
	r.t.Cleanup(i.Kill)
	return i
}

// replica starts an issuer with new keys.
func (r *rig) replica() *issue.Issuer {
	r.opts.Key, r.opts.RekorKey = newKey(), newRekorKey()
	return r.start()
}

func (r *rig) set(f fault) {
	r.tsa.set(f)
	r.rekor.set(f)
}

func exchange(n int) issue.Exchange {
	return issue.Exchange{Request: map[string]int{"n": n}, Response: "ok", Facts: proof.Facts{Seller: "api.example.com"}}
}

// seal seals n exchanges, up to 64 at a time, and returns their ids.
func (r *rig) seal(i *issue.Issuer, n int) []string {
	r.t.Helper()
	ids := make([]string, n)
	var all errgroup.Group
	all.SetLimit(64)
	for k := range ids {
		all.Go(func() error {
			p, err := i.Seal(r.t.Context(), exchange(k))
			if err == nil {
				ids[k] = p.ID()
			}
			return err
		})
	}
	noError(r.t, all.Wait())
	return ids
}

func (r *rig) verifier(i *issue.Issuer, witnesses int) func(*proof.Proof) check.Verdict {
	v := must(proofkit.NewVerifier(proofkit.Options{Trust: must(i.Trust(r.t.Context())), Offline: true,
		MinWitnesses: witnesses}))
	return func(p *proof.Proof) check.Verdict {
		report, _ := v.Verify(r.t.Context(), proofkit.Input{Document: must(p.MarshalJSON())})
		return report.Verdict
	}
}

// wantVerified waits for the proofs, and verifies each offline with both witnesses.
func (r *rig) wantVerified(i *issue.Issuer, ids ...string) {
	r.t.Helper()
	for _, id := range ids {
		if _, err := i.Wait(within(r.t, patience), id); err != nil {
			r.t.Fatalf("%v\n%s", err, r.logged.String())
		}
	}
	verify := r.verifier(i, 2)
	for p, err := range i.Export(r.t.Context(), issue.PublicView, ids...) {
		noError(r.t, err)
		if verdict := verify(p); verdict != check.VerdictVerified {
			r.t.Fatalf("%v is %v", p, verdict)
		}
	}
}

func (r *rig) backlog(i *issue.Issuer) issue.Backlog { return must(i.Backlog(r.t.Context())) }

// count returns the number of rows that follow FROM.
func (r *rig) count(from string) (n int) {
	r.t.Helper()
	db := r.database.Open(r.t)
	defer db.Close()
	noError(r.t, db.QueryRow(`SELECT count(*) FROM `+from).Scan(&n))
	return n
}

func (r *rig) exec(statement string) {
	r.t.Helper()
	db := r.database.Open(r.t)
	defer db.Close()
	if r.database.Driver == "sqlite" {
		statement = "PRAGMA busy_timeout = 10000; " + statement
	}
	_, err := db.Exec(statement)
	noError(r.t, err)
}
