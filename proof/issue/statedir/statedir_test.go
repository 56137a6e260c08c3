package statedir_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/sqlstore/sqltest"
	"github.com/proofkit/proofkit/proof/issue"
	"github.com/proofkit/proofkit/proof/issue/issuetest"
	"github.com/proofkit/proofkit/proof/issue/statedir"
	"github.com/proofkit/proofkit/trust"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readTrust(at statedir.Location) []byte {
	return must(os.ReadFile(filepath.Join(at.Dir, "trust.json")))
}

// expectProofs verifies a store's proofs with both witnesses under the directory's trust file.
func expectProofs(t *testing.T, at statedir.Location, verified, waiting int) {
	t.Helper()
	store := must(statedir.OpenStore(t.Context(), at))
	defer store.Close()
	trusted := must(trust.Parse(readTrust(at)))
	verifier := must(proofkit.NewVerifier(proofkit.Options{Trust: trusted, Offline: true, MinWitnesses: 2}))
	got := map[check.Verdict]int{}
	for p, err := range store.Export(t.Context(), issue.OwnerView) {
		noError(t, err)
		report, _ := verifier.Verify(t.Context(), proofkit.Input{Document: must(p.MarshalJSON())})
		got[report.Verdict]++
	}
	if got[check.VerdictVerified] != verified || got[check.VerdictWaiting] != waiting {
		t.Errorf("got %v, want %d verified and %d waiting", got, verified, waiting)
	}
	if backlog := must(store.Backlog(t.Context())); backlog.Proofs != waiting {
		t.Errorf("the backlog is %+v, want %d proofs", backlog, waiting)
	}
}

// onVersion1 runs test on copies of the state that proofkitd --dev left with schema
// version 1. It and a replica with other witnesses each sealed two proofs. Then
// its first key was retired, it sealed three more, and it was killed with the
// last in the open batch. Never change these files.
func onVersion1(t *testing.T, test func(*testing.T, statedir.Location, sqltest.Database)) {
	copyOf := func(t *testing.T, name string) string {
		dir := filepath.Join(t.TempDir(), "state")
		noError(t, os.CopyFS(dir, os.DirFS(filepath.Join("testdata", "v1", name))))
		return dir
	}
	t.Run("sqlite", func(t *testing.T) {
		dir := copyOf(t, "sqlite")
		test(t, statedir.Location{Dir: dir}, sqltest.Database{Driver: "sqlite", DSN: filepath.Join(dir, "proofs.db")})
	})
	t.Run("postgres", func(t *testing.T) {
		db := sqltest.Postgres(t)
		must(db.Open(t).Exec(string(must(os.ReadFile("testdata/v1/postgres.sql")))))
		test(t, statedir.Location{Dir: copyOf(t, "postgres"), DB: db.DSN}, db)
	})
}

func expectVersion(t *testing.T, db sqltest.Database, want int) {
	t.Helper()
	var got int
	noError(t, db.Open(t).QueryRow(`SELECT version FROM proofkit_schemas WHERE component = 'issuer'`).Scan(&got))
	if got != want {
		t.Errorf("the schema has version %d, want %d", got, want)
	}
}

// unfinishedJobs takes both witnesses from the latest batch, as if the server had been killed before they came.
const unfinishedJobs = `
	UPDATE issuer_batches SET stamp = NULL, entry = NULL WHERE first_seq = (SELECT max(first_seq) FROM issuer_batches);
	INSERT INTO issuer_jobs (batch, witness, holder, held_until)
		SELECT first_seq, kind, 'killed', 9000000000000 FROM issuer_batches,
			(SELECT 'stamp' AS kind UNION SELECT 'entry') AS kinds WHERE stamp IS NULL`

func TestVersion1IsMigrated(t *testing.T) {
	onVersion1(t, func(t *testing.T, at statedir.Location, db sqltest.Database) {
		ctx := t.Context()
		before := readTrust(at)
		reader := must(statedir.OpenStore(ctx, at))
		defer reader.Close()
		if time.Now().Before(must(reader.Backlog(ctx)).Since) {
			t.Skip("this machine's clock is behind the recording, so it cannot witness the last proof")
		}
		must(db.Open(t).Exec(unfinishedJobs))
		issuer := must(statedir.Start(ctx, statedir.Options{Location: at, Dev: true}))
		sealed := must(issuer.Seal(ctx, issue.Exchange{Request: 1, Response: 2}))
		noError(t, issuer.Close(ctx))
		expectVersion(t, db, 3)
		expectProofs(t, at, 8, 0)
		for run, err := range reader.Runs(ctx, issue.RunFilter{}) {
			if err != nil || run.Steps != 1 {
				t.Errorf("earlier proofs belong to no run, but there is %+v, %v", run, err)
			}
		}
		if after := readTrust(at); !bytes.Equal(before, after) {
			t.Errorf("the trust file changed from\n%s\nto\n%s", before, after)
		}
		if must(reader.Public(ctx, sealed.ID())).Pending() {
			t.Error("a store that was open during the migration does not see the new witnesses")
		}
	})
}

func TestVersion1IsReadAndRetiredInPlace(t *testing.T) {
	onVersion1(t, func(t *testing.T, at statedir.Location, db sqltest.Database) {
		ctx := t.Context()
		store := must(statedir.OpenStore(ctx, at))
		defer store.Close()
		noError(t, os.Remove(filepath.Join(at.Dir, "trust.json")))
		keys := must(store.History(ctx)).Keys
		if must(store.Retire(ctx, keys[1].ID)).IsZero() || !must(store.Retire(ctx, keys[2].ID)).IsZero() {
			t.Error("want only the key with no pending proof to be retired at once")
		}
		expectProofs(t, at, 6, 1)
		expectVersion(t, db, 1)
	})
}

func TestVersion1KeepsItsKindOfWitnesses(t *testing.T) {
	for name, c := range map[string]struct {
		change string
		want   error
	}{
		"a dev server's": {`SELECT 1`, issue.ErrTestStore},
		"a server's":     {`UPDATE proxy_witnesses SET dev = 0`, issue.ErrRealStore},
		"a library's":    {asLibrary, issue.ErrRealStore},
		"a library's with no timestamp yet": {
			asLibrary + `; UPDATE issuer_batches SET stamp = NULL, entry = NULL`, issue.ErrRealStore,
		},
	} {
		t.Run(name, func(t *testing.T) {
			onVersion1(t, func(t *testing.T, _ statedir.Location, db sqltest.Database) {
				must(db.Open(t).Exec(c.change))
				opts := issuetest.Options(db.Open(t))
				opts.TestWitnesses = errors.Is(c.want, issue.ErrRealStore)
				if _, err := issue.New(t.Context(), opts); !errors.Is(err, c.want) {
					t.Fatalf("got %v, want %v", err, c.want)
				}
				expectVersion(t, db, 1)
				must(must(issue.OpenStore(t.Context(), db.Open(t))).Trust(t.Context()))

				opts.TestWitnesses = !opts.TestWitnesses
				issuer := must(issue.New(t.Context(), opts))
				canceled, cancel := context.WithCancel(t.Context())
				cancel()
				_ = issuer.Close(canceled) // this test needs no witness
				expectVersion(t, db, 3)
			})
		})
	}
}

// asLibrary removes what only the server wrote.
const asLibrary = `DROP TABLE proxy_witnesses; DELETE FROM proofkit_schemas WHERE component = 'proxy'`

func TestVersion1KeyDirKeepsItsKeys(t *testing.T) {
	onVersion1(t, func(t *testing.T, at statedir.Location, db sqltest.Database) {
		noError(t, os.Remove(filepath.Join(at.Dir, "signing.key")))
		opts := issuetest.Options(db.Open(t))
		opts.Key, opts.RekorKey = nil, nil
		opts.KeyDir = at.Dir
		if _, err := issue.New(t.Context(), opts); err == nil || !strings.Contains(err.Error(), "signing.key is missing") {
			t.Errorf("got %v, want the lost key to be named", err)
		}
	})
}

func TestSharedIssuersHaveOneSetOfKeys(t *testing.T) {
	ctx := t.Context()
	opts := statedir.Options{Location: statedir.Location{Dir: filepath.Join(t.TempDir(), "state")}, Dev: true}
	issuers := make([]*statedir.Issuer, 4)
	each := func(do func(n int) error) {
		t.Helper()
		var all errgroup.Group
		for n := range issuers {
			all.Go(func() error { return do(n) })
		}
		noError(t, all.Wait())
	}
	seal := func(n int) error {
		_, err := issuers[n].Seal(ctx, issue.Exchange{Request: n, Response: n})
		return err
	}
	each(func(n int) (err error) {
		opts := opts
		opts.Shared = n > 0
		issuers[n], err = statedir.Start(ctx, opts)
		return err
	})
	if _, err := statedir.Start(ctx, opts); err == nil || !strings.Contains(err.Error(), "in use by another server") {
		t.Errorf("a second exclusive start gave %v", err)
	}
	each(seal)
	must(issuers[1].Retire(ctx, must(issuers[1].History(ctx)).Keys[0].ID))
	each(seal)
	history := must(trust.Parse(readTrust(opts.Location))).Issuers[0].History
	if len(history.Keys) != 2 || len(history.RekorKeys) != 1 {
		t.Errorf("after one retirement the trust file has %+v", history)
	}
	each(func(n int) error { return issuers[n].Close(ctx) })
	expectProofs(t, opts.Location, 2*len(issuers), 0)
	noError(t, must(statedir.Start(ctx, opts)).Close(ctx))
}

func TestSharedIssuerTakesTheWitnessesOfTheLastStart(t *testing.T) {
	ctx := t.Context()
	at := statedir.Location{Dir: t.TempDir()}
	own := issuetest.Options(nil)
	own.Key, own.RekorKey = nil, nil
	own.Trust.Authorities[0].Name = "" // as a Go program may leave it
	noError(t, must(statedir.Start(ctx, statedir.Options{Location: at, Issuer: own})).Close(ctx))
	before := readTrust(at)

	// This client reaches only those two witnesses.
	tool := statedir.Options{Location: at, Shared: true, Issuer: issue.Options{HTTPClient: own.HTTPClient}}
	issuer := must(statedir.Start(ctx, tool))
	must(issuer.Seal(ctx, issue.Exchange{Request: 1, Response: 2}))
	noError(t, issuer.Close(ctx))
	expectProofs(t, at, 1, 0)
	if after := readTrust(at); !bytes.Equal(before, after) {
		t.Errorf("the trust file changed from\n%s\nto\n%s", before, after)
	}
}
