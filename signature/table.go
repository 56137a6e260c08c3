package signature

import (
	"bytes"
	"crypto/sha512"
	"encoding/binary"
	"sync"

	"filippo.io/edwards25519"
)

const (
	// digitBits trades memory for time: each further bit doubles a table, and saves only two or three additions.
	digitBits = 10
	radix     = 1 << digitBits
	// numDigits has room to spare for a scalar's 253 bits, so the last digit leaves no carry.
	numDigits = 253/digitBits + 1
)

// A table holds multiples of a point P: t[i][j] is (j+1)·radix^i·P. With it, multiplying P
// by a scalar takes one addition for each digit of the scalar, and no doubling.
//
// The time of a lookup depends on the scalar, so a table must never be used with a secret.
type table [numDigits][radix / 2]edwards25519.Point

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

// addMultiple adds [scalar]P to sum.
func (t *table) addMultiple(sum *edwards25519.Point, scalar *edwards25519.Scalar) {
	digits := signedDigits(scalar)
	// All terms are copied before any is added, so that their cache misses overlap.
	var terms [numDigits]edwards25519.Point
	for i, digit := range digits {
		terms[i] = t[i][max(digit, -digit, 1)-1]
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

// signedDigits writes a scalar in digits from -radix/2+1 to radix/2, the lowest first.
func signedDigits(scalar *edwards25519.Scalar) (digits [numDigits]int) {
	var padded [32 + 4]byte
	copy(padded[:], scalar.Bytes())
	carry := 0
	for i := range digits {
		bit := i * digitBits
		digit := int(binary.LittleEndian.Uint32(padded[bit/8:])>>(bit%8)%radix) + carry
		carry = (digit + radix/2 - 1) / radix
		digits[i] = digit - carry*radix
	}
	return digits
}
