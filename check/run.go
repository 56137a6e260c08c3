package check

import "time"

// A Run is what a run file says of one run. It is only claimed unless the report's
// checks "checkpoints" and "steps" pass and, for a run that is shown, "complete" does.
type Run struct {
	ID   string `json:"run"`
	Name string `json:"name"`
	// Shown is whether the file has the run's steps. If not, the run is only listed.
	Shown bool `json:"shown"`
	// Steps is how many the file has, or for a listed run how many its last checkpoint covers.
	Steps int64 `json:"steps"`
	// Withheld is how many of the steps are only a chain hash.
	Withheld int64 `json:"withheld"`
	// Follows is the id of the run of this name before it, unless that ended as asked.
	Follows string `json:"follows,omitzero"`
	// Ended is empty if no checkpoint in the file ends the run.
	Ended Ended `json:"ended,omitzero"`
	// FirstStepAt is the earliest time of a step, and FixedBy the witnessed time of the last checkpoint.
	FirstStepAt time.Time `json:"first_step_at,omitzero"`
	FixedBy     time.Time `json:"fixed_by,omitzero"`
	// DelaySeconds is the longest that the list went unwitnessed, rounded up. It
	// is nil if a checkpoint has no witnessed time.
	DelaySeconds *int64 `json:"delay_seconds,omitzero"`
}

// Ended is why a run ended. Package run has the values.
type Ended string
