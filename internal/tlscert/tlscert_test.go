package tlscert_test

import (
	"bytes"
	"context"
	"encoding/pem"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/proofkit/proofkit/internal/tlscert"
	"github.com/proofkit/proofkit/internal/tlscert/tlstest"
)

func write(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestLoad(t *testing.T) {
	expiry := time.Now().Add(time.Hour).Truncate(time.Second)
	cert, key := tlstest.New(t, expiry)
	_, otherKey := tlstest.New(t, expiry)
	utf16 := func(text string) string {
		text, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		return text
	}
	windows := func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }
	indented := func(text string) string { return "  " + strings.ReplaceAll(text, "\n", "\n  ") }
	block, _ := pem.Decode([]byte(cert))
	for name, c := range map[string]struct{ cert, key, want string }{
		"plain":         {cert, key, ""},
		"from Windows":  {windows(cert), windows(key), ""},
		"UTF-16":        {utf16(windows(cert)[3:]), utf16(key), ""},
		"indented":      {indented(cert), indented(key), ""},
		"only CR":       {strings.ReplaceAll(cert, "\n", "\r"), key, ""},
		"with comments": {"subject=CN=a\n\n" + cert + "\n\n", "Bag Attributes\n" + strings.TrimSpace(key), ""},
		"in one file":   {key + cert, key + cert, ""},
		"swapped":       {key, cert, "no PEM block of a CERTIFICATE"},
		"empty key":     {cert, "", "no PEM block of a PRIVATE KEY"},
		"another key":   {cert, otherKey, "does not match"},
		"half a chain":  {cert + cert[:100], key, "cut short"},
		"DER":           {string(block.Bytes), key, "DER"},
		"encrypted":     {cert, strings.ReplaceAll(key, "PRIVATE", "ENCRYPTED PRIVATE"), "it is encrypted"},
	} {
		dir := t.TempDir()
		pair, err := tlscert.Load(write(t, filepath.Join(dir, "cert"), c.cert), write(t, filepath.Join(dir, "key"), c.key))
		switch {
		case c.want == "" && (err != nil || !pair.Expiry().Equal(expiry)):
			t.Errorf("%s: %v", name, err)
		case c.want != "" && (err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), dir)):
			t.Errorf("%s: got %v, want the file's name and %q", name, err, c.want)
		}
	}
	if _, err := tlscert.Load(cert, key); err == nil || strings.Contains(err.Error(), "KEY") {
		t.Errorf("a key in place of its path: %v", err)
	}
}

func TestARenewalTakesEffectOnceItIsWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		expired, renewed := time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
		cert, key := tlstest.New(t, expired)
		certFile := write(t, filepath.Join(t.TempDir(), "cert"), cert)
		keyFile := write(t, filepath.Join(t.TempDir(), "key"), key)
		pair, err := tlscert.Load(certFile, keyFile)
		if err != nil {
			t.Fatal(err)
		}
		var log bytes.Buffer
		watch := func(want time.Time) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			pair.Watch(ctx, slog.New(slog.NewTextHandler(&log, nil)))
			if !pair.Expiry().Equal(want) {
				t.Errorf("the certificate in use expires %v, want %v", pair.Expiry(), want)
			}
		}
		cert, key = tlstest.New(t, renewed)
		write(t, certFile, cert)
		watch(expired)
		write(t, keyFile, key)
		watch(renewed)
		if text := log.String(); strings.Count(text, "last one stays") != 1 || !strings.Contains(text, "has expired") {
			t.Errorf("the log is\n%s", text)
		}
	})
}
