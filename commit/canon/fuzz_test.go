package canon_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/proofkit/proofkit/commit/canon"
)

// beyondModel matches what encoding/json or strconv misreads: an escaped
// surrogate, or a number of hundreds of digits.
var beyondModel = regexp.MustCompile(`\\u[dD][89a-fA-F]|\d{400}`)

func FuzzAppend(f *testing.F) {
	for _, c := range forms {
		f.Add([]byte(c.text[:min(len(c.text), 2000)]))
	}
	for _, c := range refusals {
		f.Add([]byte(c.text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		got, err := canon.Append(nil, text)
		valid := json.Valid(text) && utf8.Valid(text)
		if err != nil {
			if valid && !errors.Is(err, canon.ErrTooDeep) && !overflows(text) {
				t.Fatalf("valid JSON was refused: %v", err)
			}
			return
		}
		if !valid {
			t.Fatalf("invalid JSON gave %s", got)
		}
		if again, err := canon.Append(nil, got); err != nil || !bytes.Equal(again, got) {
			t.Fatalf("%s became %s, %v", got, again, err)
		}
		if beyondModel.Match(text) {
			return
		}
		var value any
		if err := decoder(text).Decode(&value); err != nil {
			t.Fatal(err)
		}
		if want := model(value); string(got) != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	})
}

func decoder(text []byte) *json.Decoder {
	dec := json.NewDecoder(bytes.NewReader(text))
	dec.UseNumber()
	return dec
}

func overflows(text []byte) bool {
	for dec := decoder(text); ; {
		token, err := dec.Token()
		if err != nil {
			return false
		}
		if n, ok := token.(json.Number); ok && strings.ContainsAny(n.String(), ".eE") {
			if _, err := n.Float64(); err != nil || beyondModel.MatchString(n.String()) {
				return true
			}
		}
	}
}

// model writes the canonical form of a decoded value in the most obvious way.
func model(value any) string {
	var parts []string
	switch v := value.(type) {
	case nil:
		return "null"
	case json.Number:
		return modelNumber(v)
	case string:
		for _, unit := range utf16.Encode([]rune(v)) {
			if i := strings.IndexRune("\"\\\b\f\n\r\t", rune(unit)); i >= 0 {
				parts = append(parts, `\`+`"\bfnrt`[i:i+1])
			} else if unit < ' ' || unit > '~' {
				parts = append(parts, fmt.Sprintf(`\u%04x`, unit))
			} else {
				parts = append(parts, string(rune(unit)))
			}
		}
		return `"` + strings.Join(parts, "") + `"`
	case []any:
		for _, item := range v {
			parts = append(parts, model(item))
		}
		return "[" + strings.Join(parts, ",") + "]"
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(v)) {
			parts = append(parts, model(name)+":"+model(v[name]))
		}
		return "{" + strings.Join(parts, ",") + "}"
	default:
		return fmt.Sprint(v)
	}
}

func modelNumber(n json.Number) string {
	if n == "-0" {
		return "0"
	}
	if !strings.ContainsAny(n.String(), ".eE") {
		return n.String()
	}
	f, _ := n.Float64()
	scientific := strconv.FormatFloat(f, 'e', -1, 64)
	_, exponent, _ := strings.Cut(scientific, "e")
	if e, _ := strconv.Atoi(exponent); e < -4 || e >= 16 {
		return scientific
	}
	plain := strconv.FormatFloat(f, 'f', -1, 64)
	if !strings.Contains(plain, ".") {
		plain += ".0"
	}
	return plain
}

func FuzzString(f *testing.F) {
	for _, s := range []string{"", "plain", "a\"\\/\n\x00\x7fé😀z", "\xff\xed\xa0\x80"} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		if got, want := canon.String(s), model(s); string(got) != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	})
}
