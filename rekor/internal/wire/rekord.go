package wire

import (
	"bytes"
	"crypto"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/safetext"
)

const (
	rekordKind    = "hashedrekord"
	rekordVersion = "0.0.1"
)

// ErrOtherKind marks a body that is not a hashedrekord.
var ErrOtherKind = errors.New("not " + rekordKind + " " + rekordVersion)

var (
	hashNames   = map[crypto.Hash]string{crypto.SHA256: "sha256", crypto.SHA384: "sha384", crypto.SHA512: "sha512"}
	namedHashes = map[string]crypto.Hash{"sha256": crypto.SHA256, "sha384": crypto.SHA384, "sha512": crypto.SHA512}
)

// A Rekord is the content of a hashedrekord: a digest that somebody signed.
type Rekord struct {
	Hash      crypto.Hash
	Sum       []byte
	Signature []byte
	KeyPEM    []byte // a public key, or certificates with the signer's first
}

// The members of body and rekordSpec stand in sorted order, as a log keeps them.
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
	if outer.Kind != rekordKind || outer.APIVersion != rekordVersion {
		return nil, fmt.Errorf("its kind is %s, %w", safetext.Quote(outer.Kind+" "+outer.APIVersion), ErrOtherKind)
	}
	var spec rekordSpec
	if err := jsonio.Unmarshal(outer.Spec, &spec); err != nil {
		return nil, fmt.Errorf("the spec in its body is unreadable: %s", err.Error())
	}
	hash, known := namedHashes[spec.Data.Hash.Algorithm]
	sum, err := hex.DecodeString(spec.Data.Hash.Value) // Rekor takes either case
	if !known || err != nil || len(sum) != hash.Size() {
		return nil, errors.New("its body holds no SHA-256, SHA-384 or SHA-512 digest")
	}
	return &Rekord{hash, sum, spec.Signature.Content, spec.Signature.PublicKey.Content}, nil
}

// Body returns r in the form that a log keeps and hashes.
func (r *Rekord) Body() ([]byte, error) {
	var spec rekordSpec
	spec.Data.Hash.Algorithm = hashNames[r.Hash]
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
	key, err := parseKey(r.KeyPEM)
	if err != nil {
		return nil, fmt.Errorf("the key in its body is unusable: %w", err)
	}
	if !verifyDigest(key, r.Hash, r.Sum, r.Signature) {
		return nil, errors.New("the signature in its body is not by the key in its body")
	}
	return key, nil
}
