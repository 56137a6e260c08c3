package jsonrpc

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	bufferSize    = 32 << 10
	byteOrderMark = "\ufeff"
	whitespace    = " \t\r\n"
)

// A scanner finds where JSON values begin and end. A [jsontext.Decoder] would hold
// each string whole, and one string can be all of a message.
type scanner struct {
	source    *io.SectionReader
	ahead     *bufio.Reader
	offset    int64
	malformed bool
	err       error // from the source
}

func newScanner(source *io.SectionReader) *scanner {
	all := Span{0, source.Size()}.In(source)
	s := &scanner{source: source, ahead: bufio.NewReaderSize(all, int(min(source.Size(), bufferSize)))}
	if start, _ := s.ahead.Peek(len(byteOrderMark)); string(start) == byteOrderMark {
		s.advance(len(byteOrderMark))
	}
	return s
}

func (s *scanner) fail(err error) {
	if s.err == nil && !errors.Is(err, io.EOF) {
		s.err = err
	}
}

// buffered returns some of the next bytes, or none at the end or after a fault.
func (s *scanner) buffered() []byte {
	if s.malformed {
		return nil
	}
	_, err := s.ahead.Peek(1)
	s.fail(err)
	next, _ := s.ahead.Peek(s.ahead.Buffered())
	return next
}

// advance consumes n bytes that are buffered.
func (s *scanner) advance(n int) {
	_, _ = s.ahead.Discard(n)
	s.offset += int64(n)
}

// atEnd consumes whitespace, and reports whether nothing follows it.
func (s *scanner) atEnd() bool {
	for next := s.buffered(); len(next) > 0; next = s.buffered() {
		rest := bytes.TrimLeft(next, whitespace)
		s.advance(len(next) - len(rest))
		if len(rest) > 0 {
			return false
		}
	}
	return true
}

// peek consumes whitespace, and returns the byte after it, or 0.
func (s *scanner) peek() byte {
	if s.atEnd() {
		return 0
	}
	return s.buffered()[0]
}

// accept consumes c if that comes next.
func (s *scanner) accept(c byte) bool {
	if s.peek() != c {
		return false
	}
	s.advance(1)
	return true
}

func (s *scanner) expect(c byte) {
	if !s.accept(c) {
		s.malformed = true
	}
}

// seek consumes all before the first of chars, and returns that, or 0.
func (s *scanner) seek(chars string) byte {
	for next := s.buffered(); len(next) > 0; next = s.buffered() {
		if i := bytes.IndexAny(next, chars); i >= 0 {
			s.advance(i)
			return next[i]
		}
		s.advance(len(next))
	}
	return 0
}

// skip consumes one value.
func (s *scanner) skip() Span {
	first := s.peek()
	start := s.offset
	switch first {
	case '"':
		s.skipString()
	case '{', '[':
		s.skipNested()
	default:
		s.seek(whitespace + `,:"[]{}`)
		s.malformed = s.malformed || s.offset == start
	}
	return Span{start, s.offset}
}

func (s *scanner) skipString() {
	s.expect('"')
	for s.seek(`"\`) == '\\' {
		s.advance(1)
		s.advance(min(len(s.buffered()), 1))
	}
	s.expect('"')
}

func (s *scanner) skipNested() {
	for depth := 0; !s.malformed; {
		switch s.seek(`"[]{}`) {
		case '"':
			s.skipString()
		case '{', '[':
			s.advance(1)
			depth++
		case '}', ']':
			s.advance(1)
			depth--
		default:
			s.malformed = true
		}
		if depth == 0 {
			return
		}
	}
}

// list consumes an opening bracket, and then calls item to consume each item up to closing.
func (s *scanner) list(closing byte, item func()) {
	s.advance(1)
	if s.accept(closing) {
		return
	}
	item()
	for s.accept(',') {
		item()
	}
	s.expect(closing)
}

// object consumes one value. If that is an object, member must consume the value of each member.
func (s *scanner) object(member func(name string)) Span {
	if s.peek() != '{' {
		return s.skip()
	}
	start := s.offset
	s.list('}', func() {
		name, isString := s.text(s.skip())
		s.malformed = s.malformed || !isString
		s.expect(':')
		member(name)
	})
	return Span{start, s.offset}
}

// token returns the first maxToken bytes of a value.
func (s *scanner) token(span Span) []byte {
	token := make([]byte, min(span.End-span.Start, maxToken))
	n, err := s.source.ReadAt(token, span.Start)
	s.fail(err)
	return token[:n]
}

// text returns the start of a value's text, if it is a string.
func (s *scanner) text(span Span) (text string, isString bool) {
	token := s.token(span)
	if !bytes.HasPrefix(token, []byte(`"`)) {
		return "", false
	}
	unquoted, _ := jsontext.AppendUnquote(nil, token) // after an error, it is the text so far
	return strings.ToValidUTF8(string(unquoted), "\ufffd"), true
}
