package report

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/run"
)

const (
	// maxExcerpt and maxExcerptLines keep one body to about a printed page.
	maxExcerpt      = 4 << 10
	maxExcerptLines = 60
	// maxExcerpts is how many bytes of bodies one report shows.
	maxExcerpts = 4 << 20
)

// An excerpt is as much of a verified body as a report shows.
type excerpt struct {
	size int64
	text string
	// cut says why text is not the whole body, or is empty.
	cut string
}

const noRoom = "not shown, as the report has no room for more bodies"

// excerpt returns nil if body is nil.
func (t *Timeline) excerpt(body *run.Body) *excerpt {
	if body == nil {
		return nil
	}
	e := &excerpt{size: body.Size()}
	if t.excerpted >= maxExcerpts {
		e.cut = noRoom
		return e
	}
	head := headWriter{limit: maxExcerpt + utf8.UTFMax}
	if _, err := body.WriteTo(&head); err != nil {
		e.cut = "not shown, as it could not be read again: " + err.Error()
		return e
	}
	e.text, e.cut = excerptOf(head.bytes)
	t.excerpted += len(e.text)
	return e
}

// excerptOf lays out the start of a body, and says why that is not all of it.
func excerptOf(head []byte) (text, cut string) {
	text = safetext.Clip(string(head), maxExcerpt)
	switch {
	case !utf8.ValidString(text) || bytes.IndexByte(head, 0) >= 0:
		return "", "not shown, as it is not text"
	case len(head) > maxExcerpt:
		cut = "cut short: only its start is shown"
	default:
		indented := jsontext.Value(bytes.Clone(head))
		err := indented.Indent(jsontext.WithIndent("  "))
		if err == nil && len(indented) <= 2*maxExcerpt && bytes.Count(indented, []byte("\n")) < maxExcerptLines {
			text = string(indented)
		}
	}
	lines := 0
	for i := range len(text) - 1 {
		if text[i] != '\n' {
			continue
		}
		lines++
		if lines == maxExcerptLines {
			return text[:i], fmt.Sprintf("cut short: only its first %d lines are shown", lines)
		}
	}
	return text, cut
}

// A headWriter keeps the start of what is written to it.
type headWriter struct {
	limit int
	bytes []byte
}

func (w *headWriter) Write(p []byte) (int, error) {
	w.bytes = append(w.bytes, p[:min(len(p), w.limit-len(w.bytes))]...)
	return len(p), nil
}
