package signature

import (
	"bytes"
	"crypto/sha512"
	"sync"

	"filippo.io/edwards25519"
)

// A table holds multiples of a point P: t[i][j] is (j+1)·256^i·P. With it, multiplying P
// by a scalar takes one addition for each byte of the scalar, and no doubling.
//
// The time of a lookup depends on the scalar, so a table must never be used with a secret.
type table [32][128]edwards25519.Point

var baseTable = sync.OnceValue(func() *table { return newTable(edwards25519.NewGeneratorPoint()) })

func newTable(p *edwards25519.Point) *table {
	t := new(table)
	unit := new(edwards25519.Point).Set(p)
	for i := range t {
		row := &t[i]
		row[0].Set(unit)
		for j := 1; j < len(row); j++ {
			row[j].Add(&row[j-1], unit)
		}
		unit.Double(&row[len(row)-1])
	}
	return t
}

// verify is [crypto/ed25519.Verify] for the key whose multiples t holds. It takes the same
// steps: S must be reduced, no cofactor is applied, and R is compared as bytes, never decoded.
func (t *table) verify(key, message []byte, sig Signature) bool {
	s, err := edwards25519.NewScalar().SetCanonicalBytes(sig[32:])
	if err != nil {
		return false
	}
	hash := sha512.New()
	hash.Write(sig[:32])
	hash.Write(key)
	hash.Write(message)
	k, _ := edwards25519.NewScalar().SetUniformBytes(hash.Sum(make([]byte, 0, sha512.Size))) // the length is right

	// R = [S]B - [k]A. The point is negated, and not k: if A has a component
	// of small order, then [-k mod L]A is not -[k]A.
	r := edwards25519.NewIdentityPoint()
	t.addMultiple(r, k)
	r.Negate(r)
	baseTable().addMultiple(r, s)
	return bytes.Equal(r.Bytes(), sig[:32])
}

// addMultiple adds [scalar]P to sum. It writes the scalar in base 256 with digits from
// -127 to 128. A scalar is below 2^253, so the last digit leaves no carry.
func (t *table) addMultiple(sum *edwards25519.Point, scalar *edwards25519.Scalar) {
	// All terms are copied before any is added, so that their cache misses overlap.
	var terms [len(t)]edwards25519.Point
	var digits [len(t)]int
	carry := 0
	for i, b := range scalar.Bytes() {
		digit := int(b) + carry
		carry = (digit + 127) >> 8
		digits[i] = digit - carry<<8
		terms[i] = t[i][max(digits[i], -digits[i], 1)-1]
	}
	for i, digit := range digits {
		switch {
		case digit > 0:
			sum.Add(sum, &terms[i])
		case digit < 0:
			sum.Subtract(sum, &terms[i])
		}
	}
}
