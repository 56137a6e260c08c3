package proofhttp

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/proofkit/proofkit/proof/exchange"
	"github.com/proofkit/proofkit/proof/internal/recorder"
)

const (
	// holdBack is how much of a response waits for a flush or for the proof. It is more than
	// net/http buffers, so the server sniffs a type and sets a length as it would without us.
	holdBack = 8 << 10
	// maxPiece is the most of one write that is copied at a time.
	maxPiece = 64 << 10
)

var (
	errResponseEnded = errors.New("the response has ended")
	errShortResponse = errors.New("the handler wrote less than its Content-Length")
)

// A responseWriter is what the middleware's handler writes to. It records the
// response, and withholds its end until the proof is stored. It has no Unwrap
// and no Hijack, since either would let bytes out unrecorded.
type responseWriter struct {
	call    *servedCall
	client  http.ResponseWriter
	control *http.ResponseController // of client
	header  http.Header              // the handler's own

	mu sync.Mutex // held across a write to client
	// These are set when the handler gives its status.
	status      int
	finalHeader http.Header
	length      int64 // that the header declares, or -1
	format      recorder.Format
	body        *recorder.Body

	size      int64 // of what the handler has written
	tail      streamTail
	withheld  bytes.Buffer
	lingering *time.Timer // flushes what is withheld, or is nil
	begun     bool        // client has been given the header
	unflushed bool        // some recorded bytes were not flushed while the caller was there
	stopped   bool        // nothing more is taken from the handler
	err       error       // why a write failed
}

func newResponseWriter(client http.ResponseWriter, call *servedCall) *responseWriter {
	return &responseWriter{
		call: call, client: client, control: http.NewResponseController(client), header: client.Header().Clone(),
	}
}

func (w *responseWriter) Header() http.Header { return w.header }

func (w *responseWriter) SetReadDeadline(t time.Time) error { return w.control.SetReadDeadline(t) }

func (w *responseWriter) SetWriteDeadline(t time.Time) error { return w.control.SetWriteDeadline(t) }

func (w *responseWriter) EnableFullDuplex() error { return w.control.EnableFullDuplex() }

func (w *responseWriter) WriteHeader(status int) {
	if status < 100 || status > 999 {
		panic(fmt.Sprintf("invalid WriteHeader code %v", status)) // as net/http does
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.status != 0 || w.closed() != nil:
	case status == http.StatusSwitchingProtocols:
		w.call.cancel(errSwitched)
	case status < http.StatusOK:
		outer := w.client.Header().Clone()
		replaceHeader(w.client.Header(), w.header)
		w.client.WriteHeader(status)
		replaceHeader(w.client.Header(), outer)
	default:
		w.setStatus(status)
	}
}

// setStatus fixes the status and the header, unless they are fixed.
func (w *responseWriter) setStatus(status int) {
	if w.status != 0 {
		return
	}
	w.call.progress()
	w.status = status
	w.finalHeader = w.header.Clone()
	nameProof(w.finalHeader, w.call.record.ID())
	w.length = -1
	if length, err := strconv.ParseUint(w.header.Get("Content-Length"), 10, 63); err == nil {
		w.length = int64(length)
	} else if w.header.Get("Content-Length") != "" {
		w.finalHeader.Del("Content-Length")
	}
	// With no declared type the body is hashed as bytes, and rightly: net/http sniffs nothing as JSON.
	w.format = formatOf(w.finalHeader)
	w.format.Observer = &w.tail
	w.body = w.call.record.ResponseBody(w.format)
}

// closed returns why nothing more can be written, or nil.
func (w *responseWriter) closed() error {
	err := cmp.Or(w.err, context.Cause(w.call.ctx))
	if err == nil && w.stopped {
		return errResponseEnded
	}
	return err
}

func (w *responseWriter) allowsBody() bool {
	return w.status != http.StatusNoContent && w.status != http.StatusNotModified
}

// complete reports whether the caller would take what has been written for the whole response.
func (w *responseWriter) complete() bool {
	return w.size == w.length || !w.allowsBody() || w.call.request.Method == http.MethodHead
}

func (w *responseWriter) Write(p []byte) (n int, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.closed(); err != nil {
		return 0, err
	}
	w.setStatus(http.StatusOK)
	switch {
	case len(p) == 0:
		return 0, nil
	case !w.allowsBody():
		return 0, http.ErrBodyNotAllowed
	case w.length >= 0 && w.size+int64(len(p)) > w.length:
		return 0, http.ErrContentLength
	case w.call.request.Method == http.MethodHead:
		// The server sends none of this, but takes the type and the length from it.
		w.withheld.Write(p[:min(len(p), holdBack-w.withheld.Len())])
		return len(p), nil
	}
	for piece := range slices.Chunk(p, maxPiece) {
		w.call.progress()
		w.size += int64(len(piece))
		w.unflushed = true
		if w.err = w.body.Write(piece); w.err != nil {
			return n, w.err
		}
		w.withheld.Write(piece)
		if excess := w.withheld.Len() - holdBack; excess > 0 && w.send(excess) != nil {
			return n, w.err
		}
		n += len(piece)
	}
	return n, nil
}

// send gives the client the header, if it lacks that, and the next n withheld bytes.
func (w *responseWriter) send(n int) error {
	if !w.begun {
		w.begun = true
		w.call.record.Expect()
		replaceHeader(w.client.Header(), w.finalHeader)
		if w.call.bodyUnread() {
			w.closeAfterReply() // or the server would discard a part of the body, which the proof needs
		}
		w.client.WriteHeader(w.status)
	}
	if n > 0 {
		_, w.err = w.client.Write(w.withheld.Next(n))
	}
	return w.err
}

// closeAfterReply keeps an HTTP/1 server from reading the rest of the request body to reuse the connection.
func (w *responseWriter) closeAfterReply() {
	if w.call.request.ProtoMajor != 1 {
		return
	}
	w.client.Header().Set("Connection", "close")
	if w.finalHeader != nil {
		w.finalHeader.Set("Connection", "close")
	}
}

func (w *responseWriter) Flush() { _ = w.FlushError() } // a failure shows in the next write

// FlushError is the Flush of [http.ResponseController]. Bytes at which a
// reader may stop linger, in case the handler is about to return.
func (w *responseWriter) FlushError() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.closed(); err != nil {
		return err
	}
	w.setStatus(http.StatusOK)
	if w.complete() && !w.call.bodyUnread() {
		return w.sealAndFlush()
	}
	mayBeLast := w.withheld.Len() > 0 && (w.format.JSON || w.tail.mayBeLast())
	w.tail.grew = false
	if !mayBeLast {
		return w.flush()
	}
	if w.lingering == nil {
		w.lingering = time.AfterFunc(linger, func() {
			w.mu.Lock()
			defer w.mu.Unlock()
			_ = w.flush() // a failure shows in the next write
		})
	}
	return nil
}

// sealAndFlush ends a complete response now, since its handler may go on for long. The caller holds w.mu.
func (w *responseWriter) sealAndFlush() error {
	w.stopLingering()
	w.call.seal(nil)
	if err := w.call.failure; err != nil {
		return err
	}
	if err := w.send(w.withheld.Len()); err != nil {
		return err
	}
	return w.control.Flush()
}

// flush sends all that is withheld, unless that would end the response.
func (w *responseWriter) flush() error {
	w.stopLingering()
	if err := w.closed(); err != nil || w.complete() {
		return err
	}
	left := w.call.callerLeft() // asked first, since a caller may leave because it has these bytes
	if err := w.send(w.withheld.Len()); err != nil {
		return err
	}
	err := w.control.Flush()
	if err == nil && !left {
		w.unflushed = false
	}
	if !errors.Is(err, http.ErrNotSupported) {
		w.err = err
	}
	return err
}

// flushIfBegun lets a caller that has some of the response have all that was recorded.
func (w *responseWriter) flushIfBegun() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.begun {
		_ = w.flush() // the outcome tells of a failure
	}
}

func (w *responseWriter) stopLingering() {
	if w.lingering != nil {
		w.lingering.Stop()
		w.lingering = nil
	}
}

// stop takes no more from the handler, and sends nothing more until end.
func (w *responseWriter) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopped = true
}

// interrupt is stop for a handler that may be waiting for the client to read.
// It leaves the connection whole if it can, so that the caller can be told of the proof.
func (w *responseWriter) interrupt() {
	failed := make(chan struct{})
	timer := time.AfterFunc(linger, func() {
		defer close(failed)
		w.failWrites()
	})
	w.stop()
	if !timer.Stop() {
		<-failed
	}
}

// failWrites fails every write to the client, also one that is under way.
func (w *responseWriter) failWrites() {
	_ = w.control.SetWriteDeadline(time.Unix(1, 0)) // not every writer has deadlines
}

// outcome finishes the recorded body. It returns how the call ended, and why the
// response is not whole, or nil. Cause is why the handler did not end it, or nil.
func (w *responseWriter) outcome(cause error) (recorder.Outcome, error) {
	failure := cmp.Or(cause, w.err)
	if failure == nil && w.length >= 0 && !w.complete() {
		failure = errShortResponse
	}
	if failure != nil && !w.begun {
		w.call.record.DiscardResponse()
		// Nothing was sent, so the failure is one of our own, whose text holds no secret.
		return recorder.Outcome{Unanswered: exchange.NoResponse, Cause: failure.Error()}, failure
	}
	w.body.Finish(failure == nil)
	abandoned := make(chan struct{})
	if w.unflushed && (failure != nil || w.call.callerLeft()) {
		w.body.Undelivered()
		close(abandoned)
	}
	return recorder.Outcome{
		Status: w.status, Timestamp: dateOf(w.finalHeader), Abandoned: abandoned,
		Redirect: w.call.middleware.redirectOf(w.status, w.finalHeader),
	}, failure
}

// end sends the rest of a whole response, and its trailers.
func (w *responseWriter) end() {
	w.mu.Lock() // against a timer that lingers
	defer w.mu.Unlock()
	_ = w.send(w.withheld.Len()) // the client has left
	trailer := w.client.Header()
	for name := range strings.SplitSeq(strings.Join(w.finalHeader["Trailer"], ","), ",") {
		name = http.CanonicalHeaderKey(strings.TrimSpace(name))
		if values, ok := w.header[name]; ok {
			trailer[name] = values
		}
	}
	for name, values := range w.header {
		if strings.HasPrefix(name, http.TrailerPrefix) {
			trailer[name] = values
		}
	}
}

// abort breaks off a response that has begun, so that it cannot pass for whole even if an outer handler recovers.
func (w *responseWriter) abort() {
	if r := w.call.request; !r.ProtoAtLeast(1, 1) {
		newClient(w.client, r, clientStallTimeout).reset()
	}
	w.failWrites()
}

func replaceHeader(header, with http.Header) {
	clear(header)
	maps.Copy(header, with)
}
