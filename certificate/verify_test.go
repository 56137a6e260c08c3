package certificate_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/proofkit/proofkit/certificate"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/certtest"
	"github.com/proofkit/proofkit/signature"
)

func TestRulesOfTheBody(t *testing.T) {
	for _, c := range []struct{ old, with, wantErr string }{
		{`"valid": true`, `"valid": false`, ""},
		{`["none"]`, `null`, ""},
		{`"n": 62`, `"n": 62.0`, ""},
		{`"w"`, `"` + strings.Repeat("é", 100) + `"`, ""},
		{`"w"`, `"a,b \ufffd \ud83d\ude00"`, ""},
		{`"4.75"`, `"\u0000 \ud83d"`, ""},
		{`"n": 62`, `"n": 62, "p": null, "big": 18446744073709551617`, ""},
		{`"model": "m"`, `"model": "m", "Valid": 1, "deep": ` + strings.Repeat("[", 62) + strings.Repeat("]", 62), ""},

		{`"model": "m"`, `"model": "m", "deep": ` + strings.Repeat("[", 63) + strings.Repeat("]", 63), "64 levels"},
		{`"model": "m"`, `"Model": "m"`, "body.model: is missing"},
		{`"model": "m"`, `"model": "m", "mod\u0065l": "m"`, "body.model: appears twice"},
		{`"model": "m"`, `"model": "m", "x": [{"a": 1, "a": 1}]`, "appears twice"},
		{`"model": "m"`, `"model": "m", "x": 1e999`, "too large"},
		{`"valid": true`, `"valid": "true"`, "body.valid: is a string, want a boolean"},
		{`"w"`, `"x` + strings.Repeat("é", 100) + `"`, "200 bytes"},
		{`"w"`, `"a\u0000"`, "control character"},
		{`"w"`, `"a\u0085"`, "control character"},
		{`"w"`, `"\ud800"`, "body.window: holds half of a surrogate pair"},
		{`["a", "b"]`, `[]`, "at least one arm"},
		{`["a", "b"]`, `["a", ""]`, "empty name"},
		{`["a", "b"]`, `["a", "\u0061"]`, "appears twice"},
		{`["a", "b"]`, `["a,b"]`, "comma"},
		{`["a", "b"]`, `["a\u007f"]`, "control character"},
		{`["a", "b"]`, `["a", "\udc00"]`, "body.arms.1: holds half"},
		{`["a", "b"]`, `["` + strings.Repeat("a", 201) + `"]`, "200 bytes"},
		{`-0.41`, `-1e999`, "body.arm_deltas.0.delta"},
		{`-0.41`, strings.Repeat("9", 400), "body.arm_deltas.0.delta"},
		{`"n": 62`, `"n": 9223372036854775808`, "body.arm_deltas.0.n"},
		{`"n": 62`, `"n": 6.5`, "whole number"},
		{`"n": 62`, `"n": 6.0e1`, "body.arm_deltas.0.n: is not a whole number"},
		{`"n": 62`, `"n": "62"`, "body.arm_deltas.0.n: is not a whole number"},
		{`"bytes": 8`, `"bytes": -8`, "negative"},
		{`"bytes": 5`, `"bytes": -5`, "negative"},
		{`"w"`, `["\ud800"]`, "body.window: is an array, want a string"},
		{`["a", "b"]`, `"a"`, "body.arms: is a string, want an array"},
		{`0.93`, `"0.93"`, "body.positive_control.score: is not a number"},
		{`{"trials": 20, "recovered": 1}`, `[]`, "body.date_probe: is an array, want an object"},
		{`"n": 62`, `"n": 62, "deep": ` + strings.Repeat("[", 61) + strings.Repeat("]", 61), "64 levels"},
		{`"sha256": "`, `"sha256": "0`, "body.files.served_rows.sha256"},
	} {
		t.Run(c.with[:min(len(c.with), 40)], func(t *testing.T) {
			_, report := verify(t, signRaw(t, replace(t, plainBody, c.old, c.with), ""), certificate.Options{})
			if c.wantErr == "" {
				certtest.NoError(t, report.Err())
			} else {
				wantRefusal(t, report, "malformed", c.wantErr)
			}
		})
	}
}

func TestContentIsWhatWasSigned(t *testing.T) {
	body := replace(t, plainBody, `"valid": true`, `"valid": false, "Valid": [1, {"a": null}], "none": null`)
	_, witnesses := newWitnesses(t)
	c, report := verify(t, signRaw(t, body, ""), certificate.Options{Witnesses: witnesses})
	certtest.Equal(t, statuses(report), "pass pass pass skipped skipped")
	certtest.Equal(t, c.Body, certificate.Body{
		RunID: "r", Harness: "h", Model: "m", Window: "w", Arms: []string{"a", "b"}, InvalidReasons: []string{"none"},
		ArmDeltas: []certificate.ArmDelta{
			{Arm: "b", Baseline: "a", Metric: "sharpe", N: 62, Delta: -0.41, Low: -0.7, High: -0.12},
		},
		PositiveControl: certificate.PositiveControl{Name: "leak", Detected: true, Score: 0.93},
		DateProbe:       &certificate.DateProbe{Trials: 20, Recovered: 1},
		AuditFindings:   []certificate.Finding{{Rule: "figure", Quote: "4.75", Step: 31}},
		Files: certificate.Files{
			ServedRows: certificate.File{SHA256: digest.Sum([]byte(rows)), Bytes: 8},
			Transcript: certificate.File{SHA256: digest.Sum([]byte(transcript)), Bytes: 5},
		},
		Extra: map[string]json.RawMessage{"Valid": []byte(`[1, {"a": null}]`), "none": []byte("null")},
	})
	certtest.Equal(t, c.IssuedAt, time.Date(2026, 10, 1, 12, 0, 0, 0, time.UTC))

	parsed, err := certificate.ParseBody([]byte(body))
	certtest.NoError(t, err)
	certtest.Equal(t, *parsed, c.Body)
	for _, text := range []string{"null", replace(t, body, `"n": 62,`, ""), replace(t, body, `["a", "b"]`, "[]")} {
		if _, err := certificate.ParseBody([]byte(text)); err == nil {
			t.Errorf("parsed %s", text)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	golden := string(certtest.Read(t, "certificate.json"))
	utf16 := func(order unicode.Endianness, mark unicode.BOMPolicy) string {
		text, err := unicode.UTF16(order, mark).NewEncoder().String(golden)
		certtest.NoError(t, err)
		return text
	}
	crlf := signRaw(t, strings.ReplaceAll(plainBody, "\n", "\r\n"), "")
	full := golden + strings.Repeat(" ", certificate.MaxSize-len(golden))
	for _, data := range []string{"\ufeff" + golden, "\r\n" + golden + "\r\n\r\n", strings.TrimSpace(golden), crlf, full} {
		_, report := verify(t, data, certificate.Options{})
		certtest.NoError(t, report.Err())
	}
	for name, c := range map[string]struct{ data, class, words string }{
		"CRLF":     {strings.ReplaceAll(golden, "\n", "\r\n"), "body_digest", "line ends were changed"},
		"LF":       {strings.ReplaceAll(crlf, "\r", ""), "body_digest", "--data-binary"},
		"stripped": {strings.ReplaceAll(golden, "\n", ""), "body_digest", "--data-binary"},
		"stripped tabs": {
			strings.ReplaceAll(signRaw(t, strings.ReplaceAll(plainBody, "  ", "\t"), ""), "\n", ""), "body_digest",
			"stripped",
		},
		"stripped, no indent": {
			strings.ReplaceAll(signRaw(t, strings.NewReplacer("  ", "", ", ", ",\n").Replace(plainBody), ""), "\n", ""),
			"body_digest", "--data-binary",
		},
		"re-indented": {strings.ReplaceAll(golden, "  ", "\t"), "body_digest", "re-indented"},
		"one line, edited": {
			replace(t, signRaw(t, strings.Join(strings.Fields(plainBody), ""), ""), "0.93", "0.94"), "body_digest",
			"edited",
		},
		"UTF-16":                   {utf16(unicode.LittleEndian, unicode.UseBOM), "malformed", "saved as UTF-16"},
		"UTF-16 big-endian":        {utf16(unicode.BigEndian, unicode.UseBOM), "malformed", "saved as UTF-16"},
		"UTF-16 unmarked":          {utf16(unicode.LittleEndian, unicode.IgnoreBOM), "malformed", "UTF-16"},
		"Latin-1":                  {signRaw(t, replace(t, plainBody, `"m"`, "\"\xe9\""), ""), "malformed", "not UTF-8"},
		"Latin-1 beside the body":  {replace(t, golden, "{", "{\"note\": \"\xe9\","), "malformed", "not UTF-8"},
		"edited":                   {replace(t, golden, `"run_id": "`, `"run_id": "x`), "body_digest", "edited"},
		"empty":                    {"", "malformed", "empty"},
		"null":                     {"null", "malformed", "spec_version"},
		"cut in an unknown member": {`{"note": [[1`, "malformed", "breaks off"},
		"many lines, edited": {
			replace(t, signRaw(t, replace(t, plainBody, "{", "{ "), ""), "0.93", "0.94"), "body_digest", "edited",
		},
		"twice":           {golden + golden, "malformed", "not JSON"},
		"cut":             {golden[:1000], "malformed", "breaks off"},
		"a byte too many": {full + " ", "too_large", "1 MiB"},
		"another version": {
			`{"body": 7, "spec_version": "certificate/2"}`, "unsupported_version", "certificate/2",
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, report := verify(t, c.data, certificate.Options{})
			wantRefusal(t, report, c.class, c.words)
		})
	}
}

func TestReceiptIsSignedWithItsUnknownMembers(t *testing.T) {
	data := signRaw(t, plainBody,
		`, "z": [1.0, 1E21, -0, 1e-7, 9007199254740992, 1000000000000000000], "\ufb33": `+
			`"\u2028<\u001f\/", "\ud83d\ude00": {"b": null, "a": 1}`)
	_, report := verify(t, data, certificate.Options{})
	certtest.NoError(t, report.Err())
	for _, c := range []struct{ old, with, class, words string }{
		{`"a": 1`, `"a": 2`, "signature", "does not match the receipt"},
		{`"issued_at"`, `"more": 1, "issued_at"`, "signature", "does not match the receipt"},
		{`12:00:00Z`, `12:00:00+00:00`, "signature", "does not match the receipt"},
		{`9007199254740992`, `9007199254740993`, "malformed", "would round"},
		{`1E21`, strings.Repeat("5e-324,", 993) + "1", "signature", "does not match the receipt"},
		{`1E21`, strings.Repeat("5e-324,", 994) + "1", "malformed", "1000 numbers"},
		{`1E21`, `1E999`, "malformed", "would round"},
		{`\u2028`, `\ud800`, "malformed", "RFC 8785 forbids"},
		{`\u2028`, `\ude00\ud83d`, "malformed", "surrogate"},
		{`2026-10-01T12:00:00Z`, `yesterday`, "malformed", "receipt.issued_at"},
	} {
		_, report := verify(t, replace(t, data, c.old, c.with), certificate.Options{})
		wantRefusal(t, report, c.class, c.words)
	}
}

func TestFailureClassIsTheFirstFailingCheck(t *testing.T) {
	good := signRaw(t, plainBody, "")
	other := signRaw(t, replace(t, plainBody, "0.93", "0.5"), "")
	c, _ := verify(t, good, certificate.Options{})
	// Under the identity point as the key, R = identity and S = 0 is a signature of anything.
	weak := replace(t, strings.Split(good, `"signature"`)[0], c.PublicKey.String(), signature.PublicKey{1}.String()) +
		`"signature": "` + signature.Signature{1}.String() + `"}`

	for _, c := range []struct{ data, rows, transcript, statuses, class, words string }{
		{replace(t, good, "0.93", "0.5"), "", transcript, "fail pass pass fail pass", "body_digest", "edited"},
		{
			certtest.Splice(other, "receipt", good), rows, transcript, "pass fail pass pass pass", "receipt_body",
			"another body",
		},
		{
			certtest.Splice(other, "signature", good), rows, transcript, "pass pass fail pass pass", "signature",
			"does not match",
		},
		{weak, rows, transcript, "pass pass fail pass pass", "signature", "small order"},
		{good, "one\r\ntwo\r\n", "", "pass pass pass fail fail", "served_rows", "line ends"},
		{good, strings.Repeat(rows, 1<<20), transcript, "pass pass pass fail pass", "served_rows", "would also cause this"},
		{good, rows, "sail\n", "pass pass pass pass fail", "transcript", "not the one"},
		{
			signRaw(t, replace(t, plainBody, `"bytes": 5`, `"bytes": 6`), ""), rows, transcript,
			"pass pass pass pass fail", "transcript", "stated size",
		},
	} {
		_, report := verify(t, c.data, certificate.Options{
			ServedRows: strings.NewReader(c.rows), Transcript: iotest.DataErrReader(strings.NewReader(c.transcript)),
		})
		certtest.Equal(t, statuses(report), c.statuses)
		wantRefusal(t, report, c.class, c.words)
		if _, ok := report.Claimed.Text("public_key"); !ok {
			t.Error("the key is not among the claimed values")
		}
	}
}

func TestUnreadableFileIsNotTheCertificatesFault(t *testing.T) {
	data := signRaw(t, plainBody, "")
	_, report := verify(t, data, certificate.Options{Transcript: iotest.ErrReader(errors.New("disk error"))})
	wantRefusal(t, report, "", "disk error")
	certtest.Equal(t, report.Reason, check.ReasonUnreadable)
	_, report = verify(t, data, certificate.Options{ServedRows: iotest.ErrReader(errors.New("disk error"))})
	wantRefusal(t, report, "", "served_rows could not be read")

	// A download that is cut short is not a shorter file.
	dropped := func() io.Reader {
		return io.MultiReader(strings.NewReader("sa"), iotest.ErrReader(fmt.Errorf("connection lost: %w", io.EOF)))
	}
	_, report = verify(t, data, certificate.Options{Transcript: dropped()})
	certtest.Equal(t, report.Reason, check.ReasonUnreadable)
	c, _ := verify(t, data, certificate.Options{})
	c.Body.Files.Transcript = certificate.File{}
	_, err := certificate.Sign(t.Context(), c.Body, certificate.SignOptions{Key: certtest.Key(1), Transcript: dropped()})
	if err == nil {
		t.Error("signed the hash of part of a transcript")
	}
}

// cancelling is an endless file whose first read cancels a context.
type cancelling context.CancelFunc

func (cancel cancelling) Read(p []byte) (int, error) {
	cancel()
	return len(p), nil
}

func TestCancelledCheckIsIncomplete(t *testing.T) {
	good := signRaw(t, plainBody, "")
	for _, data := range []string{good, replace(t, good, "0.93", "0.5"), "not JSON"} {
		ctx, cancel := context.WithCancel(t.Context())
		during := certificate.Options{Transcript: cancelling(cancel)}
		if data == "not JSON" { // its transcript is never read
			cancel()
		}
		for _, opts := range []certificate.Options{during, {}} {
			c, report := certificate.Verify(ctx, []byte(data), opts)
			if c != nil || report.Verdict != check.VerdictIncomplete || report.Reason != check.ReasonCancelled {
				t.Errorf("%+v", report)
			}
			wantRefusal(t, report, "", "cancelled")
		}
		cancel()
	}
}

func TestIDIgnoresLayoutAndRoundsNothing(t *testing.T) {
	id := func(body string) string {
		_, report := verify(t, signRaw(t, body, ""), certificate.Options{})
		certtest.NoError(t, report.Err())
		return report.ID
	}
	reformatted := replace(t, plainBody, `"run_id": "r", "harness": "h"`, "\"harness\":\"\\u0068\",\r\n\"run_id\":\"r\"")
	reformatted = replace(t, reformatted, "0.93", "9.30e-1")
	certtest.Equal(t, id(reformatted), id(plainBody))
	withSeed := func(seed string) string { return id(replace(t, plainBody, "{", `{"seed": `+seed+",")) }
	if withSeed("9007199254740992") == withSeed("9007199254740993") {
		t.Error("two bodies have one id")
	}
}

// blank is an endless file that takes no time to read.
type blank struct{}

func (blank) Read(p []byte) (int, error) { return len(p), nil }
