package tsa

import (
	"encoding/asn1"
	"encoding/binary"
	"errors"
	"math/bits"
	"slices"
)

// maxDepth bounds the nesting that toDER follows. Real tokens have about 15 levels.
const maxDepth = 64

const (
	constructedBit = 0x20 // in the first byte of a tag
	indefinite     = -1   // the length of an element that ends with two zero bytes
)

var (
	errNotBER  = errors.New("it is not one complete ASN.1 element")
	errTooDeep = unsupported("it is nested deeper than the limit of %d levels", maxDepth)
)

// toDER rewrites one BER element so that encoding/asn1 can read it: lengths
// become definite and minimal, strings are joined, and true becomes 0xff. DER
// comes back unchanged. It reads each byte once, and moves it at most twice for
// each level of nesting.
//
// A mistake here cannot make a token pass, since the signature is checked over
// the very bytes that are then believed.
func toDER(ber []byte) ([]byte, error) {
	der, rest, err := appendElement(make([]byte, 0, len(ber)), ber, 1)
	if err == nil && len(rest) > 0 {
		return nil, errNotBER
	}
	return der, err
}

// appendElement appends the DER form of the first element of ber to der.
func appendElement(der, ber []byte, depth int) (_, rest []byte, err error) {
	if depth > maxDepth {
		return nil, nil, errTooDeep
	}
	tag, length, rest, ok := readHeader(ber)
	if !ok {
		return nil, nil, errNotBER
	}
	start := len(der)
	switch {
	case length == indefinite:
		for len(rest) < 2 || rest[0] != 0 || rest[1] != 0 {
			if der, rest, err = appendElement(der, rest, depth+1); err != nil {
				return nil, nil, err
			}
		}
		rest = rest[2:]
	case tag[0]&constructedBit != 0:
		if der, err = appendChildren(der, rest[:length], depth+1); err != nil {
			return nil, nil, err
		}
		rest = rest[length:]
	case tag[0] == asn1.TagBoolean && length == 1 && rest[0] != 0:
		der = append(der, 0xff)
		rest = rest[1:]
	default:
		der = append(der, rest[:length]...)
		rest = rest[length:]
	}
	if isConstructedString(tag[0]) {
		if joined, ok := joinSegments(der[start:]); ok {
			der = append(der[:start], joined...)
			tag = []byte{tag[0] &^ constructedBit}
		}
	}
	header := appendLength(append(make([]byte, 0, 8), tag...), len(der)-start)
	return slices.Insert(der, start, header...), rest, nil
}

// appendChildren appends the elements in content. Content that is not BER is
// kept as it is, because it may be a part that nothing reads.
func appendChildren(der, content []byte, depth int) ([]byte, error) {
	out := der
	for rest := content; len(rest) > 0; {
		var err error
		out, rest, err = appendElement(out, rest, depth)
		if errors.Is(err, errNotBER) {
			return append(der, content...), nil
		}
		if err != nil {
			return nil, err
		}
	}
	return out, nil
}

// readHeader splits off a tag and a length. A definite length fits in rest.
func readHeader(ber []byte) (tag []byte, length int, rest []byte, ok bool) {
	end := 1
	if len(ber) > 0 && ber[0]&0x1f == 0x1f { // the number follows, in base 128
		for end < len(ber) && ber[end] >= 0x80 {
			end++
		}
		end++
	}
	if end >= len(ber) {
		return nil, 0, nil, false
	}
	tag, rest = ber[:end], ber[end+1:]
	count := int(ber[end] & 0x7f)
	switch {
	case ber[end] < 0x80:
		return tag, count, rest, count <= len(rest)
	case count == 0:
		return tag, indefinite, rest, tag[0]&constructedBit != 0
	case count > len(rest):
		return nil, 0, nil, false
	}
	for _, digit := range rest[:count] {
		length = length<<8 | int(digit)
		if length > len(rest)-count {
			return nil, 0, nil, false
		}
	}
	return tag, length, rest[count:], true
}

func appendLength(header []byte, length int) []byte {
	if length < 0x80 {
		return append(header, byte(length))
	}
	count := (bits.Len(uint(length)) + 7) / 8
	digits := binary.BigEndian.AppendUint64(nil, uint64(length))
	return append(append(header, 0x80|byte(count)), digits[8-count:]...)
}

// isConstructedString reports whether tag is that of bytes, text or a time in segments.
func isConstructedString(tag byte) bool {
	number := int(tag ^ constructedBit)
	return number == asn1.TagOctetString || number == asn1.TagUTF8String ||
		number >= asn1.TagNumericString && number <= asn1.TagBMPString
}

// joinSegments returns the contents of a series of primitive elements.
func joinSegments(segments []byte) (joined []byte, ok bool) {
	for len(segments) > 0 {
		tag, length, rest, ok := readHeader(segments)
		if !ok || tag[0]&constructedBit != 0 {
			return nil, false
		}
		joined = append(joined, rest[:length]...)
		segments = rest[length:]
	}
	return joined, true
}
