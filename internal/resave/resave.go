// Package resave explains a hash mismatch by what editors and shells do to a
// file when they save it, so that the message can name the cause.
package resave

import (
	"bytes"
	"crypto/sha256"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/jsonio"
)

// Explain returns the change that turned bytes with the given hash into
// content, such as "its line ends were changed", or "" if it knows of none.
func Explain(content []byte, hash digest.Hash) string {
	text, err := jsonio.Text(content, jsonio.MaxBody)
	if err != nil {
		return ""
	}
	lf := bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	crlf := bytes.ReplaceAll(lf, []byte("\n"), []byte("\r\n"))
	switch hash {
	case digest.Sum(text):
		return "a byte order mark was added or its encoding changed"
	case digest.Sum(lf), digest.Sum(crlf):
		return "its line ends were changed"
	case digest.Sum(bytes.TrimSuffix(lf, []byte("\n"))), digest.Sum(bytes.TrimSuffix(crlf, []byte("\r\n"))):
		return "a line end was added at its end"
	case sumWith(lf, "\n"), sumWith(lf, "\n\n"):
		return "the line ends at its end were dropped"
	}
	return ""
}

// sumWith hashes text and a suffix without copying text, which may be large.
func sumWith(text []byte, suffix string) digest.Hash {
	hasher := sha256.New()
	hasher.Write(text)
	hasher.Write([]byte(suffix))
	return digest.Hash(hasher.Sum(nil))
}
