package proofkit

import (
	"bufio"
	"errors"
	"io"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/split"
	"github.com/proofkit/proofkit/internal/walk"
	"github.com/proofkit/proofkit/run"
)

const readBuffer = 64 << 10

// ReadPath yields the documents in a file, or in every .json and .jsonl file
// below a directory, reading as it goes. It follows links, and passes over the
// files that macOS and Windows add to folders.
//
// A .jsonl file has one document a line. Any other file has one document, or
// several in a row or in an array. A byte order mark is honoured. Whatever
// cannot be read is yielded too, as an input with an Err.
//
// A run file is one input, whether it is a directory or a ZIP file of any name.
// Below a directory, other ZIP files are passed over. A run's steps or
// checkpoints are never yielded as loose proofs.
func ReadPath(path string) iter.Seq[Input] {
	return func(yield func(Input) bool) {
		buffer := bufio.NewReaderSize(nil, readBuffer)
		if info, err := os.Stat(path); err != nil || !info.IsDir() {
			readFile(path, buffer, yield)
			return
		}
		for file, err := range walk.FilesUntil(path, run.ListName) {
			more := true
			switch {
			case err != nil:
				more = yield(Input{Source: file, Err: err})
			case filepath.Base(file) == run.ListName:
				more = yield(runFileAt(filepath.Dir(file)))
			case hasExtension(file, ".json") || hasExtension(file, ".jsonl"):
				more = readFile(file, buffer, yield)
			case isZippedRunFile(file):
				more = yield(runFileAt(file))
			}
			if !more {
				return
			}
		}
	}
}

func hasExtension(path, extension string) bool {
	return strings.EqualFold(filepath.Ext(path), extension)
}

// readFile yields a file's documents, and returns false if the consumer stopped.
func readFile(path string, buffer *bufio.Reader, yield func(Input) bool) bool {
	if err := refusePartOfRun(path); err != nil {
		return yield(Input{Source: path, RunFile: run.FromPath(path), Err: err})
	}
	file, err := os.Open(path)
	if err != nil {
		return yield(Input{Source: path, Err: err})
	}
	defer file.Close()
	buffer.Reset(file)
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && (hasExtension(path, ".zip") || startsZIP(buffer)) {
		return yield(runFileAt(path))
	}
	return readDocuments(path, buffer, split.Values, yield)
}

// ReadStream yields the documents in a stream such as standard input, each as
// soon as it has arrived. The stream is JSON Lines if its first line is a whole
// object or source ends in .jsonl, and is otherwise read like a file in [ReadPath].
// A ZIP file is one input, which is read into memory if it is at most 1 GiB.
func ReadStream(source string, r io.Reader) iter.Seq[Input] {
	return func(yield func(Input) bool) {
		readDocuments(source, bufio.NewReaderSize(r, readBuffer), split.Stream, yield)
	}
}

// readDocuments yields the documents that cut finds, or the lines of a source that ends in .jsonl.
func readDocuments(source string, r *bufio.Reader, cut split.Func, yield func(Input) bool) bool {
	if hasExtension(source, ".jsonl") {
		cut = split.Lines
	}
	first, err := r.Peek(1)
	isUTF16 := false
	switch {
	case errors.Is(err, io.EOF):
		r.Reset(strings.NewReader("")) // a terminal would wait for a second end of input
	case err != nil:
		return yield(Input{Source: source, Err: err})
	case first[0] == 'P' && startsZIP(r): // no JSON starts so, so this waits for no more of a document
		return yield(readZIP(source, r))
	case first[0] >= utf8.RuneSelf: // JSON starts in ASCII, so only a byte order mark needs decoding
		isUTF16 = first[0] >= 0xfe
		r = bufio.NewReaderSize(jsonio.TextReader(r), readBuffer)
	}
	for piece := range cut(r) {
		in := Input{Source: source + piece.Place, Document: piece.Text, Err: piece.Err}
		if isUTF16 && in.Err == nil {
			// A document keeps its file's encoding, since a certificate is signed byte for byte.
			in.Document, in.Err = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(piece.Text)
		}
		if !yield(in) {
			return false
		}
	}
	return true
}
