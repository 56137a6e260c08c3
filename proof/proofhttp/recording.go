package proofhttp

import (
	"crypto/sha256"
	"hash"
	"net/http"
	"strings"

	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/proof/exchange"
)

// keptInMemory is how much of a body that is held only to be kept stays in memory.
const keptInMemory = 256 << 10

// A recording works out the digest of one body from its bytes as they pass.
type recording struct {
	inflater *inflater // nil unless the body is compressed
	sum      hash.Hash
	json     bool // the body may yet be hashed as JSON
	keep     bool
	spool    spool

	// Set by finish.
	digest    exchange.BodyDigest
	truncated bool
	err       error // there is no digest
}

func (t *Transport) record(header http.Header) *recording {
	r := &recording{sum: sha256.New(), json: isJSON(mediaType(header)), keep: t.Keep != nil}
	r.spool = spool{dir: t.TempDir, limit: keptInMemory}
	if r.json {
		r.spool.limit = exchange.MaxJSON
	}
	r.inflater = inflate(header, r.writePlain)
	return r
}

// write takes the next bytes as they are on the wire.
func (r *recording) write(p []byte) error {
	switch {
	case len(p) == 0:
		return nil
	case r.inflater != nil:
		return r.inflater.write(p)
	}
	return r.writePlain(p)
}

func (r *recording) writePlain(p []byte) error {
	r.sum.Write(p)
	if r.json && r.spool.size+int64(len(p)) > exchange.MaxJSON {
		if r.json = false; !r.keep {
			r.spool.free()
		}
	}
	if r.json || r.keep {
		return r.spool.write(p)
	}
	return nil
}

// finish ends the recording of a body that came whole, or did not.
func (r *recording) finish(whole bool) {
	inflated := r.inflater == nil || r.inflater.finish()
	r.truncated = !whole || !inflated
	if r.json {
		r.err = r.spool.parse(func(text []byte) {
			if sum, err := canon.Sum(text); err == nil {
				r.digest.JSON = &sum
			}
		})
	}
	if r.digest.JSON == nil {
		r.digest.Bytes = new(digest.Hash(r.sum.Sum(nil)))
	}
	if !r.keep {
		r.spool.free()
	}
}

// mediaType returns the content type less its parameters, however ill-formed those are.
func mediaType(header http.Header) string {
	name, _, _ := strings.Cut(header.Get("Content-Type"), ";")
	return strings.ToLower(strings.TrimSpace(name))
}

func isJSON(media string) bool {
	return media == "application/json" || media == "text/json" || strings.HasSuffix(media, "+json")
}
