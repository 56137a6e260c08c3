package split

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proofkit/proofkit/internal/jsonio"
)

var (
	errFull = errors.New("too much text for one document")
	errMark = errors.New("a byte order mark may come next")
)

// decoders lets many small files share a buffer that has grown.
var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

// maxMarks is how many byte order marks may come between two documents.
const maxMarks = 16

// A meter refuses to read on once the current document has passed the limit.
// It also stops before what may be a byte order mark, unless it is told that
// this would be inside a document.
type meter struct {
	r           *bufio.Reader
	read, start int64
	inside      bool
	err         error // why the last read failed
}

func (m *meter) Read(p []byte) (n int, err error) {
	defer func() { m.err = err }()
	room := m.start + jsonio.MaxBody + 1 - m.read
	if room <= 0 {
		return 0, errFull
	}
	if _, err := m.r.Peek(1); err != nil {
		return 0, err
	}
	ready, _ := m.r.Peek(min(m.r.Buffered(), len(p), int(room)))
	if ready[0] == mark[0] && !m.inside {
		return 0, errMark
	}
	if i := bytes.IndexByte(ready[1:], mark[0]); i >= 0 {
		ready = ready[:1+i]
	}
	n, err = m.r.Read(p[:len(ready)])
	m.read += int64(n)
	return n, err
}

// document is [next], but skips the byte order marks that joined files have between their documents.
func (m *meter) document(dec *jsontext.Decoder, sawArray *bool) (jsontext.Value, error) {
	m.start, m.inside = dec.InputOffset(), false
	for marks := 0; ; marks++ {
		value, err := next(dec, sawArray)
		if err != nil && m.err != nil && !errors.Is(m.err, io.EOF) {
			err = m.err // the decoder may report it as a syntax error
		}
		if !errors.Is(err, errMark) {
			return value, err
		}
		// A decoder can try again after an error of its reader.
		begun := len(bytes.TrimLeft(dec.UnreadBuffer(), whiteSpace+",")) > 0
		m.inside = marks == maxMarks || begun || !atMark(m.r)
		if !m.inside {
			_, _ = m.r.Discard(len(mark)) // they have been seen in the buffer
		}
	}
}

// Values yields one document, or several that come in a row or in an array.
// Text that is not JSON invalidates the document before it and ends the sequence.
// There is always at least one piece.
func Values(r *bufio.Reader) iter.Seq[Piece] {
	return func(yield func(Piece) bool) {
		m := &meter{r: r}
		dec := decoders.Get().(*jsontext.Decoder)
		dec.Reset(m, jsonio.Lenient)
		defer func() {
			if m.read <= jsonio.MaxDocument {
				decoders.Put(dec)
			}
		}()
		// held is the last document, which waits until what follows it is known.
		var held Piece
		count, inArray := 0, false
		for {
			value, err := m.document(dec, &inArray)
			if err == nil {
				if count > 0 && !yield(held) {
					return
				}
				count++
				held = Piece{Place: "#" + strconv.Itoa(count), Text: bytes.Clone(value)}
				continue
			}
			syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](err)
			if count == 1 && !inArray && (isSyntax || errors.Is(err, io.EOF)) {
				held.Place = ""
			}
			switch {
			case errors.Is(err, io.EOF) && count == 0 && inArray:
				held.Err = jsonio.Errorf(jsonio.ErrOtherDocument, "the array holds no document")
			case errors.Is(err, io.EOF):
				if held.Place == "" && m.read > jsonio.MaxDocument { // the limit is on the file, with its white space
					held.Text = append(held.Text, bytes.Repeat([]byte(" "), int(m.read)-len(held.Text))...)
				}
			case isSyntax:
				held.Text = nil
				held.Err = explain(dec, syntax, count > 0)
			default:
				if count > 0 && !yield(held) {
					return
				}
				held = Piece{Err: err}
				if errors.Is(err, errFull) {
					held.Err = tooLarge(restUnread)
				}
				if count > 0 {
					held.Place = "#" + strconv.Itoa(count+1)
				}
			}
			if m.read > jsonio.MaxDocument {
				*dec = jsontext.Decoder{} // frees its buffer while the document is in use
			}
			yield(held)
			return
		}
	}
}

// explain words a syntax error, which may have come after a whole document.
func explain(dec *jsontext.Decoder, err *jsontext.SyntacticError, afterDocument bool) error {
	unread := dec.UnreadBuffer()
	local := *err
	local.ByteOffset = min(max(err.ByteOffset-dec.InputOffset(), 0), int64(len(unread)))
	if !afterDocument {
		return jsonio.Explain(unread, &local)
	}
	return jsonio.Errorf(jsonio.ErrSyntax, "text that is not JSON follows the document, after byte %d: %s%s",
		dec.InputOffset(), jsonio.SyntaxCause(unread, int(local.ByteOffset), err), restUnread)
}

// next returns the next value, looking inside an array at the top level.
func next(dec *jsontext.Decoder, sawArray *bool) (jsontext.Value, error) {
	for {
		kind := dec.PeekKind()
		if top := dec.StackDepth() == 0; top && kind != '[' || !top && kind != ']' {
			return dec.ReadValue()
		}
		*sawArray = true
		if _, err := dec.ReadToken(); err != nil {
			return nil, err
		}
	}
}
