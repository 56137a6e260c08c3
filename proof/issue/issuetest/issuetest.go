// Package issuetest gives an issuer two witnesses that run in your process. Use
// it in tests and trials, which then need no network and write to no public log.
//
// These witnesses are not independent of the issuer. Its proofs verify under
// [issue.Store.Trust], and are no evidence to anyone else. So [issue.New] refuses
// them on a store of real proofs, and refuses real witnesses on a store that used them.
package issuetest

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/proofkit/proofkit/proof/issue"
	"github.com/proofkit/proofkit/rekor"
	"github.com/proofkit/proofkit/rekor/rekortest"
	"github.com/proofkit/proofkit/trust"
	"github.com/proofkit/proofkit/tsa"
	"github.com/proofkit/proofkit/tsa/tsatest"
)

const (
	authorityHost = "tsa.invalid"
	logHost       = "log.invalid"
)

// Options returns the options of an issuer on db with new keys, new witnesses
// and no gap between batches. Their Trust is the two witnesses.
func Options(db *sql.DB) issue.Options {
	_, key, keyErr := ed25519.GenerateKey(nil)
	rekorKey, rekorKeyErr := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	authority, authorityErr := tsatest.New(tsatest.Options{})
	log, logErr := rekortest.New(rekortest.Options{})
	if err := errors.Join(keyErr, rekorKeyErr, authorityErr, logErr); err != nil {
		panic(err) // these need nothing but randomness
	}
	return WithWitnesses(issue.Options{DB: db, Key: key, RekorKey: rekorKey, BatchGap: issue.NoGap}, authority, log)
}

// WithWitnesses returns opts with these two as its only witnesses. They are called with no socket.
func WithWitnesses(opts issue.Options, authority *tsatest.Authority, log *rekortest.Log) issue.Options {
	opts.Trust = trust.Trust{Authorities: []tsa.Authority{authority.Trust()}, Logs: []rekor.Log{log.Trust()}}
	opts.TSAURLs = []string{"http://" + authorityHost}
	opts.RekorURL = "http://" + logHost
	opts.TestWitnesses = true
	opts.HTTPClient = &http.Client{Transport: inProcess{authorityHost: authority, logHost: log}}
	return opts
}

// inProcess is a transport that calls the handler of each host.
type inProcess map[string]http.Handler

func (hosts inProcess) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Body != nil {
		defer r.Body.Close()
	}
	handler, ok := hosts[r.URL.Host]
	if !ok {
		return nil, fmt.Errorf(
			"issuetest: %s is not a witness in this process: to call another, replace the HTTPClient too", r.URL.Host)
	}
	recorder := httptest.NewRecorder()
	handler.ServeHTTP(recorder, r.Clone(r.Context()))
	response := recorder.Result()
	response.Request = r
	return response, nil
}
