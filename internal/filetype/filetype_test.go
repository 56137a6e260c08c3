package filetype

import (
	"strings"
	"testing"
)

func TestRefuse(t *testing.T) {
	for head, want := range map[string]string{
		"\x89PNG\r\n\x1a\n":        "this is an image (PNG), not the evidence itself: ask for the original file",
		"\xff\xd8\xff\xe0":         "an image (JPEG)",
		"%PDF-1.7\n":               "a PDF file",
		"\x1f\x8b\x08\x00":         "a gzip file, which must be unpacked first",
		"7z\xbc\xaf\x27\x1c":       "a 7-Zip archive",
		"PK\x03\x04":               "a ZIP archive",
		"\xd0\xcf\x11\xe0\xa1\xb1": "a Word, Excel or Outlook file",
		`{\rtf1\ansi`:              "(RTF)",
	} {
		if err := Refuse([]byte(head)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", head, err, want)
		}
	}
	// The last has the two bytes by which DetectContentType knows a font.
	for _, head := range []string{"", "{}", "\xff\xfe{\x00", "\x00\x01junk\n{}", `{"` + strings.Repeat("a", 32) + `LP":1}`} {
		if err := Refuse([]byte(head)); err != nil {
			t.Errorf("%q: %v", head, err)
		}
	}
}
