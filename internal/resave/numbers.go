package resave

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/jsonio"
)

// The search is bounded by the work it does, not by a clock, so that the same
// input always gets the same answer.
const (
	maxNumbersText = 1 << 20 // bytes in the largest text that is searched
	maxNumbers     = 50_000  // whole numbers in that text
	maxHashed      = 8 << 20 // bytes that each of the three searches may hash
	maxGroups      = 12      // groups of numbers whose every combination is tried

	// costPerNumber counts the work of splicing in one number as so many bytes.
	costPerNumber = 8
)

// Numbers explains why the canonical form of a JSON text does not have the hash
// want, if the only cause is that a tool rewrote whole numbers: jq 1.6, Postman
// and JSON.stringify save 10.0 as 10, and others save 10 as 10.0. It returns a
// cause such as "the number 10.0 was rewritten as 10", or "" if it finds none.
//
// It tries a bounded set of spellings, so "" does not rule that cause out. The
// text must be UTF-8 without a byte order mark.
func Numbers(text []byte, want digest.Hash) (cause string) {
	if len(text) > maxNumbersText {
		return ""
	}
	form, err := canon.Append(nil, text)
	if err != nil || digest.Sum(form) == want {
		return ""
	}
	numbers := wholeNumbers(form)
	for grouping := range numGroupings {
		if changed := search(form, want, numbers, grouping); changed != nil {
			return describe(form, changed)
		}
	}
	return ""
}

// The ways in which numbers are grouped to be respelled together, in the order in which they are tried.
const (
	byType = iota // integers and floats
	byName        // those of one type under one member name
	alone
	numGroupings
)

// A wholeNumber is a number that can be written as an integer or as a float.
type wholeNumber struct {
	start, end int               // its position in the canonical form
	other      []byte            // its other spelling, in canonical form
	group      [numGroupings]int // the index of its group in each grouping
}

// wholeNumbers lists the whole numbers of a canonical form, in order. It
// returns nil if there are more than maxNumbers.
func wholeNumbers(form []byte) (numbers []wholeNumber) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(form), jsonio.Lenient)
	nameIDs, types, typedNames := map[string]int{}, map[bool]int{}, map[[2]int]int{}
	var names [canon.MaxDepth + 1]int // the id of the nearest member name at each depth
	for len(numbers) <= maxNumbers {
		token, err := decoder.ReadToken()
		if err != nil { // the end, since the form is valid
			return numbers
		}
		depth, end := decoder.StackDepth(), int(decoder.InputOffset())
		switch kind := token.Kind(); {
		case kind == '[':
			names[depth] = names[depth-1]
		case kind == '"' && bytes.HasPrefix(form[end:], []byte(":")):
			names[depth] = intern(nameIDs, token.String())
		case kind == '0':
			literal := token.String()
			if other, isFloat := respell(literal); other != nil {
				typ := intern(types, isFloat)
				group := [...]int{byType: typ, byName: intern(typedNames, [2]int{typ, names[depth]}), alone: len(numbers)}
				numbers = append(numbers, wholeNumber{end - len(literal), end, other, group})
			}
		}
	}
	return nil
}

// intern returns the id of key. New keys get the ids 0, 1, 2 and so on.
func intern[K comparable](ids map[K]int, key K) int {
	if _, ok := ids[key]; !ok {
		ids[key] = len(ids)
	}
	return ids[key]
}

// respell returns the other spelling of a canonical number, or nil if it has none with the same value.
func respell(literal string) (other []byte, isFloat bool) {
	value, _ := strconv.ParseFloat(literal, 64) // an integer that overflows differs from digits too
	digits := strconv.FormatFloat(value, 'f', -1, 64)
	isFloat = strings.ContainsAny(literal, ".e")
	if isFloat && !strings.Contains(digits, ".") {
		other, _ = canon.Append(nil, []byte(digits))
	} else if !isFloat && digits == literal { // an integer that a float cannot hold was not written from one
		other, _ = canon.Append(nil, []byte(digits+".0"))
	}
	return other, isFloat
}

// search respells sets of groups until its budget is spent, and returns the numbers of the set that gives the hash.
func search(form []byte, want digest.Hash, numbers []wholeNumber, grouping int) (changed []wholeNumber) {
	groups := 0
	for _, n := range numbers {
		groups = max(groups, n.group[grouping]+1)
	}
	var candidate []byte
	for attempt, budget := 0, maxHashed; attempt < 2*groups+1<<min(groups, maxGroups) && budget >= 0; attempt++ {
		candidate, changed = candidate[:0], changed[:0]
		copied := 0
		for _, n := range numbers {
			if isChosen(n.group[grouping], groups, attempt) {
				candidate = append(append(candidate, form[copied:n.start]...), n.other...)
				copied = n.end
				changed = append(changed, n)
			}
		}
		candidate = append(candidate, form[copied:]...)
		if digest.Sum(candidate) == want {
			return changed
		}
		budget -= len(candidate) + costPerNumber*len(numbers)
	}
	return nil
}

// isChosen reports whether an attempt respells a group. The attempts take each
// group alone, then all but each, and then every set, with a bit for each group left out.
func isChosen(group, groups, attempt int) bool {
	switch {
	case attempt < groups:
		return group == attempt
	case attempt < 2*groups:
		return group != attempt-groups
	}
	return (attempt-2*groups)>>group&1 == 0
}

// describe names the first number that was rewritten, and counts the others.
func describe(form []byte, changed []wholeNumber) string {
	example := fmt.Sprintf("%.30s was rewritten as %.30s", changed[0].other, form[changed[0].start:changed[0].end])
	if len(changed) == 1 {
		return "the number " + example
	}
	return fmt.Sprintf("%d whole numbers changed their spelling (%s)", len(changed), example)
}
