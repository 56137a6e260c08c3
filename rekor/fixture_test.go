package rekor_test

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/rekor"
	"github.com/proofkit/proofkit/rekor/internal/wire"
	"github.com/proofkit/proofkit/rekor/rekortest"
)

var (
	noon = time.Date(2026, 10, 5, 12, 0, 0, 0, time.UTC)
	sum  = digest.Sum([]byte("a batch root"))
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newKey() *ecdsa.PrivateKey { return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

// A fixture is a log, and a proposal of sum that is not in it yet.
type fixture struct {
	log         *rekortest.Log
	logKey, key *ecdsa.PrivateKey
	trusted     []rekor.Log
	proposal    []byte
}

func newFixture() *fixture {
	f := &fixture{logKey: newKey(), key: newKey()}
	f.log = must(rekortest.New(rekortest.Options{Key: f.logKey, PathLength: 30, Now: func() time.Time { return noon }}))
	f.trusted = []rekor.Log{f.log.Trust()}
	f.proposal = must(rekor.Sign(f.key, sum))
	return f
}

func (f *fixture) entry() *rekor.Entry { return must(f.log.Add(f.proposal, noon)) }

// edited returns the fixture's entry after a change.
func (f *fixture) edited(change func(*wire.Entry, *wire.InclusionProof)) []byte {
	var e wire.Entry
	if err := jsonio.Read(f.entry().JSON, &e); err != nil {
		panic(err)
	}
	change(&e, e.Verification.InclusionProof)
	return must(jsonio.Marshal(e))
}

// logged returns an entry for a body that the log signed without looking at it.
func (f *fixture) logged(body []byte) []byte {
	return f.edited(func(e *wire.Entry, p *wire.InclusionProof) {
		e.Body = body
		*p = oneLeafTree(body)
		p.Checkpoint = signCheckpoint(f.logKey, checkpointText(p))
		e.Verification.SignedEntryTimestamp = must(wire.SignAsLog(f.logKey, must(e.SignedBytes())))
	})
}

func oneLeafTree(body []byte) wire.InclusionProof {
	return wire.InclusionProof{LogIndex: new(int64(0)), TreeSize: new(int64(1)),
		RootHash: new(wire.Hash(wire.LeafHash(body)))}
}

func checkpointText(p *wire.InclusionProof) string {
	return fmt.Sprintf("log.example - 1\n%d\n%s\n", *p.TreeSize, base64.StdEncoding.EncodeToString(p.RootHash[:]))
}

func signatureLine(key crypto.Signer, text string) string {
	id := must(wire.LogID(key.Public()))
	return "— log.example " + base64.StdEncoding.EncodeToString(append(id[:4],
		must(wire.SignAsLog(key, []byte(text)))...)) + "\n"
}

func signCheckpoint(key crypto.Signer, text string) string {
	return text + "\n" + signatureLine(key, text)
}

// An outcome is how a caller sorts the result of Verify.
type outcome string

const (
	passes      outcome = "passes"
	fails       outcome = "fails"
	malformed   outcome = "malformed"
	unknown     outcome = "unknown log"
	unsupported outcome = "unsupported"
	otherHash   outcome = "other hash"
	outside     outcome = "outside window"
)

func classify(err error) outcome {
	_, isMalformed := errors.AsType[*jsonio.Error](err)
	switch {
	case err == nil:
		return passes
	case isMalformed:
		return malformed
	case errors.Is(err, rekor.ErrUnknownLog):
		return unknown
	case errors.Is(err, rekor.ErrUnsupported):
		return unsupported
	case errors.Is(err, rekor.ErrOtherHash):
		return otherHash
	case errors.Is(err, rekor.ErrOutsideWindow):
		return outside
	}
	return fails
}

// expect verifies entry for sum.
func expect(t *testing.T, want outcome, entry []byte, trusted []rekor.Log) *rekor.Record {
	t.Helper()
	record, err := rekor.Verify(entry, crypto.SHA256, sum[:], trusted)
	if got := classify(err); got != want || (record == nil) == (err == nil) {
		t.Fatalf("got %s (%v, %v), want %s", got, record, err, want)
	}
	checkMessage(t, err)
	return record
}

func checkMessage(t *testing.T, err error) {
	t.Helper()
	if err == nil {
		return
	}
	if text := err.Error(); len(text) > 1000 || text != safetext.Escape(text) || strings.HasPrefix(text, "rekor:") {
		t.Errorf("message is not fit to print: %q", text)
	}
}
