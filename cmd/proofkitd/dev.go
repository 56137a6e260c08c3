package main

import (
	"github.com/proofkit/proofkit/internal/keyfile"
	"github.com/proofkit/proofkit/proof/issue"
	"github.com/proofkit/proofkit/proof/issue/issuetest"
	"github.com/proofkit/proofkit/rekor/rekortest"
	"github.com/proofkit/proofkit/tsa/tsatest"
)

// devAuthorityName is what every report on a proof from --dev shows.
const devAuthorityName = "proofkitd --dev (not independent)"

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
	*opts = issuetest.WithWitnesses(*opts, authority, log)
	return nil
}

func newDevAuthority() ([]byte, error) {
	authority, err := tsatest.New(tsatest.Options{Name: devAuthorityName})
	if err != nil {
		return nil, err
	}
	return authority.MarshalPEM()
}
