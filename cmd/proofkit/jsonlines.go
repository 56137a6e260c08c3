package main

import (
	"bytes"
	"io"
	"slices"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/cli"
	"github.com/proofkit/proofkit/internal/jsonio"
)

// jsonLines writes exactly what [cli.WriteJSON] does. The proofs of a batch have equal
// checks, which are half of each line, so it encodes those only when they change.
type jsonLines struct {
	checks  []check.Result
	encoded []byte // of checks
	line    []byte
}

func (l *jsonLines) write(w io.Writer, r *check.Report) error {
	if r.Kind != check.KindProof || len(r.Checks) == 0 {
		return cli.WriteJSON(w, r)
	}
	if !slices.Equal(r.Checks, l.checks) {
		encoded, err := jsonio.Marshal(r.Checks)
		if err != nil {
			return err
		}
		l.checks, l.encoded = r.Checks, encoded
	}
	rest := *r
	rest.Checks = nil
	text, err := jsonio.Marshal(&rest)
	if err != nil {
		return err
	}
	// No object comes before this member, and in a string its quotes would be escaped.
	at := bytes.Index(text, []byte(`,"proven":`))
	l.line = append(append(l.line[:0], text[:at]...), `,"checks":`...)
	l.line = append(append(append(l.line, l.encoded...), text[at:]...), '\n')
	_, err = w.Write(l.line)
	return err
}
