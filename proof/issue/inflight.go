package issue

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"
)

// inFlightWait is how long a request for the id of a call in flight waits for its proof.
const inFlightWait = 3 * time.Second

// awaitProof returns the stored proof with that id. If there is only an intent,
// on any replica, it waits a little for the proof.
func (s *Store) awaitProof(ctx context.Context, id string) (proofRow, error) {
	deadline := time.Now().Add(inFlightWait)
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		// One snapshot has either the intent or its proof.
		row, err := read(ctx, s, func(q queries) (proofRow, error) {
			row, err := q.proof(id)
			if !errors.Is(err, ErrNotFound) || !validID(id) {
				return row, err
			}
			begun, intentErr := q.hasIntent(id)
			if begun {
				return row, fmt.Errorf("%s: %w", id, ErrInFlight)
			}
			if intentErr != nil {
				return row, intentErr
			}
			return row, err
		})
		if !errors.Is(err, ErrInFlight) || time.Now().After(deadline) || !sleep(ctx, pause, nil) {
			return row, err
		}
	}
}

// callsInFlight is the intents that an issuer has handed out and not yet
// sealed. The zero value is ready.
type callsInFlight struct {
	mu      sync.Mutex
	intents map[*Intent]*time.Timer // the timer that will cut the call off, or nil
	closed  bool
}

func (c *callsInFlight) add(in *Intent) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.intents == nil {
		c.intents = make(map[*Intent]*time.Timer)
	}
	c.intents[in] = nil
	if c.closed {
		in.cut()
	}
}

func (c *callsInFlight) remove(in *Intent) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if timer := c.intents[in]; timer != nil {
		timer.Stop()
	}
	delete(c.intents, in)
}

// close cuts off every call, and those that are added later.
func (c *callsInFlight) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	for in := range c.intents {
		in.cut()
	}
}

// runs returns the runs that the calls are in.
func (c *callsInFlight) runs() []int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	runs := make(map[int64]bool)
	for in := range c.intents {
		runs[in.run] = true
	}
	return slices.Collect(maps.Keys(runs))
}

// cutOffAfter cuts off the calls of these runs after a timeout, unless one is running already.
func (c *callsInFlight) cutOffAfter(timeout time.Duration, runs []int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for in, timer := range c.intents {
		if timer == nil && slices.Contains(runs, in.run) {
			c.intents[in] = time.AfterFunc(timeout, in.cut)
		}
	}
}

// cutOffEndedRuns starts the stop timeout of each call whose run any process has asked to end.
func (i *Issuer) cutOffEndedRuns(ctx context.Context) error {
	runs := i.inFlight.runs()
	if len(runs) == 0 {
		return nil
	}
	asked, err := read(ctx, i.Store, func(q queries) ([]int64, error) { return q.runsToCutOff(runs) })
	i.inFlight.cutOffAfter(i.opts.StopTimeout, asked)
	return err
}
