package recorder

import (
	"crypto/sha256"
	"hash"
	"io"

	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/proof/exchange"
)

// keptInMemory is how much of a body that is spooled only to be kept stays in memory.
const keptInMemory = 256 << 10

// A Format says how to read a body.
type Format struct {
	// JSON says that the body is declared to be JSON.
	JSON bool
	// Coding is the body's content coding. One other than gzip, deflate or zstd is left as it is.
	Coding string
	// Observer, if not nil, is given the decompressed bytes before Write returns.
	Observer io.Writer
}

// A Body hashes one body as its bytes pass, and spools what is needed to hash it
// as JSON or to keep it. It is not safe for concurrent use.
type Body struct {
	decoder  *decoder // nil unless the body is compressed
	observer io.Writer
	sum      hash.Hash
	spool    Spool
	json     bool // it may yet be hashed as JSON
	kept     bool // it is to be kept
	saved    bool // it has its name in the directory

	// Set by Finish.
	finished  bool
	digest    exchange.BodyDigest
	truncated bool
}

func (r *Recorder) newBody(format Format) *Body {
	b := &Body{
		observer: format.Observer, sum: sha256.New(),
		spool: Spool{memory: r.memory, limit: keptInMemory, directory: r.directory, tempDir: r.tempDir},
		json:  format.JSON, kept: r.directory != nil || r.keep != nil,
	}
	if b.json {
		b.spool.limit = exchange.MaxJSON
	}
	b.decoder = newDecoder(format.Coding, &r.memory.buffers, b.writeDecoded)
	return b
}

// Write takes the next bytes as they are on the wire. Its only error is
// [ErrTooCompressed], after which the body must be cut off.
func (b *Body) Write(p []byte) error {
	switch {
	case len(p) == 0:
	case b.decoder != nil:
		return b.decoder.write(p)
	default:
		b.writeDecoded(p)
	}
	return nil
}

func (b *Body) writeDecoded(p []byte) {
	b.sum.Write(p)
	if b.observer != nil {
		_, _ = b.observer.Write(p)
	}
	if b.json && b.spool.size+int64(len(p)) > exchange.MaxJSON {
		b.json = false
		b.freeUnlessKept()
	}
	// With no room to spool it, a body still has the hash of its bytes.
	if (b.json || b.kept) && b.spool.Append(p) != nil {
		b.json = false
	}
}

// Finish works out the digest of a body that came whole, or did not. Later calls do nothing.
func (b *Body) Finish(whole bool) {
	if b.finished {
		return
	}
	b.finished = true
	if b.decoder != nil {
		whole = b.decoder.finish(whole)
	}
	b.truncated = !whole
	if b.json {
		b.spool.parse(func(text []byte) {
			// Two amounts that round to one float must not share a hash.
			if sum, lossy, err := canon.SumAndLoss(text); err == nil && !lossy {
				b.digest.JSON = &sum
			}
		})
	}
	if b.digest.JSON == nil {
		b.digest.Bytes = new(digest.Hash(b.sum.Sum(nil)))
	}
	b.freeUnlessKept()
}

func (b *Body) freeUnlessKept() {
	if !b.kept {
		b.spool.Free()
	}
}

func (b *Body) free() {
	b.json = false
	b.Finish(false) // ends the decoder
	b.spool.Free()
}
