package canon

import (
	"bytes"
	"math"
	"math/big"
	"strconv"
)

// longFloat is the length above which a float is rescaled before strconv parses
// it: strconv miscounts more than 800 digits before the point, and reads only
// five digits of exponent.
const longFloat = 800

// appendNumber appends the number at the start of text. It returns the length
// of the number in text, and whether rounding changed its decimal value.
func appendNumber(dst, text []byte) (out []byte, n int, lossy bool, err error) {
	float := false
	for n = 1; n < len(text); n++ {
		if c := text[n]; c < '0' || c > '9' {
			if c != '.' && c != 'e' && c != 'E' && c != '+' && c != '-' {
				break
			}
			float = true
		}
	}
	literal := text[:n]
	switch {
	case string(literal) == "-0":
		return append(dst, '0'), n, false, nil
	case !float:
		return append(dst, literal...), n, false, nil
	case n > longFloat:
		literal = rescale(literal)
	}
	f := parseFloat(literal)
	if math.IsInf(f, 0) {
		return dst, 0, false, errOverflow
	}
	out = appendFloat(dst, f, 64)
	return out, n, !sameValue(literal, out[len(dst):]), nil
}

// sameValue reports whether a number and its rounded form are equal as
// decimals. Rounding cannot change the power of ten and leave the digits alone,
// so it is enough to compare the digits.
func sameValue(literal, rounded []byte) bool {
	if bytes.Equal(literal, rounded) {
		return true
	}
	var a, b [32]byte
	return bytes.Equal(significantDigits(a[:0], literal), significantDigits(b[:0], rounded))
}

// significantDigits returns the digits of a number from its first nonzero digit
// to its last. It builds them in buffer, which must be empty.
func significantDigits(buffer, number []byte) []byte {
	for _, c := range number {
		if c == 'e' || c == 'E' {
			break
		}
		if c > '0' || c == '0' && len(buffer) > 0 { // the sign and the point sort before '0'
			buffer = append(buffer, c)
		}
	}
	return bytes.TrimRight(buffer, "0")
}

// parseFloat returns the float nearest to a literal, or an infinity.
//
// strconv falls back on decimal arithmetic for a subnormal result, and for one
// whose rounding 19 digits do not settle. At a large exponent that is about eight
// times slower than an exact fraction, even for a literal as short as 5e-324.
func parseFloat(literal []byte) float64 {
	if e := max(bytes.IndexByte(literal, 'e'), bytes.IndexByte(literal, 'E')); 0 < e && e < longFloat {
		exponent, _ := strconv.Atoi(string(literal[e+1:])) // out of range, this is the nearest int
		if (e > 19 || exponent < -288) && -longFloat < exponent && exponent < longFloat {
			exact, _ := new(big.Rat).SetString(string(literal))
			f, _ := exact.Float64()
			if exact.Sign() != 0 { // a fraction has no negative zero
				return f
			}
		}
	}
	f, _ := strconv.ParseFloat(string(literal), 64)
	return f
}

// appendFloat appends the shortest digits that parse back to f, formatted like Python's repr.
func appendFloat(dst []byte, f float64, bits int) []byte {
	if size := math.Abs(f); size >= 1e16 || size < 1e-4 && size != 0 {
		return strconv.AppendFloat(dst, f, 'e', -1, bits)
	}
	dst = strconv.AppendFloat(dst, f, 'f', -1, bits)
	if f == math.Trunc(f) {
		dst = append(dst, ".0"...)
	}
	return dst
}

// rescale rewrites a float with the point before its first significant digit.
func rescale(literal []byte) []byte {
	var exponent int64
	if e := bytes.IndexAny(literal, "eE"); e >= 0 {
		// Out of range, this gives the nearest 32-bit value, which no digits can make up for.
		exponent, _ = strconv.ParseInt(string(literal[e+1:]), 10, 32)
		literal = literal[:e]
	}
	unsigned := bytes.TrimPrefix(literal, []byte("-"))
	sign := literal[:len(literal)-len(unsigned)]
	whole, fraction, _ := bytes.Cut(unsigned, []byte("."))
	if string(whole) == "0" {
		significant := bytes.TrimLeft(fraction, "0")
		exponent -= int64(len(fraction) - len(significant))
		whole, fraction = nil, significant
	}
	power := strconv.AppendInt([]byte("0e"), exponent+int64(len(whole)), 10)
	return bytes.Join([][]byte{sign, []byte("0."), whole, fraction, power}, nil)
}
