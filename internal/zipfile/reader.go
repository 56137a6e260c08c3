package zipfile

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"slices"
	"strings"

	"github.com/proofkit/proofkit/internal/safetext"
)

var (
	// ErrInvalid matches the error for a file that is damaged, or that programs could read in two ways.
	ErrInvalid = errors.New("not a valid ZIP file")
	// ErrTooLarge matches the error for a file that unpacks to more than [MaxUnpacked].
	ErrTooLarge = errors.New("over a size limit")
)

type fault struct {
	kind error
	text string
}

func (f *fault) Error() string { return f.text }
func (f *fault) Unwrap() error { return f.kind }

func invalid(format string, args ...any) error {
	return &fault{ErrInvalid, fmt.Sprintf(format, args...)}
}

// SignatureLength is how much of a file [HasSignature] needs.
const SignatureLength = len(localSignature)

// HasSignature reports whether a file that starts with head is meant as a ZIP file.
func HasSignature(head []byte) bool {
	return bytes.HasPrefix(head, []byte(localSignature)) || bytes.HasPrefix(head, []byte(endSignature))
}

// A Reader reads a ZIP file. It is safe for concurrent use.
type Reader struct {
	file io.ReaderAt
	size int64
	// The central directory.
	start, length, entries int64
}

// A Header describes an entry.
type Header struct {
	Name string
	// Type is zero for a regular file.
	Type fs.FileMode
	Entry
}

// NewReader finds the central directory of a file. It reads no entry.
func NewReader(file io.ReaderAt, size int64) (*Reader, error) {
	r := &Reader{file: file, size: size}
	tail := make([]byte, min(max(size, 0), locatorLength+endLength+max16))
	if err := r.readAt(tail, size-int64(len(tail))); err != nil {
		return nil, err
	}
	at := bytes.LastIndex(tail[:max(len(tail)-endLength+len(endSignature), 0)], []byte(endSignature))
	if at < 0 {
		return nil, invalid("it has no ZIP directory at its end, so it is cut short or is not a ZIP file")
	}
	end := tail[at:]
	endsAt := size - int64(len(end))
	disks := uint64(le.Uint32(end[4:]))
	r.entries = int64(le.Uint16(end[10:]))
	r.length = int64(le.Uint32(end[12:]))
	r.start = int64(le.Uint32(end[16:]))

	if at >= locatorLength && bytes.HasPrefix(tail[at-locatorLength:], []byte(locatorSignature)) {
		endsAt = int64(le.Uint64(tail[at-locatorLength+8:]))
		end = make([]byte, end64Length)
		if err := r.readAt(end, endsAt); err != nil {
			return nil, err
		}
		if !bytes.HasPrefix(end, []byte(end64Signature)) {
			return nil, invalid("its ZIP64 record is not where it is said to be")
		}
		disks = le.Uint64(end[16:])
		r.entries = int64(le.Uint64(end[32:]))
		r.length = int64(le.Uint64(end[40:]))
		r.start = int64(le.Uint64(end[48:]))
	}
	switch {
	case disks != 0:
		return nil, invalid("it is one part of a ZIP file that was split")
	case r.start < 0 || r.length < 0 || r.length != endsAt-r.start:
		return nil, invalid("its ZIP directory is not where it is said to be")
	case r.entries < 0 || r.entries > r.length/centralLength:
		return nil, invalid("its ZIP directory is too short for the entries that it is said to have")
	}
	return r, nil
}

// Len returns the number of entries.
func (r *Reader) Len() int64 { return r.entries }

func (r *Reader) readAt(into []byte, offset int64) error {
	if offset < 0 || offset > r.size-int64(len(into)) {
		return invalid("it points beyond the end of the ZIP file")
	}
	if n, err := r.file.ReadAt(into, offset); n < len(into) {
		return err
	}
	return nil
}

// Names yields the names in the central directory, as far as that can be read. It checks nothing.
func (r *Reader) Names(yield func(string) bool) {
	for h, err := range r.central {
		if err != nil || !yield(h.Name) {
			return
		}
	}
}

// Entries yields each entry once its local header has been found to agree with the
// central directory. An error ends the sequence, and may come after the last
// entry, so open none before the sequence has ended.
func (r *Reader) Entries() iter.Seq2[Header, error] {
	return func(yield func(Header, error) bool) {
		c := checker{Reader: r}
		for h, err := range r.central {
			if err == nil {
				if err = c.check(&h); err != nil {
					err = fmt.Errorf("%s: %w", safetext.Quote(h.Name), err)
				}
			}
			if !yield(h.Header, err) || err != nil {
				return
			}
		}
		if err := c.checkSpans(); err != nil {
			yield(Header{}, err)
		}
	}
}

// A record is an entry as the central directory or a local header states it.
type record struct {
	Header
	// These are valid until the next record is read.
	name, extra []byte
}

func (r *Reader) central(yield func(record, error) bool) {
	in := bufio.NewReaderSize(io.NewSectionReader(r.file, r.start, r.length), int(min(r.length, centralLength+3*max16)))
	left := r.length
	for range r.entries {
		b, err := in.Peek(centralLength)
		if err == nil {
			b, err = in.Peek(centralLength + int(le.Uint16(b[28:])) + int(le.Uint16(b[30:])) + int(le.Uint16(b[32:])))
		}
		if errors.Is(err, io.EOF) || errors.Is(err, bufio.ErrBufferFull) ||
			err == nil && !bytes.HasPrefix(b, []byte(centralSignature)) {
			err = invalid("its ZIP directory is damaged")
		}
		if err != nil {
			yield(record{}, err)
			return
		}
		h := parseRecord(b[6:], b[centralLength:], int64(le.Uint32(b[42:])))
		h.Name = string(h.name)
		h.Type = typeOf(h.Name, le.Uint32(b[38:]))
		if !yield(h, nil) {
			return
		}
		n, _ := in.Discard(len(b)) // they are in the buffer
		left -= int64(n)
	}
	if left > 0 {
		yield(record{}, invalid("its ZIP directory has more entries than it is said to have"))
	}
}

// parseRecord reads the fields that [Writer.appendCommon] writes, and the name and extra fields in rest.
func parseRecord(common, rest []byte, offset int64) record {
	nameLength := int(le.Uint16(common[22:]))
	h := record{name: rest[:nameLength], extra: rest[nameLength:][:le.Uint16(common[24:])]}
	h.Entry = Entry{
		offset: offset,
		flags:  le.Uint16(common[2:]),
		method: le.Uint16(common[4:]),
		crc:    le.Uint32(common[10:]),
		packed: int64(le.Uint32(common[14:])),
		Size:   int64(le.Uint32(common[18:])),
	}
	wide := h.extraField(extraZip64)
	for _, field := range [...]*int64{&h.Size, &h.packed, &h.offset} {
		if *field == max32 && len(wide) >= 8 {
			*field = int64(le.Uint64(wide))
			wide = wide[8:]
		}
	}
	return h
}

func (h *record) extraField(id uint16) []byte {
	for rest := h.extra; len(rest) >= 4; {
		end := min(4+int(le.Uint16(rest[2:])), len(rest))
		if le.Uint16(rest) == id {
			return rest[4:end]
		}
		rest = rest[end:]
	}
	return nil
}

// isRenamed reports whether Info-ZIP would extract the entry under another name.
// Only a first folder whose name is not ASCII has a reason to be spelled in two ways.
func (h *record) isRenamed() bool {
	const versionAndChecksum = 5
	field := h.extraField(extraUnicodePath)
	if len(field) <= versionAndChecksum || bytes.Equal(field[versionAndChecksum:], h.name) {
		return false
	}
	folder, rest, inFolder := strings.Cut(string(h.name), "/")
	_, otherRest, _ := strings.Cut(string(field[versionAndChecksum:]), "/")
	return !inFolder || rest != otherRest || !strings.ContainsFunc(folder, func(r rune) bool { return r > '~' })
}

// typeOf reads the attributes of Unix in the upper half, and those of Windows in the lower.
func typeOf(name string, attributes uint32) fs.FileMode {
	const (
		unixRegular, unixDir, unixLink = 0o10, 0o04, 0o12
		windowsDir, windowsLink        = 0x10, 0x400
	)
	switch unix := attributes >> 28; {
	case unix == unixLink || attributes&windowsLink != 0:
		return fs.ModeSymlink
	case unix == unixDir || attributes&windowsDir != 0 || strings.HasSuffix(name, "/"):
		return fs.ModeDir
	case unix == unixRegular || unix == 0:
		return 0
	}
	return fs.ModeIrregular
}

// A span is the bytes of one or more entries in a row.
type span struct{ start, end int64 }

// A checker holds what is known of the entries so far.
type checker struct {
	*Reader
	spans             []span
	covered, unpacked int64
	// window caches the file from windowStart on, since the headers of small entries are close together.
	window      []byte
	windowStart int64
}

// peek returns n bytes of the file, which are valid until the next call.
func (c *checker) peek(offset int64, n int) ([]byte, error) {
	const readAhead = 8 << 10
	if offset < c.windowStart || offset+int64(n) > c.windowStart+int64(len(c.window)) {
		length := max(n, int(min(readAhead, c.size-offset)))
		c.window = slices.Grow(c.window[:0], length)[:length]
		c.windowStart = offset
		if err := c.readAt(c.window, offset); err != nil {
			return nil, err
		}
	}
	return c.window[offset-c.windowStart:][:n], nil
}

// check checks one entry, and moves its offset to its content.
func (c *checker) check(h *record) error {
	switch {
	case h.flags&flagsEncrypted != 0:
		return invalid("it is encrypted: unzip the file, and verify that directory")
	case h.method != methodStore && h.method != methodDeflate:
		return invalid("its compression method is %d, not deflate: unzip the file, and verify that directory", h.method)
	case h.Size < 0 || h.Size > MaxUnpacked(c.size)-c.unpacked:
		return &fault{ErrTooLarge, fmt.Sprintf("with it the file unpacks to more than the limit of "+
			"%d MiB plus %d times its size", unpackedAllowance>>20, maxRatio)}
	case h.offset < 0 || h.packed < 0 || h.offset > c.start || h.packed > c.start-h.offset:
		return invalid("its content is said to lie beyond the entries of the ZIP file")
	case h.method == methodStore && h.packed != h.Size:
		return invalid("it is not compressed, yet its two sizes differ")
	case h.Type.IsDir() && h.Size > 0:
		return invalid("it is a directory, yet has content")
	}
	local, length, err := c.localHeader(h.offset)
	if err != nil {
		return err
	}
	// With a descriptor, a header may leave any of its three numbers zero.
	agrees := func(local, central int64) bool { return local == central || local == 0 && h.flags&flagDescriptor != 0 }
	switch {
	case string(local.name) != h.Name:
		return invalid("its local header names it %s", safetext.Quote(string(local.name)))
	case local.isRenamed() || h.isRenamed():
		return invalid("it has a second name in a Unicode path field")
	case local.method != h.method || local.flags&flagsEncrypted != 0 ||
		!agrees(int64(local.crc), int64(h.crc)) || !agrees(local.Size, h.Size) || !agrees(local.packed, h.packed):
		return invalid("its local header and the ZIP directory disagree about it")
	}
	c.addSpan(span{h.offset, h.offset + length + h.packed})
	h.offset += length
	c.unpacked += h.Size
	c.covered += length + h.packed
	if c.covered > c.start {
		return errOverlap
	}
	return nil
}

// addSpan joins an entry to the one before if it follows that, so that a usual file has a single span.
func (c *checker) addSpan(s span) {
	if last := len(c.spans) - 1; last >= 0 && s.start >= c.spans[last].end && s.start-c.spans[last].end < localLength {
		c.spans[last].end = s.end
		return
	}
	c.spans = append(c.spans, s)
}

var errOverlap = invalid("entries of the ZIP file overlap")

func (c *checker) localHeader(offset int64) (local record, length int64, err error) {
	b, err := c.peek(offset, localLength)
	if err != nil {
		return record{}, 0, err
	}
	if !bytes.HasPrefix(b, []byte(localSignature)) {
		return record{}, 0, invalid("its local header is not where it is said to be")
	}
	b, err = c.peek(offset, localLength+int(le.Uint16(b[26:]))+int(le.Uint16(b[28:])))
	if err != nil {
		return record{}, 0, err
	}
	return parseRecord(b[4:], b[localLength:], offset), int64(len(b)), nil
}

// checkSpans refuses entries that share bytes, and room between them for one
// that only a program that reads the file from its start would find.
func (c *checker) checkSpans() error {
	slices.SortFunc(c.spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	var end int64
	for i := 0; i <= len(c.spans); i++ {
		next := span{start: c.start}
		if i < len(c.spans) {
			next = c.spans[i]
		}
		switch {
		case next.start < end:
			return fmt.Errorf("%w at byte %d", errOverlap, next.start)
		case next.start-end >= localLength:
			return invalid("bytes %d to %d of the ZIP file belong to no entry of its directory", end, next.start)
		}
		end = next.end
	}
	return nil
}
