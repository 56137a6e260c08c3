// Package digest is the SHA-256 value that the other packages pass around.
// Use it to compute a hash, or to read one from the text of a document.
package digest

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
)

const prefix = "sha256:"

var errNotHash = errors.New("not a SHA-256 hash of 64 lower-case hex digits")

// A Hash is a SHA-256 value. Its text form is 64 lower-case hex digits, which
// are also read after "sha256:".
type Hash [sha256.Size]byte

// Sum hashes data.
func Sum(data []byte) Hash { return sha256.Sum256(data) }

// Parse reads the text form of a hash.
func Parse(text string) (Hash, error) {
	var h Hash
	err := h.UnmarshalText([]byte(text))
	return h, err
}

// String returns the bare hex digits.
func (h Hash) String() string { return hex.EncodeToString(h[:]) }

// AppendText appends the bare hex digits to dst. It never fails.
func (h Hash) AppendText(dst []byte) ([]byte, error) { return hex.AppendEncode(dst, h[:]), nil }

// MarshalText returns the bare hex digits. It never fails.
func (h Hash) MarshalText() ([]byte, error) { return h.AppendText(nil) }

// UnmarshalText reads the text form of a hash.
func (h *Hash) UnmarshalText(text []byte) error {
	text = bytes.TrimPrefix(text, []byte(prefix))
	var read Hash
	if len(text) != 2*len(read) {
		return errNotHash
	}
	// Digits and lower-case letters have bit 0x20 set, and upper-case letters do not.
	const allLower uint64 = 0x2020202020202020
	lower := allLower
	for rest := text; len(rest) >= 8; rest = rest[8:] {
		lower &= binary.LittleEndian.Uint64(rest)
	}
	if _, err := hex.Decode(read[:], text); err != nil || lower != allLower {
		return errNotHash
	}
	*h = read
	return nil
}

// Prefixed is a [Hash] that is written with "sha256:" in front.
type Prefixed Hash

// String returns "sha256:" and the hex digits.
func (p Prefixed) String() string {
	text, _ := p.AppendText(make([]byte, 0, len(prefix)+2*len(p)))
	return string(text)
}

// AppendText appends "sha256:" and the hex digits to dst. It never fails.
func (p Prefixed) AppendText(dst []byte) ([]byte, error) {
	return Hash(p).AppendText(append(dst, prefix...))
}

// MarshalText returns "sha256:" and the hex digits. It never fails.
func (p Prefixed) MarshalText() ([]byte, error) { return p.AppendText(nil) }

// UnmarshalText reads a hash with or without its prefix.
func (p *Prefixed) UnmarshalText(text []byte) error { return (*Hash)(p).UnmarshalText(text) }
