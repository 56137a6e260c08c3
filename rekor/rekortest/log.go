// Package rekortest is a Rekor v1 log that lives in memory. Use it in tests and
// in development, where nothing should be written to a public log.
//
// A [Log] is an [http.Handler] that speaks Rekor's protocol for hashedrekord
// entries. Like the public log, it numbers entries differently across shards
// and within its tree, and proves a fetched entry against a larger tree than
// the one that it had when it took the entry.
package rekortest

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/transparency-dev/formats/log"
	"golang.org/x/mod/sumdb/note"

	"github.com/sigstore/sigstore/pkg/cryptoutils"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/rekor"
	"github.com/proofkit/proofkit/rekor/internal/wire"
)

const (
	hostname      = "rekor.test"
	earlierShards = 1000 // the entries that come before this log's tree
	maxPathLength = 32   // keeps indexes within what a log can sign exactly
)

// Options configure a [Log]. The zero value is an empty log with a new key.
type Options struct {
	Key crypto.Signer    // ECDSA, RSA or Ed25519; a new P-256 key if nil
	Now func() time.Time // dates the entries that come over HTTP; time.Now if nil

	// PathLength starts the log from a made-up tree so large that the first
	// million inclusion paths have at least this many nodes. It is at most 32;
	// paths in the public log have up to about 30.
	PathLength int
}

// A Log is a transparency log. It is safe for concurrent use.
type Log struct {
	key    logKey
	keyPEM []byte
	treeID uint64
	now    func() time.Time
	routes http.Handler

	mu      sync.Mutex
	tree    *tree
	byLeaf  map[digest.Hash]*leaf
	byIndex map[int64]*leaf // by the index across shards
}

type leaf struct {
	body     []byte
	hash     digest.Hash
	position int64 // in the tree
	time     int64
}

// New returns a log with no entries.
func New(opts Options) (*Log, error) {
	if opts.PathLength < 0 || opts.PathLength > maxPathLength {
		return nil, fmt.Errorf("the path length is %d, want 0 to %d", opts.PathLength, maxPathLength)
	}
	l := &Log{
		key:     logKey{signer: opts.Key},
		now:     opts.Now,
		byLeaf:  map[digest.Hash]*leaf{},
		byIndex: map[int64]*leaf{},
	}
	if l.now == nil {
		l.now = time.Now
	}
	var err error
	if opts.Key == nil {
		if l.key.signer, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
			return nil, err
		}
	}
	if l.key.id, err = wire.LogID(l.key.signer.Public()); err != nil {
		return nil, fmt.Errorf("the log's key is unusable: %w", err)
	}
	if l.keyPEM, err = cryptoutils.MarshalPublicKeyToPEM(l.key.signer.Public()); err != nil {
		return nil, err
	}
	l.treeID = binary.BigEndian.Uint64(l.key.id[8:]) >> 1 // Rekor's are positive int64 values
	// A new leaf's path has a node for each 1 bit of its position.
	if l.tree, err = newTree((1<<opts.PathLength - 1) << 20); err != nil {
		return nil, err
	}
	l.routes = l.newRoutes()
	return l, nil
}

// Trust returns what a verifier needs to trust the log. Its URL is empty.
func (l *Log) Trust() rekor.Log { return rekor.Log{Key: l.key.signer.Public()} }

// Add logs a proposal from [rekor.Sign] at the given time, without HTTP.
// A proposal that is in the log already keeps its first time and index.
func (l *Log) Add(proposal []byte, at time.Time) (*rekor.Entry, error) {
	body, err := admit(proposal)
	if err != nil {
		return nil, err
	}
	entry, _, err := l.add(body, at)
	return entry, err
}

// admit checks a proposal and returns the body to keep for it.
func admit(proposal []byte) ([]byte, error) {
	rekord, err := wire.ParseRekord(proposal)
	var key crypto.PublicKey
	if err == nil {
		key, err = rekord.Signer()
	}
	if err != nil {
		return nil, fmt.Errorf("the proposal is not valid: %w", err)
	}
	if !wire.Admitted(key, rekord.Hash) {
		return nil, fmt.Errorf("the log does not take the proposal's kind of key with %v", rekord.Hash)
	}
	return rekord.Body()
}

func (l *Log) add(body []byte, at time.Time) (entry *rekor.Entry, duplicate bool, err error) {
	if at.Unix() < 0 {
		return nil, false, fmt.Errorf("an entry cannot be dated %v, before 1970", at)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	hash := wire.LeafHash(body)
	added, duplicate := l.byLeaf[hash]
	if !duplicate {
		added = &leaf{body, hash, l.tree.size(), at.Unix()}
		if err := l.tree.append(hash[:]); err != nil {
			return nil, false, err
		}
		l.byLeaf[hash] = added
		l.byIndex[earlierShards+added.position] = added
	}
	entry, err = l.prove(added)
	return entry, duplicate, err
}

// prove signs an entry for a leaf against the current tree. The caller holds l.mu.
func (l *Log) prove(f *leaf) (*rekor.Entry, error) {
	proof, err := l.tree.prove(f.position)
	if err != nil {
		return nil, err
	}
	origin := fmt.Sprintf("%s - %d", hostname, l.treeID)
	head := log.Checkpoint{Origin: origin, Size: uint64(*proof.TreeSize), Hash: proof.RootHash[:]}
	checkpoint, err := note.Sign(&note.Note{Text: string(head.Marshal())}, l.key)
	if err != nil {
		return nil, err
	}
	proof.Checkpoint = string(checkpoint)

	index := earlierShards + f.position
	entry := wire.Entry{Body: f.body, IntegratedTime: &f.time, LogID: &l.key.id, LogIndex: &index}
	stamped, err := entry.SignedBytes()
	if err != nil {
		return nil, err
	}
	stamp, err := l.key.Sign(stamped)
	if err != nil {
		return nil, err
	}
	entry.Verification = wire.Verification{InclusionProof: proof, SignedEntryTimestamp: stamp}
	text, err := jsonio.Marshal(entry)
	if err != nil {
		return nil, err
	}
	return &rekor.Entry{UUID: l.uuid(f), JSON: text}, nil
}

func (l *Log) uuid(f *leaf) string { return fmt.Sprintf("%016x%v", l.treeID, f.hash) }

// logKey is a [note.Signer] that signs as Rekor does.
type logKey struct {
	signer crypto.Signer
	id     wire.Hash
}

func (k logKey) Name() string                        { return hostname }
func (k logKey) KeyHash() uint32                     { return wire.KeyHint(k.id) }
func (k logKey) Sign(message []byte) ([]byte, error) { return wire.SignAsLog(k.signer, message) }
