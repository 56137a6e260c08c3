// Package safetext makes text from a document or a server fit for a message,
// a log or a terminal.
package safetext

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// maxQuoted keeps a refusal short however long the offending value is.
const maxQuoted = 100

// Quote returns s clipped, escaped and in double quotes, for use in a message.
func Quote(s string) string { return strconv.Quote(Clip(s, maxQuoted)) }

// Clip cuts s to at most n bytes, between characters, and marks the cut.
func Clip(s string, n int) string {
	if len(s) <= n {
		return s
	}
	for n > 0 && !utf8.RuneStart(s[n]) {
		n--
	}
	return s[:n] + "..."
}

// Escape spells out whatever could forge a line, drive a terminal or reorder
// text: control characters, bidirectional marks and bytes that are not UTF-8.
func Escape(s string) string {
	var out strings.Builder
	for {
		i := strings.IndexFunc(s, func(r rune) bool {
			return (r < ' ' || r > '~') && (r == utf8.RuneError || !strconv.IsPrint(r))
		})
		if i < 0 {
			return out.String() + s
		}
		_, size := utf8.DecodeRuneInString(s[i:])
		out.WriteString(s[:i])
		out.WriteString(strings.Trim(strconv.Quote(s[i:i+size]), `"`))
		s = s[i+size:]
	}
}
