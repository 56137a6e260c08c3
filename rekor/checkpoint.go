package rekor

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/transparency-dev/formats/log"
	"github.com/transparency-dev/merkle/proof"
	"github.com/transparency-dev/merkle/rfc6962"
	"golang.org/x/mod/sumdb/note"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/rekor/internal/wire"
)

// A checkpoint is the size and root of a log's tree, with a signature that has
// yet to be checked.
type checkpoint struct {
	log.Checkpoint
	text      []byte // what is signed, with any further lines such as "Timestamp:"
	signature []byte
}

// parseCheckpoint reads a signed note and picks out the signature of one log.
// Other signatures, such as those of cosigners, are ignored.
func parseCheckpoint(signed string, logID wire.Hash) (*checkpoint, error) {
	// Given no keys, Open only takes the note apart. That lets the path be
	// checked even when the log is unknown.
	_, err := note.Open([]byte(signed), nil)
	opened, ok := errors.AsType[*note.UnverifiedNoteError](err)
	if !ok {
		return nil, errors.New("its checkpoint is not a signed note")
	}
	c := checkpoint{text: []byte(opened.Note.Text)}
	if _, err := c.Unmarshal(c.text); err != nil {
		return nil, errors.New("its checkpoint does not give an origin, a size and a root")
	}
	lines := opened.Note.UnverifiedSigs
	i := slices.IndexFunc(lines, func(s note.Signature) bool { return s.Hash == wire.KeyHint(logID) })
	if i < 0 {
		return nil, errors.New("its checkpoint is not from the log that it names")
	}
	var hinted jsonio.Base64
	if err := hinted.UnmarshalText([]byte(lines[i].Base64)); err != nil {
		return nil, fmt.Errorf("the signature on its checkpoint is %w", err)
	}
	c.signature = hinted[4:] // Open refuses a line with no more than the hint
	return &c, nil
}

// treeID returns the ID in an origin of the form "host - ID" as a UUID spells it, or "".
func (c *checkpoint) treeID() string {
	_, decimal, _ := strings.Cut(c.Origin, " - ")
	id, err := strconv.ParseUint(decimal, 10, 64)
	if err != nil {
		return ""
	}
	return fmt.Sprintf("%016x", id)
}

// checkInclusion checks that p leads from leaf to the checkpoint's own root.
func (c *checkpoint) checkInclusion(leaf digest.Hash, p *wire.InclusionProof) error {
	if *p.TreeSize < 0 || uint64(*p.TreeSize) != c.Size || !bytes.Equal(p.RootHash[:], c.Hash) {
		return errors.New("its inclusion proof is for another tree than its checkpoint")
	}
	path := make([][]byte, len(p.Hashes))
	for i := range path {
		path[i] = p.Hashes[i][:]
	}
	// A negative index turns into one beyond any size that got this far.
	if proof.VerifyInclusion(rfc6962.DefaultHasher, uint64(*p.LogIndex), c.Size, leaf[:], path, c.Hash) != nil {
		return errors.New("its inclusion path does not lead to the root in its checkpoint")
	}
	return nil
}
