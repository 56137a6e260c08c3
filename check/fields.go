package check

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// A Field is a named JSON value from a document.
type Field struct {
	Name  string
	Value json.RawMessage
}

// Fields is a list of fields with distinct names. Its JSON form is an object.
type Fields []Field

// Get returns the JSON value of the named field, or nil if there is none.
func (fs Fields) Get(name string) json.RawMessage {
	for _, f := range fs {
		if f.Name == name {
			return f.Value
		}
	}
	return nil
}

// Text returns the named field if it is there and is a string of valid Unicode.
func (fs Fields) Text(name string) (text string, ok bool) {
	unquoted, err := jsontext.AppendUnquote(nil, fs.Get(name))
	if err != nil {
		return "", false
	}
	return string(unquoted), true
}

// MarshalJSON writes the fields as one object.
func (fs Fields) MarshalJSON() ([]byte, error) {
	size := len("{}")
	for _, f := range fs {
		size += len(`"":,`) + len(f.Name) + len(f.Value)
	}
	out := append(make([]byte, 0, size), '{')
	for i, f := range fs {
		if i > 0 {
			out = append(out, ',')
		}
		var err error
		if out, err = jsontext.AppendQuote(out, f.Name); err != nil {
			return nil, err
		}
		out = append(append(out, ':'), f.Value...)
		if len(f.Value) == 0 {
			out = append(out, "null"...)
		}
	}
	return append(out, '}'), nil
}

// UnmarshalJSON reads the members of an object, and orders them by name.
func (fs *Fields) UnmarshalJSON(data []byte) error {
	var members map[string]json.RawMessage
	if err := json.Unmarshal(data, &members); err != nil {
		return err
	}
	*fs = nil
	for _, name := range slices.Sorted(maps.Keys(members)) {
		*fs = append(*fs, Field{name, members[name]})
	}
	return nil
}
