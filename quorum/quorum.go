// Package quorum is the rule that says when enough certificates of comparable runs
// have been listed for a comparison to start. It does no I/O.
//
// Use it to count certificates that you hold yourself, with a [Tally], or to
// read the counts that a registry publishes.
package quorum

import (
	"cmp"
	"slices"
	"strings"
)

// A cell has quorum when it meets both thresholds. A count alone would let one
// key reach quorum with its own runs. Distinct keys make independence likelier,
// but do not prove it.
const (
	QuorumListed       = 5
	QuorumFingerprints = 3
)

// A Cell groups the runs that can be compared: those with the same window and set of arms.
type Cell struct {
	Window string `json:"window"`
	// Arms is the names of the arms sorted bytewise and joined with commas.
	Arms string `json:"arms"`
}

// CellOf returns the cell of a run. Strings match exactly; the order of the arms does not matter.
func CellOf(window string, arms []string) Cell {
	return Cell{window, strings.Join(slices.Sorted(slices.Values(arms)), ",")}
}

// Compare orders cells by the bytes of their window, then of their arms.
func (c Cell) Compare(other Cell) int {
	return cmp.Or(strings.Compare(c.Window, other.Window), strings.Compare(c.Arms, other.Arms))
}

// Counts holds the two numbers that decide quorum.
type Counts struct {
	Listed int `json:"listed"`
	// Fingerprints is how many distinct keys signed the listed certificates.
	Fingerprints int `json:"fingerprints"`
}

// A Standing is a cell's counts, and whether they reach quorum.
type Standing struct {
	Cell
	Counts
	// Accounts is how many distinct accounts of a registry sent the listed certificates.
	// It plays no part in the rule. It is zero where that is unknown, as in a [Tally].
	Accounts int  `json:"accounts,omitzero"`
	Quorum   bool `json:"quorum"`
	// Needs holds the thresholds themselves, not how many are still missing.
	Needs Counts `json:"needs"`
}

// Judge applies the rule to the counts of a cell.
func Judge(cell Cell, counts Counts) Standing {
	return Standing{
		Cell:   cell,
		Counts: counts,
		Quorum: counts.Listed >= QuorumListed && counts.Fingerprints >= QuorumFingerprints,
		Needs:  Counts{QuorumListed, QuorumFingerprints},
	}
}

// A Tally counts certificates in memory. Its zero value is empty. It is not
// safe for concurrent use.
type Tally struct {
	ids    map[string]bool
	keys   map[signer]bool
	counts map[Cell]Counts
}

type signer struct {
	cell        Cell
	fingerprint string
}

// Add counts a verified certificate, given its id and the fingerprint of its
// key. If the id has been counted, under any key, it does nothing and returns false.
func (t *Tally) Add(id string, cell Cell, fingerprint string) bool {
	if t.ids == nil {
		*t = Tally{map[string]bool{}, map[signer]bool{}, map[Cell]Counts{}}
	}
	if t.ids[id] {
		return false
	}
	counts := t.counts[cell]
	key := signer{cell, fingerprint}
	counts.Listed++
	if !t.keys[key] {
		counts.Fingerprints++
	}
	t.ids[id], t.keys[key] = true, true
	t.counts[cell] = counts
	return true
}

// Standings returns every cell that has a certificate, in order.
func (t *Tally) Standings() []Standing {
	standings := make([]Standing, 0, len(t.counts))
	for cell, counts := range t.counts {
		standings = append(standings, Judge(cell, counts))
	}
	slices.SortFunc(standings, func(a, b Standing) int { return a.Compare(b.Cell) })
	return standings
}
