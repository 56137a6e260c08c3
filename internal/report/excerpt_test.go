package report

import (
	"strings"
	"testing"
)

func TestExcerptSaysWhatItCuts(t *testing.T) {
	lines := strings.Repeat("line\n", maxExcerptLines)
	for _, test := range []struct{ body, text, cut string }{
		{`{"a":1.50}`, "{\n  \"a\": 1.50\n}", ""},
		{`{"a":1,"a":2}`, "{\n  \"a\": 1,\n  \"a\": 2\n}", ""},
		{lines, lines, ""},
		{lines + "more", strings.TrimSpace(lines), "first 60 lines"},
		{"a" + strings.Repeat("é", maxExcerpt/2), "a" + strings.Repeat("é", maxExcerpt/2-1) + "...", "only its start"},
		{"\x89PNG", "", "not text"},
		{"a\x00b", "", "not text"},
	} {
		text, cut := excerptOf([]byte(test.body))
		if text != test.text || !strings.Contains(cut, test.cut) || test.cut == "" && cut != "" {
			t.Errorf("%.20q: got %.40q and %q", test.body, text, cut)
		}
	}
}
