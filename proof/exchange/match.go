package exchange

import (
	"errors"
	"fmt"
	"slices"

	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/resave"
)

var (
	// ErrMismatch matches the error of a body that was compared, and is not the recorded one.
	ErrMismatch = errors.New("the body is not the recorded one")
	// ErrNoDigest says that the proof's document records no body to compare with.
	ErrNoDigest = errors.New("the proof records no digest of that body")
)

// A mismatch says how a body differs from the recorded one.
type mismatch string

func (m mismatch) Error() string { return string(m) }
func (m mismatch) Unwrap() error { return ErrMismatch }

// MatchRequest returns nil if b is the request behind a proof's request hash.
// The proof's request_data is data, or nil if it has none; the caller has checked
// that it has that hash. Only an error that matches [ErrMismatch] shows that b is
// another request. Any other says why the two could not be compared.
func (b *Body) MatchRequest(hash digest.Hash, data canon.Value) error {
	if doc, ok := ParseRequest(data); ok {
		return b.matchDigest(doc.BodyDigest)
	}
	return b.matchJSON(hash)
}

// MatchResponse is like [Body.MatchRequest], for the response. It allows for the
// ways in which ArkForge records a response that is empty, text or attested.
func (b *Body) MatchResponse(hash digest.Hash, data canon.Value) error {
	if doc, ok := ParseResponse(data); ok {
		return b.matchDigest(doc.BodyDigest)
	}
	unattested, err := b.unattestedSum()
	if cannotCompare(err) {
		return err
	}
	if err == nil && unattested.hash == hash {
		return nil
	}
	if b.isWrappedAs(hash) {
		return nil
	}
	return b.matchJSON(hash)
}

// isWrappedAs reports whether hash is that of the object which ArkForge records
// in place of a response that is empty or is not JSON.
func (b *Body) isWrappedAs(hash digest.Hash) (wrapped bool) {
	unattested, _ := b.unattestedSum() // zero if the body is not JSON
	// A body that is not text is wrapped in neither way.
	_ = b.withText(func(text []byte) error {
		empty := len(text) == 0 || unattested.hash == digest.Sum([]byte(`{}`))
		asText := slices.Concat([]byte(`{"_raw_text":`), canon.String(string(text)), []byte(`}`))
		wrapped = hash == digest.Sum(asText) || empty && hash == digest.Sum([]byte(`{"error":null}`))
		return nil
	})
	return wrapped
}

// MatchDigest returns nil if b has the recorded digest. It is stricter than
// [Body.MatchRequest]: a [Body.Lossy] body matches no hash of JSON, since every
// recorder that writes [Request.Began] hashes such a body as bytes.
func (b *Body) MatchDigest(recorded BodyDigest) error {
	err := b.matchDigest(recorded)
	if err == nil && recorded.JSON != nil && b.Lossy() {
		return mismatch("it repeats a name or has a number that JSON hashing rounds, and the recorded body did not")
	}
	return err
}

func (b *Body) matchDigest(recorded BodyDigest) error {
	if recorded == (BodyDigest{}) {
		return ErrNoDigest
	}
	if recorded.Bytes != nil {
		sum, err := b.bytesSum()
		if err != nil {
			return err
		}
		if sum != *recorded.Bytes {
			return b.explain("its bytes differ", *recorded.Bytes, resave.Explain)
		}
	}
	if recorded.JSON != nil {
		return b.matchJSON(*recorded.JSON)
	}
	return nil
}

func (b *Body) matchJSON(hash digest.Hash) error {
	switch sum, err := b.jsonSum(); {
	case cannotCompare(err):
		return err
	case err != nil:
		return mismatch(fmt.Sprintf("it cannot be hashed as JSON: %v", err))
	case sum.hash != hash:
		return b.explain("its JSON content differs", hash, respelledNumbers)
	}
	return nil
}

func respelledNumbers(content []byte, recorded digest.Hash) string {
	text, _ := jsonio.Text(content, MaxJSON) // it has been hashed as JSON
	return resave.Numbers(text, recorded)
}

// cannotCompare reports whether err comes from reading the body or from a limit, and not from its content.
func cannotCompare(err error) bool {
	_, unread := errors.AsType[readError](err)
	return unread || errors.Is(err, jsonio.ErrTooLarge) || errors.Is(err, jsonio.ErrTooDeep)
}

// explain returns a mismatch that names its cause, if that is something that tools do when they save a file.
func (b *Body) explain(difference string, recorded digest.Hash, cause func([]byte, digest.Hash) string) error {
	// If the body cannot be read again, the mismatch goes without a cause.
	_ = b.withContent(func(content []byte) error {
		if found := cause(content, recorded); found != "" {
			difference += ", only because " + found + " when it was saved"
		}
		return nil
	})
	return mismatch(difference)
}
