package trust_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	pt "github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/signature"
	"github.com/proofkit/proofkit/trust"
)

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
	did := must(pt.History(signature.Key{Public: pt.PublicKey(1)}).DIDDocument("a"))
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
	base := trust.Trust{Issuers: append(make([]trust.Issuer, 0, 9), pt.Issuer("a"), trust.Issuer{Name: "file"})}
	for want, got := range map[string]trust.Trust{
		"arkforge.tech,b": trust.Trust{}.WithIssuer(pt.Issuer("b")),
		"a,file,b":        base.WithIssuer(pt.Issuer("b")),
		"a,file":          base.WithIssuer(pt.Issuer("a")),
		"a,file,c":        base.WithIssuer(trust.Issuer{Name: "c"}),
		"a,file,a (added),a (added) (added)": base.WithIssuer(pt.Issuer("a", pt.Key(1, 1))).
			WithIssuer(pt.Issuer("a", pt.Key(2, 2))),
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
	client := &http.Client{Transport: documents{"http://a/v1/pubkey": must(pt.History(pt.Key(1, 1)).PubkeyDocument())}}
	got, err := trust.Issuer{Name: "a", URL: "http://a"}.Refreshed(t.Context(), client)
	if err == nil || len(got.Keys) > 0 {
		t.Errorf("got %v, %v", got.Keys, err)
	}
}

func TestWithNamedIssuer(t *testing.T) {
	base := trust.Trust{Issuers: []trust.Issuer{pt.Issuer("a")}}
	got, err := base.WithNamedIssuer(pt.Issuer("b"))
	if err != nil || len(got.Issuers) != 2 || got.Issuers[1].Name != "b" || !got.Issuers[1].Added {
		t.Errorf("got %v, %v", got.Issuers, err)
	}
	for want, refused := range map[string]trust.Issuer{
		`the name "a" is already`:            {Name: "A", History: pt.History(pt.Key(1, 1))},
		`already trusted under the name "a"`: {Name: "b", URL: "https://a"},
		"name is missing":                    {History: pt.History(pt.Key(1, 1))},
	} {
		if _, err := base.WithNamedIssuer(refused); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
