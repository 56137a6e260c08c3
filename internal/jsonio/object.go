package jsonio

import (
	"bytes"
	"encoding"
	"errors"
	"reflect"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A Member tells [Reader.Object] where to store the value of a name.
type Member struct {
	name     string
	into     any
	optional bool
	kind     jsontext.Kind // 0 for whatever into accepts
}

// Required returns a member that must be present and not null. See [Reader.Value] for into.
func Required(name string, into any) Member { return Member{name: name, into: into} }

// Optional returns a member that may be missing or null.
func Optional(name string, into any) Member { return Member{name: name, into: into, optional: true} }

// OptionalOf is [Optional] for a value that must be of one kind, as in [Reader.Is].
func OptionalOf(kind jsontext.Kind, name string, into any) Member {
	return Member{name, into, true, kind}
}

// Object is [Reader.Object] as the whole of an UnmarshalJSONFrom method. It skips unknown members.
func Object(dec *jsontext.Decoder, members ...Member) error {
	r := Reader{Dec: dec}
	r.Object(nil, members...)
	return r.Err
}

// Object reads an object of at most 64 known members. Unlike struct tags, it
// tells a missing or null member from a zero one. It calls unknown, unless that
// is nil, with each other name, and skips the value if unknown does not read it.
func (r *Reader) Object(unknown func(name string), members ...Member) {
	var seen uint64
	for name := range r.Members() {
		i := indexOf(members, name)
		switch {
		case i < 0 && unknown != nil:
			unknown(string(name))
		case i < 0, members[i].optional && r.Null(): // skipped
		case (members[i].optional || r.present()) && (members[i].kind == 0 || r.Is(members[i].kind)):
			seen |= 1 << i
			r.store(members[i].into)
		}
	}
	for i := range members {
		if !members[i].optional && seen&(1<<i) == 0 {
			r.Lacks(members[i].name)
		}
	}
}

// indexOf returns the index of the member with a name, or -1. This runs for every
// member of every proof, so it copies none, and rules most out without a call.
func indexOf(members []Member, name []byte) int {
	for i := range members {
		if known := members[i].name; len(known) == len(name) && known[0] == name[0] && known == string(name) {
			return i
		}
	}
	return -1
}

// List returns a function for [Reader.Value] that reads an array into list, and each element with read.
func List[T any](r *Reader, list *[]T, read func(*T)) func() {
	return func() {
		*list = make([]T, 0, 8)
		for open := r.enter('['); open && r.more(']'); {
			*list = append(*list, *new(T))
			if r.present() {
				read(&(*list)[len(*list)-1])
			}
		}
	}
}

// Value reads a value that must not be null. Into is one of these:
//
//   - a *string, *bool, *float64 or *[Raw]
//   - an *int64, which is read with [ParseWhole], or an **int64, which takes digits alone
//   - a [json.UnmarshalerFrom] or an [encoding.TextUnmarshaler]
//   - the address of a pointer that is one of those two, which is set to a new value
//   - a func() that reads the value itself
func (r *Reader) Value(into any) {
	if r.present() {
		r.store(into)
	}
}

// Placed is [Reader.Value] for a member's value, and returns where that starts and ends
// in the text. The decoder must hold the whole text, as it does under [Unmarshal].
func (r *Reader) Placed(into any) (start, end int64) {
	unread := r.Dec.UnreadBuffer()
	start = r.Dec.InputOffset() + int64(len(unread)-len(bytes.TrimLeft(unread, ": \t\r\n")))
	r.Value(into)
	return start, r.Dec.InputOffset()
}

// store is [Reader.Value] for a value that is known not to be null.
func (r *Reader) store(into any) {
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
	case **int64:
		if r.Is('0') {
			*into = new(int64)
			r.Fail(parseDigits(r.value(), *into))
		}
	case *Raw:
		*into = bytes.Clone(r.Raw())
	case json.UnmarshalerFrom:
		r.Into(into)
	case encoding.TextUnmarshaler:
		if r.Is('"') {
			r.Fail(into.UnmarshalText(unquote(r.value())))
		}
	default:
		pointer := reflect.ValueOf(into).Elem()
		pointer.Set(reflect.New(pointer.Type().Elem()))
		r.store(pointer.Interface())
	}
}

// present reports whether the next value can be read. A null is an error.
func (r *Reader) present() bool {
	if r.Null() {
		r.value()
		r.Fail(errors.New("is null"))
		return false
	}
	return r.Err == nil
}

// Fail records err, unless it is nil, as an error in the value just read. The first error is kept.
func (r *Reader) Fail(err error) {
	if r.Err == nil && err != nil {
		r.fault(&json.SemanticError{JSONPointer: r.Dec.StackPointer(), Err: err})
	}
}

func parseDigits(text []byte, n *int64) (err error) {
	if *n, err = strconv.ParseInt(string(text), 10, 64); err != nil {
		return errors.New("is not a whole number of 64 bits")
	}
	return nil
}

// ParseWhole parses a whole number. It accepts 62.0 for 62, since data frames write counts that way.
func ParseWhole(text []byte, n *int64) error {
	whole, fraction, _ := bytes.Cut(text, []byte("."))
	if parseDigits(whole, n) != nil || len(bytes.Trim(fraction, "0")) > 0 {
		return errors.New("is not a whole number of 64 bits, in plain digits")
	}
	return nil
}
