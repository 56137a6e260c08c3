package prooftest

import (
	"bytes"
	"encoding/json"
	"maps"
	"strings"
)

// A Doc is a JSON object that a test can edit. It has no fixed shape, since
// tests give it wrong ones. Paths are member names joined with dots.
type Doc map[string]any

// ParseDoc reads an object, keeping the spelling of its numbers.
func ParseDoc(text []byte) Doc {
	dec := json.NewDecoder(bytes.NewReader(text))
	dec.UseNumber()
	var doc Doc
	return Must(&doc, dec.Decode(&doc)).clone()
}

// JSON returns the document's text.
func (d Doc) JSON() []byte { return Must(json.Marshal(d)) }

// Get returns the value at a path, or nil.
func (d Doc) Get(path string) any {
	name, rest, nested := strings.Cut(path, ".")
	if !nested {
		return d[name]
	}
	inner, _ := d[name].(Doc)
	return inner.Get(rest)
}

// With returns a copy that has value at a path.
func (d Doc) With(path string, value any) Doc {
	changed := Doc{}
	maps.Copy(changed, d)
	name, rest, nested := strings.Cut(path, ".")
	if nested {
		inner, _ := d[name].(Doc)
		value = inner.With(rest, value)
	}
	changed[name] = value
	return changed
}

// Without returns a copy that lacks the members at the paths.
func (d Doc) Without(paths ...string) Doc {
	changed := maps.Clone(d)
	for _, path := range paths {
		name, rest, nested := strings.Cut(path, ".")
		if !nested {
			delete(changed, name)
		} else if inner, ok := changed[name].(Doc); ok {
			changed[name] = inner.Without(rest)
		}
	}
	return changed
}

// Merged returns a copy that has the top-level members of other too.
func (d Doc) Merged(other Doc) Doc {
	changed := maps.Clone(d)
	maps.Copy(changed, other)
	return changed
}

// clone copies the document, and makes each object in it a Doc.
func (d Doc) clone() Doc {
	copied := make(Doc, len(d))
	for name, value := range d {
		if inner, ok := value.(map[string]any); ok {
			value = Doc(inner).clone()
		}
		copied[name] = value
	}
	return copied
}
