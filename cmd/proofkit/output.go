package main

import (
	"bufio"
	"io"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/proofkit/proofkit/internal/cli"
)

const (
	// flushDelay is how long output may wait for more. A wrapper that sends one
	// document and waits for its report is kept no longer than this.
	flushDelay = time.Millisecond
	// barInterval is how often the progress bar is drawn. A shorter run shows none.
	barInterval = 250 * time.Millisecond
)

// An output gathers small writes into large ones without holding any back, and
// shows progress on a terminal without letting the two mix.
type output struct {
	mu      sync.Mutex
	buffer  *bufio.Writer
	flusher *time.Timer // not nil while something waits in the buffer
	written bool
	closed  bool

	messages io.Writer
	progress bool
	// sharesScreen is whether what is written would run into the bar.
	sharesScreen bool
	bar          *progressbar.ProgressBar
	shown        bool
	done         int
	drawn        time.Time
}

func newOutput(w, messages io.Writer) *output {
	return &output{
		buffer: bufio.NewWriterSize(w, 64<<10), messages: messages,
		progress: cli.IsTerminal(messages), sharesScreen: cli.IsTerminal(w), drawn: time.Now(),
	}
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.sharesScreen {
		o.hideBar()
	}
	o.written = true
	if o.flusher == nil {
		o.flusher = time.AfterFunc(flushDelay, func() {
			o.mu.Lock()
			defer o.mu.Unlock()
			o.flusher = nil
			_ = o.buffer.Flush() // the buffer keeps the error for the next write
		})
	}
	return o.buffer.Write(p)
}

// say writes a line to standard error.
func (o *output) say(line string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.hideBar()
	_ = o.buffer.Flush() // so that the line cannot land in the middle of another
	_, _ = io.WriteString(o.messages, line+"\n")
}

// advance counts one document, or one step of a run.
func (o *output) advance() {
	if !o.progress {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.done++
	if o.closed || time.Since(o.drawn) < barInterval {
		return
	}
	if o.bar == nil {
		o.bar = progressbar.NewOptions(-1,
			progressbar.OptionSetWriter(o.messages),
			progressbar.OptionSetDescription("checking"),
			progressbar.OptionShowCount(),
			progressbar.OptionShowIts(),
			progressbar.OptionSetItsString("documents"),
			progressbar.OptionSetSpinnerChangeInterval(0))
	}
	_ = o.buffer.Flush()
	_ = o.bar.Set(o.done) // progress that cannot be shown is no loss
	o.shown, o.drawn = true, time.Now()
}

func (o *output) hideBar() {
	if o.shown {
		_ = o.bar.Clear()
		o.shown = false
	}
}

func (o *output) close() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	o.hideBar()
	return o.buffer.Flush()
}
