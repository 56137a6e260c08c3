package trust_test

import (
	"bytes"
	"crypto/ed25519"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/proofkit/proofkit/signature"
	"github.com/proofkit/proofkit/trust"
)

func public(n byte) signature.PublicKey {
	return must(signature.PublicKeyOf(ed25519.NewKeyFromSeed(bytes.Repeat([]byte{n}, 32))))
}

// until returns a window that ends on a day of January 2026.
func until(day int) signature.Window {
	return signature.Window{RetiredAt: time.Date(2026, 1, day, 0, 0, 0, 0, time.UTC)}
}

func key(n byte, lastDay int) signature.Key {
	return signature.Key{Public: public(n), Window: until(lastDay)}
}

func keys(keys ...signature.Key) signature.History { return signature.History{Keys: keys} }

func issuer(name string, pins ...signature.Key) trust.Issuer {
	return trust.Issuer{Name: name, URL: "https://" + name, History: keys(pins...)}
}

// documents answers in place of a network. What it does not hold is down.
type documents map[string][]byte

func (d documents) RoundTrip(r *http.Request) (*http.Response, error) {
	body, ok := d[r.URL.String()]
	if !ok {
		return nil, io.ErrUnexpectedEOF
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(body))}, nil
}

func TestIssuerAt(t *testing.T) {
	did := must(keys(signature.Key{Public: public(1)}).DIDDocument("a"))
	served := documents{
		"https://a/.well-known/did.json": did,
		"https://a/keys.json":            did,
		"https://a/page.json":            []byte("<html>"),
	}
	client := &http.Client{Transport: served}
	for address, want := range map[string]string{
		"https://a:1/base/":              `a:1 "https://a:1/base" 0 <nil>`,
		"https://a/v1/pubkey":            `a "https://a" 0 <nil>`,
		"https://a/.well-known/did.json": `a "https://a" 1 <nil>`,
		"https://a/keys.json":            `a "" 1 <nil>`,
		"https://a/page.json":            "not a key history: this is an HTML page",
		"https://a/gone.json":            "could not be reached",
		"http://a":                       "must be https",
	} {
		found, err := trust.IssuerAt(t.Context(), client, address)
		if got := fmt.Sprintf("%s %q %d %v", found.Name, found.URL, len(found.Keys), err); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", address, got, want)
		}
	}
	if _, err := (trust.Issuer{Name: "no url"}).Refreshed(t.Context(), client); err != nil {
		t.Error(err)
	}
}

func TestWithIssuer(t *testing.T) {
	base := trust.Trust{Issuers: append(make([]trust.Issuer, 0, 9), issuer("a"), trust.Issuer{Name: "file"})}
	for want, got := range map[string]trust.Trust{
		"arkforge.tech,b":                    trust.Trust{}.WithIssuer(issuer("b")),
		"a,file,b":                           base.WithIssuer(issuer("b")),
		"a,file":                             base.WithIssuer(issuer("a")),
		"a,file,c":                           base.WithIssuer(trust.Issuer{Name: "c"}),
		"a,file,a (added),a (added) (added)": base.WithIssuer(issuer("a", key(1, 1))).WithIssuer(issuer("a", key(2, 2))),
	} {
		var names []string
		for _, issuer := range got.Issuers {
			names = append(names, issuer.Name)
		}
		if strings.Join(names, ",") != want || got.Authorities != nil || got.Logs != nil {
			t.Errorf("got %q, want %s", names, want)
		}
	}
}

func TestNoHistoryIsReadOverPlainHTTP(t *testing.T) {
	client := &http.Client{Transport: documents{"http://a/v1/pubkey": must(keys(key(1, 1)).PubkeyDocument())}}
	got, err := trust.Issuer{Name: "a", URL: "http://a"}.Refreshed(t.Context(), client)
	if err == nil || len(got.Keys) > 0 {
		t.Errorf("got %v, %v", got.Keys, err)
	}
}

func TestWithNamedIssuer(t *testing.T) {
	base := trust.Trust{Issuers: []trust.Issuer{issuer("a")}}
	got, err := base.WithNamedIssuer(issuer("b"))
	if err != nil || len(got.Issuers) != 2 || got.Issuers[1].Name != "b" || !got.Issuers[1].Added {
		t.Errorf("got %v, %v", got.Issuers, err)
	}
	for want, refused := range map[string]trust.Issuer{
		`the name "a" is already`:            {Name: "A", History: keys(key(1, 1))},
		`already trusted under the name "a"`: {Name: "b", URL: "https://a"},
		"name is missing":                    {History: keys(key(1, 1))},
	} {
		if _, err := base.WithNamedIssuer(refused); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
