package jsonio

// Raw is a JSON value that is kept as it was written. A null is an absent one.
type Raw []byte

// UnmarshalJSON keeps a copy of text.
func (r *Raw) UnmarshalJSON(text []byte) error {
	*r = nil
	if string(text) != "null" {
		*r = append(*r, text...)
	}
	return nil
}

// MarshalJSON returns the value as it was written.
func (r Raw) MarshalJSON() ([]byte, error) {
	if r == nil {
		return []byte("null"), nil
	}
	return r, nil
}

// IsObject reports whether the value is an object.
func (r Raw) IsObject() bool { return len(r) > 0 && r[0] == '{' }
