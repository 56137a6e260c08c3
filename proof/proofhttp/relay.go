package proofhttp

import (
	"bytes"
	"sync"
	"time"
)

const (
	// window is the most that a relay holds back, and the most that it reads ahead.
	window = 64 << 10
	// linger is how long bytes that may be a body's last wait to see whether they are.
	linger = 100 * time.Millisecond
)

// A relay carries a response from the goroutine that records it to the caller,
// and holds back its end until the proof is stored.
type relay struct {
	mu      sync.Mutex
	changed sync.Cond
	buf     bytes.Buffer

	held    int         // bytes at the end of buf that may not be read yet
	timer   *time.Timer // releases them
	timed   int         // bytes put since the timer was set
	flowing bool        // the timer has fired, or some bytes could be read
	ending  bool        // the last bytes are in, so only end releases any

	err  error // what follows buf, once the proof is stored or has failed
	gone error // why the caller will read no more
}

func newRelay() *relay {
	r := new(relay)
	r.changed.L = &r.mu
	return r
}

// A hold says when bytes may be read.
type hold int

const (
	holdNot     hold = iota
	holdBriefly      // after linger, or when a window of others has followed
	holdToEnd
)

// put adds p, first waiting for the caller to catch up. It reports whether the caller is still there.
func (r *relay) put(p []byte, h hold) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for h != holdToEnd && r.buf.Len()-r.held >= window && r.gone == nil {
		r.changed.Wait()
	}
	if r.gone != nil {
		return false
	}
	r.buf.Write(p)
	switch h {
	case holdNot:
		r.held = 0
	case holdBriefly:
		if r.timed += len(p); r.held == 0 || r.timed >= window {
			r.setTimer()
		}
		r.held = min(r.held+len(p), window)
	case holdToEnd:
		r.held, r.ending = r.held+len(p), true
	}
	if r.buf.Len() > r.held {
		r.flowing = true
		r.changed.Broadcast()
	}
	return true
}

func (r *relay) setTimer() {
	if r.timed = 0; r.timer != nil {
		r.timer.Reset(linger)
		return
	}
	r.timer = time.AfterFunc(linger, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if !r.ending {
			r.held, r.flowing = 0, true
			r.changed.Broadcast()
		}
	})
}

// end says what follows the last byte. Unless release is set, the held bytes are never read.
func (r *relay) end(err error, release bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !release {
		r.buf.Truncate(r.buf.Len() - r.held)
	}
	if r.timer != nil {
		r.timer.Stop()
	}
	r.held, r.ending, r.err = 0, true, err
	r.changed.Broadcast()
}

// leave drops the rest of the body. It reports whether the caller was there until now.
func (r *relay) leave(why error) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.gone != nil {
		return false
	}
	r.gone, r.held, r.buf = why, 0, bytes.Buffer{}
	r.changed.Broadcast()
	return true
}

// settle waits until the body has ended, or has turned out to be a stream.
func (r *relay) settle() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.timer == nil && !r.ending {
		r.setTimer()
	}
	for r.err == nil && r.gone == nil && !r.flowing {
		r.changed.Wait()
	}
}

func (r *relay) Read(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for len(p) > 0 && r.buf.Len() == r.held && r.err == nil && r.gone == nil {
		r.changed.Wait()
	}
	if r.gone != nil {
		return 0, r.gone
	}
	n := copy(p, r.buf.Next(min(len(p), r.buf.Len()-r.held)))
	r.changed.Broadcast()
	// Readers may drop an error that comes with all the bytes that they asked for.
	if r.buf.Len() == 0 && (n == 0 || isEnd(r.err)) {
		return n, r.err
	}
	return n, nil
}
