// Package walk lists the files that a user means by naming a directory: it
// follows links, and leaves out what macOS and Windows add to folders.
package walk

import (
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// IsLitter reports whether a file or folder of this name is one that an
// operating system adds to a folder or an archive by itself.
func IsLitter(name string) bool {
	return strings.HasPrefix(name, "._") || name == "__MACOSX" || name == ".DS_Store" ||
		strings.EqualFold(name, "Thumbs.db") || strings.EqualFold(name, "desktop.ini")
}

// isVolumeLitter reports whether a folder is one that is added to the top of a drive, such as its trash.
func isVolumeLitter(name string) bool {
	switch strings.ToLower(name) {
	case "$recycle.bin", "system volume information", ".trashes", ".spotlight-v100", ".fseventsd", ".temporaryitems":
		return true
	}
	return false
}

// Files yields the regular files below root in lexical order, and each path
// that cannot be read with its error. It enters a directory once, however many
// links lead to it.
func Files(root string) iter.Seq2[string, error] { return FilesUntil(root, "") }

// FilesUntil is [Files], except that of a directory with an entry named marker it yields only that entry.
func FilesUntil(root, marker string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		w := walker{yield: yield, marker: marker, entered: map[string]bool{}}
		w.enter(root)
	}
}

type walker struct {
	yield   func(string, error) bool
	marker  string
	entered map[string]bool // by absolute path without links
}

// enter walks one directory, and returns false if the consumer stopped.
func (w *walker) enter(dir string) bool {
	resolved, err := filepath.Abs(dir)
	if err == nil {
		resolved, err = filepath.EvalSymlinks(resolved)
	}
	if err != nil {
		return w.yield(dir, err)
	}
	if w.entered[resolved] {
		return true
	}
	w.entered[resolved] = true
	entries, err := os.ReadDir(dir)
	if err != nil && !w.yield(dir, err) {
		return false
	}
	if slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == w.marker }) {
		return w.yield(filepath.Join(dir, w.marker), nil)
	}
	for _, entry := range entries {
		if !IsLitter(entry.Name()) && !w.visit(filepath.Join(dir, entry.Name()), entry) {
			return false
		}
	}
	return true
}

func (w *walker) visit(path string, entry fs.DirEntry) bool {
	mode := entry.Type()
	if mode&(fs.ModeSymlink|fs.ModeIrregular) != 0 { // a junction on Windows is irregular
		target, err := os.Stat(path)
		if err != nil {
			// A broken link may have led to a directory of documents, so it is never passed over.
			return w.yield(path, err)
		}
		mode = target.Mode()
	}
	switch {
	case mode.IsDir() && !isVolumeLitter(entry.Name()):
		return w.enter(path)
	case mode.IsRegular(): // reading a pipe might never end
		return w.yield(path, nil)
	}
	return true
}
