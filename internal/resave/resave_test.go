package resave

import (
	"strings"
	"testing"

	"github.com/proofkit/proofkit/commit/digest"
)

func TestExplain(t *testing.T) {
	for _, test := range []struct{ original, saved, want string }{
		{"a\n", "\ufeffa\n", "byte order mark"},
		{"a", "\xff\xfea\x00", "encoding"},
		{"a\nb\n", "a\r\nb\r\n", "line ends were changed"},
		{"a\r\nb\r\n", "a\nb\n", "line ends were changed"},
		{"a", "\xff\xfea\x00\r\x00\n\x00", "was added at its end"},
		{"a\r\nb", "a\r\nb\r\n", "was added at its end"},
		{"a\n", "a", "dropped"},
		{"data: a\n\n", "data: a", "dropped"},
		{"a", "b", ""},
		{"a", "\x80", ""},
	} {
		got := Explain([]byte(test.saved), digest.Sum([]byte(test.original)))
		if !strings.Contains(got, test.want) || test.want == "" && got != "" {
			t.Errorf("%q saved as %q: got %q, want %q", test.original, test.saved, got, test.want)
		}
	}
}
