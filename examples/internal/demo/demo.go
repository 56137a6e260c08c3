// Package demo sets up an issuer for the examples: new keys, a store in memory,
// and two witnesses on loopback.
//
// A real issuer keeps its keys and its database, and leaves out the options for
// witnesses, so that it uses the public ones.
package demo

import (
	"context"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"database/sql"
	"log"
	"net/http/httptest"

	_ "modernc.org/sqlite" // the driver "sqlite"

	"github.com/proofkit/proofkit/proof/issue"
	"github.com/proofkit/proofkit/rekor"
	"github.com/proofkit/proofkit/rekor/rekortest"
	"github.com/proofkit/proofkit/trust"
	"github.com/proofkit/proofkit/tsa"
	"github.com/proofkit/proofkit/tsa/tsatest"
)

// Start returns a running issuer, the trust in its witnesses, and the function that stops them.
func Start(ctx context.Context) (issuer *issue.Issuer, witnesses trust.Trust, stop func()) {
	authority, transparencyLog := Must(tsatest.New(tsatest.Options{})), Must(rekortest.New(rekortest.Options{}))
	authorityServer, logServer := httptest.NewServer(authority), httptest.NewServer(transparencyLog)
	witnesses = trust.Trust{Authorities: []tsa.Authority{authority.Trust()}, Logs: []rekor.Log{transparencyLog.Trust()}}

	db := Must(sql.Open("sqlite", ":memory:"))
	_, key, err := ed25519.GenerateKey(nil)
	Check(err)
	issuer = Must(issue.New(ctx, issue.Options{
		DB:       db,
		Key:      key,
		RekorKey: Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)),
		TSAURLs:  []string{authorityServer.URL},
		RekorURL: logServer.URL,
		Trust:    witnesses,
	}))
	return issuer, witnesses, func() {
		Check(issuer.Close(ctx))
		Check(db.Close())
		authorityServer.Close()
		logServer.Close()
	}
}

// Check ends the example if err is not nil.
func Check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Must returns value, or ends the example if err is not nil.
func Must[T any](value T, err error) T {
	Check(err)
	return value
}
