package report

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// describedMembers returns the members of an object in a certificate's body that have a place
// of their own in the report. The object's path has no indexes, and is empty for the body itself.
func describedMembers(path string) []string {
	switch path {
	case "":
		return strings.Fields("run_id harness model window arms valid invalid_reasons " +
			"arm_deltas positive_control date_probe audit_findings files")
	case "arm_deltas.":
		return []string{"arm", "baseline", "metric", "n", "delta", "low", "high"}
	case "positive_control.":
		return []string{"name", "detected", "score"}
	case "date_probe.":
		return []string{"trials", "recovered"}
	case "audit_findings.":
		return []string{"rule", "quote", "step"}
	case "files.":
		return []string{"served_rows", "transcript"}
	case "files.served_rows.", "files.transcript.":
		return []string{"sha256", "bytes"}
	}
	return nil
}

// otherMembers returns a row for every other member of a certificate's body, at any depth.
// Their names are in quotes, so that none can imitate a member that is described.
func otherMembers(body []byte) []row {
	w := memberWalk{dec: jsontext.NewDecoder(bytes.NewReader(body), jsontext.AllowInvalidUTF8(true))}
	w.value("", "")
	return w.rows
}

// A memberWalk reads a body that has been parsed before, and so meets no error.
type memberWalk struct {
	dec  *jsontext.Decoder
	rows []row
}

// value reads the value at a path, which place spells with its indexes.
func (w *memberWalk) value(path, place string) {
	described := describedMembers(path)
	kind := w.dec.PeekKind()
	if described == nil || kind != '{' && kind != '[' {
		_ = w.dec.SkipValue()
		return
	}
	_, _ = w.dec.ReadToken()
	for i := 0; w.more(); i++ {
		if kind == '[' {
			w.value(path, fmt.Sprintf("%s[%d].", strings.TrimSuffix(place, "."), i))
			continue
		}
		token, _ := w.dec.ReadToken()
		name := token.String()
		if slices.Contains(described, name) {
			w.value(path+name+".", place+name+".")
			continue
		}
		value, _ := w.dec.ReadValue()
		w.rows = append(w.rows, row{member: place + strconv.Quote(name), value: string(value)})
	}
	_, _ = w.dec.ReadToken()
}

func (w *memberWalk) more() bool {
	kind := w.dec.PeekKind()
	return kind != '}' && kind != ']' && kind != 0
}
