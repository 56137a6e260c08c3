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

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/filehash"
	"github.com/proofkit/proofkit/internal/filetype"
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
func ReadPath(path string) iter.Seq[Input] { return Reader{}.Path(path) }

// A Reader reads documents as [ReadPath] and [ReadStream] do, and can say what it read them from.
type Reader struct {
	// OnFile, if not nil, is given the hash of each file, stream and unzipped run file, before the
	// next one is read. It is the hash of the very bytes that are verified: a run file that changes
	// after it was hashed is malformed.
	OnFile func(FileHash)
}

// A FileHash identifies what a [Reader] read under a name.
type FileHash struct {
	Name   string
	SHA256 digest.Hash
	// Directory marks an unzipped run file. Its hash is what this prints inside it:
	//
	//	find . -type f -print0 | LC_ALL=C sort -z | xargs -0 sha256sum | sha256sum
	Directory bool
	// Partial marks a file whose end was not reached, after an error. The hash is of its start.
	Partial bool
}

// Path is like [ReadPath].
func (rd Reader) Path(path string) iter.Seq[Input] {
	return func(yield func(Input) bool) {
		buffer := bufio.NewReaderSize(nil, readBuffer)
		if info, err := os.Stat(path); err != nil || !info.IsDir() {
			rd.readFile(path, buffer, yield)
			return
		}
		for file, err := range walk.FilesUntil(path, run.ListName) {
			more := true
			switch {
			case err != nil:
				more = yield(Input{Source: file, Err: err})
			case filepath.Base(file) == run.ListName:
				more = yield(rd.runDirectory(filepath.Dir(file)))
			case hasExtension(file, ".json") || hasExtension(file, ".jsonl"):
				more = rd.readFile(file, buffer, yield)
			case isZippedRunFile(file):
				more = yield(rd.runZIP(file))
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
func (rd Reader) readFile(path string, buffer *bufio.Reader, yield func(Input) bool) bool {
	if err := refusePartOfRun(path); err != nil {
		return yield(Input{Source: path, RunFile: run.FromPath(path), Err: err})
	}
	file, err := os.Open(path)
	if err != nil {
		return yield(Input{Source: path, Err: err})
	}
	defer file.Close()
	content, finish := rd.hash(path, file)
	buffer.Reset(content)
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && (hasExtension(path, ".zip") || startsZIP(buffer)) {
		return yield(rd.runZIP(path))
	}
	if !readDocuments(path, buffer, split.Values, yield) {
		return false
	}
	finish()
	return true
}

// hash returns a reader of r, and the function that passes its hash to OnFile.
func (rd Reader) hash(name string, r io.Reader) (content io.Reader, finish func()) {
	if rd.OnFile == nil {
		return r, func() {}
	}
	stream := filehash.NewStream(r)
	return stream, func() {
		sum, whole := stream.Finish()
		rd.OnFile(FileHash{Name: name, SHA256: sum, Partial: !whole})
	}
}

// ReadStream yields the documents in a stream such as standard input, each as
// soon as it has arrived. The stream is JSON Lines if its first line is a whole
// object or source ends in .jsonl, and is otherwise read like a file in [ReadPath].
// A ZIP file is one input, which is read into memory if it is at most 1 GiB.
func ReadStream(source string, r io.Reader) iter.Seq[Input] { return Reader{}.Stream(source, r) }

// Stream is like [ReadStream].
func (rd Reader) Stream(source string, r io.Reader) iter.Seq[Input] {
	return func(yield func(Input) bool) {
		content, finish := rd.hash(source, r)
		if readDocuments(source, bufio.NewReaderSize(content, readBuffer), split.Stream, yield) {
			finish()
		}
	}
}

// readDocuments yields the documents that cut finds, or the lines of a source that ends in .jsonl.
func readDocuments(source string, r *bufio.Reader, cut split.Func, yield func(Input) bool) bool {
	if hasExtension(source, ".jsonl") {
		cut = split.Lines
	}
	first, err := r.Peek(1)
	head, _ := r.Peek(r.Buffered()) // which waits for nothing more
	otherType := filetype.Refuse(head)
	isUTF16 := false
	switch {
	case errors.Is(err, io.EOF):
		r.Reset(strings.NewReader("")) // a terminal would wait for a second end of input
	case err != nil:
		return yield(Input{Source: source, Err: err})
	case first[0] == 'P' && startsZIP(r): // no JSON starts so, so this waits for no more of a document
		return yield(readZIP(source, r))
	case otherType != nil: // one refusal, instead of one for each line of an image
		return yield(Input{Source: source, Err: otherType})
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
