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
	"github.com/proofkit/proofkit/internal/verdict"
)

// attestation is the member that ArkForge adds to a response after hashing it.
const attestation = "_arkforge_attestation"

// A Body is a request or response body as somebody saved it. It works out each
// of its hashes once, however many proofs it is compared with, and is safe for
// concurrent use.
type Body struct {
	content  []byte // cut short if the body is too large to be JSON
	bytesSum func() (digest.Hash, error)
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
				err = jsonio.Errorf(jsonio.ErrTooDeep, "%v", err)
			}
			return sum, err
		})
	}
	return &Body{
		content:    content,
		bytesSum:   sync.OnceValues(func() (digest.Hash, error) { return digest.Sum(content), nil }),
		jsonSum:    canonical(),
		unattested: canonical(attestation),
	}
}

// ReadBody returns the body in r, which may have any size. It reads as much as
// could be JSON now. It streams the rest only when a proof calls for the hash of
// its bytes, so r must stay open while the body is in use.
func ReadBody(r io.Reader) (*Body, error) {
	head, err := io.ReadAll(io.LimitReader(r, jsonio.MaxEncoded(MaxJSON)+1))
	if err != nil {
		return nil, err
	}
	body := NewBody(head)
	if int64(len(head)) > jsonio.MaxEncoded(MaxJSON) {
		body.bytesSum = sync.OnceValues(func() (digest.Hash, error) {
			hasher := sha256.New()
			if _, err := io.Copy(hasher, io.MultiReader(bytes.NewReader(head), r)); err != nil {
				return digest.Hash{}, verdict.Malformedf(check.ReasonUnreadable, "%v", err)
			}
			return digest.Hash(hasher.Sum(nil)), nil
		})
	}
	return body, nil
}
