package proofmcp

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/proofkit/proofkit/proof/exchange"
	"github.com/proofkit/proofkit/proof/internal/recorder"
)

// sealers is how many unanswered calls are sealed at once, so that they share commits.
const sealers = 64

var errSessionEnded = errors.New("the session has ended")

// A callKey pairs a request with its answer. Each direction has ids of its own.
type callKey struct{ direction, id string }

// A call is a message whose intent is stored.
type call struct {
	*recorder.Call
	key callKey // zero unless it is a request
}

func (c *call) wantsAnswer() bool { return c.key != callKey{} }

func (c *call) seal(outcome recorder.Outcome) {
	c.Seal(outcome) // the recorder logs what fails, and the issuer retries it
	c.Close()
}

// A ledger holds the calls of a session that have begun. Whoever takes one out of it seals it.
type ledger struct {
	mu    sync.Mutex
	ended bool
	// open has each call, with the function that stops watching for its cut-off.
	open map[*call]func() bool
	// waiting has the requests with no answer, oldest first. One that was cut off stays, though it is not open.
	waiting map[callKey][]*call
	// recording counts those who are beginning or sealing calls. None of them waits for a peer.
	recording sync.WaitGroup
}

func newLedger() *ledger {
	return &ledger{open: map[*call]func() bool{}, waiting: map[callKey][]*call{}}
}

// enter reports whether the session goes on. If so, it does until leave is called.
func (l *ledger) enter() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.ended {
		l.recording.Add(1)
	}
	return !l.ended
}

func (l *ledger) leave() { l.recording.Done() }

// add takes in a call, between enter and leave.
func (l *ledger) add(c *call) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.open[c] = context.AfterFunc(c.CutOff(), func() { l.cutOff(c) })
	if c.wantsAnswer() {
		l.waiting[c.key] = append(l.waiting[c.key], c)
	}
}

// claim takes out the oldest request that waits under key, between enter and
// leave. It reports late instead if that was cut off.
func (l *ledger) claim(key callKey) (c *call, late bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.waiting[key]) == 0 {
		return nil, false
	}
	c = l.waiting[key][0]
	l.stopWaiting(c)
	if !l.take(c) {
		return nil, true
	}
	return c, false
}

// settle seals a call that will get no answer, unless another has taken it out or the session has ended.
func (l *ledger) settle(c *call, outcome recorder.Outcome) {
	l.mu.Lock()
	l.stopWaiting(c)
	l.mu.Unlock()
	l.sealIfOpen(c, outcome)
}

func (l *ledger) cutOff(c *call) {
	l.sealIfOpen(c, unanswered(exchange.NoResponse, "its run was ended, or the issuer closed"))
}

func (l *ledger) sealIfOpen(c *call, outcome recorder.Outcome) {
	if !l.enter() {
		return
	}
	defer l.leave()
	l.mu.Lock()
	taken := l.take(c)
	l.mu.Unlock()
	if taken {
		c.seal(outcome)
	}
}

// end seals the calls that are left, and returns when every call of the session is sealed.
func (l *ledger) end() {
	l.mu.Lock()
	l.ended = true
	l.mu.Unlock()
	l.recording.Wait() // now nobody else changes open

	var group errgroup.Group
	group.SetLimit(sealers)
	for _, c := range slices.Collect(maps.Keys(l.open)) {
		l.take(c)
		group.Go(func() error {
			c.seal(unanswered(exchange.NoResponse, "the session ended"))
			return nil
		})
	}
	_ = group.Wait()
}

// take reports whether c was open. The caller holds mu.
func (l *ledger) take(c *call) bool {
	stopWatching, isOpen := l.open[c]
	if isOpen {
		stopWatching()
		delete(l.open, c)
	}
	return isOpen
}

// stopWaiting has no answer pair with c. The caller holds mu.
func (l *ledger) stopWaiting(c *call) {
	l.waiting[c.key] = slices.DeleteFunc(l.waiting[c.key], func(other *call) bool { return other == c })
	if len(l.waiting[c.key]) == 0 {
		delete(l.waiting, c.key)
	}
}
