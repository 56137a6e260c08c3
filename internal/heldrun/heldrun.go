// Package heldrun lets the processes below "proofkitd record" find the run that it holds.
package heldrun

import (
	"context"
	"fmt"
	"os"

	"github.com/proofkit/proofkit/internal/ancestry"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/run"
)

// The environment variables that name a [Run].
const (
	runVariable   = "PROOFKIT_RUN"
	stateVariable = "PROOFKIT_STATE"
)

// A Run is a run that one process holds, and that the processes below it
// join with issue.WithRunID.
type Run struct {
	// Dir is the absolute path of the state directory.
	Dir string `json:"dir"`
	// ID is that of the issue.Run.
	ID string `json:"run"`
}

// Environ returns the variables, as KEY=value, that name the run to a child process.
func (r Run) Environ() []string {
	return []string{runVariable + "=" + r.ID, stateVariable + "=" + r.Dir}
}

// Announce lets descendants that have lost the variables of [Run.Environ] find
// the run, until withdraw is called or this process ends. It writes a private
// file in /tmp, or on Windows in TEMP. A process announces one run at a time.
func (r Run) Announce(ctx context.Context) (withdraw func(), err error) {
	note, err := jsonio.Marshal(r)
	if err == nil {
		withdraw, err = ancestry.Publish(ctx, note)
	}
	if err != nil {
		return nil, fmt.Errorf("announcing the run to child processes: %w", err)
	}
	return withdraw, nil
}

// Find returns the run that the environment names, or else the one that
// the nearest ancestor process has announced, or nil. It sees past the parent
// process on Linux, macOS and Windows.
func Find() (*Run, error) {
	held := &Run{Dir: os.Getenv(stateVariable), ID: os.Getenv(runVariable)}
	if held.Dir != "" && held.ID != "" {
		if !run.IsID(held.ID) {
			return nil, fmt.Errorf("%s is not the id of a run, which is 32 lower-case hex digits", runVariable)
		}
		return held, nil
	}
	note, err := ancestry.Find()
	if err == nil && note == nil {
		return nil, nil
	}
	if err == nil {
		err = jsonio.Read(note, held)
	}
	if err != nil {
		return nil, fmt.Errorf("looking for the run of an ancestor process: %w", err)
	}
	return held, nil
}
