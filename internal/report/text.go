package report

import (
	"bufio"
	"cmp"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/safetext"
)

const (
	// maxTextValue is how much of a proof's value the text shows.
	maxTextValue = 600
	// maxColumn keeps one long cell from widening every line.
	maxColumn = 40
)

// textBuffers saves an audit one allocation of a buffer for each document.
var textBuffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 16<<10) }}

// WriteText writes the report on a document for a terminal or a log. No text from the document can start a line.
func WriteText(w io.Writer, doc Document, color bool) error {
	t := textWriter{Writer: textBuffers.Get().(*bufio.Writer), color: color, quiet: doc.Steps != nil && doc.Steps.Quiet}
	defer textBuffers.Put(t.Writer)
	t.Reset(w)

	d := describe(doc, maxTextValue)
	t.painted(strings.ToUpper(string(d.verdict)), d.verdict, 0)
	t.line("  ", d.source)
	if d.headline != headline(d.verdict) {
		t.line("  ", d.headline, ".")
	}
	t.lines("  ", d.findings)
	for _, alert := range d.alerts {
		t.painted("  ATTENTION: ", check.VerdictFailed, 0)
		t.line(alert)
	}
	t.lines("  ", d.answer)
	t.lines("  Note: ", d.notes)
	for _, s := range d.sections {
		t.section(s)
	}
	return t.Flush()
}

// A textWriter escapes all that it writes. Its writer keeps the first error until it is flushed.
type textWriter struct {
	*bufio.Writer
	color, quiet bool
}

// padded writes text, and then spaces up to a width.
func (t textWriter) padded(text string, width int) {
	text = safetext.Escape(text)
	_, _ = t.WriteString(text)
	if width > 0 {
		_, _ = t.WriteString(strings.Repeat(" ", max(width-utf8.RuneCountInString(text), 0)))
	}
}

func (t textWriter) write(texts ...string) {
	for _, text := range texts {
		t.padded(text, 0)
	}
}

func (t textWriter) line(texts ...string) {
	t.write(texts...)
	_ = t.WriteByte('\n')
}

func (t textWriter) lines(prefix string, texts []string) {
	for _, text := range texts {
		t.line(prefix, text)
	}
}

// painted is padded, in the colour of a verdict.
func (t textWriter) painted(text string, verdict check.Verdict, width int) {
	if !t.color {
		t.padded(text, width)
		return
	}
	const boldRed, green, yellow, plain = "\x1b[31;1m", "\x1b[32m", "\x1b[33m", "\x1b[0m"
	color := yellow
	switch verdict {
	case check.VerdictFailed, check.VerdictMalformed:
		color = boldRed
	case check.VerdictVerified:
		color = green
	}
	_, _ = t.WriteString(color)
	t.padded(text, width)
	_, _ = t.WriteString(plain)
}

func (t textWriter) section(s section) {
	if t.quiet && s.steps != nil {
		s.steps = slices.DeleteFunc(s.steps, func(s step) bool { return s.verdict == check.VerdictVerified })
		if len(s.steps) == 0 {
			return
		}
		s.intro = append(s.intro, "Only the steps that are not verified are listed.")
	}
	t.line()
	indent := "  "
	if s.title != "" {
		t.line(indent, s.title)
		indent = "    "
	}
	t.lines(indent, s.intro)
	t.rows(indent, s.rows)
	t.table(indent, s.table)
	t.timeline(indent, s.steps)
	t.checks(indent, s.checks)
	t.lines(indent, s.remarks)
}

func (t textWriter) rows(indent string, rows []row) {
	width := 0
	for _, r := range rows {
		width = max(width, len(cmp.Or(r.member, r.label)))
	}
	for _, r := range rows {
		t.write(indent)
		t.padded(cmp.Or(r.member, r.label), min(width, maxColumn))
		if r.remark == "" {
			t.line("  ", r.value)
		} else {
			t.line("  ", r.value, " (", r.remark, ")")
		}
	}
}

func (t textWriter) table(indent string, tab table) {
	if len(tab.rows) == 0 {
		return
	}
	head := make([]string, len(tab.head))
	for i, name := range tab.head {
		head[i] = strings.ToUpper(name)
	}
	rows := append([][]string{head}, tab.rows...)
	last := len(head) - 1
	widths := make([]int, last)
	for _, cells := range rows {
		for i, cell := range cells[:last] {
			widths[i] = max(widths[i], min(utf8.RuneCountInString(cell), maxColumn))
		}
	}
	for _, cells := range rows {
		t.write(indent)
		for i, width := range widths {
			t.padded(cells[i], width)
			t.write("  ")
		}
		t.line(cells[last])
	}
}

func (t textWriter) timeline(indent string, steps []step) {
	var highest int64
	for _, s := range steps {
		highest = max(highest, s.number)
	}
	width := len(strconv.FormatInt(highest, 10))
	for _, s := range steps {
		remark := s.remark
		if s.verdict != check.VerdictVerified {
			remark = strings.ToUpper(string(s.verdict)) + ": " + remark
		}
		t.write(indent, "step ")
		t.padded(strconv.FormatInt(s.number, 10), width+2)
		t.padded(s.time(), len("2006-01-02 15:04:05 UTC  "))
		t.line(strings.TrimSpace(s.words() + "  " + remark))
	}
}

func (t textWriter) checks(indent string, results []check.Result) {
	for _, c := range results {
		like := check.VerdictIncomplete
		switch c.Status {
		case check.StatusPass:
			like = check.VerdictVerified
		case check.StatusFail:
			like = check.VerdictFailed
		}
		t.write(indent)
		t.painted(string(c.Status), like, len("unavailable "))
		t.padded(string(c.Name)+witnessMark(c), len("transparency_log*"))
		t.line("  ", c.Detail)
	}
}
