package proofkit

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/split"
)

const readBuffer = 64 << 10

// ReadPath yields the documents in a file, or in every .json and .jsonl file
// below a directory, reading as it goes.
//
// A .jsonl file has one document a line. Any other file has one document, or
// several in a row or in an array. A byte order mark is honoured. Whatever
// cannot be read is yielded too, as an input that is reported malformed.
func ReadPath(path string) iter.Seq[Input] {
	return func(yield func(Input) bool) {
		buffer := bufio.NewReaderSize(nil, readBuffer)
		if info, err := os.Stat(path); err != nil || !info.IsDir() {
			readFile(path, buffer, yield)
			return
		}
		// The separator makes the walk enter a root that is a link.
		_ = filepath.WalkDir(path+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
			if err != nil && !yield(Input{Source: path, err: err}) ||
				err == nil && holdsDocuments(path, entry) && !readFile(path, buffer, yield) {
				return fs.SkipAll
			}
			return nil
		})
	}
}

func holdsDocuments(path string, entry fs.DirEntry) bool {
	if !hasExtension(path, ".json") && !hasExtension(path, ".jsonl") {
		return false
	}
	if entry.Type() == fs.ModeSymlink {
		info, err := os.Stat(path)
		return err != nil || info.Mode().IsRegular() // a broken link is reported
	}
	return entry.Type().IsRegular() // a pipe would never end
}

func hasExtension(path, extension string) bool {
	return strings.EqualFold(filepath.Ext(path), extension)
}

// readFile yields a file's documents, and returns false if it was told to stop.
func readFile(path string, buffer *bufio.Reader, yield func(Input) bool) bool {
	file, err := os.Open(path)
	if err != nil {
		return yield(Input{Source: path, err: err})
	}
	defer file.Close()
	buffer.Reset(file)
	return read(path, buffer, split.Values, yield)
}

// ReadStream yields the documents in a stream such as standard input, each as
// soon as it has arrived. The stream is JSON Lines if its first line is a whole
// object or source ends in .jsonl, and is otherwise read like a file in [ReadPath].
func ReadStream(source string, r io.Reader) iter.Seq[Input] {
	return func(yield func(Input) bool) { read(source, bufio.NewReaderSize(r, readBuffer), split.Stream, yield) }
}

// read yields the documents that cut finds, unless the name says that they are lines.
func read(source string, r *bufio.Reader, cut func(*bufio.Reader) iter.Seq[split.Piece], yield func(Input) bool) bool {
	if hasExtension(source, ".jsonl") {
		cut = split.Lines
	}
	first, err := r.Peek(1)
	if err != nil && !errors.Is(err, io.EOF) {
		return yield(Input{Source: source, err: err})
	}
	if err != nil {
		r.Reset(strings.NewReader("")) // a terminal would wait for a second end of input
	}
	// JSON starts in ASCII, so only a byte order mark needs decoding.
	utf16 := len(first) == 1 && first[0] >= 0xfe
	if len(first) == 1 && first[0] >= utf8.RuneSelf {
		r = bufio.NewReaderSize(jsonio.TextReader(r), readBuffer)
	}
	for piece := range cut(r) {
		if !yield(Input{Source: source + piece.Place, Document: piece.Text, err: piece.Err, utf16: utf16}) {
			return false
		}
	}
	return true
}
