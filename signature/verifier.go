package signature

import (
	"bytes"
	"crypto/ed25519"
	"crypto/fips140"
	"errors"
	"runtime"
	"sync/atomic"

	"filippo.io/edwards25519"
)

const (
	// earnTable is how many valid signatures earn a key its table. By then they have
	// cost twice as much as building it, so a key that is never used again loses little.
	earnTable = 128
	// maxTables limits the keys' tables to 33 MiB in one process.
	maxTables = 16
)

// processTables is shared by all verifiers, because the memory that it limits is the process's.
var processTables = tableLimit{max: maxTables}

// A Verifier checks the signatures of one validated key. Get one from [PublicKey.Verifier].
// It is safe for concurrent use.
//
// Keep it for as long as the key is in use. After 128 valid signatures it precomputes a
// table of 2 MiB, which makes it about three times as fast. A process holds at most 16
// such tables at a time, and none in FIPS 140 mode. With or without one, the answer is
// always that of [ed25519.Verify].
type Verifier struct {
	key   ed25519.PublicKey
	point *edwards25519.Point
	limit *tableLimit

	valid atomic.Uint64 // counts the signatures that verified without a table
	table atomic.Pointer[table]
}

// Verifier returns the verifier of the key's signatures. It refuses a key of
// small order, under which anyone can sign, and a non-canonical encoding.
func (k PublicKey) Verifier() (*Verifier, error) {
	point, err := new(edwards25519.Point).SetBytes(k[:])
	switch {
	case err != nil:
		return nil, errors.New("the key is not a point of the curve")
	case new(edwards25519.Point).MultByCofactor(point).Equal(edwards25519.NewIdentityPoint()) == 1:
		return nil, errors.New("the key is of small order, so anyone can sign with it")
	case !bytes.Equal(point.Bytes(), k[:]):
		return nil, errors.New("the key is not in its canonical encoding")
	}
	return &Verifier{key: k[:], point: point, limit: &processTables}, nil
}

// Verify reports whether sig is the key's signature of message.
func (v *Verifier) Verify(message []byte, sig Signature) bool {
	if t := v.table.Load(); t != nil {
		return t.verify(v.key, message, sig)
	}
	if v.key == nil || !ed25519.Verify(v.key, message, sig[:]) {
		return false
	}
	// A key that finds no room tries again each time that it has earned a table anew.
	if v.valid.Add(1)%earnTable == 0 && !fips140.Enabled() {
		v.buildTable()
	}
	return true
}

// buildTable gives the verifier a table, if the limit allows. No table is ever evicted,
// so no order of keys can make them thrash: its place is freed when it is garbage collected.
func (v *Verifier) buildTable() {
	if !v.limit.acquire() {
		return
	}
	t := newTable(v.point)
	runtime.AddCleanup(t, (*tableLimit).release, v.limit)
	v.table.Store(t)
}

// A tableLimit counts the tables that exist.
type tableLimit struct {
	max  int32
	used atomic.Int32
}

func (l *tableLimit) acquire() bool {
	if l.used.Add(1) > l.max {
		l.release()
		return false
	}
	return true
}

func (l *tableLimit) release() { l.used.Add(-1) }
