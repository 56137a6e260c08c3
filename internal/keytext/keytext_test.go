package keytext_test

import (
	"strings"
	"testing"
	"time"

	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/keytext"
	"github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/signature"
)

func TestPublicKeyPEM(t *testing.T) {
	w := prooftest.NewWorld()
	want := w.RekorKey.Public()
	key := string(prooftest.Must(keytext.PublicKey{Key: want}.MarshalText()))
	for text, ok := range map[string]bool{
		key:                                   true,
		strings.ReplaceAll(key, "\n", "\r\n"): true,
		strings.TrimSpace(key):                true,
		"":                                    false,
		key + key:                             false,
		strings.ReplaceAll(key, "PUBLIC", "PRIVATE"): false,
		strings.Replace(key, "MFkw", "AAAA", 1):      false,
	} {
		var got keytext.PublicKey
		err := got.UnmarshalText([]byte(text))
		if (err == nil) != ok || keytext.Equal(got.Key, want) != ok || keytext.Equal(got.Key, w.Key.Public()) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestCertificatesPEM(t *testing.T) {
	w := prooftest.NewWorld()
	key := string(prooftest.Must(keytext.PublicKey{Key: w.RekorKey.Public()}.MarshalText()))
	cert := string(prooftest.Must(keytext.Certificates(w.Authority.Trust().Roots).MarshalText()))
	for text, want := range map[string]int{
		"": 0, cert: 1, "# the root\n" + cert + "\r\n" + cert: 2,
		"x": -1, key: -1, cert + cert[:100]: -1, strings.Replace(cert, "MII", "M!I", 1) + cert: -1,
	} {
		var got keytext.Certificates
		if err := got.UnmarshalText([]byte(text)); (err != nil) != (want < 0) || err == nil && len(got) != want {
			t.Errorf("%q: got %d, %v", text, len(got), err)
		}
	}
}

func TestDates(t *testing.T) {
	for date, want := range map[string]string{
		`"2026-10-03"`:                "2026-10-03T00:00:00Z 2026-10-03T23:59:59.999999999Z",
		`"2026-10-03T12:00:00+02:00"`: "2026-10-03T10:00:00Z 2026-10-03T10:00:00Z",
		`"2026-10-03 10:00:00+00:00"`: "2026-10-03T10:00:00Z 2026-10-03T10:00:00Z",
		`null`:                        "0001-01-01T00:00:00Z 0001-01-01T00:00:00Z",
		`"0001-01-01T00:00:00Z"`:      "0001-01-01T00:00:00Z 0001-01-01T00:00:00.000000001Z",
		`""`:                          "",
		`"03/10/2026"`:                "",
		`"2026-10-03T12:00:00"`:       "",
		`"9999-12-31T23:59:59-01:00"`: "",
		`1790000000`:                  "",
	} {
		var w, again signature.Window
		got := ""
		if jsonio.Read([]byte(`{"valid_from":`+date+`,"retired_at":`+date+`}`), &w, keytext.Dates()) == nil {
			got = w.ValidFrom.Format(time.RFC3339Nano) + " " + w.RetiredAt.Format(time.RFC3339Nano)
			written := prooftest.Must(jsonio.Marshal(w, keytext.Dates()))
			if err := jsonio.Read(written, &again, keytext.Dates()); err != nil || again != w {
				t.Errorf("%s was written as %s: %v", date, written, err)
			}
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", date, got, want)
		}
	}
}
