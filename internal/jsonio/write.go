package jsonio

import (
	"fmt"
	"slices"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

var writing = json.JoinOptions(loneSurrogates, json.Deterministic(true),
	jsontext.PreserveRawStrings(true), jsontext.AllowDuplicateNames(true))

// Indented is the option for files that people read.
var Indented = jsontext.WithIndent("  ")

// Marshal encodes v in printable ASCII, so that no text from a document can
// act on a terminal or a log. Raw values keep their escapes and numbers.
func Marshal(v any, opts ...json.Options) ([]byte, error) {
	text, err := json.Marshal(v, append(opts, writing)...)
	if err != nil {
		return nil, err
	}
	const del = 0x7f
	if !slices.ContainsFunc(text, func(c byte) bool { return c >= del }) {
		return text, nil
	}
	ascii := make([]byte, 0, len(text)+64)
	for _, r := range string(text) {
		if r < del {
			ascii = utf8.AppendRune(ascii, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			ascii = fmt.Appendf(ascii, `\u%04x`, unit)
		}
	}
	return ascii, nil
}
