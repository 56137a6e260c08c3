package spec

import (
	"net/http"
	"strings"
	"time"

	"github.com/proofkit/proofkit/commit/digest"
)

// ParseTime reads a proof's ISO 8601 timestamp.
func ParseTime(text string) (time.Time, bool) {
	t, err := time.Parse(time.RFC3339, text)
	return t, err == nil
}

// Shape returns what a field must look like under [Concatenation], and whether
// text does. Nothing separates the fields there, so only their shapes keep
// bytes from being moved from one to the next.
func Shape(f Field, text string) (want string, ok bool) {
	switch f {
	case TransactionID:
		return "letters, digits, _ and -", text != "" && !strings.ContainsFunc(text, notWord)
	case Timestamp:
		_, ok := ParseTime(text)
		return "an ISO 8601 time", ok
	case Seller:
		return "a host name", isHost(text)
	case UpstreamTimestamp:
		_, err := http.ParseTime(text)
		return "an HTTP date", err == nil
	default:
		hash, _ := digest.Parse(text) // the text of what cannot be parsed differs too
		return "64 hex digits", hash.String() == text
	}
}

func notWord(r rune) bool {
	return r != '_' && r != '-' && (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
}

// isHost limits a label to 63 bytes, so that none can swallow a hash of 64.
func isHost(text string) bool {
	for label := range strings.SplitSeq(strings.TrimSuffix(text, "."), ".") {
		if label == "" || len(label) > 63 ||
			strings.ContainsFunc(label, func(r rune) bool { return r < 0x80 && notWord(r) }) {
			return false
		}
	}
	return true
}
