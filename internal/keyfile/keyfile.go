// Package keyfile keeps an issuer's private keys in a directory, as PKCS #8 in PEM.
package keyfile

import (
	"bytes"
	"crypto"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/keytext"
	"github.com/proofkit/proofkit/internal/privatefile"
)

// The files of an issuer's two keys.
const (
	Signing = "signing.key"
	Rekor   = "rekor.key"
)

// A Dir is a directory of secrets.
type Dir struct {
	Path string
	// Fresh lets a file that is missing be made. A damaged one is never replaced.
	Fresh bool
	// AskPassword, if not nil, is called for an encrypted key when [PasswordVariable] is not set.
	AskPassword PasswordFunc
}

// Load returns what parse makes of a file, which generate supplies in a fresh directory.
func Load[T any](d Dir, name string, generate func() ([]byte, error), parse func([]byte) (T, error)) (secret T, err error) {
	path := filepath.Join(d.Path, name)
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		if !d.Fresh {
			return secret, fmt.Errorf("the key file %s is missing, though the directory has been used: restore it or, if it is lost, put a new key there and retire the old one", path)
		}
		if err := create(path, generate); err != nil {
			return secret, err
		}
	}
	file, err := os.Open(path)
	if err != nil {
		return secret, err
	}
	defer file.Close()
	text, err := jsonio.ReadAll(jsonio.TextReader(file), jsonio.MaxDocument)
	if err == nil {
		secret, err = parse(text)
	}
	if err != nil {
		return secret, fmt.Errorf("the key file %s cannot be used: %w", path, err)
	}
	return secret, nil
}

func create(path string, generate func() ([]byte, error)) error {
	text, err := generate()
	if err != nil {
		return err
	}
	return privatefile.Write(path, bytes.NewReader(text))
}

// Key returns the key in the named file.
func (d Dir) Key(name string, kind Kind) (crypto.Signer, error) {
	return Load(d, name, kind.Generate, func(data []byte) (crypto.Signer, error) {
		return kind.Parse(filepath.Join(d.Path, name), data, d.AskPassword)
	})
}

// Keys returns an issuer's two keys.
func (d Dir) Keys() (signing, rekor crypto.Signer, err error) {
	if signing, err = d.Key(Signing, Ed25519); err == nil {
		rekor, err = d.Key(Rekor, P256)
	}
	return signing, rekor, err
}

// Next puts a new key in the place of a retired one, which will never sign
// again. If that was done before, it returns the same new key.
func (d Dir) Next(retired crypto.Signer) (crypto.Signer, error) {
	name, kind := Signing, kindOf(retired)
	if kind == P256 {
		name = Rekor
	}
	if key, err := d.Key(name, kind); err == nil && !keytext.Equal(key.Public(), retired.Public()) {
		return key, nil
	}
	if err := create(filepath.Join(d.Path, name), kind.Generate); err != nil {
		return nil, err
	}
	return d.Key(name, kind)
}
