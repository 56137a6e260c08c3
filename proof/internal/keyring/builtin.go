package keyring

import (
	"net/url"
	"slices"
	"strings"

	"github.com/proofkit/proofkit/internal/keytext"
	"github.com/proofkit/proofkit/rekor"
	"github.com/proofkit/proofkit/signature"
	"github.com/proofkit/proofkit/trust"
	"github.com/proofkit/proofkit/tsa"
)

// builtInIssuer returns ArkForge. The empty sections avoid parsing the witnesses' pins.
func builtInIssuer() trust.Issuer {
	return trust.Trust{Authorities: []tsa.Authority{}, Logs: []rekor.Log{}}.Effective().Issuers[0]
}

// identical reports whether two issuers have the same name, URL and keys.
func identical(a, b trust.Issuer) bool {
	return a.Name == b.Name && a.URL == b.URL && slices.Equal(a.Keys, b.Keys) &&
		slices.EqualFunc(a.RekorKeys, b.RekorKeys, func(a, b signature.RekorKey) bool {
			return a.Window == b.Window && keytext.Equal(a.Public, b.Public)
		})
}

// overlaps reports whether address has the issuer's host, or history has one of its keys.
func overlaps(issuer trust.Issuer, address string, history signature.History) bool {
	for _, key := range issuer.Keys {
		if slices.ContainsFunc(history.Keys, func(other signature.Key) bool { return other.Public == key.Public }) {
			return true
		}
	}
	u, err := url.Parse(address)
	return err == nil && strings.EqualFold("https://"+strings.TrimSuffix(u.Hostname(), "."), issuer.URL)
}
