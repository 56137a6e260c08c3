package resave

import (
	"bytes"
	"fmt"
	"iter"
	"math/bits"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/commit/digest"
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
	// exactDigits is how many decimal digits a 64-bit float always holds.
	exactDigits = 15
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
	s := search{form: form, want: want, numbers: wholeNumbers(form)}
	if len(s.numbers) == 0 {
		return ""
	}
	// First all integers, all floats, or both; then by member name; then one by one.
	for _, grouping := range []func(wholeNumber) group{
		func(n wholeNumber) group { return group{float: n.float} },
		func(n wholeNumber) group { return group{float: n.float, name: n.name} },
		func(n wholeNumber) group { return group{start: n.start} },
	} {
		if changed := s.tryGroups(grouping); changed != nil {
			return s.describe(changed)
		}
	}
	return ""
}

// A wholeNumber is a number that can be written as an integer or as a float.
type wholeNumber struct {
	start, end int    // its position in the canonical form
	float      bool   // whether it is written as a float there
	other      []byte // its other spelling, in canonical form
	name       int    // identifies the name of the nearest member that contains it
}

// A group identifies numbers that are respelled together.
type group struct {
	float bool
	name  int
	start int
}

// wholeNumbers lists the whole numbers of a canonical form, in order. It
// returns nil if there are more than maxNumbers.
func wholeNumbers(form []byte) []wholeNumber {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(form),
		jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	var numbers []wholeNumber
	nameIDs := map[string]int{}
	var names [canon.MaxDepth + 1]int // the id of the current member name at each depth
	for len(numbers) <= maxNumbers {
		token, err := decoder.ReadToken()
		if err != nil { // the end, since the form is valid
			return numbers
		}
		depth := decoder.StackDepth()
		container, tokens := decoder.StackIndex(depth)
		switch kind := token.Kind(); {
		case kind == '[':
			names[depth] = names[depth-1]
		case container == '{' && tokens%2 == 1 && kind == '"':
			names[depth] = intern(nameIDs, token.String())
		case kind == '0':
			literal, end := token.String(), int(decoder.InputOffset())
			if other, float := respell(literal); other != nil {
				numbers = append(numbers, wholeNumber{end - len(literal), end, float, other, names[depth]})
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

// respell returns the other spelling of a canonical number, or nil if it has
// none with the same value. It also reports whether literal is a float.
func respell(literal string) (other []byte, float bool) {
	if integer, ok := strings.CutSuffix(literal, ".0"); ok {
		return canonical(integer), true
	}
	if strings.Contains(literal, "e+") { // 1e+16 and above, which are all whole
		f, _ := strconv.ParseFloat(literal, 64)
		return strconv.AppendFloat(nil, f, 'f', -1, 64), true
	}
	if strings.ContainsAny(literal, ".e") {
		return nil, true
	}
	if len(literal) <= exactDigits {
		return []byte(literal + ".0"), false
	}
	// An integer that a float cannot hold was not written from one.
	if _, lossy, err := canon.SumAndLoss([]byte(literal + ".0")); lossy || err != nil {
		return nil, false
	}
	return canonical(literal + ".0"), false
}

func canonical(number string) []byte {
	form, _ := canon.Append(nil, []byte(number))
	return form
}

// A search looks for the spelling of a canonical form that has the hash want.
type search struct {
	form    []byte
	want    digest.Hash
	numbers []wholeNumber
}

// tryGroups respells combinations of groups until its budget is spent, and
// returns the numbers of the combination that gives the hash, if any.
func (s *search) tryGroups(groupOf func(wholeNumber) group) []wholeNumber {
	indexOf := map[group]int{}
	indexes := make([]int, len(s.numbers))
	for i, n := range s.numbers {
		indexes[i] = intern(indexOf, groupOf(n))
	}
	var candidate []byte
	var changed []wholeNumber
	budget := maxHashed
	for chosen := range combinations(len(indexOf)) {
		candidate, changed = candidate[:0], changed[:0]
		copied := 0
		for i, n := range s.numbers {
			if chosen(indexes[i]) {
				candidate = append(append(candidate, s.form[copied:n.start]...), n.other...)
				copied = n.end
				changed = append(changed, n)
			}
		}
		candidate = append(candidate, s.form[copied:]...)
		if digest.Sum(candidate) == s.want {
			return changed
		}
		budget -= len(candidate) + costPerNumber*len(s.numbers)
		if budget < 0 {
			break
		}
	}
	return nil
}

// combinations yields sets of the numbers below n, each as a membership test:
// first each number alone, and then every other nonempty set. If n is too large
// for that, it goes on with only the sets that lack one number.
func combinations(n int) iter.Seq[func(int) bool] {
	return func(yield func(func(int) bool) bool) {
		for only := range n {
			if !yield(func(i int) bool { return i == only }) {
				return
			}
		}
		if n > maxGroups {
			for except := range n {
				if !yield(func(i int) bool { return i != except }) {
					return
				}
			}
			return
		}
		for set := uint(1)<<n - 1; set > 0; set-- {
			if bits.OnesCount(set) > 1 && !yield(func(i int) bool { return set>>i&1 == 1 }) {
				return
			}
		}
	}
}

// describe names the first number that was rewritten, and counts the others.
func (s *search) describe(changed []wholeNumber) string {
	first := changed[0]
	example := fmt.Sprintf("%.30s was rewritten as %.30s", first.other, s.form[first.start:first.end])
	if len(changed) == 1 {
		return "the number " + example
	}
	return fmt.Sprintf("%d whole numbers changed their spelling (%s)", len(changed), example)
}
