package textpack

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"
)

// Stores hold the numbers of the phrases.
func TestPhrasesNeverChange(t *testing.T) {
	const want = "2ca55dcf16f872e764b0de4912be32d341f77d82538788e19f5e1fc34adc835d"
	if got := fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(phrases[:], "\n")))); got != want {
		t.Errorf("the phrases have the hash %s, want %s", got, want)
	}
}

func TestReadStopsAtItsLimit(t *testing.T) {
	c := Context{Host: strings.Repeat("h", 100)}
	packed := c.Append(nil, strings.Repeat(c.Host, 10))
	if _, _, err := c.Read(nil, packed, 1000); err != nil || len(packed) != 11 {
		t.Errorf("%d packed bytes at the limit: %v", len(packed), err)
	}
	if _, _, err := c.Read(nil, packed, 999); err == nil {
		t.Error("a text over the limit was read")
	}
}

func FuzzRoundTrip(f *testing.F) {
	for _, text := range []string{
		"", "\x00\x01\x7f\x80\xff", strings.Join(phrases[:], ""), strings.Repeat("0a", 40), strings.Repeat("0A", 16),
		"2026-11-02T09:00:00.123Z", "2026-11-02T09:00:00,123Z", "0000-01-01T00:00:00.000Z", "9999-12-31T23:59:59.999Z",
		"Mon, 02 Nov 2026 09:00:00 GMT", "Tue, 02 Nov 2026 09:00:00 GMT", "https://api.example.com/api.example.co",
	} {
		f.Add(text, "api.example.com", int64(1793610000))
	}
	f.Fuzz(func(t *testing.T, text, host string, seconds int64) {
		c := Context{host, seconds}
		got, rest, err := c.Read(nil, append(c.Append(nil, text), "rest"...), len(text))
		if err != nil || string(got) != text || string(rest) != "rest" {
			t.Errorf("%q came back as %q before %q: %v", text, got, rest, err)
		}
		_, _, _ = c.Read(nil, []byte(text), 1<<16) // any bytes may be refused, but must not panic
	})
}
