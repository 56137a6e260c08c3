// Package jsonio is the one way in which proofkit reads untrusted JSON and
// writes its own. Reading matches names exactly and refuses duplicates, and its
// errors are short [*Error] values that name the member and the cause.
package jsonio

import (
	"bytes"
	"io"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The limits on what is read.
const (
	MaxDocument = 1 << 20  // bytes in a proof, certificate, disclosure or trust file
	MaxBody     = 32 << 20 // bytes in a JSON body, or in an envelope that holds one
	MaxDepth    = 64       // levels in a document

	maxBodyDepth = 1000 // levels in a body, which package canon enforces
)

// loneSurrogates admits escapes such as \ud800, which CPython writes and hashes.
// It would admit raw bytes that are not UTF-8 too, so Text checks for those.
var loneSurrogates = jsontext.AllowInvalidUTF8(true)

// Lenient is the option for scanning a document whose errors another reader reports.
var Lenient = json.JoinOptions(loneSurrogates, jsontext.AllowDuplicateNames(true))

// Read decodes a whole document, as a user saved it, into v.
func Read(data []byte, v any, opts ...json.Options) error {
	text, err := Text(data, MaxDocument)
	if err != nil {
		return err
	}
	if err := CheckDepth(text); err != nil {
		return err
	}
	return Unmarshal(text, v, opts...)
}

// Text returns data as UTF-8 of at most limit bytes, with no byte order mark.
func Text(data []byte, limit int) ([]byte, error) {
	if int64(len(data)) > MaxEncoded(limit) {
		return nil, TooLarge(limit)
	}
	if !utf8.Valid(data) || bytes.HasPrefix(data, []byte("\ufeff")) {
		decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
		if err != nil || !utf8.Valid(decoded) {
			return nil, Errorf(ErrSyntax, "the text is neither UTF-8 nor UTF-16 with a byte order mark")
		}
		data = decoded
	}
	if len(data) > limit {
		return nil, TooLarge(limit)
	}
	return data, nil
}

// MaxEncoded returns the most bytes that limit bytes of text take in a file: as UTF-16.
func MaxEncoded(limit int) int64 { return 2*int64(limit) + 2 }

// TextReader turns a stream with a byte order mark into UTF-8 without one.
func TextReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// ReadAll reads a file that is meant to hold at most limit bytes of text. It
// stops as soon as the file is too large for that in any encoding.
func ReadAll(r io.Reader, limit int) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxEncoded(limit)+1))
	if int64(len(data)) > MaxEncoded(limit) {
		return nil, TooLarge(limit)
	}
	return data, err
}

// CheckDepth refuses text that nests deeper than MaxDepth. It leaves other errors to [Unmarshal].
func CheckDepth(text []byte) error {
	if bytes.Count(text, []byte("{"))+bytes.Count(text, []byte("[")) <= MaxDepth {
		return nil
	}
	dec := jsontext.NewDecoder(bytes.NewBuffer(text), Lenient)
	for dec.StackDepth() <= MaxDepth {
		if _, err := dec.ReadToken(); err != nil {
			return nil //nolint:nilerr // the end of the text, or an error that Unmarshal explains better
		}
	}
	return Errorf(ErrTooDeep, "the document nests deeper than the limit of %d levels", MaxDepth)
}

// Unmarshal decodes text, which has passed [Text], into v.
func Unmarshal(text []byte, v any, opts ...json.Options) error {
	if err := json.Unmarshal(text, v, append(opts, loneSurrogates)...); err != nil {
		return Explain(text, err)
	}
	return nil
}
