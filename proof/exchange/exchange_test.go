package exchange_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/proof/exchange"
)

func sum(text string) digest.Hash { return digest.Sum([]byte(text)) }

func nested(levels int) string { return strings.Repeat("[", levels) + strings.Repeat("]", levels) }

// expect takes "" for a match, or words of the error. They start with "uncompared" unless the error is a mismatch.
func expect(t *testing.T, err error, want string) {
	t.Helper()
	words, uncompared := strings.CutPrefix(want, "uncompared")
	mismatch := want != "" && !uncompared
	if (err == nil) != (want == "") || errors.Is(err, exchange.ErrMismatch) != mismatch ||
		!strings.Contains(fmt.Sprint(err), strings.TrimPrefix(words, ": ")) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestBodiesThatArkForgeHashed(t *testing.T) {
	const other, notJSON = "differ", "cannot be hashed as JSON"
	for _, c := range []struct{ name, body, hashed, request, response string }{
		{"reformatted", "{\r\n \"b\": 1E2, \"a\": \"é\"}\n", `{"a":"\u00e9","b":100.0}`, "", ""},
		{"a BOM", "\ufeff[1]", `[1]`, "", ""},
		{"UTF-16", "\xff\xfe[\x001\x00]\x00", `[1]`, "", ""},
		{"a lone surrogate", `"\uD800"`, `"\ud800"`, "", ""},
		{"another lone surrogate", `"\ud801"`, `"\ud800"`, other, other},
		{"the last duplicate", `{"a":1,"a":2}`, `{"a":2}`, "", ""},
		{"the first duplicate", `{"a":1,"a":2}`, `{"a":1}`, other, other},
		{"a float as an integer", `1`, `1.0`, other, other},
		{"a rounded integer", `9007199254740992`, `9007199254740993`, other, other},
		{"attested", `{"_arkforge_attestation":{},"a":1}`, `{"a":1}`, other, ""},
		{"attested further down", `{"a":{"_arkforge_attestation":1}}`, `{"a":{}}`, other, other},
		{"hashed with its attestation", `{"_arkforge_attestation":1}`, `{"_arkforge_attestation":1}`, "", ""},
		{"as deep as text", nested(1001), `{"_raw_text":"` + nested(1001) + `"}`, "uncompared", "uncompared"},
		{"empty", ``, `{"error":null}`, notJSON, ""},
		{"empty and attested", `{"_arkforge_attestation":{}}`, `{"error":null}`, other, ""},
		{"not empty", `{"a":1}`, `{"error":null}`, other, other},
		{"empty, for another body", ``, `{"a":1}`, notJSON, notJSON},
		{"text", "é \"ok\"\n", `{"_raw_text":"\u00e9 \"ok\"\n"}`, notJSON, ""},
		{"other text", "no", `{"_raw_text":"ok"}`, notJSON, notJSON},
		{"bytes that are not text", "\xff", `{"_raw_text":"\ufffd"}`, notJSON, notJSON},
		{"bytes that are not text, for none", "\xff", `{"_raw_text":""}`, notJSON, notJSON},
		{"NaN", `NaN`, `NaN`, notJSON, notJSON},
		{"a float that overflows", `1e400`, `Infinity`, notJSON, notJSON},
		{"1,000 levels", nested(1000), nested(1000), "", ""},
		{"1,001 levels", nested(1001), nested(1001), "uncompared", "uncompared"},
	} {
		t.Run(c.name, func(t *testing.T) {
			body := exchange.NewBody([]byte(c.body))
			expect(t, body.MatchRequest(sum(c.hashed), nil), c.request)
			expect(t, body.MatchResponse(sum(c.hashed), nil), c.response)
		})
	}
	expect(t, exchange.NewBody([]byte("not JSON")).MatchResponse(digest.Hash{}, nil), notJSON)
}

func TestBodiesBehindADocument(t *testing.T) {
	document := func(format string, hashed ...any) string {
		return fmt.Sprintf(`{`+format+`,"type":"proofkit.http/1"}`, hashed...)
	}
	text, value := document(`"bytes_sha256":"%v"`, sum("a\nb\n")), document(`"json_sha256":"%v"`, sum(`{"a":1}`))
	foreign, blank := strings.Replace(value, "http/1", "http/2", 1), document(`"status":200`)
	for _, c := range []struct{ name, body, data, want string }{
		{"bytes", "a\nb\n", text, ""},
		{"no bytes", "", document(`"bytes_sha256":"%v"`, sum("")), ""},
		{"other bytes", "a\nc\n", text, "its bytes differ"},
		{"CRLF", "a\r\nb\r\n", text, "line ends were changed"},
		{"a BOM", "\ufeffa\nb\n", text, "byte order mark"},
		{"JSON", "\ufeff{ \"a\": 1 }\r\n", value, ""},
		{"other JSON", `{"a":2}`, value, "its JSON content differs"},
		{"nothing is removed", `{"_arkforge_attestation":1,"a":1}`, value, "differ"},
		{"the document itself", value, value, "differ"},
		{"both hashes must hold", `1`, document(`"bytes_sha256":"%v","json_sha256":"%v"`, sum("1"), sum("2")), "its JSON"},
		{"another type is a body", foreign, foreign, ""},
		{"another type names no body", `{"a":1}`, foreign, "differ"},
		{"a document that cannot be read names no body", `{"a":1}`, strings.TrimSuffix(value, "}") + `,"z":`, "differ"},
		{"no hash matches no body", `1`, blank, "uncompared: no digest"},
		{"a misspelt hash matches no body", `{"a":1}`, strings.TrimSuffix(value, "}") + `,"bytes_sha256":"x"}`, "differ"},
	} {
		t.Run(c.name, func(t *testing.T) {
			read, err := exchange.ReadBody(iotest.DataErrReader(strings.NewReader(c.body)))
			expect(t, err, "")
			for _, body := range []*exchange.Body{exchange.NewBody([]byte(c.body)), read} {
				expect(t, body.MatchRequest(sum(c.data), canon.Value(c.data)), c.want)
				expect(t, body.MatchResponse(sum(c.data), canon.Value(c.data)), c.want)
			}
		})
	}
}

func TestLargeBodies(t *testing.T) {
	content := bytes.Repeat([]byte(" "), int(jsonio.MaxEncoded(exchange.MaxJSON))+10)
	content[0] = '1'
	expect(t, exchange.NewBody(content[:32<<20]).MatchRequest(sum("1"), nil), "")
	oversized := exchange.NewBody(content[:32<<20+1])
	expect(t, oversized.MatchRequest(sum("1"), nil), "uncompared: the document is larger than the limit of 32 MiB")

	body, err := exchange.ReadBody(bytes.NewReader(content))
	expect(t, err, "")
	data := fmt.Sprintf(`{"bytes_sha256":"%v","type":"proofkit.http/1"}`, digest.Sum(content))
	expect(t, body.MatchResponse(sum(data), canon.Value(data)), "")
	expect(t, body.MatchResponse(sum("1"), nil), "uncompared") // what was kept of it must not pass for the whole

	broken := iotest.ErrReader(io.ErrClosedPipe)
	_, err = exchange.ReadBody(iotest.TimeoutReader(strings.NewReader("1")))
	expect(t, err, "uncompared: timeout")
	// The rest is read only for the hash of the bytes, so a refusal for size does not wait for it.
	body, err = exchange.ReadBody(io.MultiReader(bytes.NewReader(content), broken))
	expect(t, err, "")
	expect(t, body.MatchResponse(sum("1"), nil), "uncompared: the document is larger")
	expect(t, body.MatchResponse(sum(data), canon.Value(data)), "uncompared: io: read/write on closed pipe")
}

func TestDocumentsAsTheyAreHashed(t *testing.T) {
	hash := sum("")
	for want, document := range map[string]any{
		`{"type":"t","salt":"s","method":"GET","target":"u","query_sha256":"#","json_sha256":"#"}`: exchange.Request{
			Type: "t", Salt: "s", Method: "GET", Target: "u", Query: &hash, BodyDigest: exchange.BodyDigest{JSON: &hash},
		},
		`{"type":"t","salt":"s","method":"GET","target":"u"}`: exchange.Request{
			Type: "t", Salt: "s", Method: "GET", Target: "u",
		},
		`{"type":"t","salt":"s","status":200,"bytes_sha256":"#"}`: exchange.Response{
			Type: "t", Salt: "s", Status: 200, BodyDigest: exchange.BodyDigest{Bytes: &hash},
		},
		`{"type":"t","salt":"s","status":200,"truncated":true}`: exchange.Response{
			Type: "t", Salt: "s", Status: 200, Truncated: true,
		},
	} {
		if got, err := json.Marshal(document); err != nil || string(got) != strings.ReplaceAll(want, "#", hash.String()) {
			t.Errorf("got %s, %v, want %s", got, err, want)
		}
	}
	if salt := exchange.NewSalt(); !regexp.MustCompile(`^[0-9a-f]{32}$`).MatchString(salt) || salt == exchange.NewSalt() {
		t.Errorf("the salt is %q", salt)
	}
}

func FuzzBody(f *testing.F) {
	for _, seed := range []string{
		"", "text", `{"a":1,"a":"\ud800","_arkforge_attestation":1}`, "\xff\xfe1\x00", "1e400", nested(1001),
	} {
		f.Add([]byte(seed), []byte(`{"type":"proofkit.http/1","json_sha256":"`+sum("1").String()+`"}`))
	}
	f.Fuzz(func(t *testing.T, content, data []byte) {
		body := exchange.NewBody(content)
		if hash, err := canon.Sum(content); err == nil {
			expect(t, body.MatchRequest(hash, nil), "")
			expect(t, body.MatchResponse(hash, nil), "")
		}
		if body.MatchResponse(digest.Hash{}, nil) == nil {
			t.Error("it matches a hash that nothing has")
		}
		if err := body.MatchResponse(digest.Sum(data), data); err != nil && len(err.Error()) > 500 {
			t.Errorf("a long message: %v", err)
		}
	})
}

func TestASmallBodyOutlivesItsFile(t *testing.T) {
	file := strings.NewReader("text")
	body, err := exchange.ReadBody(file)
	expect(t, err, "")
	file.Reset("more")
	recorded := func(text string) canon.Value {
		return fmt.Appendf(nil, `{"bytes_sha256":"%v","type":"proofkit.http/1"}`, sum(text))
	}
	expect(t, body.MatchRequest(digest.Hash{}, recorded("text")), "")
	if err := body.MatchRequest(digest.Hash{}, recorded("other")); fmt.Sprint(err) != "its bytes differ" {
		t.Errorf("a mismatch that saving does not explain gives %v", err)
	}
}
