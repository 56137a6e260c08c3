package wire

import (
	"bytes"
	"crypto"
	"crypto/ed25519"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/safetext"
)

const (
	rekordKind    = "hashedrekord"
	rekordVersion = "0.0.1"
)

var (
	// ErrUnsupported marks a kind, version, hash or key that this package cannot check.
	ErrUnsupported = errors.New("its form is not supported")
	// ErrOtherKind marks a body of one of Rekor's kinds for envelopes, packages and files.
	ErrOtherKind = errors.New("not " + rekordKind)
)

// hashName returns Rekor's name for a hash function, such as "sha256".
func hashName(hash crypto.Hash) string {
	return strings.ToLower(strings.ReplaceAll(hash.String(), "-", ""))
}

// A Rekord is the content of a hashedrekord: a digest that somebody signed.
type Rekord struct {
	Hash      crypto.Hash
	Sum       []byte
	Signature []byte
	KeyPEM    []byte // a public key, or certificates with the signer's first
}

// The members of body and rekordSpec are in sorted order, as a log stores them.
type body[Spec any] struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Spec       Spec   `json:"spec"`
}

type rekordSpec struct {
	Data struct {
		Hash struct {
			Algorithm string `json:"algorithm"`
			Value     string `json:"value"`
		} `json:"hash"`
	} `json:"data"`
	Signature struct {
		Content   jsonio.Base64 `json:"content"`
		PublicKey struct {
			Content jsonio.Base64 `json:"content"`
		} `json:"publicKey"`
	} `json:"signature"`
}

// ParseRekord reads a proposal or the body of an entry. It checks no signature.
func ParseRekord(text []byte) (*Rekord, error) {
	var outer body[jsontext.Value]
	if err := jsonio.Read(text, &outer); err != nil {
		return nil, fmt.Errorf("its body is unreadable: %s", err.Error())
	}
	switch outer.Kind {
	case "":
		return nil, errors.New("its body names no kind")
	case "alpine", "cose", "dsse", "helm", "intoto", "jar", "rekord", "rfc3161", "rpm", "tuf":
		return nil, fmt.Errorf("its kind is %s, %w", outer.Kind, ErrOtherKind)
	}
	if outer.Kind != rekordKind || outer.APIVersion != rekordVersion {
		return nil, fmt.Errorf("%w: its kind is %s", ErrUnsupported, safetext.Quote(outer.Kind+" "+outer.APIVersion))
	}
	var spec rekordSpec
	if err := jsonio.Unmarshal(outer.Spec, &spec); err != nil {
		return nil, fmt.Errorf("the spec in its body is unreadable: %s", err.Error())
	}
	name := spec.Data.Hash.Algorithm
	sum, err := hex.DecodeString(spec.Data.Hash.Value) // Rekor takes either case
	if err != nil || name == "" {
		return nil, errors.New("its body holds no digest")
	}
	for _, hash := range []crypto.Hash{crypto.SHA256, crypto.SHA384, crypto.SHA512} {
		if name != hashName(hash) {
			continue
		}
		if len(sum) != hash.Size() {
			return nil, fmt.Errorf("the digest in its body does not have the length of %v", hash)
		}
		return &Rekord{hash, sum, spec.Signature.Content, spec.Signature.PublicKey.Content}, nil
	}
	return nil, fmt.Errorf("%w: its hash function is %s", ErrUnsupported, safetext.Quote(name))
}

// Body returns r in the form that a log keeps and hashes.
func (r *Rekord) Body() ([]byte, error) {
	var spec rekordSpec
	spec.Data.Hash.Algorithm = hashName(r.Hash)
	spec.Data.Hash.Value = hex.EncodeToString(r.Sum)
	spec.Signature.Content = r.Signature
	spec.Signature.PublicKey.Content = tidyPEM(r.KeyPEM)
	return jsonio.Marshal(body[rekordSpec]{rekordVersion, rekordKind, spec})
}

// Equal reports whether two records have the same digest, signature and key.
func (r *Rekord) Equal(other *Rekord) bool {
	return r.Hash == other.Hash && bytes.Equal(r.Sum, other.Sum) &&
		bytes.Equal(r.Signature, other.Signature) && bytes.Equal(tidyPEM(r.KeyPEM), tidyPEM(other.KeyPEM))
}

// Signer returns the key that r names, if that key made its signature.
func (r *Rekord) Signer() (crypto.PublicKey, error) {
	block, _ := pem.Decode(r.KeyPEM)
	if block == nil || len(block.Bytes) == 0 {
		return nil, errors.New("its body holds no key in PEM")
	}
	key, err := parseKey(block)
	if err != nil {
		return nil, fmt.Errorf("%w: the key in its body %w", ErrUnsupported, err)
	}
	if _, ok := key.(ed25519.PublicKey); ok && r.Hash != crypto.SHA512 {
		return nil, fmt.Errorf("%w: an Ed25519 signature cannot be checked with a %v digest", ErrUnsupported, r.Hash)
	}
	if !verifyDigest(key, r.Hash, r.Sum, r.Signature) {
		return nil, errors.New("the signature in its body is not by the key in its body")
	}
	return key, nil
}
