package issue

import (
	"context"
	"crypto"
	"crypto/x509"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/keyfile"
	"github.com/proofkit/proofkit/internal/privatefile"
)

// loadKeyDir fills in the keys that the options lack from their KeyDir. It generates
// a missing key only if the store has never had a key from that directory.
func (i *Issuer) loadKeyDir(ctx context.Context) error {
	dir := &keyfile.Dir{Path: i.opts.KeyDir, AskPassword: i.opts.KeyPassword}
	id, err := keyDirID(dir.Path, i.db.Postgres())
	if err != nil {
		return err
	}
	missing := false
	next := func(_ context.Context, retired crypto.Signer) (crypto.Signer, error) { return dir.Next(retired) }
	use := func(slot *keySlot, file string) {
		slot.dirID = id
		slot.next = next
		missing = missing || !dir.Has(file)
	}
	if i.opts.Key == nil {
		use(&i.signing, keyfile.Signing)
	}
	if i.opts.RekorKey == nil {
		use(&i.logging, keyfile.Rekor)
	}
	if missing {
		known, err := read(ctx, i.Store, func(q queries) (sql.NullBool, error) {
			return q.knowsKeyDir(id, remainingKey(dir))
		})
		if err != nil {
			return err
		}
		dir.Fresh = !known.Bool
		if known.Valid && dir.Fresh {
			i.log.WarnContext(ctx, "generating keys for a new replica of this store", "dir", dir.Path)
		}
	}
	if err := privatefile.MakeDir(dir.Path); err != nil {
		return fmt.Errorf("the key directory: %w", err)
	}
	i.opts.Key, i.opts.RekorKey, err = dir.Keys(i.opts.Key, i.opts.RekorKey)
	return err
}

// keyDirID identifies a directory to the store, even after it was deleted.
// Replicas on PostgreSQL may use the same path, each on its own host.
func keyDirID(path string, postgres bool) (string, error) {
	path, err := filepath.Abs(path)
	if err == nil && postgres {
		var host string
		host, err = os.Hostname()
		path = host + ":" + path
	}
	return digest.Sum([]byte(path)).String(), err
}

// remainingKey returns the public half of a key in dir, or nil. It identifies a
// directory that has moved, or that schema version 1 did not record.
func remainingKey(dir *keyfile.Dir) []byte {
	key, err := dir.Key(keyfile.Signing, keyfile.Ed25519)
	if err != nil {
		key, err = dir.Key(keyfile.Rekor, keyfile.P256)
	}
	if err != nil {
		return nil
	}
	der, _ := x509.MarshalPKIXPublicKey(key.Public()) // both kinds have this form
	return der
}
