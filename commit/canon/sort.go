package canon

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
)

// A member is a name, a value and the comma or brace that follows them.
type member struct {
	rank        uint64 // the part of its name that is being compared
	from, to    uint32 // its name, in names
	first, last uint32 // its pieces
}

// A tie is a run of members whose names agree before offset.
type tie struct {
	members []member
	offset  int
}

// rankBytes is how much of a name a rank holds. Its last byte tells how many
// of those bytes the name fills, or is one more if the name goes on.
const rankBytes = 7

func rankOf(name []byte) uint64 {
	var rank [rankBytes + 1]byte
	rank[rankBytes] = byte(copy(rank[:], name))
	return binary.BigEndian.Uint64(rank[:])
}

func (w *writer) name(m member) []byte { return w.names[m.from:m.to] }

// sort orders members by name, and keeps the last of those that share one. It
// goes a few bytes of the names at a time, since comparing whole names would
// wait on memory in a large object.
func (w *writer) sort(members []member) []member {
	w.ties = append(w.ties[:0], tie{members: members})
	for len(w.ties) > 0 {
		last := len(w.ties) - 1
		next := w.ties[last]
		w.ties = w.ties[:last]
		w.breakTie(next.members, next.offset)
	}
	distinct := slices.CompactFunc(members, func(a, b member) bool {
		return a.rank == b.rank && bytes.Equal(w.name(a), w.name(b))
	})
	w.lossy = w.lossy || len(distinct) < len(members)
	return distinct
}

// breakTie orders members by their rank at offset, the later of two equals
// first, and lists the ties that remain.
func (w *writer) breakTie(members []member, offset int) {
	for i, m := range members {
		members[i].rank = rankOf(w.name(m)[offset:])
	}
	slices.SortFunc(members, func(a, b member) int {
		if a.rank != b.rank {
			return cmp.Compare(a.rank, b.rank)
		}
		return cmp.Compare(b.first, a.first)
	})
	for len(members) > 1 {
		n := 1
		for n < len(members) && members[n].rank == members[0].rank {
			n++
		}
		if n > 1 && byte(members[0].rank) > rankBytes {
			w.ties = append(w.ties, tie{members: members[:n], offset: offset + rankBytes})
		}
		members = members[n:]
	}
}
