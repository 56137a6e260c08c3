package run

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"iter"
	"strings"
	"unicode/utf8"

	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/parallel"
	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/internal/split"
)

// A line is one document of a .jsonl entry, or why it could not be read.
type line struct {
	entry string
	split.Piece

	// The rest is for a step.
	run    *runState
	number int64
	bodies [len(sides)]*bodyEntry
}

// place names the line for a message.
func (l *line) place() string {
	if number, ok := strings.CutPrefix(l.Place, ":"); ok {
		return safetext.Quote(l.entry) + ", line " + number
	}
	return safetext.Quote(l.entry + l.Place)
}

// weight estimates the memory that the line takes until its result has been used.
func (l *line) weight() int {
	weight := 1<<10 + 3*len(l.Text)
	for _, body := range l.bodies {
		if body != nil {
			weight += int(min(max(body.Size, 0), maxBufferedBody))
		}
	}
	return weight
}

// lines yields the documents of a .jsonl entry. The first error ends them.
func (x *index) lines(name string, e entry) iter.Seq[*line] {
	const bufferSize = 32 << 10
	return func(yield func(*line) bool) {
		file, err := x.open(name, e)
		if err != nil {
			yield(&line{entry: name, Piece: split.Piece{Err: err}})
			return
		}
		defer file.Close()
		text := bufio.NewReaderSize(&lineLimiter{r: file}, bufferSize)
		if first, _ := text.Peek(1); len(first) > 0 && first[0] >= utf8.RuneSelf { // a byte order mark
			text = bufio.NewReaderSize(jsonio.TextReader(text), bufferSize)
		}
		for piece := range split.Lines(text) {
			if !yield(&line{entry: name, Piece: piece}) || piece.Err != nil {
				return
			}
		}
	}
}

// A lineLimiter fails on a line that is too long for a proof, long before it has been buffered. It keeps its error.
type lineLimiter struct {
	r      io.Reader
	length int64 // of the line so far
	err    error
}

func (l *lineLimiter) Read(p []byte) (n int, err error) {
	if l.err != nil {
		return 0, l.err
	}
	n, l.err = l.r.Read(p)
	l.length += int64(n)
	if last := bytes.LastIndexByte(p[:n], '\n'); last >= 0 {
		l.length = int64(n - 1 - last)
	}
	if l.length > jsonio.MaxEncoded(jsonio.MaxDocument) {
		l.err = jsonio.TooLarge(jsonio.MaxDocument)
	}
	return n, l.err
}

// eachLine runs work on the lines concurrently, and passes the results to use in
// order. It stops at the first line with an error, and returns once nothing reads the file.
func eachLine[T any](
	ctx context.Context, workers int, lines iter.Seq[*line], work func(context.Context, *line) (T, error), use func(T),
) error {
	workIfRead := func(ctx context.Context, l *line) (result T, err error) {
		if l.Err != nil {
			return result, malformedAt(l.place(), l.Err)
		}
		return work(ctx, l)
	}
	return parallel.Each(ctx, workers, lines, (*line).weight, workIfRead, func(result T) error {
		use(result)
		return nil
	})
}
