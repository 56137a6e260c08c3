package signature

import "time"

// A Window is the time during which a key is valid. A zero bound is no bound.
type Window struct {
	ValidFrom time.Time `json:"valid_from"`
	RetiredAt time.Time `json:"retired_at"`
}

// Contains reports whether t lies in the window, bounds included.
func (w Window) Contains(t time.Time) bool {
	return (w.ValidFrom.IsZero() || !t.Before(w.ValidFrom)) && (w.RetiredAt.IsZero() || !t.After(w.RetiredAt))
}

// Admits reports whether an issuer's key could have signed what a witness saw
// at t. The window is taken to open 5 minutes early, for clocks that differ,
// and to close 15 minutes late, for the last batch to reach its witnesses.
func (w Window) Admits(t time.Time) bool {
	return Window{ValidFrom: w.ValidFrom}.Contains(t.Add(5*time.Minute)) &&
		Window{RetiredAt: w.RetiredAt}.Contains(t.Add(-15*time.Minute))
}

// String describes the window for a message.
func (w Window) String() string {
	from, until := w.ValidFrom.UTC().Format(time.RFC3339), w.RetiredAt.UTC().Format(time.RFC3339)
	switch {
	case w.ValidFrom.IsZero() && w.RetiredAt.IsZero():
		return "at any time"
	case w.RetiredAt.IsZero():
		return "from " + from
	case w.ValidFrom.IsZero():
		return "until " + until
	}
	return "from " + from + " until " + until
}

// narrow returns the part of w that other shares.
func (w Window) narrow(other Window) Window {
	if other.ValidFrom.After(w.ValidFrom) {
		w.ValidFrom = other.ValidFrom
	}
	if !other.RetiredAt.IsZero() && (w.RetiredAt.IsZero() || other.RetiredAt.Before(w.RetiredAt)) {
		w.RetiredAt = other.RetiredAt
	}
	return w
}

// span returns the smallest window that contains both w and other.
func (w Window) span(other Window) Window {
	if other.ValidFrom.Before(w.ValidFrom) {
		w.ValidFrom = other.ValidFrom
	}
	if !w.RetiredAt.IsZero() && (other.RetiredAt.IsZero() || other.RetiredAt.After(w.RetiredAt)) {
		w.RetiredAt = other.RetiredAt
	}
	return w
}
