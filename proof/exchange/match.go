package exchange

import (
	"errors"
	"fmt"
	"slices"

	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/resave"
	"github.com/proofkit/proofkit/internal/verdict"
)

var errOtherJSON = errors.New("its JSON has another hash")

// MatchRequest returns nil if b is the request behind a proof's request hash.
// The proof's request_data is data, or nil if it has none; the caller has checked
// that it has that hash. A body that is over a limit or cannot be read gives a
// malformed [*check.Error]. Any other error says why b is not that request.
func (b *Body) MatchRequest(hash digest.Hash, data canon.Value) error {
	if recorded, ok := recordedBody(data); ok {
		return b.matchDigest(recorded)
	}
	return b.matchJSON(hash)
}

// MatchResponse is like [Body.MatchRequest], for the response. It allows for the
// ways in which ArkForge records a response that is empty, text or attested.
func (b *Body) MatchResponse(hash digest.Hash, data canon.Value) error {
	if recorded, ok := recordedBody(data); ok {
		return b.matchDigest(recorded)
	}
	unattested, err := b.unattested()
	if overLimit(err) {
		return verdict.Of(err)
	}
	if err == nil && unattested == hash {
		return nil
	}
	mismatch := b.matchJSON(hash)
	if mismatch == nil {
		return nil
	}
	empty := len(b.content) == 0 || unattested == digest.Sum([]byte(`{}`))
	if empty && hash == digest.Sum([]byte(`{"error":null}`)) {
		return nil
	}
	if text, err := jsonio.Text(b.content, MaxJSON); err == nil {
		if hash == digest.Sum(slices.Concat([]byte(`{"_raw_text":`), canon.String(string(text)), []byte(`}`))) {
			return nil
		}
	}
	return mismatch
}

// recordedBody returns the digest in data, if that is a Request or a Response.
func recordedBody(data canon.Value) (BodyDigest, bool) {
	var doc struct {
		Type       string `json:"type"`
		BodyDigest `json:",embed"`
	}
	ok := data != nil && jsonio.Unmarshal(data, &doc) == nil && doc.Type == Type && doc.BodyDigest != BodyDigest{}
	return doc.BodyDigest, ok
}

func (b *Body) matchDigest(recorded BodyDigest) error {
	if recorded.Bytes != nil {
		if sum, err := b.bytesSum(); err != nil {
			return err
		} else if sum != *recorded.Bytes {
			return errors.New("its bytes have another hash" + b.damage(*recorded.Bytes))
		}
	}
	if recorded.JSON != nil {
		return b.matchJSON(*recorded.JSON)
	}
	return nil
}

func (b *Body) matchJSON(hash digest.Hash) error {
	switch sum, err := b.jsonSum(); {
	case overLimit(err):
		return verdict.Of(err)
	case err != nil:
		return fmt.Errorf("it cannot be hashed as JSON: %w", err)
	case sum != hash:
		return errOtherJSON
	}
	return nil
}

func overLimit(err error) bool {
	return errors.Is(err, jsonio.ErrTooLarge) || errors.Is(err, jsonio.ErrTooDeep)
}

// damage names the change, of those that saving a file makes, that would explain a mismatch.
func (b *Body) damage(hash digest.Hash) string {
	if cause := resave.Explain(b.content, hash); cause != "" {
		return ", only because " + cause + " when it was saved"
	}
	return ""
}
