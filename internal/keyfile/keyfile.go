// Package keyfile keeps an issuer's private keys in a directory, as PKCS #8 in PEM.
package keyfile

import (
	"bytes"
	"context"
	"crypto"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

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
	// Fresh allows a missing file to be generated. A damaged one is never replaced.
	Fresh bool
	// AskPassword, if not nil, is called for an encrypted key when [PasswordVariable] is not set.
	AskPassword PasswordFunc

	passwords sync.Map // by file name, the one that last opened it
}

// Has reports whether the directory has an entry of that name, even an unreadable one.
func (d *Dir) Has(name string) bool {
	_, err := os.Lstat(filepath.Join(d.Path, name))
	return !errors.Is(err, fs.ErrNotExist)
}

// Load reads and parses a file. If it is missing from a fresh directory, Load
// first generates it. Processes that do so at once all get the same file.
func Load[T any](d *Dir, name string, generate func() ([]byte, error), parse func([]byte) (T, error)) (T, error) {
	var secret T
	path := filepath.Join(d.Path, name)
	if !d.Has(name) {
		if !d.Fresh {
			return secret, fmt.Errorf("the key file %s is missing, though the directory has been used: "+
				"restore it or, if it is lost, put a new key there and retire the old one", path)
		}
		if err := d.generateIf(name, generate, func() bool { return !d.Has(name) }); err != nil {
			return secret, err
		}
	}
	return read(path, parse)
}

// ReadFile returns the key in the file at path. See [Kind.Parse].
func (kind Kind) ReadFile(path string, ask PasswordFunc) (crypto.Signer, error) {
	return read(path, func(data []byte) (crypto.Signer, error) { return kind.Parse(path, data, ask) })
}

func read[T any](path string, parse func([]byte) (T, error)) (secret T, err error) {
	if err := keytext.CheckPath(path); err != nil {
		return secret, fmt.Errorf("the key file cannot be read: %w", err)
	}
	file, err := os.Open(path)
	if err != nil {
		return secret, fmt.Errorf("the key file cannot be read: %w", err)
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

// generateIf writes a new file if needed still reports true under the directory's write lock.
func (d *Dir) generateIf(name string, generate func() ([]byte, error), needed func() bool) error {
	return privatefile.Locked(context.Background(), d.Path, func() error {
		if !needed() {
			return nil
		}
		text, err := generate()
		if err != nil {
			return err
		}
		return privatefile.Write(filepath.Join(d.Path, name), bytes.NewReader(text))
	})
}

// Key returns the key in the named file.
func (d *Dir) Key(name string, kind Kind) (crypto.Signer, error) {
	return Load(d, name, kind.Generate, func(data []byte) (crypto.Signer, error) {
		key, password, err := kind.parse(filepath.Join(d.Path, name), data, d.AskPassword)
		if err == nil {
			d.passwords.Store(name, password)
		}
		return key, err
	})
}

// Keys returns an issuer's two keys: those that it is given, and the directory's in place of a nil one.
func (d *Dir) Keys(signing, rekor crypto.Signer) (_, _ crypto.Signer, err error) {
	if signing == nil {
		signing, err = d.Key(Signing, Ed25519)
	}
	if rekor == nil && err == nil {
		rekor, err = d.Key(Rekor, P256)
	}
	return signing, rekor, err
}

// Next replaces a retired key with a new one, which is encrypted with the same
// password if that was. If the file holds another key already, perhaps from
// another process, it returns that.
func (d *Dir) Next(retired crypto.Signer) (crypto.Signer, error) {
	name := Signing
	kind := KindOf(retired.Public())
	if kind == P256 {
		name = Rekor
	}
	generate := func() ([]byte, error) {
		opened, _ := d.passwords.Load(name)
		password, _ := opened.(string)
		return kind.generate(password)
	}
	err := d.generateIf(name, generate, func() bool {
		if !d.Has(name) {
			return true
		}
		key, err := d.Key(name, kind)
		return err == nil && keytext.Equal(key.Public(), retired.Public())
	})
	if err != nil {
		return nil, err
	}
	return d.Key(name, kind)
}
