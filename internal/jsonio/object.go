package jsonio

import (
	"bytes"
	"encoding"
	"errors"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
)

// A Member tells [Reader.Object] where to store the value of a name.
type Member struct {
	name     string
	into     any
	optional bool
}

// Required returns a member that must be present and not null. See [Reader.Value] for into.
func Required(name string, into any) Member { return Member{name, into, false} }

// Optional returns a member that may be missing or null.
func Optional(name string, into any) Member { return Member{name, into, true} }

// Object reads an object of at most 64 known members. Unlike struct tags, it
// tells a missing or null member from a zero one. It calls unknown, unless that
// is nil, with each other name, and skips the value if unknown does not read it.
func (r *Reader) Object(unknown func(name string), members ...Member) {
	var seen uint64
	for name := range r.Members() {
		i := slices.IndexFunc(members, func(m Member) bool { return m.name == string(name) })
		if i >= 0 && (!members[i].optional || !r.Null()) {
			seen |= 1 << i
			r.Value(members[i].into)
		} else if i < 0 && unknown != nil {
			unknown(string(name))
		}
	}
	for i, m := range members {
		if seen&(1<<i) == 0 && !m.optional {
			r.Lacks(m.name)
		}
	}
}

// List returns a function for [Reader.Value] that reads an array into list, and each element with read.
func List[T any](r *Reader, list *[]T, read func(*T)) func() {
	return func() {
		*list = []T{}
		for open := r.enter('['); open && r.more(']'); {
			*list = append(*list, *new(T))
			r.Value(func() { read(&(*list)[len(*list)-1]) })
		}
	}
}

// Value reads a value that must not be null. Into is a *string, *bool, *int64,
// *float64 or [encoding.TextUnmarshaler], or a func() that reads the value itself.
func (r *Reader) Value(into any) {
	if r.Null() {
		r.value()
		r.Fail(errors.New("is null"))
		return
	}
	switch into := into.(type) {
	case func():
		into()
	case *string:
		*into = r.String()
	case *bool:
		*into = r.Is('t') && r.value().Kind() == 't'
	case *int64:
		r.Fail(ParseWhole(r.value(), into))
	case *float64:
		var err error
		if *into, err = strconv.ParseFloat(string(r.value()), 64); err != nil {
			r.Fail(errors.New("is not a number that fits a 64-bit float"))
		}
	default:
		r.Text(into.(encoding.TextUnmarshaler))
	}
}

// Fail records err, unless it is nil, as a fault in the value just read. The first fault is kept.
func (r *Reader) Fail(err error) {
	if r.Err == nil && err != nil {
		r.Err = &json.SemanticError{JSONPointer: r.Dec.StackPointer(), Err: err}
	}
}

// ParseWhole parses a whole number. It accepts 62.0 for 62, since data frames write counts that way.
func ParseWhole(text []byte, n *int64) (err error) {
	whole, fraction, _ := bytes.Cut(text, []byte("."))
	*n, err = strconv.ParseInt(string(whole), 10, 64)
	if err != nil || len(bytes.Trim(fraction, "0")) > 0 {
		return errors.New("is not a whole number of 64 bits, in plain digits")
	}
	return nil
}
