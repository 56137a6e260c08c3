package statedir

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/proofkit/proofkit/internal/ancestry"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/run"
)

// The environment variables that name a [HeldRun].
const (
	RunVariable   = "PROOFKIT_RUN"
	StateVariable = "PROOFKIT_STATE"
)

// Default returns the state directory for a user who names none. It is in
// [os.UserConfigDir], and is another one for [Options.Dev].
func Default(dev bool) (string, error) {
	config, err := os.UserConfigDir()
	if err != nil {
		return "", fmt.Errorf("there is no default state directory: %w", err)
	}
	if dev {
		return filepath.Join(config, "proofkit", "dev-state"), nil
	}
	return filepath.Join(config, "proofkit", "state"), nil
}

// BodyDir returns where the processes that share a state directory keep bodies.
func BodyDir(stateDir string) string { return filepath.Join(stateDir, "bodies") }

// IsDev reports whether a state directory is for [Options.Dev]. It is an error if no issuer has started there.
func IsDev(stateDir string) (bool, error) {
	id, err := dir(stateDir).identity()
	if err == nil && id == nil {
		err = fmt.Errorf("no issuer has started in %s", stateDir)
	}
	return err == nil && id.Dev, err
}

// A HeldRun is a run that one process holds, and that the processes below it
// join with [issue.WithRunID].
type HeldRun struct {
	// Dir is the absolute path of the state directory.
	Dir string `json:"dir"`
	// ID is that of the [issue.Run].
	ID string `json:"run"`
}

// Environ returns the variables, as KEY=value, that name the run to a child process.
func (r HeldRun) Environ() []string {
	return []string{RunVariable + "=" + r.ID, StateVariable + "=" + r.Dir}
}

// Announce lets descendants that have lost the variables of [HeldRun.Environ] find
// the run, until withdraw is called or this process ends. It writes a private
// file in /tmp, or on Windows in TEMP. A process announces one run at a time.
func (r HeldRun) Announce(ctx context.Context) (withdraw func(), err error) {
	note, err := jsonio.Marshal(r)
	if err == nil {
		withdraw, err = ancestry.Publish(ctx, note)
	}
	if err != nil {
		return nil, fmt.Errorf("announcing the run to child processes: %w", err)
	}
	return withdraw, nil
}

// FindHeldRun returns the run that the environment names, or else the one that
// the nearest ancestor process has announced, or nil. It sees past the parent
// process on Linux, macOS and Windows.
func FindHeldRun() (*HeldRun, error) {
	held := &HeldRun{Dir: os.Getenv(StateVariable), ID: os.Getenv(RunVariable)}
	if held.Dir != "" && held.ID != "" {
		if !run.IsID(held.ID) {
			return nil, fmt.Errorf("%s is not the id of a run, which is 32 lower-case hex digits", RunVariable)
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
