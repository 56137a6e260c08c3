package jsonio

import (
	"crypto/rand"
	"errors"
	"io"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/proofkit/proofkit/commit/digest"
)

type sample struct {
	Text   string      `json:"text,omitzero"`
	Number int64       `json:"number,omitzero"`
	Flags  []bool      `json:"flags,omitzero"`
	Hash   digest.Hash `json:"hash,omitzero"`
	Bytes  Base64      `json:"bytes,omitzero"`
	Raw    Raw         `json:"raw,omitzero"`
}

func nested(levels int) string {
	return `{"raw":` + strings.Repeat("[", levels-1) + strings.Repeat("]", levels-1) + "}"
}

var refusals = map[string]string{
	" \n":                             "not_json: the document is empty",
	"\n<!doctype html>":               "not_json: this is an HTML page",
	`{"text":"a`:                      "not_json: the JSON breaks off after 10 bytes",
	"{\n\n'text'}":                    "not_json: not JSON: line 3",
	"{} {}":                           "not_json",
	"{\"text\":\"\xff\"}":             "not_json: the text is neither UTF-8 nor UTF-16",
	"\ufeff{\"text\":\"\xff\"}":       "not_json: the text is neither UTF-8 nor UTF-16",
	`[]`:                              "not_a_proof: the document is an array, not an object",
	`{"text":"a","\u0074ext":"b"}`:    "duplicate_member: text: appears twice",
	`{"raw":{"\u001b":1,"\u001b":1}}`: `duplicate_member: raw.\x1b: appears twice`,
	`{"text":1}`:                      "invalid_member: text: is a number, want a string",
	`{"hash":{}}`:                     "invalid_member: hash: is an object, want a string",
	`{"hash":"00"}`:                   "invalid_member: hash: not a SHA-256",
	`{"flags":[true,"no"]}`:           "invalid_member: flags.1: is a string, want a boolean",
	`{"number":true}`:                 "invalid_member: number: is a boolean, want a whole number",
	`{"number":1.5}`:                  "invalid_member: number: is not a whole number",
	`{"bytes":"YQ"}`:                  "invalid_member: bytes: not standard padded base64",
	`{"bytes":"YR=="}`:                "invalid_member: bytes: not standard padded base64",
	`{"bytes":"YQ\n=="}`:              "invalid_member: bytes: not standard padded base64",
	nested(MaxDepth + 1):              "too_deep",
	`{"number":` + strings.Repeat("9", 5000) + "}": "invalid_member: number: is not a whole number",
}

var kindNames = map[error]string{
	ErrSyntax:        "not_json",
	ErrOtherDocument: "not_a_proof",
	ErrDuplicate:     "duplicate_member",
	ErrMember:        "invalid_member",
	ErrTooDeep:       "too_deep",
}

func TestReadRefuses(t *testing.T) {
	for input, want := range refusals {
		err := Read([]byte(input), new(sample))
		if got := kindNames[errors.Unwrap(err)] + ": " + err.Error(); !strings.HasPrefix(got, want) {
			t.Errorf("%.50q: got %s, want %s", input, got, want)
		}
	}
}

func TestReadAndWrite(t *testing.T) {
	for input, want := range map[string]string{
		`{"Text":"a","ſext":"b","raw":null}`:              `{}`,
		"{\"text\":\"é😀\u202e\x7f\\u001b\"}":              `{"text":"\u00e9\ud83d\ude00\u202e\u007f\u001b"}`,
		`{"raw": [1.0, 1E400, "\ud800"], "bytes":"YQ=="}`: `{"bytes":"YQ==","raw":[1.0,1E400,"\ud800"]}`,
		nested(MaxDepth): nested(MaxDepth),
		`{"text":"` + strings.Repeat("[", 99) + `"}`: `{"text":"` + strings.Repeat("[", 99) + `"}`,
	} {
		little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(input + "\r\n")
		big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(input)
		for _, saved := range []string{input, "\ufeff" + input, little, big} {
			var value sample
			err := Read([]byte(saved), &value)
			if got, _ := Marshal(value); err != nil || string(got) != want {
				t.Errorf("%q: got %s, %v, want %s", saved, got, err, want)
			}
			streamed, _ := io.ReadAll(TextReader(strings.NewReader(saved)))
			if strings.TrimSpace(string(streamed)) != input {
				t.Errorf("%q streams as %q", saved, streamed)
			}
		}
	}
}

func TestSizeIsCountedInUTF8(t *testing.T) {
	for input, ok := range map[string]bool{
		"abc": true, "\ufeffabc": true, "\xff\xfea\x00b\x00c\x00": true, "abcd": false,
		"\xff\xfea\x00b\x00c\x00d\x00": false,
	} {
		if _, err := Text([]byte(input), 3); (err == nil) != ok {
			t.Errorf("%q: %v", input, err)
		}
	}
	_, err := ReadAll(rand.Reader, MaxDocument)
	if !errors.Is(err, ErrTooLarge) || err.Error() != "the document is larger than the limit of 1 MiB" {
		t.Errorf("an endless file: %v", err)
	}
}

func FuzzRead(f *testing.F) {
	f.Add([]byte(`{"text":"\u009b","number":1,"flags":[true],"bytes":"YQ==","raw":{"a":"\ud800"}}`))
	for input := range refusals {
		f.Add([]byte(input))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var value sample
		if err := Read(data, &value); err != nil {
			if errors.Unwrap(err) == nil || len(err.Error()) > 1500 ||
				strings.ContainsAny(err.Error(), "\n\x1b\u009b\u202e") {
				t.Errorf("the error is %q", err)
			}
			return
		}
		text, err := Marshal(value)
		if err != nil || strings.ContainsFunc(string(text), func(r rune) bool { return r < ' ' || r > '~' }) {
			t.Errorf("wrote %q, %v", text, err)
		}
	})
}
