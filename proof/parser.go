package proof

import (
	"bytes"
	"cmp"
	"slices"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/proofkit/proofkit/anchor"
	"github.com/proofkit/proofkit/internal/filetype"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/verdict"
)

const (
	// maxParsedBatches is how many batches a Parser caches, at some 10 KiB each.
	maxParsedBatches = 256
	// maxCachedProof bounds the size of a cache entry. A proof with both witnesses has some 8 to 16 KiB.
	maxCachedProof = 32 << 10
)

// A Parser is [Parse] for many proofs. More than half of a proof's text is its
// batch's witnesses, which a Parser reads once for each batch. Its results and
// errors are exactly those of Parse. It is safe for concurrent use.
type Parser struct {
	batches *lru.Cache[batchHint, *parsedWitnesses]
}

// NewParser returns a parser with an empty cache. The zero Parser caches nothing.
func NewParser() *Parser {
	batches, _ := lru.New[batchHint, *parsedWitnesses](maxParsedBatches) // fails only for a size that is not positive
	return &Parser{batches}
}

// Parse is like the function [Parse].
func (ps *Parser) Parse(data []byte) (*Proof, error) {
	p, err := ps.parse(data)
	if err != nil {
		return nil, verdict.Of(cmp.Or(filetype.Refuse(data), err))
	}
	return p, nil
}

func (ps *Parser) parse(data []byte) (*Proof, error) {
	text, err := jsonio.Text(data, jsonio.MaxBody)
	if err != nil {
		return nil, err
	}
	hint, cached := ps.hint(text)
	if cached {
		if known, ok := ps.batches.Get(hint); ok {
			if p, ok := known.parseAround(text); ok {
				return p, nil
			}
		}
	}
	p, found, err := parseRecord(text)
	if err != nil || found.wraps {
		return parseOther(text, p, err)
	}
	if cached {
		ps.batches.Add(hint, witnessesIn(text, found, p))
	}
	return p, nil
}

// A batchHint is the text that follows what looks like the name of a batch's root.
// It only picks the cache entry to try, so a wrong one costs nothing but time.
type batchHint [48]byte

// hint returns false for a text that is not to be cached.
func (ps *Parser) hint(text []byte) (hint batchHint, ok bool) {
	if ps.batches == nil || len(text) > maxCachedProof {
		return hint, false
	}
	_, rest, ok := bytes.Cut(text, []byte(`root"`))
	copy(hint[:], rest)
	return hint, ok
}

// parsedWitnesses is the witnesses of a well-formed proof, with the text that they were read from.
type parsedWitnesses struct {
	anchor.Witnesses
	members []witnessText // in the order of the text
}

type witnessText struct {
	index int // in [layout.witnesses]
	text  []byte
}

func witnessesIn(text []byte, found layout, p *Proof) *parsedWitnesses {
	w := &parsedWitnesses{Witnesses: p.record.Witnesses}
	for i, at := range found.witnesses {
		if at.end > 0 {
			w.members = append(w.members, witnessText{i, bytes.Clone(text[at.start:at.end])})
		}
	}
	slices.SortFunc(w.members, func(a, b witnessText) int {
		return cmp.Compare(found.witnesses[a.index].start, found.witnesses[b.index].start)
	})
	return w
}

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// parseAround parses a proof that has these very witnesses, and returns false for any other text.
//
// It puts an empty object in place of each witness's text, and parses the rest in full. If the
// reader then finds the witnesses at exactly those places, it would have found the original text
// there. That is a whole object, which has passed every check before, at the same depth.
func (w *parsedWitnesses) parseAround(text []byte) (*Proof, bool) {
	const placeholder = "{}"
	var want layout
	rest := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(rest)
	rest.Reset()
	for _, member := range w.members {
		before, after, ok := bytes.Cut(text, member.text)
		if !ok {
			return nil, false
		}
		rest.Write(before)
		want.witnesses[member.index] = span{int64(rest.Len()), int64(rest.Len() + len(placeholder))}
		rest.WriteString(placeholder)
		text = after
	}
	rest.Write(text)
	p, found, err := parseRecord(rest.Bytes()) // which keeps none of the text
	if err != nil || found != want {
		return nil, false
	}
	p.record.Witnesses = w.Witnesses
	return p, true
}
