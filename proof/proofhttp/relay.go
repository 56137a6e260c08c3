package proofhttp

import (
	"bytes"
	"sync"
	"time"
)

const (
	// relayWindow is the most that a relay withholds, and the most that it reads ahead.
	relayWindow = 64 << 10
	// linger is how long bytes that may be a body's last wait to see whether they are.
	linger = 100 * time.Millisecond
)

// A relay carries a response body from the goroutine that records it to the
// caller, and withholds its end until the proof is stored.
type relay struct {
	abandoned chan struct{} // closed when the caller will read no more

	mu      sync.Mutex
	changed sync.Cond
	buffer  bytes.Buffer

	withheld    int         // bytes at the end of buffer that may not be read yet
	timer       *time.Timer // releases them
	sinceTimer  int         // bytes put since the timer was set
	flowing     bool        // the timer has fired, or some bytes could be read
	complete    bool        // the last bytes are in, so only end releases any
	nonBlocking bool        // put no longer waits for the caller

	err          error // what follows buffer, once the proof is stored or has failed
	abandonCause error
}

func newRelay() *relay {
	r := &relay{abandoned: make(chan struct{})}
	r.changed.L = &r.mu
	return r
}

// A release says when bytes may be read.
type release int

const (
	releaseNow         release = iota
	releaseAfterLinger         // or when a window of others has followed
	releaseAtEnd
)

// put adds p, first waiting for the caller to catch up. It reports whether the caller is still there.
func (r *relay) put(p []byte, when release) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for when != releaseAtEnd && r.readable() >= relayWindow && r.abandonCause == nil && !r.nonBlocking {
		r.changed.Wait()
	}
	if r.abandonCause != nil {
		return false
	}
	r.buffer.Write(p)
	switch when {
	case releaseNow:
		r.withheld = 0
	case releaseAfterLinger:
		r.sinceTimer += len(p)
		if r.withheld == 0 || r.sinceTimer >= relayWindow {
			r.setTimer()
		}
		r.withheld = min(r.withheld+len(p), relayWindow)
	case releaseAtEnd:
		r.withheld += len(p)
		r.complete = true
	}
	if r.readable() > 0 {
		r.flowing = true
		r.changed.Broadcast()
	}
	return true
}

func (r *relay) readable() int { return r.buffer.Len() - r.withheld }

func (r *relay) setTimer() {
	r.sinceTimer = 0
	if r.timer != nil {
		r.timer.Reset(linger)
		return
	}
	r.timer = time.AfterFunc(linger, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if !r.complete {
			r.withheld = 0
			r.flowing = true
			r.changed.Broadcast()
		}
	})
}

// stopBlocking lets put go on although the caller is not reading.
func (r *relay) stopBlocking() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.nonBlocking = true
	r.changed.Broadcast()
}

// end releases the withheld bytes, and says what follows them.
func (r *relay) end(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.endLocked(err)
}

// fail puts err in the place of the withheld bytes.
func (r *relay) fail(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.buffer.Truncate(r.readable())
	r.endLocked(err)
}

func (r *relay) endLocked(err error) {
	if r.timer != nil {
		r.timer.Stop()
	}
	r.withheld = 0
	r.complete = true
	r.err = err
	r.changed.Broadcast()
}

// abandon drops the rest of the body. It reports whether the caller was there until now.
func (r *relay) abandon(cause error) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.abandonCause != nil {
		return false
	}
	r.abandonCause = cause
	r.withheld = 0
	r.buffer = bytes.Buffer{}
	close(r.abandoned)
	r.changed.Broadcast()
	return true
}

// abandonedBecause returns why the caller left, or nil if it has not.
func (r *relay) abandonedBecause() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.abandonCause
}

// awaitFirstBytes waits until the body has ended, or has turned out to be a stream.
func (r *relay) awaitFirstBytes() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.timer == nil && !r.complete {
		r.setTimer()
	}
	for r.err == nil && r.abandonCause == nil && !r.flowing {
		r.changed.Wait()
	}
}

func (r *relay) Read(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for len(p) > 0 && r.readable() == 0 && r.err == nil && r.abandonCause == nil {
		r.changed.Wait()
	}
	if r.abandonCause != nil {
		return 0, r.abandonCause
	}
	n := copy(p, r.buffer.Next(min(len(p), r.readable())))
	r.changed.Broadcast()
	// Readers may drop an error that comes with all the bytes that they asked for.
	if r.buffer.Len() == 0 && (n == 0 || isEOF(r.err)) {
		return n, r.err
	}
	return n, nil
}
