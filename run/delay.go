package run

import (
	"fmt"
	"slices"
	"time"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/verdict"
)

// A delay follows the longest interval in which an issuer could have changed a run's list unseen.
type delay struct {
	from, to time.Time
	// step is the step that was fixed at to, or zero for a gap between checkpoints.
	step int64
	// unwitnessed is a checkpoint with no witnessed time, if there is one.
	unwitnessed *listed
	// covers says when the steps that are yet to come were fixed, in order of size.
	covers []cover
}

// A cover is the earliest witnessed time of a checkpoint of at least a size.
type cover struct {
	steps   int64
	fixedAt time.Time
}

// newDelay starts with the gaps between checkpoints, which are in order of size.
func newDelay(checkpoints []*listed) *delay {
	d := &delay{covers: make([]cover, len(checkpoints))}
	var times []time.Time
	var earliest time.Time
	for i, c := range slices.Backward(checkpoints) {
		earliest = earlier(earliest, c.witnessedAt)
		d.covers[i] = cover{c.Steps, earliest}
		if c.witnessedAt.IsZero() {
			d.unwitnessed = c
		} else {
			times = append(times, c.witnessedAt)
		}
	}
	slices.SortFunc(times, time.Time.Compare)
	for i := 1; i < len(times); i++ {
		d.extend(times[i-1], times[i], 0)
	}
	return d
}

func (d *delay) length() time.Duration { return d.to.Sub(d.from) }

func (d *delay) extend(from, to time.Time, step int64) {
	if to.Sub(from) > d.length() {
		d.from, d.to = from, to
		d.step = step
	}
}

// addStep takes the steps in the order of the tree. A step whose time is zero is passed over.
func (d *delay) addStep(number int64, at time.Time) {
	for len(d.covers) > 0 && d.covers[0].steps < number {
		d.covers = d.covers[1:]
	}
	if len(d.covers) > 0 && !at.IsZero() && !d.covers[0].fixedAt.IsZero() {
		d.extend(at, d.covers[0].fixedAt, number)
	}
}

// seconds returns the delay rounded up, or nil if it is not known.
func (d *delay) seconds() *int64 {
	if d.unwitnessed != nil {
		return nil
	}
	seconds := int64(d.length() / time.Second)
	if d.length()%time.Second > 0 {
		seconds++
	}
	return &seconds
}

// check returns the result of "timely" for one run, or the zero result if that passes.
func (d *delay) check(run string, limit time.Duration) check.Result {
	if d.unwitnessed != nil {
		return verdict.Because(check.NameTimely, check.ReasonTooFewWitnesses, fmt.Sprintf(
			"run %s: no witness dates checkpoint %d, so the issuer could have made it at any time",
			run, d.unwitnessed.Number))
	}
	if d.length() <= limit {
		return check.Result{}
	}
	from, to := d.from.UTC().Format(time.RFC3339), d.to.UTC().Format(time.RFC3339)
	interval := fmt.Sprintf("no checkpoint was witnessed between %s and %s", from, to)
	if d.step > 0 {
		interval = fmt.Sprintf("step %d is from %s, and was not fixed by a witnessed checkpoint until %s", d.step, from, to)
	}
	return verdict.Because(check.NameTimely, check.ReasonFixedLate, fmt.Sprintf(
		"run %s: %s. The issuer had that long (%v, and the limit is %v) to change the list, "+
			"though an outage or a sleeping laptop looks the same", run, interval, d.length().Round(time.Second), limit))
}
