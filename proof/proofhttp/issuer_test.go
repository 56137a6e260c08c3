package proofhttp_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"database/sql"
	"net/http/httptest"
	"path/filepath"

	_ "modernc.org/sqlite"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/proof/issue"
	"github.com/proofkit/proofkit/rekor"
	"github.com/proofkit/proofkit/rekor/rekortest"
	"github.com/proofkit/proofkit/trust"
	"github.com/proofkit/proofkit/tsa"
	"github.com/proofkit/proofkit/tsa/tsatest"
)

// devIssuer starts an issuer with witnesses on loopback. Its store is in dir, or in memory if that is empty.
func devIssuer(dir string) (issuer *issue.Issuer, stop func()) {
	name := ":memory:"
	if dir != "" {
		name = filepath.Join(dir, "proofs.db")
	}
	db := must(sql.Open("sqlite", name))
	authority, log := must(tsatest.New(tsatest.Options{})), must(rekortest.New(rekortest.Options{}))
	authorityServer, logServer := httptest.NewServer(authority), httptest.NewServer(log)
	_, key, _ := ed25519.GenerateKey(nil)
	issuer = must(issue.New(context.Background(), issue.Options{
		DB: db, Key: key, RekorKey: must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)),
		TSAURLs: []string{authorityServer.URL}, RekorURL: logServer.URL, BatchGap: issue.NoGap,
		HTTPClient: logServer.Client(),
		Trust:      trust.Trust{Authorities: []tsa.Authority{authority.Trust()}, Logs: []rekor.Log{log.Trust()}},
	}))
	return issuer, func() {
		issuer.Close(context.Background())
		db.Close()
		authorityServer.Close()
		logServer.Close()
	}
}

// anchored returns the owner's view of a proof with both its witnesses, and a verifier that asks for both.
func anchored(ctx context.Context, issuer *issue.Issuer, id string) (*proof.Proof, *proofkit.Verifier) {
	if err := issuer.Flush(ctx); err != nil {
		panic(err)
	}
	options := proofkit.Options{Trust: must(issuer.Trust(ctx)), Offline: true, MinWitnesses: 2}
	return must(issuer.Wait(ctx, id)), must(proofkit.NewVerifier(options))
}
