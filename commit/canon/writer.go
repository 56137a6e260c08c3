package canon

import (
	"bytes"
	"cmp"
	"slices"
	"sync"
)

// A writer puts arrays and objects into canonical form. It relies on a decoder
// having checked their grammar.
//
// It writes each value once, in the order of the text, and cuts what it writes
// into pieces at the members of objects. Sorting an object only relinks its
// pieces, so a value is not copied again for each object around it.
type writer struct {
	out     []byte
	pieces  []piece
	members []member // of the objects that are open
	names   []byte   // of those members, unescaped
	omit    []string
	omitted []int // the places in omit of the names that were met
	lossy   bool  // a name was repeated, or rounding changed a number
}

// A piece runs from start to the start of the piece that was cut after it.
type piece struct {
	start uint32 // offset in out
	next  uint32 // the piece that follows it in canonical order
}

// A member is a name, a value and the comma or brace that follows them.
type member struct {
	from, to    uint32 // its name, as offsets in writer.names
	first, last uint32 // its first and last pieces
}

// An object with short names drops its repeated members once it has
// firstCompaction members, and again at compactionGrowth times as many as
// remained. So repeats cost no more memory per byte than distinct names, which
// cannot all be short and so skip the extra sorting.
const (
	shortName        = 4 // bytes, on average
	firstCompaction  = 256
	compactionGrowth = 16
)

// maxPooled is the size of the largest output whose writer goes back into the pool.
const maxPooled = 4 << 20

var writers = sync.Pool{New: func() any { return new(writer) }}

// appendValid appends the canonical form of a value that a decoder has read.
func appendValid(dst, value []byte) ([]byte, error) {
	if len(value) > maxSize {
		return dst, errTooLarge
	}
	if value[0] != '{' && value[0] != '[' {
		out, _, _, err := appendScalar(slices.Grow(dst, likelySize(value)), value)
		if err != nil {
			return dst, err
		}
		return out, nil
	}
	w, err := write(value, nil)
	defer w.release()
	if err != nil {
		return dst, err
	}
	dst = slices.Grow(dst, len(w.out))
	for part := range w.parts {
		dst = append(dst, part...)
	}
	return dst, nil
}

// likelySize returns the room to reserve for the canonical form of text. A large text is
// worth a pass to allow for its escapes: growing the output would allocate it five times over.
func likelySize[T string | []byte](text T) int {
	size := len(text)
	if size > maxPooled {
		for i := range len(text) {
			size += 2 * int(text[i]>>7) // what is not ASCII takes up to three times the room
		}
	}
	return size
}

// write returns a writer that holds the canonical form of a value that a decoder
// has read. The caller must release it.
func write(value []byte, omit []string) (*writer, error) {
	w := writers.Get().(*writer)
	*w = writer{
		out:     slices.Grow(w.out[:0], likelySize(value)),
		pieces:  w.pieces[:0],
		members: w.members[:0],
		names:   w.names[:0],
		omit:    append(w.omit[:0], omit...),
		omitted: w.omitted[:0],
	}
	w.cut()
	_, err := w.value(value, 0, 0)
	return w, err
}

func (w *writer) release() {
	if cap(w.out) <= maxPooled {
		writers.Put(w)
	}
}

// value writes the value at text[i], which is nested in depth arrays and
// objects, and returns the offset of its end.
func (w *writer) value(text []byte, i, depth int) (int, error) {
	switch c := text[i]; {
	case c != '{' && c != '[':
		out, n, lossy, err := appendScalar(w.out, text[i:])
		w.out = out
		w.lossy = w.lossy || lossy
		return i + n, err
	case depth == MaxDepth:
		return 0, ErrTooDeep
	case c == '[':
		return w.array(text, i, depth+1)
	default:
		return w.object(text, i, depth+1)
	}
}

func (w *writer) array(text []byte, i, depth int) (_ int, err error) {
	w.out = append(w.out, '[')
	for i = skipSpace(text, i+1); text[i] != ']'; i = skipSpace(text, i) {
		if text[i] == ',' {
			w.out = append(w.out, ',')
			i = skipSpace(text, i+1)
		}
		if i, err = w.value(text, i, depth); err != nil {
			return 0, err
		}
	}
	w.out = append(w.out, ']')
	return i + 1, nil
}

func (w *writer) object(text []byte, i, depth int) (_ int, err error) {
	w.out = append(w.out, '{')
	opening, outerMembers, outerNames := w.lastPiece(), len(w.members), len(w.names)
	read, compactAt := 0, firstCompaction
	for i = skipSpace(text, i+1); text[i] != '}'; i = skipSpace(text, i) {
		if text[i] == ',' {
			i = skipSpace(text, i+1)
		}
		if i, err = w.member(text, i, depth); err != nil {
			return 0, err
		}
		read++
		if len(w.members)-outerMembers >= compactAt && len(w.names)-outerNames < shortName*read {
			distinct := len(w.sort(w.members[outerMembers:]))
			w.members = w.members[:outerMembers+distinct]
			compactAt = max(compactAt, compactionGrowth*distinct)
		}
	}
	w.link(opening, w.sort(w.members[outerMembers:]))
	w.members, w.names = w.members[:outerMembers], w.names[:outerNames]
	return i + 1, nil
}

// member writes the member at text[i], and lists it unless it is to be omitted.
func (w *writer) member(text []byte, i, depth int) (_ int, err error) {
	m := member{first: w.cut(), from: uint32(len(w.names))}
	end, err := w.value(text, i, depth)
	if err != nil {
		return 0, err
	}
	w.names = appendUnescaped(grow(w.names, end-i), text[i+1:end-1])
	m.to = uint32(len(w.names))

	w.out = append(w.out, ':')
	colon := skipSpace(text, end)
	if end, err = w.value(text, skipSpace(text, colon+1), depth); err != nil {
		return 0, err
	}
	w.out = append(w.out, ',')
	m.last = w.lastPiece()
	if depth > 1 || !w.omits(m) {
		w.members = append(grow(w.members, 1), m)
	}
	return end, nil
}

// omits reports whether a top-level member is to be left out. To repeat its name is a loss all the same.
func (w *writer) omits(m member) bool {
	i := slices.Index(w.omit, string(w.name(m)))
	switch {
	case i < 0:
		return false
	case slices.Contains(w.omitted, i):
		w.lossy = true
	default:
		w.omitted = append(w.omitted, i)
	}
	return true
}

func (w *writer) name(m member) []byte { return w.names[m.from:m.to] }

// sort orders members by name, and keeps the last of those that share one.
func (w *writer) sort(members []member) []member {
	slices.SortFunc(members, func(a, b member) int {
		if order := bytes.Compare(w.name(a), w.name(b)); order != 0 {
			return order
		}
		return cmp.Compare(b.first, a.first) // the later one first, since that is the one CompactFunc keeps
	})
	distinct := slices.CompactFunc(members, func(a, b member) bool { return bytes.Equal(w.name(a), w.name(b)) })
	w.lossy = w.lossy || len(distinct) < len(members)
	return distinct
}

// link closes an object. It chains the piece that ends in the opening brace, the
// pieces of the sorted members, and whatever is written next.
func (w *writer) link(opening uint32, members []member) {
	previous, after := opening, w.cut()
	moved := false
	for _, m := range members {
		moved = moved || m.first != previous+1 || m.last != m.first
		w.pieces[previous].next = m.first
		previous = m.last
	}
	w.pieces[previous].next = after
	if len(members) == 0 {
		w.out = append(w.out, '}')
	} else {
		w.out[w.pieces[previous+1].start-1] = '}' // in place of the last comma
	}
	if !moved && after == previous+1 { // it was written in order, and needs no cuts
		w.pieces = w.pieces[:opening+1]
	}
}

// cut starts a new piece at the end of the output, and returns its number.
func (w *writer) cut() uint32 {
	n := uint32(len(w.pieces))
	w.pieces = append(grow(w.pieces, 1), piece{start: uint32(len(w.out)), next: n + 1})
	return n
}

func (w *writer) lastPiece() uint32 { return uint32(len(w.pieces) - 1) }

// parts yields the output in canonical order.
func (w *writer) parts(yield func([]byte) bool) {
	end := w.cut()
	for i := uint32(0); i != end; i = w.pieces[i].next {
		if !yield(w.out[w.pieces[i].start:w.pieces[i+1].start]) {
			return
		}
	}
}

// grow doubles a slice that lacks room for n more. append grows a large one by only a quarter, and so copies more.
func grow[T any](s []T, n int) []T {
	if len(s)+n <= cap(s) {
		return s
	}
	return slices.Grow(s, len(s)+n)
}

// appendScalar appends the string, number or literal at the start of text. It
// returns its length in text, and whether rounding changed its value.
func appendScalar(dst, text []byte) (out []byte, n int, lossy bool, err error) {
	switch text[0] {
	case '"':
		out, n, err = appendString(dst, text)
		return out, n, false, err
	case 't', 'n':
		return append(dst, text[:len("true")]...), len("true"), false, nil // as long as "null"
	case 'f':
		return append(dst, "false"...), len("false"), false, nil
	default:
		return appendNumber(dst, text)
	}
}
