package main

import (
	"net/http"
	"net/http/httptest"

	"github.com/proofkit/proofkit/internal/keyfile"
	"github.com/proofkit/proofkit/proof/issue"
	"github.com/proofkit/proofkit/rekor"
	"github.com/proofkit/proofkit/rekor/rekortest"
	"github.com/proofkit/proofkit/trust"
	"github.com/proofkit/proofkit/tsa"
	"github.com/proofkit/proofkit/tsa/tsatest"
)

const (
	// devAuthorityName is what every report on a proof from --dev shows.
	devAuthorityName = "proofkitd --dev (not independent)"
	devAuthorityHost = "tsa.invalid"
	devLogHost       = "log.invalid"
)

// useDevWitnesses points opts at an authority and a log in this process. The
// log forgets its entries at each start, but every proof carries its own.
func useDevWitnesses(keys keyfile.Dir, opts *issue.Options) error {
	authority, err := keyfile.Load(keys, devAuthorityFile, newDevAuthority, func(text []byte) (*tsatest.Authority, error) {
		return tsatest.Load(text, nil)
	})
	if err != nil {
		return err
	}
	logKey, err := keys.Key(devLogKeyFile, keyfile.P256)
	if err != nil {
		return err
	}
	log, err := rekortest.New(rekortest.Options{Key: logKey})
	if err != nil {
		return err
	}
	opts.Trust = trust.Trust{Authorities: []tsa.Authority{authority.Trust()}, Logs: []rekor.Log{log.Trust()}}
	opts.TSAURLs, opts.RekorURL = []string{"http://" + devAuthorityHost}, "http://"+devLogHost
	opts.HTTPClient = &http.Client{Transport: inProcess{devAuthorityHost: authority, devLogHost: log}}
	return nil
}

func newDevAuthority() ([]byte, error) {
	authority, err := tsatest.New(tsatest.Options{Name: devAuthorityName})
	if err != nil {
		return nil, err
	}
	return authority.MarshalPEM()
}

// inProcess is a transport that calls the handler of each host, with no socket.
type inProcess map[string]http.Handler

func (hosts inProcess) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Body != nil {
		defer r.Body.Close()
	}
	recorder := httptest.NewRecorder()
	hosts[r.URL.Host].ServeHTTP(recorder, r.Clone(r.Context()))
	response := recorder.Result()
	response.Request = r
	return response, nil
}
