package safetext

import (
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestTexts(t *testing.T) {
	for _, test := range [][2]string{
		{Escape(`Zürich "東京" \`), `Zürich "東京" \`},
		{Escape("a\r\n\t\x1b[2J\x7f"), `a\r\n\t\x1b[2J\x7f`},
		{Escape("\u009b\u202e\u2066\u200f\u2028\ufeff\xff"), `\u009b\u202e\u2066\u200f\u2028\ufeff\xff`},
		{Clip("abc", 3), "abc"},
		{Clip("aéb", 2), "a..."},
		{Clip("\x80\x80", 1), "..."},
		{Quote("a\"\n"), `"a\"\n"`},
		{Quote(strings.Repeat("x", 101)), `"` + strings.Repeat("x", 100) + `..."`},
	} {
		if test[0] != test[1] {
			t.Errorf("got %q, want %q", test[0], test[1])
		}
	}
}

func FuzzOnlyPrintableTextComesOut(f *testing.F) {
	f.Add("a\x1b]0;title\a\u202e\xc3")
	f.Fuzz(func(t *testing.T, s string) {
		out := Escape(s) + Quote(s)
		if !utf8.ValidString(out) || strings.ContainsFunc(out, func(r rune) bool { return !strconv.IsPrint(r) }) {
			t.Errorf("%q became %q", s, out)
		}
	})
}
