package jsonio

import (
	"encoding/binary"
	"fmt"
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
	n := plainPrefix(text)
	if n == len(text) {
		return text, nil
	}
	ascii := make([]byte, 0, len(text)+64)
	for ; n < len(text); n = plainPrefix(text) {
		r, size := utf8.DecodeRune(text[n:])
		ascii = append(ascii, text[:n]...)
		for _, unit := range utf16.AppendRune(nil, r) {
			ascii = fmt.Appendf(ascii, `\u%04x`, unit)
		}
		text = text[n+size:]
	}
	return append(ascii, text...), nil
}

// plainPrefix returns how many bytes of text come before the first that is DEL or
// not ASCII. It takes eight at a time, since every log entry has one dash that is not ASCII.
func plainPrefix(text []byte) (n int) {
	const del, ones, highBits = 0x7f, 0x0101010101010101, 0x8080808080808080
	for ; n+8 <= len(text); n += 8 {
		if word := binary.LittleEndian.Uint64(text[n:]); (word|(word+ones))&highBits != 0 {
			break
		}
	}
	for n < len(text) && text[n] < del {
		n++
	}
	return n
}
