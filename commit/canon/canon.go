// Package canon writes the canonical JSON of the ArkForge Proof Specification.
// Use it wherever a JSON value is hashed or committed to: [Append] and [Sum]
// take JSON text, [Marshal] and [String] take Go values.
//
// The form is what CPython gives for
//
//	json.dumps(json.loads(text), sort_keys=True, separators=(",", ":"))
//
// which is not RFC 8785. The output is printable ASCII, names are sorted by
// code point, the last of two equal names wins, an escaped lone surrogate is
// kept, integers keep every digit, and a float stays a float: 1E2 becomes 100.0.
//
// NaN, Infinity, floats that overflow and bytes that are not UTF-8 are refused
// wherever they appear, as are texts deeper than [MaxDepth] or over 512 MiB.
package canon

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proofkit/proofkit/commit/digest"
)

// MaxDepth is how deep arrays and objects may nest.
const MaxDepth = 1000

// maxSize keeps offsets within 32 bits, though one byte can become six.
const maxSize = 512 << 20

// ErrTooDeep is the error for a value that nests deeper than [MaxDepth].
var ErrTooDeep = fmt.Errorf("the JSON nests deeper than the limit of %d levels", MaxDepth)

var (
	errTooLarge = fmt.Errorf("the JSON is larger than the limit of %d MiB", maxSize>>20)
	errEmpty    = errors.New("not JSON: the text is empty")
	errTrailing = errors.New("not JSON: text follows the value")
	errNotUTF8  = errors.New("a string is not UTF-8")
	errOverflow = errors.New("a number is too large for a 64-bit float")
)

// Append appends the canonical form of text, which holds one JSON value, to
// dst. On error it returns dst unchanged.
func Append(dst, text []byte) ([]byte, error) {
	value, err := validate(text)
	if err != nil {
		return dst, err
	}
	return appendValid(dst, value)
}

// Sum returns the SHA-256 hash of the canonical form of text. If the value is
// an object, its top-level members that are named in omit are left out.
func Sum(text []byte, omit ...string) (digest.Hash, error) {
	sum, _, err := SumAndLoss(text, omit...)
	return sum, err
}

// SumAndLoss is like [Sum], and also reports whether the canonical form loses
// information, so that a text with another meaning has the same hash. That
// happens if an object repeats a name, or if rounding to a 64-bit float changes
// the decimal value of a number, as for 0.1000000000000000055511 or 1e-400.
// A change of spelling alone, as for 0.10 or 1E2, is no loss. The loss is that of
// the whole text, whatever is omitted.
func SumAndLoss(text []byte, omit ...string) (sum digest.Hash, lossy bool, err error) {
	value, err := validate(text)
	if err != nil {
		return digest.Hash{}, false, err
	}
	w, err := write(value, omit)
	defer w.release()
	if err != nil {
		return digest.Hash{}, false, err
	}
	hasher := sha256.New()
	for part := range w.parts {
		hasher.Write(part)
	}
	hasher.Sum(sum[:0])
	return sum, w.lossy, nil
}

// A validator is a decoder and its input, kept for reuse.
type validator struct {
	input   bytes.Buffer
	decoder jsontext.Decoder
}

var validators = sync.Pool{New: func() any { return new(validator) }}

// The option that allows lone surrogates also allows bytes that are not UTF-8,
// so appendString checks for those.
var likeCPython = []jsontext.Options{jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)}

// validate checks the grammar of text, and returns it without surrounding white space.
func validate(text []byte) ([]byte, error) {
	if len(text) > maxSize {
		return nil, errTooLarge
	}
	v := validators.Get().(*validator)
	if len(text) <= maxPooled { // a validator in the pool keeps its last text alive
		defer validators.Put(v)
	}
	v.input = *bytes.NewBuffer(text)
	v.decoder.Reset(&v.input, likeCPython...)
	value, err := v.decoder.ReadValue()
	if err != nil {
		return nil, explain(err)
	}
	if skipSpace(text, int(v.decoder.InputOffset())) < len(text) {
		return nil, errTrailing
	}
	return value, nil
}

// explain rewords a decoder's error without its path, which can be very long.
func explain(err error) error {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case errors.Is(err, io.EOF):
		return errEmpty
	case !ok:
		return err
	case strings.Count(string(syntax.JSONPointer), "/") > MaxDepth:
		return ErrTooDeep
	default:
		return fmt.Errorf("not JSON: byte %d: %w", syntax.ByteOffset, syntax.Err)
	}
}

// skipSpace returns the offset of the first byte from i on that is not white space.
func skipSpace(text []byte, i int) int {
	for i < len(text) && isSpace(text[i]) {
		i++
	}
	return i
}

func isSpace(c byte) bool { return c <= ' ' && (c == ' ' || c == '\n' || c == '\r' || c == '\t') }
