package canon

import (
	"bytes"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	hexDigits = "0123456789abcdef"
	unitSize  = len(`\u0000`)
)

// The characters that have an escape of one letter, and the other way round.
var (
	letterOf = [...]byte{'"': '"', '\\': '\\', '\b': 'b', '\f': 'f', '\n': 'n', '\r': 'r', '\t': 't'}
	charOf   = [...]byte{'"': '"', '\\': '\\', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t', '/': '/'}
)

// isPlain reports whether r is written as itself.
func isPlain(r rune) bool { return ' ' <= r && r <= '~' && r != '"' && r != '\\' }

// appendString appends the string at the start of text, and returns its length there.
func appendString(dst, text []byte) ([]byte, int, error) {
	for from, i := 0, 1; ; from = i {
		for isPlain(rune(text[i])) {
			i++
		}
		if text[i] == '"' {
			return append(dst, text[from:i+1]...), i + 1, nil
		}
		r, size := utf8.DecodeRune(text[i:])
		if r == '\\' {
			r, size = unescape(text[i:])
		} else if r == utf8.RuneError && size == 1 {
			return dst, 0, errNotUTF8
		}
		dst = append(dst, text[from:i]...)
		dst = appendRune(dst, r)
		i += size
	}
}

// appendRune appends r, which may be a surrogate, as it is written in a string.
func appendRune(dst []byte, r rune) []byte {
	switch {
	case isPlain(r):
		return append(dst, byte(r))
	case int(r) < len(letterOf) && letterOf[r] != 0:
		return append(dst, '\\', letterOf[r])
	case r > 0xffff:
		high, low := utf16.EncodeRune(r)
		return appendUnit(appendUnit(dst, high), low)
	default:
		return appendUnit(dst, r)
	}
}

func appendUnit(dst []byte, u rune) []byte {
	return append(dst, '\\', 'u', hexDigits[u>>12&15], hexDigits[u>>8&15], hexDigits[u>>4&15], hexDigits[u&15])
}

// unescape returns the code point and the length of the escape at the start of
// text. A surrogate that does not start a pair is returned as it is.
func unescape(text []byte) (rune, int) {
	if text[1] != 'u' {
		return rune(charOf[text[1]]), 2
	}
	r := parseUnit(text)
	if rest := text[unitSize:]; utf16.IsSurrogate(r) && bytes.HasPrefix(rest, []byte(`\u`)) {
		if pair := utf16.DecodeRune(r, parseUnit(rest)); pair != utf8.RuneError {
			return pair, 2 * unitSize
		}
	}
	return r, unitSize
}

func parseUnit(text []byte) (u rune) {
	for _, c := range text[2:unitSize] {
		u = u<<4 | rune(c&15+c>>6*9) // letters of either case have bit 6 set
	}
	return u
}

// appendUnescaped appends the content of a string as UTF-8, extended to
// surrogates, so that the bytes sort as the code points do.
func appendUnescaped(dst, content []byte) []byte {
	for {
		i := bytes.IndexByte(content, '\\')
		if i < 0 {
			return append(dst, content...)
		}
		dst = append(dst, content[:i]...)
		r, size := unescape(content[i:])
		if utf16.IsSurrogate(r) {
			dst = append(dst, 0xe0|byte(r>>12), 0x80|byte(r>>6)&0x3f, 0x80|byte(r)&0x3f)
		} else {
			dst = utf8.AppendRune(dst, r)
		}
		content = content[i+size:]
	}
}

// String returns the canonical form of s. Each byte that is not UTF-8 becomes U+FFFD.
func String(s string) Value {
	rest := strings.TrimLeftFunc(s, isPlain)
	v := append(make(Value, 0, likelySize(s)+len(`""`)), '"')
	v = append(v, s[:len(s)-len(rest)]...)
	for _, r := range rest {
		v = appendRune(v, r)
	}
	return append(v, '"')
}
