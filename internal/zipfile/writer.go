package zipfile

import (
	"bufio"
	"bytes"
	"hash/crc32"
	"io"
	"slices"
	"time"

	"github.com/klauspost/compress/flate"
)

const (
	// chunkSize is how much of an entry is compressed at a time.
	chunkSize = 1 << 20
	// minCompressed is the size below which building Huffman tables costs more than it saves.
	minCompressed = 4 << 10
	// level 2 is as fast on proofs as level 1, and within 2% as small as any higher one.
	level = 2

	version45  = 45 // the first with ZIP64
	madeOnUnix = 3 << 8
	// privateFile is the mode of each entry once it is extracted.
	privateFile = 0o100600
)

// A Writer writes a ZIP file as a stream, and keeps about 15 bytes for each entry.
// Call Create, write the entry's content to the Writer, and so on; then Close.
type Writer struct {
	out      *bufio.Writer // keeps its first error
	written  int64
	unpacked int64
	dosTime  uint32

	name    string // of the open entry, if any
	entry   Entry
	chunk   []byte // content that is yet to be written
	packed  bytes.Buffer
	deflate *flate.Writer
	header  []byte

	entries int
	// The central directory waits in memory, compressed.
	central       bytes.Buffer
	centralWriter *flate.Writer
}

// NewWriter returns a writer whose entries are dated at modified.
func NewWriter(out io.Writer, modified time.Time) *Writer {
	w := &Writer{out: bufio.NewWriterSize(out, 64<<10)}
	t := modified.UTC()
	date := max(t.Year()-1980, 0)<<9 | int(t.Month())<<5 | t.Day()
	w.dosTime = uint32(date<<16 | t.Hour()<<11 | t.Minute()<<5 | t.Second()/2)
	w.deflate, _ = flate.NewWriter(nil, level) // the level is valid
	w.centralWriter, _ = flate.NewWriter(&w.central, level)
	return w
}

// Entries returns how many entries have been created.
func (w *Writer) Entries() int { return w.entries }

// Create ends the open entry and begins another. Its name must be ASCII.
func (w *Writer) Create(name string) error {
	w.endEntry()
	w.name = name
	w.entry = Entry{offset: w.written}
	w.entries++
	return w.err()
}

// Write adds content to the open entry.
func (w *Writer) Write(content []byte) (int, error) {
	for rest := content; len(rest) > 0; {
		if len(w.chunk) == chunkSize {
			w.writeChunk()
		}
		n := min(len(rest), chunkSize-len(w.chunk))
		w.chunk = append(w.chunk, rest[:n]...)
		rest = rest[n:]
	}
	if err := w.err(); err != nil {
		return 0, err
	}
	return len(content), nil
}

func (w *Writer) err() error {
	_, err := w.out.Write(nil)
	return err
}

func (w *Writer) write(data []byte) {
	n, _ := w.out.Write(data)
	w.written += int64(n)
}

// finalBlock is an empty stored block that ends a deflate stream.
const finalBlock = "\x01\x00\x00\xff\xff"

// compress deflates the chunk into w.packed, ending on a byte boundary. It
// reports whether the file may have it in that form.
func (w *Writer) compress() bool {
	if len(w.chunk) < minCompressed {
		return false
	}
	w.packed.Reset()
	w.deflate.Reset(&w.packed)
	_, _ = w.deflate.Write(w.chunk) // a bytes.Buffer does not fail
	_ = w.deflate.Flush()
	return w.packed.Len() < len(w.chunk) &&
		w.unpacked+int64(len(w.chunk)) <= MaxUnpacked(w.written+int64(w.packed.Len()))
}

// takeChunk counts the chunk as part of the entry, and empties it.
func (w *Writer) takeChunk() {
	w.entry.crc = crc32.Update(w.entry.crc, crc32.IEEETable, w.chunk)
	w.entry.Size += int64(len(w.chunk))
	w.unpacked += int64(len(w.chunk))
	w.chunk = w.chunk[:0]
}

// writeChunk writes part of an entry whose size is not known yet. Chunks are
// independent of each other, so any of them can be left uncompressed.
func (w *Writer) writeChunk() {
	if w.entry.flags&flagDescriptor == 0 {
		w.entry.flags = flagDescriptor
		w.entry.method = methodDeflate
		w.writeLocalHeader()
	}
	start := w.written
	if w.compress() {
		w.write(w.packed.Bytes())
	} else {
		for block := range slices.Chunk(w.chunk, max16) {
			n := uint16(len(block))
			w.write(le.AppendUint16(le.AppendUint16(append(w.header[:0], 0), n), ^n))
			w.write(block)
		}
	}
	w.entry.packed += w.written - start
	w.takeChunk()
}

func (w *Writer) endEntry() {
	switch {
	case w.name == "":
		return
	case w.entry.flags&flagDescriptor == 0:
		w.writeWhole()
	default:
		w.writeChunk()
		w.write([]byte(finalBlock))
		w.entry.packed += int64(len(finalBlock))
		w.writeDescriptor()
	}
	w.addCentralRecord()
	w.name = ""
}

// writeWhole writes an entry that fits in one chunk.
func (w *Writer) writeWhole() {
	data := w.chunk
	if w.compress() {
		w.packed.WriteString(finalBlock)
		w.entry.method = methodDeflate
		data = w.packed.Bytes()
	}
	w.entry.packed = int64(len(data))
	w.takeChunk()
	w.writeLocalHeader()
	w.write(data)
}

// appendCommon appends the fields that a local header and a central record share.
func (w *Writer) appendCommon(b []byte, extraLength int) []byte {
	version := uint16(20)
	if extraLength > 0 {
		version = version45
	}
	b = le.AppendUint16(b, version)
	b = le.AppendUint16(b, w.entry.flags)
	b = le.AppendUint16(b, w.entry.method)
	b = le.AppendUint32(b, w.dosTime)
	b = le.AppendUint32(b, w.entry.crc)
	b = le.AppendUint32(b, uint32(min(w.entry.packed, max32)))
	b = le.AppendUint32(b, uint32(min(w.entry.Size, max32)))
	b = le.AppendUint16(b, uint16(len(w.name)))
	return le.AppendUint16(b, uint16(extraLength))
}

func (w *Writer) writeLocalHeader() {
	w.header = append(w.appendCommon(append(w.header[:0], localSignature...), 0), w.name...)
	w.write(w.header)
}

func (w *Writer) writeDescriptor() {
	e := &w.entry
	b := le.AppendUint32(append(w.header[:0], descriptorSignature...), e.crc)
	if max(e.packed, e.Size) >= max32 {
		b = le.AppendUint64(le.AppendUint64(b, uint64(e.packed)), uint64(e.Size))
	} else {
		b = le.AppendUint32(le.AppendUint32(b, uint32(e.packed)), uint32(e.Size))
	}
	w.write(b)
}

func (w *Writer) addCentralRecord() {
	var extra []byte
	for _, value := range [...]int64{w.entry.Size, w.entry.packed, w.entry.offset} {
		if value >= max32 {
			extra = le.AppendUint64(extra, uint64(value))
		}
	}
	if extra != nil {
		extra = append(le.AppendUint16(le.AppendUint16(nil, extraZip64), uint16(len(extra))), extra...)
	}
	b := le.AppendUint16(append(w.header[:0], centralSignature...), madeOnUnix|version45)
	b = w.appendCommon(b, len(extra))
	b = append(b, make([]byte, 6)...) // the comment's length, the disk and the internal attributes
	b = le.AppendUint32(b, privateFile<<16)
	b = le.AppendUint32(b, uint32(min(w.entry.offset, max32)))
	w.header = append(append(b, w.name...), extra...)
	_, _ = w.centralWriter.Write(w.header) // a bytes.Buffer does not fail
}

// Close ends the file. It does not close the underlying writer.
func (w *Writer) Close() error {
	w.endEntry()
	_ = w.centralWriter.Close()
	start := w.written
	length, err := io.Copy(w.out, flate.NewReader(&w.central))
	if err != nil {
		return err
	}
	var b []byte
	if w.entries >= max16 || max(start, length) >= max32 {
		b = le.AppendUint64(append(b, end64Signature...), end64Length-12)
		b = le.AppendUint16(le.AppendUint16(b, version45), version45)
		for _, value := range [...]int64{0, int64(w.entries), int64(w.entries), length, start} { // 0 is both disks
			b = le.AppendUint64(b, uint64(value))
		}
		b = le.AppendUint32(append(b, locatorSignature...), 0)
		b = le.AppendUint32(le.AppendUint64(b, uint64(start+length)), 1)
	}
	entries := uint16(min(w.entries, max16))
	b = le.AppendUint32(append(b, endSignature...), 0)
	b = le.AppendUint16(le.AppendUint16(b, entries), entries)
	b = le.AppendUint32(le.AppendUint32(b, uint32(min(length, max32))), uint32(min(start, max32)))
	w.write(le.AppendUint16(b, 0))
	return w.out.Flush()
}
