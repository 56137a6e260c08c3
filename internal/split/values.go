package split

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/jsonio"
)

var errFull = errors.New("too much text for one document")

// A meter refuses to read on once the current document has passed the limit.
type meter struct {
	r           io.Reader
	read, start int64
}

func (m *meter) Read(p []byte) (int, error) {
	room := m.start + jsonio.MaxBody + 1 - m.read
	if room <= 0 {
		return 0, errFull
	}
	n, err := m.r.Read(p[:min(int64(len(p)), room)])
	m.read += int64(n)
	return n, err
}

// Values yields one document, or several that stand in a row or in an array.
// Text that is not JSON spoils the document before it and ends the sequence.
// There is always at least one piece.
func Values(r *bufio.Reader) iter.Seq[Piece] {
	return func(yield func(Piece) bool) {
		m := &meter{r: r}
		dec := jsontext.NewDecoder(m, lenient...)
		// held is the last document, which waits until what follows it is known.
		var held Piece
		count, inArray := 0, false
		for {
			m.start = dec.InputOffset()
			value, err := next(dec, &inArray)
			if err == nil {
				if count > 0 && !yield(held) {
					return
				}
				count++
				held = Piece{Place: "#" + strconv.Itoa(count), Text: bytes.Clone(value)}
				continue
			}
			if count <= 1 && !inArray {
				held.Place = ""
			}
			_, syntax := errors.AsType[*jsontext.SyntacticError](err)
			switch {
			case errors.Is(err, io.EOF) && count == 0 && inArray:
				held.Err = check.Malformedf(check.ReasonNotAProof, "the array holds no document")
			case errors.Is(err, io.EOF):
				if held.Place == "" && m.read > jsonio.MaxDocument { // the limit is on the file, with its white space
					held.Text = append(held.Text, bytes.Repeat([]byte(" "), int(m.read)-len(held.Text))...)
				}
			case syntax && count == 0:
				held.Err = jsonio.Explain(dec.UnreadBuffer(), err)
			case syntax:
				held.Text, held.Err = nil, check.Malformedf(check.ReasonNotJSON,
					"text that is not JSON follows the document, after byte %d%s", m.start, restUnread)
			default:
				if count > 0 && !yield(held) {
					return
				}
				if held = (Piece{Err: err}); errors.Is(err, errFull) {
					held.Err = tooLarge(restUnread)
				}
				if count > 0 {
					held.Place = "#" + strconv.Itoa(count+1)
				}
			}
			yield(held)
			return
		}
	}
}

// next returns the next value, looking inside an array that stands at the top.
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
