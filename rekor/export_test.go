package rekor

// CheckLogged runs the checks that do not depend on an entry's kind.
func CheckLogged(entry []byte, trusted []Log) (*Record, error) {
	e, err := parseEntry(entry)
	if err != nil {
		return nil, err
	}
	return e.checkLogged(trusted)
}
