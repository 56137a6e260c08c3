package main

import (
	"fmt"
	"io"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/proofkit/proofkit/internal/cli"
	"github.com/proofkit/proofkit/internal/safetext"
)

// barInterval is how often progress is drawn. Work that takes less shows none.
const barInterval = 250 * time.Millisecond

// A progress writes messages to standard error and, if that is a terminal, a bar below them.
type progress struct {
	stderr   io.Writer
	terminal bool
	unit     string
	bar      *progressbar.ProgressBar
	drawn    time.Time
}

func newProgress(stderr io.Writer, unit string) *progress {
	return &progress{stderr: stderr, terminal: cli.IsTerminal(stderr), unit: unit, drawn: time.Now()}
}

// set takes a total of -1 if that is not known.
func (p *progress) set(done, total int64) {
	if !p.terminal || time.Since(p.drawn) < barInterval {
		return
	}
	if p.bar == nil {
		p.bar = progressbar.NewOptions64(total,
			progressbar.OptionSetWriter(p.stderr),
			progressbar.OptionSetDescription("exporting"),
			progressbar.OptionShowCount(),
			progressbar.OptionShowIts(),
			progressbar.OptionSetItsString(p.unit),
			progressbar.OptionSetSpinnerChangeInterval(0))
	}
	_ = p.bar.Set64(done) // progress that cannot be shown is no loss
	p.drawn = time.Now()
}

// say writes one line, whatever its arguments hold.
func (p *progress) say(format string, args ...any) {
	p.hide()
	fmt.Fprintln(p.stderr, "proofkitd:", safetext.Escape(fmt.Sprintf(format, args...)))
}

func (p *progress) hide() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}
