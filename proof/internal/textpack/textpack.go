// Package textpack shortens the texts of a stored proof. Any text comes back
// byte for byte, and the documents of package exchange shrink to little more
// than their salts and digests as raw bytes.
//
// This is a stored format: the codes and the phrases must never change. A
// packed text is a sequence of these, of which the last is codeEnd:
//
//	0x20 to 0x7f   that byte
//	0x80 + n       phrases[n]
//	codeByte       the byte that follows
//	codeHex        the 16 bytes that follow, as lower-case hex
//	codeHost       the context's host
//	codeMillis     an RFC 3339 time, from a varint of milliseconds after the context's time
//	codeDate       an HTTP date, from a varint of seconds after the context's time
package textpack

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"strings"
	"time"
)

const (
	codeEnd = iota
	codeByte
	codeHex
	codeHost
	codeMillis
	codeDate

	firstPlain  = 0x20
	firstPhrase = 0x80
)

const (
	hexBytes     = 16
	millisLayout = "2006-01-02T15:04:05.000Z"
	dateLayout   = "Mon, 02 Jan 2006 15:04:05 GMT"
)

// phrases is searched in order, so a phrase comes before any that is a prefix of it.
var phrases = [...]string{
	`{"began":"`, `{"json_sha256":"`, `{"bytes_sha256":"`, `{"salt":"`,
	`","json_sha256":"`, `","bytes_sha256":"`, `","query_sha256":"`, `","salt":"`, `"},"salt":"`,
	`","method":"POST`, `","method":"GET`, `","method":"tools/call`, `","method":"`,
	`","target":"https://`, `","target":"http://`, `","target":"`,
	`","status":200,"type":"proofkit.http/1"}`, `","status":`,
	`","type":"proofkit.http/1"}`, `,"type":"proofkit.http/1"}`,
	`","type":"proofkit.http/1","unanswered":"`, `,"truncated":true`,
	`","host":"`, `","rpc":{"direction":"`, `","name":"`, `","redirect":"`,
	`","number":`, `,"root":"`, `","run":"`, `","steps":`, `,"type":"`,
	`/v1/chat/completions`, `/v1/messages`, `/v1/responses`, `txn_`, `unverified`, `did:web:`,
}

// phrasesByFirstByte has the numbers of the phrases that start with each byte, in order.
var phrasesByFirstByte = func() (index [256][]byte) {
	for n, phrase := range phrases {
		index[phrase[0]] = append(index[phrase[0]], byte(n))
	}
	return index
}()

var errDamaged = errors.New("a packed text is not well formed")

// A Context is what the texts of one proof are likely to repeat. A text is
// read with the context that it was written with.
type Context struct {
	Host string
	// Time is in seconds since 1970.
	Time int64
}

// Append appends the packed form of text to dst.
func (c Context) Append(dst []byte, text string) []byte {
	for text != "" {
		var taken int
		dst, taken = c.appendCode(dst, text)
		text = text[taken:]
	}
	return append(dst, codeEnd)
}

// appendCode appends one code for the start of text, and returns how many bytes it encodes.
func (c Context) appendCode(dst []byte, text string) ([]byte, int) {
	for _, n := range phrasesByFirstByte[text[0]] {
		if strings.HasPrefix(text, phrases[n]) {
			return append(dst, firstPhrase+n), len(phrases[n])
		}
	}
	if c.Host != "" && strings.HasPrefix(text, c.Host) {
		return append(dst, codeHost), len(c.Host)
	}
	if startsWithHex(text) {
		dst, _ = hex.AppendDecode(append(dst, codeHex), []byte(text[:2*hexBytes])) // the digits were checked
		return dst, 2 * hexBytes
	}
	if at, ok := startsWithTime(text, millisLayout); ok {
		return binary.AppendVarint(append(dst, codeMillis), at.UnixMilli()-1000*c.Time), len(millisLayout)
	}
	if at, ok := startsWithTime(text, dateLayout); ok {
		return binary.AppendVarint(append(dst, codeDate), at.Unix()-c.Time), len(dateLayout)
	}
	if text[0] < firstPlain || text[0] >= firstPhrase {
		dst = append(dst, codeByte)
	}
	return append(dst, text[0]), 1
}

func startsWithHex(text string) bool {
	if len(text) < 2*hexBytes {
		return false
	}
	for _, digit := range []byte(text[:2*hexBytes]) {
		if (digit < '0' || digit > '9') && (digit < 'a' || digit > 'f') {
			return false
		}
	}
	return true
}

// startsWithTime reads a time that the layout writes in exactly that way.
func startsWithTime(text, layout string) (time.Time, bool) {
	last := len(layout) - 1
	if len(text) <= last || text[last] != layout[last] {
		return time.Time{}, false
	}
	at, err := time.Parse(layout, text[:len(layout)])
	return at, err == nil && at.Format(layout) == text[:len(layout)]
}

// Read appends the first text of packed to dst, and also returns what follows
// it. It fails if dst grows past limit bytes.
func (c Context) Read(dst, packed []byte, limit int) (text, rest []byte, err error) {
	for len(packed) > 0 && len(dst) <= limit {
		code := packed[0]
		packed = packed[1:]
		switch {
		case code >= firstPlain && code < firstPhrase:
			dst = append(dst, code)
		case code >= firstPhrase && int(code-firstPhrase) < len(phrases):
			dst = append(dst, phrases[code-firstPhrase]...)
		case code == codeEnd:
			return dst, packed, nil
		case code == codeByte && len(packed) > 0:
			dst = append(dst, packed[0])
			packed = packed[1:]
		case code == codeHex && len(packed) >= hexBytes:
			dst = hex.AppendEncode(dst, packed[:hexBytes])
			packed = packed[hexBytes:]
		case code == codeHost:
			dst = append(dst, c.Host...)
		case code == codeMillis || code == codeDate:
			offset, size := binary.Varint(packed)
			if size <= 0 {
				return nil, nil, errDamaged
			}
			dst = c.appendTime(dst, code, offset)
			packed = packed[size:]
		default:
			return nil, nil, errDamaged
		}
	}
	return nil, nil, errDamaged
}

func (c Context) appendTime(dst []byte, code byte, offset int64) []byte {
	if code == codeMillis {
		return time.UnixMilli(1000*c.Time+offset).UTC().AppendFormat(dst, millisLayout)
	}
	return time.Unix(c.Time+offset, 0).UTC().AppendFormat(dst, dateLayout)
}
