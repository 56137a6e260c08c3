// Package split cuts a stream of UTF-8 into JSON documents, in bounded memory.
// It finds where each ends, and leaves what is in it to whoever reads it.
package split

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"iter"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proofkit/proofkit/internal/jsonio"
)

// maxSkipped is how much of an overlong line is passed over in search of the
// next. Past it the line is taken to be endless.
const maxSkipped = 8 * jsonio.MaxBody

const (
	whiteSpace = " \t\r\n"
	mark       = "\ufeff"
)

// A Func cuts a stream into documents.
type Func func(*bufio.Reader) iter.Seq[Piece]

// A Piece is the text of one document, or why it could not be read.
type Piece struct {
	// Place is ":" and a line number, "#" and a position, or empty for the only document.
	Place string
	Text  []byte
	Err   error
}

func tooLarge(more string) error {
	return jsonio.Errorf(jsonio.ErrTooLarge,
		"the document is larger than the limit of %d MiB (%d MiB for a proxy's envelope)%s",
		jsonio.MaxDocument>>20, jsonio.MaxBody>>20, more)
}

const restUnread = "; what follows it was not read"

// Lines yields each line that is not blank. A bad line affects no other. A file
// that was indented after it was written is read as [Values].
func Lines(r *bufio.Reader) iter.Seq[Piece] {
	first, number, whole, err := peekLine(r)
	first = bytes.TrimRight(first, whiteSpace)
	switch {
	case err != nil:
		return slices.Values([]Piece{{Err: err}})
	case string(first) == "{":
		return Values(whole)
	case startsArray(first):
		return slices.Values([]Piece{{Err: jsonio.Errorf(jsonio.ErrSyntax,
			"this is one JSON array, not JSON Lines: give the file a name that ends in .json")}})
	}
	return linesFrom(whole, number)
}

// startsArray reports whether a first line opens an array of documents that goes on in the next lines.
func startsArray(line []byte) bool {
	rest, ok := bytes.CutPrefix(line, []byte("["))
	rest = bytes.TrimLeft(rest, whiteSpace)
	return ok && (len(rest) == 0 || rest[0] == '{' && !bytes.HasSuffix(rest, []byte("]")))
}

func linesFrom(r *bufio.Reader, first int) iter.Seq[Piece] {
	return func(yield func(Piece) bool) {
		for number := first; ; number++ {
			skipped, err := skipBlank(r)
			number += skipped
			var line []byte
			if err == nil {
				line, err = readLine(r)
			}
			piece := Piece{Place: ":" + strconv.Itoa(number), Text: line}
			if errors.Is(err, bufio.ErrBufferFull) {
				piece.Err = tooLarge("")
				err = skipLine(r)
				if errors.Is(err, bufio.ErrBufferFull) {
					piece.Err = tooLarge(restUnread)
				}
			} else if err != nil && !errors.Is(err, io.EOF) {
				piece.Err = err
			}
			if piece.Err == nil && bytes.HasPrefix(line, []byte("[")) && jsontext.Value(line).IsValid(jsonio.Lenient) {
				piece.Err = jsonio.Errorf(jsonio.ErrOtherDocument,
					"this line is a JSON array, not one document: "+
						"if it is the whole file, give that a name that ends in .json")
			}
			if piece.Err != nil {
				piece.Text = nil
			}
			if (piece.Err != nil || len(line) > 0) && !yield(piece) || err != nil {
				return
			}
		}
	}
}

// skipBlank passes over white space and byte order marks, which joined files
// have in their middle. It returns the number of lines that they ended.
func skipBlank(r *bufio.Reader) (lines int, err error) {
	for skipped := 0; skipped <= jsonio.MaxBody; {
		if _, err := r.Peek(1); err != nil {
			return lines, err
		}
		ready, _ := r.Peek(r.Buffered())
		n := len(ready) - len(bytes.TrimLeft(ready, whiteSpace))
		lines += bytes.Count(ready[:n], []byte("\n"))
		if n == 0 && !atMark(r) {
			return lines, nil
		}
		n, _ = r.Discard(cmp.Or(n, len(mark)))
		skipped += n
	}
	return lines, jsonio.Errorf(jsonio.ErrTooLarge, "there is more white space than the limit of %d MiB%s",
		jsonio.MaxBody>>20, restUnread)
}

// atMark reports whether a byte order mark comes next.
func atMark(r *bufio.Reader) bool {
	if first, _ := r.Peek(1); string(first) != mark[:1] {
		return false // looking further would wait for input that may never come
	}
	next, _ := r.Peek(len(mark))
	return string(next) == mark
}

// readLine returns a copy of the next line, or of its start with bufio.ErrBufferFull.
func readLine(r *bufio.Reader) ([]byte, error) {
	parts := make([][]byte, 0, 1) // joined at the end, so that a long line has no spare capacity
	for size := 0; ; {
		part, err := r.ReadSlice('\n')
		size += len(part)
		if !errors.Is(err, bufio.ErrBufferFull) || size > jsonio.MaxBody {
			return bytes.Join(append(parts, part), nil), err
		}
		parts = append(parts, bytes.Clone(part))
	}
}

func skipLine(r *bufio.Reader) (err error) {
	err = bufio.ErrBufferFull
	for skipped := 0; errors.Is(err, bufio.ErrBufferFull) && skipped < maxSkipped; skipped += r.Size() {
		_, err = r.ReadSlice('\n')
	}
	return err
}

// Stream is [Lines] if the first line that is not blank is a whole object, and otherwise [Values].
func Stream(r *bufio.Reader) iter.Seq[Piece] {
	first, number, whole, err := peekLine(r)
	if err != nil {
		return slices.Values([]Piece{{Err: err}})
	}
	if value := jsontext.Value(first); value.Kind() == '{' && value.IsValid(jsonio.Lenient) {
		return linesFrom(whole, number)
	}
	return Values(whole)
}

// peekLine returns the first line that is not blank, its number, and a reader that starts at that line.
func peekLine(r *bufio.Reader) (line []byte, number int, whole *bufio.Reader, err error) {
	skipped, err := skipBlank(r)
	if errors.Is(err, jsonio.ErrTooLarge) {
		return nil, 0, nil, err
	}
	if err == nil {
		line, err = readLine(r)
	}
	rest := io.Reader(r)
	if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
		rest = ended{err} // a terminal would wait for a second end of input
	}
	return line, 1 + skipped, bufio.NewReaderSize(io.MultiReader(bytes.NewReader(line), rest), r.Size()), nil
}

type ended struct{ err error }

func (e ended) Read([]byte) (int, error) { return 0, e.err }
