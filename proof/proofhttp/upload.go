package proofhttp

import (
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// An upload is a request body that is recorded as the base transport reads it.
// If the upstream answers without reading it all, the rest is drained, so that
// the proof is of the request that the caller made.
type upload struct {
	source   io.ReadCloser
	progress func()
	done     chan struct{} // closed when the recording is finished
	closed   atomic.Bool

	reading sync.Mutex // held across a read of source, to keep the bytes in order
	mu      sync.Mutex
	record  *recording
	err     error // why it ended: io.EOF if whole
}

func (u *upload) Read(p []byte) (int, error) {
	if u.closed.Load() {
		return 0, http.ErrBodyReadAfterClose
	}
	return u.read(p)
}

func (u *upload) read(p []byte) (int, error) {
	u.reading.Lock()
	defer u.reading.Unlock()
	if u.finished() {
		return 0, u.err
	}
	n, err := u.source.Read(p)

	u.mu.Lock()
	defer u.mu.Unlock()
	if u.err != nil {
		return 0, u.err
	}
	u.progress()
	if failure := u.record.write(p[:n]); failure != nil {
		n, err = 0, failure
	}
	if err != nil {
		u.endLocked(err)
	}
	return n, err
}

// Close is the base transport's word that it will read no more.
func (u *upload) Close() error {
	if !u.closed.Swap(true) && !u.finished() {
		go u.drain()
	}
	return nil
}

func (u *upload) drain() {
	defer u.end(errDrainExpired)
	defer time.AfterFunc(drainTime, func() { u.end(errDrainExpired) }).Stop()
	buf := chunks.Get()
	defer chunks.Put(buf)
	for drained := 0; drained < drainBytes; {
		n, err := u.read(buf)
		if drained += n; err != nil {
			return
		}
	}
}

// end finishes the recording with what has come, unless it is finished.
func (u *upload) end(why error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.err == nil {
		u.endLocked(why)
	}
}

func (u *upload) endLocked(why error) {
	u.err = why
	u.source.Close()
	u.record.finish(isEnd(why))
	close(u.done)
}

func (u *upload) finished() bool {
	select {
	case <-u.done:
		return true
	default:
		return false
	}
}

// wait returns the finished recording. It is called after the response has ended.
func (u *upload) wait() *recording {
	if !u.finished() {
		defer time.AfterFunc(drainTime, func() { u.Close() }).Stop()
		<-u.done
	}
	return u.record
}
