package statedir

import (
	"bytes"
	"context"

	"github.com/proofkit/proofkit/internal/privatefile"
	"github.com/proofkit/proofkit/proof/issue"
)

const publicKeysFile = "public-keys.json"

// TrustFile returns the path of the trust file that verifies a state directory's proofs.
func TrustFile(stateDir string) string { return dir(stateDir).path(trustFile) }

// SavePublicKeys writes the key history, as /v1/pubkey serves it, to a file in the state
// directory, and returns its path. Hand that to whoever is to verify the issuer's proofs.
func (i *Issuer) SavePublicKeys(ctx context.Context) (path string, err error) {
	return i.dir.path(publicKeysFile), i.dir.savePublicKeys(ctx, i.Store)
}

func (d dir) savePublicKeys(ctx context.Context, store *issue.Store) error {
	history, err := store.History(ctx)
	if err != nil {
		return err
	}
	document, err := history.PubkeyDocument()
	if err != nil {
		return err
	}
	return privatefile.Write(d.path(publicKeysFile), bytes.NewReader(append(document, '\n')))
}
