package rekor

import (
	"bytes"
	"cmp"
	"crypto"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/rekor/internal/wire"
)

// Verify checks that a trusted log recorded sum, a digest made with hash. The
// entry is the JSON of {body, integratedTime, logID, logIndex, verification},
// bare or inside the one-member map in which Rekor serves it.
//
// The entry must be a hashedrekord of sum whose own signature verifies. The log
// must have signed both the entry's time and a checkpoint that its inclusion
// path reaches, with a key that was valid at that time. A key that is listed
// more than once is valid in each of its windows.
//
// An error that matches [ErrUnknownLog] or [ErrUnsupported] leaves the entry
// undecided. Any other error shows that the entry is no evidence for sum.
func Verify(entry []byte, hash crypto.Hash, sum []byte, trusted []Log) (*Record, error) {
	e, err := parseEntry(entry)
	if err != nil {
		return nil, err
	}
	return e.verify(hash, sum, trusted)
}

// VerifyMessage is [Verify] for the digest of message, by whichever function the entry uses.
func VerifyMessage(entry, message []byte, trusted []Log) (*Record, error) {
	e, err := parseEntry(entry)
	if err != nil {
		return nil, err
	}
	hash := crypto.SHA256
	if rekord, err := wire.ParseRekord(e.Body); err == nil {
		hash = rekord.Hash
	}
	return e.verify(hash, wire.Sum(hash, message), trusted)
}

// A parsedEntry is well-formed, and not yet known to be complete or genuine.
type parsedEntry struct {
	wire.Entry
	uuid string // its name in Rekor's map, or "" if it came bare
}

func parseEntry(text []byte) (*parsedEntry, error) {
	var e parsedEntry
	if err := jsonio.Read(text, &e.Entry); err != nil {
		return nil, err
	}
	if e.Body != nil {
		return &e, nil
	}
	var members map[string]jsontext.Value
	if err := jsonio.Read(text, &members); err != nil {
		return nil, err
	}
	for name, value := range members {
		if len(members) == 1 && CheckUUID(name) == nil {
			e.uuid = name
			return &e, jsonio.Unmarshal(value, &e.Entry)
		}
	}
	return &e, nil
}

// missing names the first part that the entry lacks, or returns "".
func (e *parsedEntry) missing() string {
	proof := e.Verification.InclusionProof
	switch {
	case len(e.Body) == 0:
		return "body"
	case e.IntegratedTime == nil:
		return "integratedTime"
	case e.LogID == nil:
		return "logID"
	case e.LogIndex == nil:
		return "logIndex"
	case len(e.Verification.SignedEntryTimestamp) == 0:
		return "signed entry timestamp"
	case proof == nil:
		return "inclusion proof"
	case proof.Checkpoint == "":
		return "checkpoint"
	case proof.LogIndex == nil:
		return "logIndex in its inclusion proof"
	case proof.RootHash == nil:
		return "rootHash in its inclusion proof"
	case proof.TreeSize == nil:
		return "treeSize in its inclusion proof"
	}
	return ""
}

func (e *parsedEntry) verify(hash crypto.Hash, sum []byte, trusted []Log) (*Record, error) {
	submitter, bodyErr := checkBody(e.Body, hash, sum)
	unsupported := errors.Is(bodyErr, ErrUnsupported)
	if part := e.missing(); part != "" {
		if unsupported { // another version of Rekor may have other parts
			return nil, bodyErr
		}
		return nil, fmt.Errorf("it has no %s", part)
	}
	if bodyErr != nil && !unsupported {
		return nil, bodyErr
	}
	// Forged evidence of logging is false whatever the body is.
	record, err := e.checkLogged(trusted)
	if err := cmp.Or(err, bodyErr); err != nil {
		return nil, err
	}
	record.Submitter = submitter
	return record, nil
}

// checkBody returns the key that signed sum in body.
func checkBody(body []byte, hash crypto.Hash, sum []byte) (crypto.PublicKey, error) {
	rekord, err := wire.ParseRekord(body)
	switch {
	case errors.Is(err, wire.ErrOtherKind):
		// These kinds give their digests in hex, so one that lacks ours is not about it.
		if bytes.Contains(bytes.ToLower(body), hex.AppendEncode(nil, sum)) {
			return nil, fmt.Errorf("%w: %w", ErrUnsupported, err)
		}
		return nil, fmt.Errorf("%w: %w", ErrOtherHash, err)
	case err != nil:
		return nil, err
	case rekord.Hash != hash:
		return nil, fmt.Errorf("%w: its %v digest cannot be compared with a %v one", ErrUnsupported, rekord.Hash, hash)
	case !bytes.Equal(rekord.Sum, sum):
		return nil, fmt.Errorf("%w: the %v digest %x", ErrOtherHash, rekord.Hash, rekord.Sum)
	}
	return rekord.Signer()
}

// checkLogged checks that a trusted log holds the body, whatever that says.
// The checks that need no key come first, so that naming an unknown log cannot
// turn a false entry into an undecided one.
func (e *parsedEntry) checkLogged(trusted []Log) (*Record, error) {
	leaf := wire.LeafHash(e.Body)
	if e.uuid != "" && !namesLeaf(e.uuid, leaf) {
		return nil, errors.New("it is listed under the UUID of another entry")
	}
	stamped, err := e.SignedBytes()
	if err != nil {
		return nil, err
	}
	proof := e.Verification.InclusionProof
	head, err := parseCheckpoint(proof.Checkpoint, *e.LogID)
	if err != nil {
		return nil, err
	}
	if err := head.checkInclusion(leaf, proof); err != nil {
		return nil, err
	}

	at := time.Unix(*e.IntegratedTime, 0).UTC()
	log, known := findLog(trusted, *e.LogID, at)
	if !known {
		return nil, fmt.Errorf("%w (log ID %x)", ErrUnknownLog, *e.LogID)
	}
	if err := wire.CheckKey(log.Key); err != nil {
		return nil, fmt.Errorf("%w: the log's key %w", ErrUnsupported, err)
	}
	switch {
	case !wire.SignedByLog(log.Key, stamped, e.Verification.SignedEntryTimestamp):
		return nil, errors.New("the log did not sign this body, time and index")
	case !wire.SignedByLog(log.Key, head.text, head.signature):
		return nil, errors.New("the log did not sign its checkpoint")
	case !log.Contains(at):
		return nil, fmt.Errorf("%w: it is dated %s, and the key is valid %v",
			ErrOutsideWindow, at.Format(time.RFC3339), log.Window)
	}
	return &Record{LeafHash: leaf, TreeID: head.treeID(), Index: *e.LogIndex, Time: at, Log: log}, nil
}

// findLog returns a log with the given ID: one that was valid at the given time, if any was.
func findLog(trusted []Log, id wire.Hash, at time.Time) (found Log, ok bool) {
	for _, log := range trusted {
		if logID, err := wire.LogID(log.Key); err != nil || logID != id {
			continue
		}
		if log.Contains(at) {
			return log, true
		}
		found, ok = log, true
	}
	return found, ok
}
