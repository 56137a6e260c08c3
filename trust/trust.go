// Package trust says whose signatures count: issuers, timestamp authorities and
// transparency logs.
//
// The zero [Trust] is the built-in one: ArkForge's keys, FreeTSA, DigiCert,
// Sectigo and Sigstore's public log. Use [Parse] to read a trust file or
// Sigstore's trusted_root.json, and [Trust.WithIssuer] to accept one more issuer
// without touching the witnesses. Nothing that a document carries is trusted by
// itself, and the system's certificate store plays no part in timestamps.
package trust

import (
	"fmt"
	"slices"
	"strings"

	"github.com/proofkit/proofkit/rekor"
	"github.com/proofkit/proofkit/signature"
	"github.com/proofkit/proofkit/tsa"
)

// A Trust has three sections. A nil section means the built-in one; to
// trust nobody in a section, make it empty but not nil.
type Trust struct {
	Issuers     []Issuer
	Authorities []tsa.Authority
	Logs        []rekor.Log
}

// An Issuer is a party whose proofs are accepted.
type Issuer struct {
	// Name is what reports call the issuer.
	Name string `json:"name"`
	// URL is the base of the issuer's API, if it has one: https, or http on
	// loopback. A verifier that is online reads the key history from there.
	URL string `json:"url,omitzero"`
	// History holds the pinned keys.
	signature.History `json:",embed"`
	// Added marks an issuer that came from [Trust.WithIssuer]. It gets no key
	// that an issuer before it lists, even if only in a live history.
	Added bool `json:"added,omitzero"`
	// Fetched marks a History that [IssuerAt] read from a server. A proof that
	// contradicts its dates or key ids is incomplete, where pins would fail it.
	Fetched bool `json:"-"`
}

// Effective returns t with the built-in sections in place of its nil ones.
func (t Trust) Effective() Trust {
	if t.Issuers == nil {
		t.Issuers = builtInIssuers()
	}
	if t.Authorities == nil {
		t.Authorities = builtInAuthorities()
	}
	if t.Logs == nil {
		t.Logs = builtInLogs()
	}
	return t
}

// WithIssuer returns t with one more issuer after those that it has. An issuer
// cannot pass for another: a name that is taken gets a suffix, and a key that
// two issuers list, in pins or a live history, belongs to the earlier one. An
// issuer that is only the URL of one in t adds nothing, and is left out.
func (t Trust) WithIssuer(issuer Issuer) Trust {
	if t.Issuers == nil {
		t.Issuers = builtInIssuers()
	}
	if slices.ContainsFunc(t.Issuers, issuer.isOnlyURLOf) {
		return t
	}
	for slices.ContainsFunc(t.Issuers, issuer.hasNameOf) {
		issuer.Name += " (added)"
	}
	issuer.Added = true
	t.Issuers = append(slices.Clip(t.Issuers), issuer)
	return t
}

// WithNamedIssuer is [Trust.WithIssuer] for a caller that relies on the issuer's
// name. It returns an error where WithIssuer would rename or leave out the issuer.
func (t Trust) WithNamedIssuer(issuer Issuer) (Trust, error) {
	if t.Issuers == nil {
		t.Issuers = builtInIssuers()
	}
	for _, known := range t.Issuers {
		if issuer.hasNameOf(known) {
			return Trust{}, fmt.Errorf("the name %q is already that of another trusted issuer", known.Name)
		}
		if issuer.isOnlyURLOf(known) {
			return Trust{}, fmt.Errorf("%s is already trusted under the name %q", issuer.URL, known.Name)
		}
	}
	return t.WithIssuer(issuer), issuer.Validate()
}

func (issuer Issuer) hasNameOf(other Issuer) bool { return strings.EqualFold(issuer.Name, other.Name) }

func (issuer Issuer) isOnlyURLOf(other Issuer) bool {
	return issuer.URL != "" && len(issuer.Keys) == 0 && issuer.URL == strings.TrimRight(other.URL, "/")
}
