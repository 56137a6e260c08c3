package certificate

import (
	"bytes"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proofkit/proofkit/internal/jsonio"
)

// A member states what decoding into a Go type cannot tell: that a value is
// there, and is not null. The member of an array stands for each element too.
type member struct {
	name     string
	optional bool
	// exact refuses a lone surrogate, which decoding would replace. Names that
	// differ must not end up in one cell.
	exact   bool
	members []member
}

func required(names ...string) []member {
	members := make([]member, len(names))
	for i, name := range names {
		members[i].name = name
	}
	return members
}

var fileShape = member{members: append(required("body_digest", "signature"),
	member{name: "receipt", members: required("body_digest", "issued_at", "public_key")},
	member{name: "body", members: append(required("run_id", "harness", "model", "valid"),
		member{name: "window", exact: true},
		member{name: "arms", exact: true},
		member{name: "invalid_reasons", optional: true},
		member{name: "arm_deltas", members: required("arm", "baseline", "metric", "n", "delta", "low", "high")},
		member{name: "positive_control", members: required("name", "detected", "score")},
		member{name: "date_probe", optional: true, members: required("trials", "recovered")},
		member{name: "audit_findings", optional: true, members: required("rule", "quote", "step")},
		member{name: "files", members: []member{
			{name: "served_rows", members: required("sha256", "bytes")},
			{name: "transcript", members: required("sha256", "bytes")},
		}},
	)},
)}

// checkShape holds a file, whose syntax and types are right, against fileShape.
func checkShape(text []byte) error {
	dec := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	return fileShape.check(dec)
}

func (m *member) check(dec *jsontext.Decoder) error {
	switch dec.PeekKind() {
	case '{':
		return m.checkObject(dec)
	case '[':
		return each(dec, func() error { return m.check(dec) })
	}
	value, err := dec.ReadValue()
	switch {
	case err != nil:
		return err
	case value.Kind() == 'n':
		return jsonio.Invalid(pathOf(dec.StackPointer()), "is null")
	case m.exact && !value.IsValid():
		return jsonio.Invalid(pathOf(dec.StackPointer()), "holds half of a surrogate pair")
	}
	return nil
}

func (m *member) checkObject(dec *jsontext.Decoder) error {
	var seen uint64
	err := each(dec, func() error {
		token, err := dec.ReadToken()
		if err != nil {
			return err
		}
		name := token.String()
		i := slices.IndexFunc(m.members, func(inner member) bool { return inner.name == name })
		if i < 0 || m.members[i].optional && dec.PeekKind() == 'n' {
			return dec.SkipValue()
		}
		seen |= 1 << i
		return m.members[i].check(dec)
	})
	if err != nil {
		return err
	}
	for i, inner := range m.members {
		if seen&(1<<i) == 0 && !inner.optional {
			return jsonio.Invalid(pathOf(dec.StackPointer().AppendToken(inner.name)), "is missing")
		}
	}
	return nil
}

// each reads an object or array, and calls next at each of its members or elements.
func each(dec *jsontext.Decoder, next func() error) error {
	_, err := dec.ReadToken()
	for err == nil && dec.PeekKind() != '}' && dec.PeekKind() != ']' {
		err = next()
	}
	if err == nil {
		_, err = dec.ReadToken()
	}
	return err
}

func pathOf(p jsontext.Pointer) string { return strings.Join(slices.Collect(p.Tokens()), ".") }
