package proofmcp

import (
	"bufio"
	"errors"
	"io"

	"github.com/proofkit/proofkit/internal/jsonrpc"
	"github.com/proofkit/proofkit/proof/internal/recorder"
)

const (
	readSize = 64 << 10
	// maxLine keeps a peer that never ends its line from filling the disk.
	maxLine = 1 << 30
)

var errLineTooLong = errors.New("a line is longer than the limit of 1 GiB")

// A line is what a peer wrote up to and including a newline, or up to its end.
// A long one is in a temporary file.
type line struct {
	spool *recorder.Spool
	size  int64
	tail  [2]byte // its last bytes
	err   error   // why its content is lost

	// Set by scan.
	messages []jsonrpc.Message
	isArray  bool
}

// readLine reads one line, which may be empty if it comes with an error.
func readLine(from *bufio.Reader, spool *recorder.Spool) (*line, error) {
	l := &line{spool: spool}
	for {
		part, err := from.ReadSlice('\n')
		l.append(part)
		if !errors.Is(err, bufio.ErrBufferFull) {
			return l, err
		}
	}
}

func (l *line) append(part []byte) {
	l.size += int64(len(part))
	for _, c := range part[max(len(part)-len(l.tail), 0):] {
		l.tail = [2]byte{l.tail[1], c}
	}
	if l.size > maxLine {
		l.spool.Free()
		l.err = errLineTooLong
	}
	if l.err == nil {
		l.err = l.spool.Append(part)
	}
}

// endingSize returns the length of the line's LF or CRLF.
func (l *line) endingSize() int64 {
	switch {
	case l.tail == [2]byte{'\r', '\n'}:
		return 2
	case l.tail[1] == '\n':
		return 1
	}
	return 0
}

// scan finds the line's messages.
func (l *line) scan() (err error) {
	if l.err != nil {
		return l.err
	}
	l.messages, l.isArray, err = jsonrpc.Scan(io.NewSectionReader(l.spool, 0, l.size-l.endingSize()))
	return err
}

// copyTo makes one of the line's messages all of a body.
func (l *line) copyTo(body *recorder.Body, m jsonrpc.Message) error {
	_, err := l.writeSpan(bodyWriter{body}, m.Span)
	body.Finish(err == nil)
	return err
}

func (l *line) writeSpan(w io.Writer, span jsonrpc.Span) (int64, error) {
	if content, ok := l.spool.InMemory(); ok {
		n, err := w.Write(content[span.Start:span.End])
		return int64(n), err
	}
	return io.Copy(w, span.In(l.spool))
}

type bodyWriter struct{ body *recorder.Body }

func (w bodyWriter) Write(p []byte) (int, error) { return len(p), w.body.Write(p) }
