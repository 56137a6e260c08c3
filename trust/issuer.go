package trust

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/proofkit/proofkit/internal/web"
	"github.com/proofkit/proofkit/signature"
)

const (
	pubkeyPath = "/v1/pubkey"
	didPath    = "/.well-known/did.json"
)

// ParseIssuer returns the issuer whose public keys are in document: its
// /v1/pubkey, its did.json, or another form that [signature.ParseHistory] reads.
func ParseIssuer(name string, document []byte) (Issuer, error) {
	history, err := signature.ParseHistory(document)
	return Issuer{Name: name, History: history}, err
}

// IssuerAt returns the issuer at an address, named after its host. The address
// is the base of its API, its /v1/pubkey, or a key document that ends in
// ".json". Only such a document is fetched now, with client if that is not nil:
// a verifier reads /v1/pubkey by itself when it needs it.
func IssuerAt(ctx context.Context, client *http.Client, address string) (Issuer, error) {
	if err := web.CheckSecure(address); err != nil {
		return Issuer{}, err
	}
	u, _ := url.Parse(address) // CheckSecure has parsed it
	issuer := Issuer{Name: u.Host}
	if !strings.HasSuffix(u.Path, ".json") {
		issuer.URL = strings.TrimSuffix(strings.TrimRight(address, "/"), pubkeyPath)
		return issuer, nil
	}
	if base, ok := strings.CutSuffix(address, didPath); ok {
		issuer.URL = base
	}
	issuer.Fetched = true
	var err error
	issuer.History, err = fetchHistory(ctx, client, address)
	return issuer, err
}

func fetchHistory(ctx context.Context, client *http.Client, address string) (signature.History, error) {
	answer, err := web.Do(ctx, client, web.Request{URL: address})
	if err != nil {
		return signature.History{}, err
	}
	history, err := signature.ParseHistory(answer.Body)
	if err != nil {
		return signature.History{}, fmt.Errorf("the issuer's answer is not a key history: %w", err)
	}
	return history, nil
}

// Refreshed returns the issuer with its live key history merged into its pins.
// With an error, or if it has no URL, it returns the issuer as it is.
func (issuer Issuer) Refreshed(ctx context.Context, client *http.Client) (Issuer, error) {
	if issuer.URL == "" {
		return issuer, nil
	}
	if err := web.CheckSecure(issuer.URL); err != nil {
		return issuer, err
	}
	history, err := fetchHistory(ctx, client, strings.TrimRight(issuer.URL, "/")+pubkeyPath)
	issuer.History = issuer.Merge(history)
	return issuer, err
}
