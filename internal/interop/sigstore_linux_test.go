package interop

import (
	"context"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"errors"
	"log/slog"
	"net/http"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/sqlstore/sqltest"
	"github.com/proofkit/proofkit/internal/testenv"
	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/proof/issue"
	"github.com/proofkit/proofkit/trust"
)

const (
	schemaVariable     = "PROOFKIT_TEST_TRILLIAN_SCHEMA"
	batches, batchSize = 3, 5
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestSigstoreServers(t *testing.T) {
	dsn := os.Getenv(insideVariable)
	if dsn == "" {
		rerunIsolated(t, trillianDatabase(t))
		return
	}
	raiseLoopback(t)
	proofs, trusted := anchorProofs(t, startServers(t, dsn))
	online := proofkit.Options{Trust: trusted, MinWitnesses: 2}
	offline := proofkit.Options{Trust: trusted, MinWitnesses: 2, Offline: true}

	t.Run("the entry inside", func(t *testing.T) {
		for _, p := range proofs {
			expect(t, offline, p, nil)
		}
	})
	t.Run("the entry fetched from the log", func(t *testing.T) {
		for _, p := range proofs {
			expect(t, offline, withLogEntryOf(p, p), check.ErrIncomplete)
			expect(t, online, withLogEntryOf(p, p), nil)
		}
	})
	t.Run("a bundle of a fetched entry", func(t *testing.T) {
		document := must(withLogEntryOf(proofs[0], proofs[0]).MarshalJSON())
		bundle := must(must(proofkit.NewVerifier(online)).Bundle(t.Context(), proofkit.Input{Document: document}))
		expect(t, offline, must(proof.Parse(bundle.Document)), nil)
	})
	t.Run("the entry of another batch", func(t *testing.T) {
		expect(t, online, withLogEntryOf(proofs[0], proofs[batchSize]), check.ErrFailed)
	})
	t.Run("a lost reply makes no second entry", func(t *testing.T) {
		var log struct {
			Size int `json:"treeSize"`
		}
		const want = batches + 1 // the checkpoint that ends the run has a batch of its own
		if err := jsonio.Read(get(t, logURL+"/api/v1/log"), &log); err != nil || log.Size != want {
			t.Errorf("the log has %d entries (%v), want %d", log.Size, err, want)
		}
	})
}

// trillianDatabase checks that the programs and the schema are there, and
// returns the DSN of a database with Trillian's tables.
func trillianDatabase(t *testing.T) string {
	for _, name := range programs {
		testenv.Program(t, name)
	}
	schema, err := os.ReadFile(os.Getenv(schemaVariable))
	if err != nil {
		testenv.Missing(t, "the path of Trillian's PostgreSQL schema in "+schemaVariable)
	}
	db := sqltest.Postgres(t)
	must(db.Open(t).Exec(string(schema)))
	return db.DSN
}

// anchorProofs returns the public views of proofs that both servers have witnessed.
func anchorProofs(t *testing.T, witnesses trust.Trust) ([]*proof.Proof, trust.Trust) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	_, key, _ := ed25519.GenerateKey(nil)
	transport := new(lossyTransport)
	issuer := must(issue.New(ctx, issue.Options{
		DB: sqltest.SQLite(t).Open(t), Key: key, RekorKey: must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)),
		TSAURLs: []string{authorityURL}, Trust: witnesses, HTTPClient: &http.Client{Transport: transport},
		BatchSize: batchSize, BatchGap: issue.NoGap, FirstPause: 50 * time.Millisecond,
		Logger: slog.New(slog.NewTextHandler(t.Output(), nil)),
	}))
	var ids []string
	for n := range batches * batchSize {
		ids = append(ids, must(issuer.Seal(ctx,
			issue.Exchange{Request: n, Response: n * n, Facts: proof.Facts{Seller: "api.example.com"}})).ID())
	}
	if err := issuer.Close(ctx); err != nil {
		t.Fatal(err)
	}
	if !transport.conflict.Load() {
		t.Error("the log never answered 409, so no lost reply was recovered")
	}
	var proofs []*proof.Proof
	for _, id := range ids {
		proofs = append(proofs, must(issuer.Public(ctx, id)))
	}
	return proofs, must(issuer.Trust(ctx))
}

// A lossyTransport loses the log's first acceptance of an entry.
type lossyTransport struct{ lost, conflict atomic.Bool }

func (l *lossyTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := http.DefaultTransport.RoundTrip(r)
	switch {
	case err != nil || r.URL.String() == authorityURL:
	case response.StatusCode == http.StatusConflict:
		l.conflict.Store(true)
	case response.StatusCode == http.StatusCreated && !l.lost.Swap(true):
		response.Body.Close()
		return nil, errors.New("the reply was lost")
	}
	return response, err
}

// withLogEntryOf returns p naming the log entry of other, which it does not carry.
func withLogEntryOf(p, other *proof.Proof) *proof.Proof {
	witnesses, entry := p.Witnesses(), *other.Witnesses().Log
	entry.Entry = nil
	witnesses.Log = &entry
	return p.WithWitnesses(witnesses)
}

// expect verifies with a new verifier, so that no cache answers.
func expect(t *testing.T, options proofkit.Options, p *proof.Proof, want error) {
	t.Helper()
	_, err := must(proofkit.NewVerifier(options)).Verify(t.Context(), proofkit.Input{Document: must(p.MarshalJSON())})
	if !errors.Is(err, want) {
		t.Errorf("%s: got %v, want %v", p, err, want)
	}
}
