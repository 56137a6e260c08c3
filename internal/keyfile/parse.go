package keyfile

import (
	"bytes"
	"crypto"
	"crypto/ecdh"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/sigstore/sigstore/pkg/cryptoutils"
	"golang.org/x/crypto/ssh"

	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/keytext"
)

// PasswordVariable is the environment variable that holds the password of an encrypted key.
const PasswordVariable = "PROOFKIT_KEY_PASSWORD"

// EnvironWithoutPassword returns this process's environment for a program that must not learn [PasswordVariable].
func EnvironWithoutPassword() []string {
	return slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, PasswordVariable+"=") })
}

// A PasswordFunc returns the password of the encrypted key file at path.
type PasswordFunc = func(path string) ([]byte, error)

var errDamaged = errors.New("it is damaged: its PEM block is not a valid private key")

// Parse reads the content of the key file at path, which must hold one private
// key of this kind in PEM: PKCS #8, SEC 1, OpenSSH or Sigstore's format. Other
// blocks and text are ignored. The password of an encrypted key comes from
// [PasswordVariable] or, if that is not set, from ask, which may be nil.
//
// No error quotes the file, since all of it may be secret.
func (kind Kind) Parse(path string, data []byte, ask PasswordFunc) (crypto.Signer, error) {
	signer, _, err := kind.parse(path, data, ask)
	return signer, err
}

// parse also returns the password that opened the key, if it is encrypted.
func (kind Kind) parse(path string, data []byte, ask PasswordFunc) (_ crypto.Signer, password string, _ error) {
	text, err := io.ReadAll(jsonio.TextReader(bytes.NewReader(data)))
	if err != nil {
		return nil, "", err
	}
	private, public, err := findKeys(string(text))
	if err != nil {
		return nil, "", err
	}
	// The first attempt has no password, so that only an encrypted key asks for one.
	key, err := decode(private, nil)
	if _, encrypted := errors.AsType[*ssh.PassphraseMissingError](err); encrypted {
		key, password, err = decrypt(private, path, ask)
	} else if err != nil {
		err = explain(err, errDamaged)
	}
	if err != nil {
		return nil, "", err
	}
	signer, ok := key.(crypto.Signer)
	if !ok || KindOf(signer.Public()) != kind {
		return nil, "", fmt.Errorf("it holds %s, not an %s key", describe(key), kind)
	}
	if !matchesPublic(signer, public) {
		return nil, "", errors.New("its private and public halves do not match: " +
			"either it is damaged, or its PUBLIC KEY block is of another key and must be removed")
	}
	return signer, password, nil
}

// findKeys returns the one private key block of a file, and its public keys.
func findKeys(text string) (private *pem.Block, public []crypto.PublicKey, err error) {
	// Package pem does not accept indented lines, as in a key that was copied from YAML.
	var rest []byte
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\r' || r == '\n' }) {
		rest = fmt.Appendln(rest, strings.Trim(line, " \t\u00a0\ufeff"))
	}
	for block, rest := pem.Decode(rest); block != nil; block, rest = pem.Decode(rest) {
		if strings.HasSuffix(block.Type, "PRIVATE KEY") {
			private = block
		} else if key, err := x509.ParsePKIXPublicKey(block.Bytes); err == nil {
			public = append(public, key)
		}
	}
	// Package pem skips a broken block, so count the BEGIN and END lines instead.
	switch markers := strings.Count(text, "PRIVATE KEY-----"); {
	case markers > 2:
		return nil, nil, errors.New("it holds more than one private key; keep only the one to sign with")
	case private != nil:
		return private, public, nil
	case markers > 0:
		return nil, nil, errors.New("it is damaged: its PEM block was cut short or edited, or lost its line breaks")
	default:
		return nil, nil, errors.New(whatItIs(text))
	}
}

// whatItIs describes a file that has no private key in PEM.
func whatItIs(text string) string {
	switch {
	case strings.TrimSpace(text) == "":
		return "it is empty"
	case containsAny(text, "PuTTY-User-Key-File"):
		return "it is a PuTTY key; convert it with 'puttygen FILE -O private-openssh -o NEW'"
	case containsAny(text, "BEGIN PGP"):
		return "it is an OpenPGP file, not a private key in PEM"
	case containsAny(text, "CERTIFICATE-----", "CERTIFICATE REQUEST-----"):
		return "it holds an X.509 certificate or request, and no private key"
	case containsAny(text, "PUBLIC KEY", "ssh-ed25519 ", "ssh-rsa ", "ecdsa-sha2-", "ed25519:"):
		return "it holds a public key, and no PRIVATE KEY block"
	case containsAny(text, "\x00", "\x02", "\x06"): // bytes that all DER keys have, and no text has
		return "it is binary, not PEM; convert DER with 'openssl pkey -inform DER', or PKCS #12 with 'openssl pkcs12'"
	default:
		return "it holds no private key in PEM"
	}
}

// decode reads a private key block. If the block is encrypted and password is
// nil, the error is an [*ssh.PassphraseMissingError], whatever its format.
func decode(block *pem.Block, password []byte) (key crypto.PrivateKey, err error) {
	// The PKCS #8 library panics on a ciphertext or an IV of the wrong length.
	defer func() {
		if recover() != nil {
			key, err = nil, errDamaged
		}
	}()
	text := pem.EncodeToMemory(block)
	switch {
	case block.Type == "OPENSSH PRIVATE KEY" && password == nil:
		key, err = ssh.ParseRawPrivateKey(text)
	case block.Type == "OPENSSH PRIVATE KEY":
		key, err = ssh.ParseRawPrivateKeyWithPassphrase(text, password)
	case password == nil && (strings.HasPrefix(block.Type, "ENCRYPTED ") || block.Headers["DEK-Info"] != ""):
		return nil, new(ssh.PassphraseMissingError)
	default:
		return cryptoutils.UnmarshalPEMToPrivateKey(text, cryptoutils.StaticPasswordFunc(password))
	}
	// OpenSSH stores the public key beside the seed, and package ssh does not compare them.
	if stored, ok := key.(*ed25519.PrivateKey); ok {
		if !stored.Equal(ed25519.NewKeyFromSeed(stored.Seed())) {
			return nil, errDamaged
		}
		return *stored, nil
	}
	return key, err
}

// decrypt gets the password of an encrypted block, and decodes the block with it.
func decrypt(block *pem.Block, path string, ask PasswordFunc) (crypto.PrivateKey, string, error) {
	password, isSet := os.LookupEnv(PasswordVariable)
	wrong := errors.New("the password in " + PasswordVariable + " is wrong")
	if !isSet {
		if ask == nil {
			return nil, "", errors.New("it is encrypted, and no password was given; set " + PasswordVariable)
		}
		answer, err := ask(path)
		if err != nil {
			return nil, "", fmt.Errorf("it is encrypted, and its password could not be read: %w", err)
		}
		password, wrong = string(answer), errors.New("the password is wrong")
	}
	if block.Type == "ENCRYPTED PRIVATE KEY" { // its library reports both cases as a wrong password
		wrong = fmt.Errorf("%w, or the key is neither Ed25519 nor on the named curve P-256", wrong)
	}
	key, err := decode(block, []byte(password))
	if err != nil {
		return nil, "", explain(err, wrong)
	}
	return key, password, nil
}

// explain rewords the error of a key library, which may quote the key, and
// returns otherwise unless the file is in a form that the library does not
// support. The libraries export no errors for those, so this goes by their text.
func explain(err, otherwise error) error {
	switch text := err.Error(); {
	case errors.Is(err, errDamaged):
		return err
	case containsAny(text, "unknown algorithm", "unknown elliptic curve", "unknown private key PEM", "unhandled"):
		return errors.New("it holds a type of key that is not supported: one that is neither Ed25519 nor on the " +
			"named curve P-256, or that needs a security key")
	case containsAny(text, "unsupported", "only P", "unknown cipher", "unknown KDF", "unknown encryption", "rounds"):
		return errors.New("it is encrypted in a way that is not supported; " +
			"encrypt it again with 'openssl pkcs8 -topk8 -v2 aes256' or 'ssh-keygen -p -Z aes256-ctr'")
	default:
		return otherwise
	}
}

// describe names the type of a private key for a message.
func describe(key crypto.PrivateKey) string {
	switch key := key.(type) {
	case ed25519.PrivateKey:
		return "an Ed25519 key"
	case *ecdsa.PrivateKey:
		return "an ECDSA " + key.Params().Name + " key"
	case *rsa.PrivateKey:
		return "an RSA key"
	case *ecdh.PrivateKey:
		return "an X25519 key"
	default:
		return "a key of another type"
	}
}

// matchesPublic reports false if there are public keys of key's type and none is its own.
func matchesPublic(key crypto.Signer, public []crypto.PublicKey) bool {
	own := key.Public()
	sameType := func(other crypto.PublicKey) bool { return reflect.TypeOf(other) == reflect.TypeOf(own) }
	equal := func(other crypto.PublicKey) bool { return keytext.Equal(own, other) }
	return !slices.ContainsFunc(public, sameType) || slices.ContainsFunc(public, equal)
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}
