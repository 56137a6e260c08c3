package exchange

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"sync"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/jsonio"
)

// attestation is the member that ArkForge adds to a response after hashing it.
const attestation = "_arkforge_attestation"

// A Body is a request or response body as somebody saved it. It works out each
// of its hashes once, however many proofs it is compared with, and is safe for
// concurrent use.
type Body struct {
	content  []byte // cut short if the body is too large to be JSON
	bytesSum func() digest.Hash
	// jsonSum is the hash of the canonical form, and unattested that of the form without an attestation.
	jsonSum, unattested func() (digest.Hash, error)
}

// NewBody returns the body of content, which must not be changed afterwards.
func NewBody(content []byte) *Body {
	canonical := func(omit ...string) func() (digest.Hash, error) {
		return sync.OnceValues(func() (digest.Hash, error) {
			text, err := jsonio.Text(content, MaxJSON)
			if err != nil {
				return digest.Hash{}, err
			}
			sum, err := canon.Sum(text, omit...)
			if errors.Is(err, canon.ErrTooDeep) {
				err = check.Malformedf(check.ReasonTooDeep, "%v", err)
			}
			return sum, err
		})
	}
	return &Body{
		content:    content,
		bytesSum:   sync.OnceValue(func() digest.Hash { return digest.Sum(content) }),
		jsonSum:    canonical(),
		unattested: canonical(attestation),
	}
}

// ReadBody reads a body of any size, and keeps no more of it than could be JSON.
func ReadBody(r io.Reader) (*Body, error) {
	hasher := sha256.New()
	var head bytes.Buffer
	if _, err := io.Copy(io.MultiWriter(hasher, &head), io.LimitReader(r, jsonio.MaxEncoded(MaxJSON)+1)); err != nil {
		return nil, err
	}
	if _, err := io.Copy(hasher, r); err != nil {
		return nil, err
	}
	body, sum := NewBody(head.Bytes()), digest.Hash(hasher.Sum(nil))
	body.bytesSum = func() digest.Hash { return sum }
	return body, nil
}
