package jsonio

import (
	"bytes"
	"errors"
	"iter"
	"reflect"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A Reader reads an object inside an UnmarshalJSONFrom method, usually with
// [Reader.Object]. It is for documents that must tell a missing member from a
// zero one, and for proofs, where struct tags would cost half as much as the signature.
//
// After an error its methods do nothing. Return Err, and [Unmarshal] explains it.
type Reader struct {
	Dec *jsontext.Decoder
	Err error
	// OnFault, if not nil, gets each value that is missing or wrong in place of Err, and reading goes on.
	OnFault func(*json.SemanticError)
}

func (r *Reader) fault(err *json.SemanticError) {
	if r.OnFault != nil {
		r.OnFault(err)
		return
	}
	r.Err = err
}

// Members yields each name of the next value, which must be an object or null.
// A name is valid until its value is read. A value that is not read is skipped.
func (r *Reader) Members() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for open := r.enter('{'); open && r.more('}'); {
			name := unquote(r.value())
			valueStart := r.Dec.InputOffset()
			if r.Err != nil || !yield(name) {
				return
			}
			if r.Dec.InputOffset() == valueStart {
				r.value() // quicker than SkipValue, which goes token by token
			}
		}
	}
}

// Null reports whether the next value is null, which usually counts as absent.
func (r *Reader) Null() bool { return r.Dec.PeekKind() == 'n' }

// Is reports whether the next value is of a kind, with 't' for either boolean.
// Another kind, except null, is an error.
func (r *Reader) Is(want jsontext.Kind) bool {
	kind := r.Dec.PeekKind()
	if kind == want || kind == 'f' && want == 't' {
		return r.Err == nil
	}
	r.value()
	if r.Err == nil && kind != 'n' {
		r.fault(&json.SemanticError{JSONPointer: r.Dec.StackPointer(), JSONKind: kind, GoType: goTypes[want]})
	}
	return false
}

var goTypes = [...]reflect.Type{
	'{': reflect.TypeFor[struct{}](), '[': reflect.TypeFor[[]struct{}](),
	'"': reflect.TypeFor[string](), '0': reflect.TypeFor[int64](), 't': reflect.TypeFor[bool](),
}

// String reads a string.
func (r *Reader) String() string {
	if !r.Is('"') {
		return ""
	}
	return string(unquote(r.value()))
}

// Raw reads any value as it is written, or returns nil for null. It is valid until the next read.
func (r *Reader) Raw() Raw {
	if r.Null() {
		return nil
	}
	return Raw(r.value())
}

// Into has v read the next value, null too.
func (r *Reader) Into(v json.UnmarshalerFrom) {
	if r.Err != nil {
		return
	}
	r.Err = v.UnmarshalJSONFrom(r.Dec)
	switch r.Err.(type) { //nolint:errorlint // only an error that is itself of these types has a position
	case nil, *json.SemanticError, *jsontext.SyntacticError:
	default:
		r.Err = &json.SemanticError{JSONPointer: r.Dec.StackPointer(), Err: r.Err}
	}
}

// Lacks records that the object just read lacks a member.
func (r *Reader) Lacks(name string) {
	if r.Err == nil {
		r.fault(&json.SemanticError{JSONPointer: r.Dec.StackPointer().AppendToken(name), Err: errors.New("is missing")})
	}
}

func (r *Reader) enter(kind jsontext.Kind) bool {
	if !r.Is(kind) {
		return false
	}
	_, r.Err = r.Dec.ReadToken()
	return r.Err == nil
}

// more reports whether an element follows, and reads the end if none does.
func (r *Reader) more(end jsontext.Kind) bool {
	if r.Err == nil && r.Dec.PeekKind() == end {
		_, r.Err = r.Dec.ReadToken()
		return false
	}
	return r.Err == nil
}

func (r *Reader) value() (value jsontext.Value) {
	if r.Err == nil {
		value, r.Err = r.Dec.ReadValue()
	}
	return value
}

// unquote returns the text of a valid string, in place if it has no escapes.
func unquote(quoted []byte) []byte {
	if len(quoted) >= 2 && bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, quoted) // a lone surrogate becomes U+FFFD
	return text
}
