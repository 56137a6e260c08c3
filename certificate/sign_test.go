package certificate_test

import (
	"bytes"
	"context"
	"crypto"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/proofkit/proofkit/anchor"
	"github.com/proofkit/proofkit/certificate"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/certtest"
	"github.com/proofkit/proofkit/rekor"
	"github.com/proofkit/proofkit/rekor/rekortest"
	"github.com/proofkit/proofkit/trust"
	"github.com/proofkit/proofkit/tsa"
	"github.com/proofkit/proofkit/tsa/tsatest"
)

// wrongKey names one key and signs with another, as a key service that is set up wrongly would.
type wrongKey struct{ ed25519.PrivateKey }

func (wrongKey) Public() crypto.PublicKey { return certtest.Key(9).Public() }

func TestSignRefuses(t *testing.T) {
	type body = certificate.Body
	type options = certificate.SignOptions
	unread := iotest.ErrReader(errors.New("disk error"))
	for words, edit := range map[string]func(*body, *options){
		"comma":         func(b *body, _ *options) { b.Arms = []string{"a,b"} },
		"not UTF-8":     func(b *body, _ *options) { b.Window = "\xff" },
		"NaN":           func(b *body, _ *options) { b.ArmDeltas[0].Low = math.NaN() },
		"appears twice": func(b *body, _ *options) { b.Extra = map[string]json.RawMessage{"valid": []byte("false")} },
		"too large for": func(b *body, o *options) {
			b.Extra, o.Transcript = map[string]json.RawMessage{"x": []byte("1e999")}, unread
		},
		"1 MiB":            func(b *body, _ *options) { b.Model = strings.Repeat("m", certificate.MaxSize-800) },
		"neither supplied": func(b *body, _ *options) { b.Files = certificate.Files{} },
		"another file":     func(_ *body, o *options) { o.ServedRows = strings.NewReader("other") },
		"disk error":       func(_ *body, o *options) { o.Transcript = unread },
		"no signing key":   func(_ *body, o *options) { o.Key = nil },
		"does not verify":  func(_ *body, o *options) { o.Key = wrongKey{certtest.Key(1)} },
	} {
		c, _ := verify(t, signRaw(t, plainBody, ""), certificate.Options{})
		opts := options{Key: certtest.Key(1)}
		edit(&c.Body, &opts)
		data, err := certificate.Sign(t.Context(), c.Body, opts)
		if data != nil || err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want an error with %q", err, words)
		}
	}
	for _, text := range []string{``, `null`, `{}`, `[]`, `{"files": 1}`, replace(t, plainBody, `"valid": true,`, ``)} {
		if _, err := certificate.SignJSON(t.Context(), []byte(text), options{Key: certtest.Key(1)}); err == nil {
			t.Errorf("signed %q", text)
		}
	}
}

func TestSignJSONKeepsWhatItDoesNotKnow(t *testing.T) {
	body := replace(t, plainBody, `"n": 62`,
		`"n": 62, "p": 0.10000000000000000001, "seed": 18446744073709551617, "cut": "é\ud83d"`)
	body = replace(t, body, `"bytes": 5}`, `"bytes": 5, "path": "t.txt"}, "config": "c.toml"`)
	data, err := certificate.SignJSON(t.Context(), []byte("\ufeff"+strings.ReplaceAll(body, "\n", "\r\n")),
		certificate.SignOptions{Key: certtest.Key(1)})
	certtest.NoError(t, err)
	got, report := verify(t, string(data), certificate.Options{})
	want, _ := verify(t, signRaw(t, body, ""), certificate.Options{})
	certtest.Equal(t, got.ID, want.ID)
	if !bytes.Contains(report.Proven.Get("body"), []byte("0.10000000000000000001")) ||
		time.Since(got.IssuedAt) > time.Hour {
		t.Errorf("%s", data)
	}
}

func newWitnesses(t testing.TB) (*anchor.Client, *anchor.Verifier) {
	t.Helper()
	authority, err := tsatest.New(tsatest.Options{})
	certtest.NoError(t, err)
	log, err := rekortest.New(rekortest.Options{})
	certtest.NoError(t, err)
	trusted := trust.Trust{Authorities: []tsa.Authority{authority.Trust()}, Logs: []rekor.Log{log.Trust()}}
	return &anchor.Client{
		Timestamps: &tsa.Client{URLs: []string{serve(t, authority)}, Authorities: trusted.Authorities},
		Log:        &rekor.Client{URL: serve(t, log), Logs: trusted.Logs},
	}, anchor.NewVerifier(trusted, true, nil)
}

func serve(t testing.TB, h http.Handler) string {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.URL
}

func TestAnchor(t *testing.T) {
	client, witnesses := newWitnesses(t)
	opts := certificate.Options{Witnesses: witnesses}
	plain := signRaw(t, plainBody, "")
	data, err := certificate.Anchor(t.Context(), []byte(plain), client)
	certtest.NoError(t, err)
	anchored := string(data)
	members, kept := strings.CutPrefix(anchored, plain[:len(plain)-1])
	_, report := verify(t, anchored, opts)
	if !kept || statuses(report) != "pass pass pass skipped skipped pass pass" || report.WitnessedAt.IsZero() {
		t.Fatalf("%+v\n%s", report, anchored)
	}
	if _, report := verify(t, replace(t, anchored, "0.93", "0.5"), opts); !report.WitnessedAt.IsZero() {
		t.Error("an edited body has a witnessed time")
	}
	_, report = verify(t, anchored, certificate.Options{Witnesses: anchor.NewVerifier(trust.Trust{}, true, nil)})
	certtest.Equal(t, report.Verdict, check.VerdictIncomplete)

	other := signRaw(t, replace(t, plainBody, "0.93", "0.5"), "")
	for damaged, verdict := range map[string]check.Verdict{
		other[:len(other)-1] + members:                                  check.VerdictFailed,
		replace(t, plain, "{", `{"transparency_log": 7,`):               check.VerdictMalformed,
		replace(t, plain, "{", `{"transparency_log": {"uuid": "../"},`): check.VerdictMalformed,
	} {
		if _, report := verify(t, damaged, opts); report.Verdict != verdict || report.FailureClass != "" {
			t.Errorf("%+v", report)
		}
		_, report := verify(t, damaged, certificate.Options{})
		certtest.NoError(t, report.Err())
	}

	for _, refused := range []string{anchored, replace(t, plain, "0.93", "0.5")} {
		if _, err := certificate.Anchor(t.Context(), []byte(refused), client); err == nil {
			t.Errorf("anchored %s", refused)
		}
	}
	client.Log = &rekor.Client{URL: serve(t, http.NotFoundHandler())}
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := certificate.Anchor(ctx, []byte(plain), client); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("with the log down: %v", err)
	}
}

func BenchmarkVerify(b *testing.B) {
	golden := certtest.Read(b, "certificate.json")
	c, _ := verify(b, string(golden), certificate.Options{})
	c.Body.ArmDeltas = slices.Repeat(c.Body.ArmDeltas, 106)
	large, err := certificate.Sign(b.Context(), c.Body, certificate.SignOptions{Key: certtest.Key(1)})
	certtest.NoError(b, err)
	for name, data := range map[string][]byte{"golden": golden, "1MiB": large} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				_, report := certificate.Verify(b.Context(), data, certificate.Options{})
				certtest.NoError(b, report.Err())
			}
		})
	}
}

func BenchmarkSign2GiBTranscript(b *testing.B) {
	c, _ := verify(b, signRaw(b, plainBody, ""), certificate.Options{})
	c.Body.Files.Transcript = certificate.File{}
	b.SetBytes(2 << 30)
	for b.Loop() {
		_, err := certificate.Sign(b.Context(), c.Body, certificate.SignOptions{
			Key: certtest.Key(1), Transcript: io.LimitReader(blank{}, 2<<30),
		})
		certtest.NoError(b, err)
	}
}
