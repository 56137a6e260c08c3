package proofmcp

import (
	"context"
	"io"
	"sync"

	"github.com/proofkit/proofkit/internal/jsonrpc"
)

// maxReplies is how many refusals may wait for a peer to read them, before no more is read from it.
const maxReplies = 10_000

// An input is what a peer reads: the other peer's lines, and between them the refusals of its own.
type input struct {
	w       io.Writer
	writing sync.Mutex
	midLine bool // the last line had no newline

	// Replies are written by a goroutine of their own, since a peer may read nothing until its own write is done.
	replies chan []byte
	flush   func()        // has that goroutine end when no reply is left
	flushed chan struct{} // closed when it has
	// abort closes the input at once.
	abort func()
}

func newInput(w io.WriteCloser) *input {
	flushing := make(chan struct{})
	in := &input{
		w: w, replies: make(chan []byte, maxReplies), flushed: make(chan struct{}),
		flush: sync.OnceFunc(func() { close(flushing) }),
	}
	in.abort = sync.OnceFunc(func() {
		in.flush()
		_ = w.Close() // a pipe has nothing buffered to lose
	})
	go in.writeReplies(flushing)
	return in
}

// write passes a line on, and returns how much of it was written.
func (in *input) write(l *line) (int64, error) {
	if l.size == 0 {
		return 0, nil
	}
	in.writing.Lock()
	defer in.writing.Unlock()
	in.midLine = l.endingSize() == 0
	return l.writeSpan(in.w, jsonrpc.Span{End: l.size})
}

// reply queues a line of the recorder's own, if there is one.
func (in *input) reply(text []byte) {
	if text == nil {
		return
	}
	select {
	case in.replies <- text:
	case <-in.flushed:
	}
}

func (in *input) writeReplies(flushing <-chan struct{}) {
	defer close(in.flushed)
	for {
		select {
		case text := <-in.replies:
			in.writeReply(text)
		case <-flushing:
			for range len(in.replies) {
				in.writeReply(<-in.replies)
			}
			return
		}
	}
}

func (in *input) writeReply(text []byte) {
	in.writing.Lock()
	defer in.writing.Unlock()
	if in.midLine {
		text = append([]byte("\n"), text...)
		in.midLine = false
	}
	_, _ = in.w.Write(text) // a peer that has gone needs no reply
}

// close closes the input once the queued replies are written, or ctx ends.
func (in *input) close(ctx context.Context) {
	in.flush()
	select {
	case <-in.flushed:
	case <-ctx.Done():
	}
	in.abort()
}
