// Package jsonrpc finds the JSON-RPC 2.0 messages in a text of any size, in
// bounded memory. It finds them whatever their methods mean.
//
// It reads a message's own members and those of its params, and skips what is
// nested deeper without validating it. So it takes what lenient peers take, such
// as NaN, and like them it lets the last of two equal names count.
package jsonrpc

import (
	"crypto/sha256"
	"fmt"
	"io"
	"math/big"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proofkit/proofkit/internal/safetext"
)

const (
	// MaxMessages is the most messages in one array.
	MaxMessages = 1000
	// maxText is the length at which a method or a name is cut.
	maxText = 512
	// maxToken is how much of a token is read. Escapes take up to six bytes for one.
	maxToken = 8 * maxText
)

// ErrTooMany says that an array has more than [MaxMessages] elements.
var ErrTooMany = fmt.Errorf("an array has more than the limit of %d messages", MaxMessages)

// A Kind says what a message is.
type Kind int

// The kinds of message.
const (
	Other Kind = iota // not JSON-RPC
	Request
	Notification
	Response // a result or an error
)

// A Span is where a value is in its text.
type Span struct{ Start, End int64 }

// In returns a reader of the span's bytes.
func (s Span) In(text io.ReaderAt) *io.SectionReader {
	return io.NewSectionReader(text, s.Start, s.End-s.Start)
}

// A Message is the outline of one message.
type Message struct {
	Span
	Kind Kind
	// ID is zero if the message has none.
	ID ID
	// Method and Name are valid UTF-8, and are cut after 512 bytes. Name is
	// params.name or, for a resource or if there is none, params.uri without its user info, query and fragment.
	Method, Name string
	// Traceparent is params._meta.traceparent, where MCP carries the trace context. It is cut likewise.
	Traceparent string
}

// An ID is the id of a request or of its response.
type ID struct {
	// Key is equal for ids of the same type and value, however they are spelled.
	Key string
	// JSON is the id as it was written, unless that is invalid or too long to keep.
	JSON jsontext.Value
}

// Scan returns the messages of a text, and whether they are the elements of an
// array. A blank text has none. A text that has no JSON-RPC in it, or is not one
// JSON value, is one message of the kind [Other].
func Scan(text *io.SectionReader) (messages []Message, isArray bool, err error) {
	s := newScanner(text)
	if s.atEnd() {
		return nil, false, s.err
	}
	count := 0
	hasRPC := false
	add := func() {
		m := s.message()
		hasRPC = hasRPC || m.Kind != Other
		count++
		if count <= MaxMessages {
			messages = append(messages, m)
		}
	}
	isArray = s.peek() == '['
	if isArray {
		s.list(']', add)
	} else {
		add()
	}
	isWhole := s.atEnd() && !s.malformed
	switch {
	case s.err != nil:
		return nil, false, s.err
	case !isWhole || !hasRPC:
		return []Message{{Span: Span{0, text.Size()}}}, false, nil
	case count > MaxMessages:
		return nil, false, ErrTooMany
	}
	return messages, isArray, nil
}

// members are where the values that matter are. The span of a missing one is zero.
type members struct {
	version, id, method Span
	paramMembers
	answers bool // it has a result or an error
}

type paramMembers struct{ name, uri, traceparent Span }

// message consumes one value.
func (s *scanner) message() Message {
	var found members
	span := s.object(func(name string) {
		switch name {
		case "jsonrpc":
			found.version = s.skip()
		case "id":
			found.id = s.skip()
		case "method":
			found.method = s.skip()
		case "params":
			found.paramMembers = s.params()
		case "result", "error":
			found.answers = true
			s.skip()
		default:
			s.skip()
		}
	})
	m := Message{Span: span}
	if version, _ := s.text(found.version); version != "2.0" {
		return m
	}
	method, hasMethod := s.text(found.method)
	switch {
	case hasMethod && found.id == Span{}:
		m.Kind = Notification
	case hasMethod:
		m.Kind = Request
	case found.answers:
		m.Kind = Response
	default:
		return m
	}
	m.ID = s.id(found.id)
	if hasMethod {
		m.Method = safetext.Clip(method, maxText)
		m.Name = safetext.Clip(s.name(method, found), maxText)
		traceparent, _ := s.text(found.traceparent)
		m.Traceparent = safetext.Clip(traceparent, maxText)
	}
	return m
}

func (s *scanner) params() (found paramMembers) {
	s.object(func(member string) {
		switch member {
		case "name":
			found.name = s.skip()
		case "uri":
			found.uri = s.skip()
		case "_meta":
			found.traceparent = s.traceparent(s.skip())
		default:
			s.skip()
		}
	})
	return found
}

// traceparent looks into a value that was skipped, so that nothing in it can change how its message is read.
func (s *scanner) traceparent(meta Span) (found Span) {
	inner := newScanner(meta.In(s.source))
	inner.object(func(member string) {
		if value := inner.skip(); member == "traceparent" {
			found = Span{meta.Start + value.Start, meta.Start + value.End}
		}
	})
	return found
}

// userInfo matches a URI up to the end of its user info. Unlike net/url, it takes URIs of any scheme's making.
var userInfo = regexp.MustCompile(`^([^/]*//)[^/]*@`)

func (s *scanner) name(method string, found members) string {
	// A server ignores a name beside the URI of a resource, so that must not hide the URI from a reader.
	if name, ok := s.text(found.name); ok && !strings.HasPrefix(method, "resources/") {
		return name
	}
	uri, _ := s.text(found.uri)
	uri = userInfo.ReplaceAllString(uri, "$1")
	if end := strings.IndexAny(uri, "?#"); end >= 0 {
		return uri[:end]
	}
	return uri
}

// idPrecision is in bits. It tells apart any two integers of up to 150 digits.
const idPrecision = 512

func (s *scanner) id(span Span) ID {
	if span == (Span{}) {
		return ID{}
	}
	token := jsontext.Value(s.token(span))
	if span.End-span.Start > maxToken || !token.IsValid() {
		sum := sha256.New()
		_, err := io.Copy(sum, span.In(s.source))
		s.fail(err)
		return ID{Key: "hash " + string(sum.Sum(nil))}
	}
	switch token.Kind() {
	case '"':
		text, _ := s.text(span)
		return ID{Key: "string " + text, JSON: token}
	case '0': // a server in JavaScript answers 1.0 with 1, and -0 with 0
		if number, _, err := big.ParseFloat(string(token), 10, idPrecision, big.ToNearestEven); err == nil {
			return ID{Key: "number " + number.Add(number, new(big.Float)).Text('p', 0), JSON: token}
		}
	}
	return ID{Key: "literal " + string(token), JSON: token}
}
