// Package rekor records a digest in a Rekor v1 transparency log, and verifies
// the entry that the log gives for it. Use it to show that a digest was public
// by a certain time, on the word of a log instead of the digest's owner.
//
// [Verify] checks an entry offline, against the logs that the caller trusts.
// To make an entry, call [Sign] once, keep the result, and pass it to
// [Client.Submit] until that succeeds. Package rekortest has a log for tests.
//
// Any key may log any digest. An entry says who logged it only once the caller
// has compared [Record.Submitter] with a key that it knows.
package rekor

import (
	"crypto"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/rekor/internal/wire"
	"github.com/proofkit/proofkit/signature"
)

// PublicURL is the address of Sigstore's public log. What is submitted to it
// stays public forever.
const PublicURL = "https://rekor.sigstore.dev"

var (
	// ErrUnknownLog means that an entry agrees with itself and with the digest,
	// but names a log that is not trusted. It may be genuine or forged.
	ErrUnknownLog = errors.New("it is from a log that is not trusted")
	// ErrUnsupported means that an entry has a kind, version, hash function or
	// key that this package cannot check. It may be genuine or forged.
	ErrUnsupported = wire.ErrUnsupported
	// ErrOtherHash means that an entry's body is about something other than the digest.
	ErrOtherHash = errors.New("it records something else")
	// ErrOutsideWindow means that a log's key was not valid at the entry's time.
	ErrOutsideWindow = errors.New("the log's key was not valid at its time")
	// ErrNotFound means that a request for an entry was answered with 404.
	// Nobody signs that answer, so it does not show that there is no such entry.
	ErrNotFound = errors.New("the log did not find the entry")
)

// A Log is a transparency log that the caller trusts.
type Log struct {
	URL              string           // where its entries can be fetched; optional
	Key              crypto.PublicKey // ECDSA, RSA or Ed25519
	signature.Window                  // judged at the entry's time
}

// A Record is what a verified entry establishes.
type Record struct {
	LeafHash  digest.Hash      // the last 64 digits of the entry's UUID
	TreeID    string           // the first 16 digits of its UUID, from the signed checkpoint; "" if that has none
	Index     int64            // the entry's position across all shards of the log
	Time      time.Time        // when the log accepted the entry, in UTC; zero if the log gives no time
	Submitter crypto.PublicKey // any key may log any digest: the caller judges it
	Log       Log              // the trusted log that signed
}

// HasUUID reports whether uuid names the entry. The tree ID in front of an
// 80-digit UUID only tells a log where to look, and is not compared.
func (r *Record) HasUUID(uuid string) bool { return namesLeaf(uuid, r.LeafHash) }

// CheckUUID accepts the two forms of an entry's UUID: 64 lower-case hex digits
// of leaf hash, or those after 16 of tree ID.
func CheckUUID(uuid string) error {
	if len(uuid) != 64 && len(uuid) != 80 || strings.Trim(uuid, "0123456789abcdef") != "" {
		return fmt.Errorf("%s is not a UUID of 64 or 80 lower-case hex digits", safetext.Quote(uuid))
	}
	return nil
}

func namesLeaf(uuid string, leaf digest.Hash) bool {
	digits, _ := leaf.AppendText(make([]byte, 0, 2*len(leaf))) // this runs for every proof, and String would allocate
	return CheckUUID(uuid) == nil && uuid[len(uuid)-len(digits):] == string(digits)
}
