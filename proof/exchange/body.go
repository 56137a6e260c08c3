package exchange

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/jsonio"
)

// attestation is the member that ArkForge adds to a response after hashing it.
const attestation = "_arkforge_attestation"

// A Body is a request or response body as somebody saved it. It computes each
// of its hashes once, however many proofs it is compared with, and is safe for
// concurrent use.
type Body struct {
	// open returns the whole body as a stream.
	open func() (io.ReadCloser, error)
	// head, if not nil, is the body in memory, cut short if it is too large to be JSON.
	head []byte

	bytesSum      func() (digest.Hash, error)
	jsonSum       func() (canonicalSum, error)
	unattestedSum func() (canonicalSum, error) // without ArkForge's attestation
	// lossy is nil until either of those two has been computed. Both find the same loss.
	lossy atomic.Pointer[bool]
}

// A canonicalSum is the hash of a body's canonical form.
type canonicalSum struct {
	hash digest.Hash
	// rpc is read in the same pass, so that it is of the bytes that were hashed.
	rpc []string
}

// NewBody returns the body of content, which must not be changed afterwards.
func NewBody(content []byte) *Body { return bodyOf(content, bytes.NewReader(nil)) }

// ReadBody returns the body in r, which may have any size. It reads as much as
// could be JSON now. It streams the rest only when a proof calls for the hash of
// its bytes, so r must stay open while the body is in use.
func ReadBody(r io.Reader) (*Body, error) {
	head, err := readHead(r)
	if err != nil {
		return nil, err
	}
	if int64(len(head)) <= jsonio.MaxEncoded(MaxJSON) {
		return NewBody(head), nil // a terminal would wait for a second end of input
	}
	return bodyOf(head, r), nil
}

func bodyOf(head []byte, rest io.Reader) *Body {
	// Only bytesSum opens a body that is in memory, and it does so once.
	b := OpenBody(func() (io.ReadCloser, error) {
		return io.NopCloser(io.MultiReader(bytes.NewReader(head), rest)), nil
	})
	b.head = head
	if head == nil {
		b.head = []byte{}
	}
	return b
}

// OpenBody returns a body that is read only while it is being compared, and is
// never kept in memory. Each call of open must return the same bytes. If its
// error matches [io/fs.ErrNotExist], the body counts as missing.
func OpenBody(open func() (io.ReadCloser, error)) *Body {
	b := &Body{open: open}
	b.bytesSum = sync.OnceValues(b.hashBytes)
	b.jsonSum = sync.OnceValues(func() (canonicalSum, error) { return b.hashJSON() })
	b.unattestedSum = sync.OnceValues(func() (canonicalSum, error) { return b.hashJSON(attestation) })
	return b
}

// Canonical returns the canonical form of a JSON body, which is what a proof covers of it.
func (b *Body) Canonical() (value canon.Value, err error) {
	err = b.withText(func(text []byte) (err error) {
		value, err = canon.Append(nil, text)
		return err
	})
	return value, err
}

// Lossy reports whether the body is JSON whose canonical form loses something: a
// repeated name, or a number's decimal value. A body with another meaning then has the same JSON hash.
func (b *Body) Lossy() bool {
	if b.lossy.Load() == nil {
		_, _ = b.jsonSum() // a body that is not JSON loses nothing
	}
	lossy := b.lossy.Load()
	return lossy != nil && *lossy
}

// A readError is a failure to get at the body's bytes, which says nothing about them.
type readError struct{ error }

func (e readError) Unwrap() error { return e.error }

func (b *Body) hashBytes() (digest.Hash, error) {
	r, err := b.open()
	if err != nil {
		return digest.Hash{}, readError{err}
	}
	defer r.Close()
	hasher := sha256.New()
	if _, err := io.Copy(hasher, r); err != nil {
		return digest.Hash{}, readError{err}
	}
	return digest.Hash(hasher.Sum(nil)), nil
}

func (b *Body) hashJSON(omit ...string) (sum canonicalSum, err error) {
	err = b.withText(func(text []byte) (err error) {
		var lossy bool
		sum.hash, lossy, err = canon.SumAndLoss(text, omit...)
		switch {
		case errors.Is(err, canon.ErrTooDeep):
			return jsonio.Errorf(jsonio.ErrTooDeep, "%v", err)
		case err != nil:
			// The JSON reader knows common mistakes by name.
			return cmp.Or(jsonio.Unmarshal(text, new(jsonio.Raw), jsonio.Lenient), err)
		}
		b.lossy.Store(&lossy)
		sum.rpc = readRPC(text)
		return nil
	})
	return sum, err
}

// withContent calls use with as much of the body as could be JSON.
func (b *Body) withContent(use func(content []byte) error) error {
	if b.head != nil {
		return use(b.head)
	}
	r, err := b.open()
	if err != nil {
		return readError{err}
	}
	// The stream stays open during use, so that whoever limits open bodies limits their memory too.
	defer r.Close()
	content, err := readHead(r)
	if err != nil {
		return readError{err}
	}
	return use(content)
}

// withText calls use with the body as UTF-8.
func (b *Body) withText(use func(text []byte) error) error {
	return b.withContent(func(content []byte) error {
		text, err := jsonio.Text(content, MaxJSON)
		if err != nil {
			return err
		}
		return use(text)
	})
}

// readHead reads up to one byte more than JSON of the largest size takes in any encoding.
func readHead(r io.Reader) ([]byte, error) {
	return io.ReadAll(io.LimitReader(r, jsonio.MaxEncoded(MaxJSON)+1))
}
