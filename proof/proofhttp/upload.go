package proofhttp

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/proofkit/proofkit/proof/event"
	"github.com/proofkit/proofkit/proof/internal/recorder"
)

const (
	// maxReadAhead is the longest request body that is read before the intent, so that the intent has its digest.
	maxReadAhead = 1 << 20
	// maxReplay is the most of a request body that is spooled in case it has to be sent again.
	maxReplay = 32 << 20
)

var errNoReplay = errors.New("the request cannot be sent again, since too much of its body has passed")

// An upload is a request body. It reads the caller's body once, records it, and
// serves each attempt of the base transport. If the upstream answers without
// reading it all, the rest is drained, so that the proof is of the request that the caller made.
type upload struct {
	source   io.ReadCloser
	buffers  *recorder.BufferPool
	progress func()
	done     chan struct{} // closed when the source has ended, and body is finished
	// The rest is drained once the base transport has returned, and has closed its latest attempt.
	returned, closed atomic.Bool
	attempts         atomic.Int32
	draining         sync.Once

	reading sync.Mutex // held across a read of source, to keep the bytes in order
	mu      sync.Mutex
	body    *recorder.Body
	spool   *recorder.Spool // all that was read from source, or nil
	size    int64           // of all that was read from source
	err     error           // why the source ended: io.EOF if it is whole
	// spoolInUse says that an attempt may be reading from the spool.
	spoolInUse bool
}

func newUpload(source io.ReadCloser, body *recorder.Body, spool *recorder.Spool, buffers *recorder.BufferPool) *upload {
	return &upload{source: source, body: body, spool: spool, buffers: buffers, done: make(chan struct{})}
}

// readAhead reads all of a body of a known length, or says why the call cannot be made.
func (u *upload) readAhead(length int64) *recorder.Refusal {
	u.readUpTo(length + 1)
	u.mu.Lock()
	defer u.mu.Unlock()
	switch {
	case errors.Is(u.err, recorder.ErrTooCompressed):
		return &recorder.Refusal{Reason: event.BodyTooCompressed, Err: u.err}
	case u.err != nil && !isEOF(u.err):
		return &recorder.Refusal{Reason: event.RequestBrokeOff, Err: &brokenBodyError{u.err}}
	case u.size != length:
		return recorder.Refuse(event.InvalidCall,
			fmt.Sprintf("the request body does not have its stated length of %d bytes", length))
	case u.spool == nil:
		return recorder.Refuse(event.Overloaded, "there is no room to spool the request body")
	}
	return nil
}

// whilePaused calls f, during which nobody writes to the recorded body or finishes it.
func (u *upload) whilePaused(f func() error) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	return f()
}

// readUpTo reads the source until it ends, or at least limit more bytes have come.
func (u *upload) readUpTo(limit int64) {
	buffer := u.buffers.Get()
	defer u.buffers.Put(buffer)
	u.reading.Lock()
	defer u.reading.Unlock()
	for limit > 0 && !recorder.IsClosed(u.done) {
		n, _ := u.readSource(buffer) // its error is kept in u.err
		limit -= int64(n)
	}
}

// readSource reads, records and spools the next bytes. The caller holds u.reading.
func (u *upload) readSource(p []byte) (int, error) {
	n, err := u.source.Read(p)

	u.mu.Lock()
	defer u.mu.Unlock()
	if u.err != nil {
		return 0, u.err
	}
	u.progress()
	if failure := u.body.Write(p[:n]); failure != nil {
		n, err = 0, failure
	}
	u.size += int64(n)
	if u.spool != nil && (u.size > maxReplay || u.spool.Append(p[:n]) != nil) {
		u.freeSpool()
	}
	if err != nil {
		u.endLocked(err)
	}
	return n, err
}

// readAt reads for an attempt: from the spool what was read before, and then from the source.
func (u *upload) readAt(p []byte, offset int64) (int, error) {
	if n, err := u.readSpool(p, offset); n > 0 || err != nil || len(p) == 0 {
		return n, err
	}
	u.reading.Lock()
	defer u.reading.Unlock()
	// An earlier attempt may have been waiting for the source.
	if n, err := u.readSpool(p, offset); n > 0 || err != nil {
		return n, err
	}
	return u.readSource(p)
}

// readSpool returns 0 and nil if the bytes at offset are still in the source.
func (u *upload) readSpool(p []byte, offset int64) (int, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	switch {
	case offset == u.size:
		return 0, u.err
	case u.spool == nil:
		return 0, errNoReplay
	}
	return u.spool.ReadAt(p[:min(int64(len(p)), u.size-offset)], offset)
}

// open returns the body from its start, for one attempt. It is the request's GetBody.
func (u *upload) open() (io.ReadCloser, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.spool == nil {
		return nil, errNoReplay
	}
	if content, ok := u.spool.InMemory(); ok && isEOF(u.err) {
		// Of this type, net/http sends it in one packet with the header.
		return io.NopCloser(bytes.NewReader(content)), nil
	}
	u.spoolInUse = u.spoolInUse || u.size > 0 || u.attempts.Load() > 0
	u.closed.Store(false)
	return &attempt{upload: u, number: u.attempts.Add(1)}, nil
}

// stopReplays says that the base transport has returned, and so will make no more attempts.
func (u *upload) stopReplays() {
	u.mu.Lock()
	if !u.spoolInUse {
		u.freeSpool()
	}
	u.mu.Unlock()
	u.returned.Store(true)
	u.drainIfUnread()
}

func (u *upload) drainIfUnread() {
	if u.returned.Load() && u.closed.Load() {
		u.drain()
	}
}

func (u *upload) drain() {
	if recorder.IsClosed(u.done) {
		return
	}
	u.draining.Do(func() {
		timer := time.AfterFunc(drainTime, func() { u.end(errDrainExpired) })
		go func() {
			defer timer.Stop()
			u.readUpTo(drainBytes)
			u.end(errDrainExpired)
		}()
	})
}

// wait returns once the body is finished. It is called when the upstream has no more to say.
func (u *upload) wait() {
	if !recorder.IsClosed(u.done) {
		timer := time.AfterFunc(drainTime, u.drain) // in case the base transport never closes its attempt
		defer timer.Stop()
		<-u.done
	}
}

// end finishes the body with what has come, unless it is finished.
func (u *upload) end(cause error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.err == nil {
		u.endLocked(cause)
	}
}

func (u *upload) endLocked(cause error) {
	u.err = cause
	u.source.Close()
	u.body.Finish(isEOF(cause))
	close(u.done)
}

// free ends the upload, and frees its spool.
func (u *upload) free() {
	u.end(http.ErrBodyReadAfterClose)
	u.mu.Lock()
	defer u.mu.Unlock()
	u.freeSpool()
}

func (u *upload) freeSpool() {
	if u.spool != nil {
		u.spool.Free()
		u.spool = nil
	}
}

// An attempt is the body as the base transport reads it once.
type attempt struct {
	upload *upload
	number int32
	offset int64
	closed atomic.Bool
}

func (a *attempt) Read(p []byte) (int, error) {
	if a.closed.Load() {
		return 0, http.ErrBodyReadAfterClose
	}
	n, err := a.upload.readAt(p, a.offset)
	a.offset += int64(n)
	return n, err
}

func (a *attempt) Close() error {
	a.closed.Store(true)
	if a.number == a.upload.attempts.Load() {
		a.upload.closed.Store(true)
		a.upload.drainIfUnread()
	}
	return nil
}
