// Package redact replaces what looks like a credential in a URL's path by its hash.
package redact

import (
	"net/url"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/safetext"
)

const (
	// minCredential is the length from which a segment of a path may be a credential.
	minCredential = 20
	// HashPrefix starts a segment that is recorded as its hash.
	HashPrefix = "sha256:"
	// maxLogged is the most of a target that a log line holds.
	maxLogged = 512
)

// TargetForLog returns a recorded target as a log may show it. A proof hides its target, and
// a log does not, so here every segment that looks like a credential is replaced by its hash.
// A long target is cut.
func TargetForLog(target string) string {
	const firstSegment = 3 // after "scheme:", "" and the host
	parts := strings.Split(target, "/")
	for i, part := range parts {
		if hashed, ok := Segment(part); ok && i >= firstSegment && !strings.HasPrefix(part, HashPrefix) {
			parts[i] = hashed
		}
	}
	return safetext.Clip(strings.Join(parts, "/"), maxLogged)
}

// Segment returns the hash of an escaped segment, if that looks like a credential.
func Segment(segment string) (string, bool) {
	text, err := url.PathUnescape(segment)
	if err != nil || utf8.RuneCountInString(text) < minCredential ||
		!strings.ContainsFunc(text, unicode.IsLetter) || !strings.ContainsFunc(text, unicode.IsDigit) {
		return "", false
	}
	return HashPrefix + digest.Sum([]byte(text)).String(), true
}
