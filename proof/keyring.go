package proof

import (
	"net/http"

	"github.com/proofkit/proofkit/proof/internal/keyring"
	"github.com/proofkit/proofkit/trust"
)

// A Keyring holds the keys of the trusted issuers for [Verify], and caches their
// live key histories. It is safe for concurrent use.
type Keyring struct{ keys *keyring.Keyring }

// NewKeyring returns the keyring of the issuers in t. Unless it is offline, it reads
// their histories when it needs them, with client or, if that is nil, the default client.
func NewKeyring(t trust.Trust, offline bool, client *http.Client) (*Keyring, error) {
	keys, err := keyring.New(t, offline, client)
	if err != nil {
		return nil, err
	}
	return &Keyring{keys}, nil
}
