package jsonio

import (
	"encoding/base64"
	"errors"
)

var strictBase64 = base64.StdEncoding.Strict()

// Base64 is bytes with exactly one spelling: padded standard base64, with no
// line breaks and no stray bits.
type Base64 []byte

// AppendText appends the encoding to dst.
func (b Base64) AppendText(dst []byte) ([]byte, error) { return strictBase64.AppendEncode(dst, b), nil }

// MarshalText returns the encoding.
func (b Base64) MarshalText() ([]byte, error) { return b.AppendText(nil) }

// UnmarshalText reads the one spelling.
func (b *Base64) UnmarshalText(text []byte) error {
	decoded, err := strictBase64.AppendDecode(nil, text)
	// Even the strict decoder passes over line breaks; the length shows them.
	if err != nil || strictBase64.EncodedLen(len(decoded)) != len(text) {
		return errors.New("not standard padded base64")
	}
	*b = decoded
	return nil
}
