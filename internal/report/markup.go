package report

import (
	"bufio"
	"html"
	"strings"

	"github.com/proofkit/proofkit/internal/safetext"
)

// markup is HTML. A string variable is not assignable to it, so it comes only from constants in this
// package. It replaces html/template, whose reflection would keep dead code in the page's verifier.
type markup string

// An htmlWriter writes text only escaped. Its writer keeps the first error until it is flushed.
type htmlWriter struct{ *bufio.Writer }

// write writes format with each %s replaced by the next text, which may appear in an element or a quoted attribute.
func (h htmlWriter) write(format markup, texts ...string) {
	rest := string(format)
	for _, text := range texts {
		var before string
		before, rest, _ = strings.Cut(rest, "%s")
		_, _ = h.WriteString(before)
		_, _ = h.WriteString(html.EscapeString(safetext.Escape(text)))
	}
	_, _ = h.WriteString(rest)
}

// each writes format once for each text.
func (h htmlWriter) each(format markup, texts []string) {
	for _, text := range texts {
		h.write(format, text)
	}
}

// optional writes format unless the text is empty.
func (h htmlWriter) optional(format markup, text string) {
	if text != "" {
		h.write(format, text)
	}
}

// preformatted writes text with its line breaks.
func (h htmlWriter) preformatted(text string) {
	h.write("<pre>\n") // a parser drops the first line break
	for line := range strings.Lines(text) {
		h.write("%s\n", strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"))
	}
	h.write("</pre>")
}
