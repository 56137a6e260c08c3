package main

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/proofkit/proofkit/internal/safetext"
)

// maxShown keeps one long value from widening every line of a table.
const maxShown = 400

// A table is text whose tabs are aligned as columns.
type table struct{ strings.Builder }

// line writes a line. Its string arguments are escaped, so they cannot forge a line or a column.
func (t *table) line(format string, args ...any) {
	for i, arg := range args {
		if text, ok := arg.(string); ok {
			args[i] = safetext.Escape(safetext.Clip(text, maxShown))
		}
	}
	fmt.Fprintf(t, format+"\n", args...)
}

func (t *table) print(w io.Writer) error {
	var aligned strings.Builder
	columns := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	_, _ = io.WriteString(columns, t.String()) // a strings.Builder never fails
	_ = columns.Flush()
	_, err := io.WriteString(w, aligned.String())
	return err
}
