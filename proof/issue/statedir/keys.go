package statedir

import (
	"cmp"
	"context"
	"crypto"
	"fmt"
	"path/filepath"

	"github.com/proofkit/proofkit/internal/keyfile"
	"github.com/proofkit/proofkit/kms"
	"github.com/proofkit/proofkit/proof/issue"
)

// Keys names private keys that are kept outside the directory, each by a KMS
// reference or the path of a key file, as package kms takes them. Replicas may
// share such a key. When it is retired, its name is opened again for the next one.
//
// The directory remembers the names. For one that is empty, [Start] takes the name
// that it was last given, and if there is none, a key file of the directory's own.
type Keys struct {
	// Signing is the Ed25519 key that signs proofs.
	Signing string `json:"key,omitempty"`
	// Rekor is the ECDSA P-256 key that signs log entries.
	Rekor string `json:"rekor_key,omitempty"`
}

// openKeys gives opts the keys that are named, now or by an earlier start, and returns their names.
func (d dir) openKeys(ctx context.Context, named Keys, opts *issue.Options) (Keys, error) {
	var names Keys
	if _, err := d.readJSON(keysFile, &names); err != nil {
		return names, err
	}
	password := opts.KeyPassword
	reopen := make(map[keyfile.Kind]func(context.Context) (crypto.Signer, error))
	for _, key := range []struct {
		kind   keyfile.Kind
		given  string
		name   *string
		signer *crypto.Signer
		open   func(context.Context, string, kms.PasswordFunc) (crypto.Signer, error)
	}{
		{keyfile.Ed25519, named.Signing, &names.Signing, &opts.Key, kms.SigningKey},
		{keyfile.P256, named.Rekor, &names.Rekor, &opts.RekorKey, kms.RekorKey},
	} {
		name := cmp.Or(key.given, *key.name)
		if key.given != "" && *key.signer != nil {
			return names, fmt.Errorf("the %s key is given twice: by name, and in the issuer's options", key.kind)
		}
		if name == "" || *key.signer != nil {
			continue
		}
		name, err := absoluteName(name)
		if err == nil {
			*key.signer, err = key.open(ctx, name, password)
		}
		if err != nil && key.given == "" {
			err = fmt.Errorf("%w (%s names it, from an earlier start: give another key, or take it out of that file)",
				err, d.path(keysFile))
		}
		if err != nil {
			return names, err
		}
		*key.name = name
		reopen[key.kind] = func(ctx context.Context) (crypto.Signer, error) { return key.open(ctx, name, password) }
	}
	if len(reopen) > 0 && opts.NextKey == nil {
		opts.NextKey = func(ctx context.Context, retired crypto.Signer) (crypto.Signer, error) {
			if open := reopen[keyfile.KindOf(retired.Public())]; open != nil {
				return open(ctx)
			}
			return retired, nil
		}
	}
	return names, nil
}

// absoluteName returns a name that means the same key in any working directory.
func absoluteName(name string) (string, error) {
	if keyfile.IsReference(name) {
		return name, nil
	}
	return filepath.Abs(name)
}
