// Package ancestry lets a process publish a note that its descendants can find,
// even if a process between them has stripped the environment.
//
// A note is a file named after its process, in a private directory whose path
// depends on no variable that MCP clients drop. It counts only while its process
// holds a lock, so one that a crash left cannot pass for that of a reused pid.
//
// Linux, macOS and Windows can name any process's parent. Elsewhere only a direct child finds the note.
package ancestry

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/proofkit/proofkit/internal/privatefile"
)

const (
	noteSuffix = ".note"
	lockSuffix = ".lock" // a file of its own, since on Windows nobody can read a locked one

	// maxDepth ends the walk where reused pids make a cycle, as they can on Windows.
	maxDepth = 256
)

// Publish makes note visible to this process's descendants, until withdraw is
// called or the process ends. A process has one note at a time.
func Publish(ctx context.Context, note []byte) (withdraw func(), err error) {
	return userBoard().publish(ctx, os.Getpid(), note)
}

// Find returns the note of the nearest ancestor that has one, or nil.
func Find() ([]byte, error) { return userBoard().find(os.Getppid()) }

// A board is a directory of notes.
type board string

// stem returns the path of a process's files, without their suffix.
func (b board) stem(pid int) string {
	return filepath.Join(string(b), pidNamespace()+strconv.Itoa(pid))
}

func (b board) publish(ctx context.Context, pid int, note []byte) (withdraw func(), err error) {
	if err := os.Mkdir(string(b), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	if err := checkPrivate(string(b)); err != nil {
		return nil, err
	}
	b.removeStale()
	stem := b.stem(pid)
	unlock, err := privatefile.Lock(ctx, stem+lockSuffix, time.Second)
	if err != nil {
		return nil, err
	}
	withdraw = func() {
		_ = unlock()
		remove(stem)
	}
	if err := privatefile.Write(stem+noteSuffix, bytes.NewReader(note)); err != nil {
		withdraw()
		return nil, err
	}
	return withdraw, nil
}

// removeStale removes the notes of processes that died. A note is written after its lock is taken.
func (b board) removeStale() {
	entries, _ := os.ReadDir(string(b))
	for _, entry := range entries {
		stem, isNote := strings.CutSuffix(filepath.Join(string(b), entry.Name()), noteSuffix)
		if !isNote {
			continue
		}
		if alive, err := privatefile.IsLocked(stem + lockSuffix); err == nil && !alive {
			remove(stem)
		}
	}
}

// remove ignores errors, since a note without its lock does no harm.
func remove(stem string) {
	_ = os.Remove(stem + noteSuffix)
	_ = os.Remove(stem + lockSuffix)
}

// find returns the note of pid or else of its nearest ancestor.
func (b board) find(pid int) ([]byte, error) {
	if checkPrivate(string(b)) != nil {
		return nil, nil //nolint:nilerr // no process of this user's can have published there
	}
	for depth := 0; pid > 0 && depth < maxDepth; depth++ {
		stem := b.stem(pid)
		alive, err := privatefile.IsLocked(stem + lockSuffix)
		if err != nil {
			return nil, err
		}
		if alive {
			return os.ReadFile(stem + noteSuffix)
		}
		pid = parentOf(pid)
	}
	return nil, nil
}
