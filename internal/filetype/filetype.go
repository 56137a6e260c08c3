// Package filetype recognizes the files that people give in place of a document, and says what to give instead.
package filetype

import (
	"bytes"
	"net/http"
	"strings"

	"github.com/proofkit/proofkit/internal/jsonio"
)

// Instead ends the refusal of a file that can only show a document, not be one.
const Instead = "not the evidence itself: ask for the original file " +
	"(.json or .jsonl for a proof or certificate, .zip for a run)"

// Refuse returns an error if head is the start of an image, a PDF, an archive or the like, and otherwise nil.
func Refuse(head []byte) error {
	const unpack = "which must be unpacked first: give the .json, .jsonl or .zip file that is inside"
	kind, subtype, _ := strings.Cut(http.DetectContentType(head), "/")
	var what string
	switch {
	case kind == "image":
		what = "an image (" + strings.ToUpper(strings.TrimPrefix(subtype, "x-")) + "), " + Instead
	case kind == "audio" || kind == "video":
		what = "a sound or video file, " + Instead
	case subtype == "pdf":
		what = "a PDF file, " + Instead
	case subtype == "x-gzip":
		what = "a gzip file, " + unpack
	case subtype == "x-rar-compressed":
		what = "a RAR archive, " + unpack
	case subtype == "zip":
		what = "a ZIP archive, such as a run file or a Word file, where a JSON document is needed"
	// DetectContentType does not know the rest.
	case bytes.HasPrefix(head, []byte("7z\xbc\xaf")):
		what = "a 7-Zip archive, " + unpack
	case bytes.HasPrefix(head, []byte("\xd0\xcf\x11\xe0")):
		what = "a Word, Excel or Outlook file, " + Instead
	case bytes.HasPrefix(head, []byte(`{\rtf`)):
		what = "a word processor's file (RTF), " + Instead
	default:
		return nil
	}
	return jsonio.Errorf(jsonio.ErrSyntax, "this is %s", what)
}
