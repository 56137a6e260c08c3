package cli

import (
	"io"
	"os"

	"github.com/fatih/color"
	"golang.org/x/term"

	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/report"
)

// IsTerminal reports whether w is a terminal.
func IsTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// WriteJSON writes a value, such as a report, as one line.
func WriteJSON[T any](w io.Writer, value T) error {
	line, err := jsonio.Marshal(value)
	if err == nil {
		_, err = w.Write(append(line, '\n'))
	}
	return err
}

// WriteText writes a report for people. It is in colour if standard output is a terminal and NO_COLOR is not set.
func WriteText(w io.Writer, doc report.Document) error {
	return report.WriteText(w, doc, !color.NoColor)
}
