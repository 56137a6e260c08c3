package proofkit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/internal/verdict"
	"github.com/proofkit/proofkit/internal/web"
	"github.com/proofkit/proofkit/proof"
)

// issuerAPIs is where proofs can be fetched from.
type issuerAPIs struct {
	named  *issuerAPI // the one that the caller chose, if any
	first  *issuerAPI
	byName map[string]*issuerAPI
}

type issuerAPI struct {
	url     string
	client  *http.Client
	breaker web.Breaker
}

func newIssuerAPIs(opts Options) (*issuerAPIs, error) {
	at := func(url string) *issuerAPI {
		return &issuerAPI{url: strings.TrimRight(url, "/"), client: opts.HTTPClient}
	}
	apis := &issuerAPIs{byName: map[string]*issuerAPI{}}
	if opts.IssuerURL != "" {
		if err := web.CheckSecure(opts.IssuerURL); err != nil {
			return nil, err
		}
		apis.named = at(opts.IssuerURL)
		apis.first = apis.named
	}
	for _, issuer := range opts.Trust.Effective().Issuers {
		if issuer.URL == "" {
			continue
		}
		apis.byName[issuer.Name] = at(issuer.URL)
		apis.first = cmp.Or(apis.first, apis.byName[issuer.Name])
	}
	return apis, nil
}

// fetch returns the proof that has an id. On a nil receiver it says that the verifier is offline.
func (apis *issuerAPIs) fetch(ctx context.Context, id string) (*proof.Proof, error) {
	switch {
	case apis == nil:
		return nil, errors.New("a proof cannot be fetched by its id offline")
	case apis.first == nil:
		return nil, errors.New("a proof cannot be fetched by its id: no trusted issuer has a url")
	}
	return apis.first.fetch(ctx, id)
}

// serving returns the API that would have a later copy of an issuer's proof, or nil.
func (apis *issuerAPIs) serving(issuer string) *issuerAPI {
	return cmp.Or(apis.named, apis.byName[issuer])
}

// IsID reports whether text has the form of a proof's id.
func IsID(text string) bool {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	rest, ok := strings.CutPrefix(text, "prf_")
	return ok && rest != "" && len(rest) <= 100 && strings.Trim(rest, letters) == ""
}

func (api *issuerAPI) fetch(ctx context.Context, id string) (*proof.Proof, error) {
	// An id may come from a document, and must not reach beyond its place in the path.
	if !IsID(id) {
		return nil, fmt.Errorf("%s is not the id of a proof", safetext.Quote(id))
	}
	var answer *web.Response
	err := api.breaker.Do(ctx, func() (err error) {
		answer, err = web.Do(ctx, api.client, web.Request{URL: api.url + "/v1/proof/" + id})
		return err
	})
	// A gateway's page is not the issuer's word that there is no such proof.
	refusal, isRefusal := errors.AsType[*web.StatusError](err)
	if isRefusal && refusal.Status == http.StatusNotFound && !jsonio.IsHTML(refusal.Body) {
		return nil, verdict.Malformedf(check.ReasonProofNotFound, "the issuer has no proof %s: %v", id, err)
	}
	if isRefusal && refusal.Status == http.StatusGone && !jsonio.IsHTML(refusal.Body) {
		return nil, verdict.Malformedf(check.ReasonProofNotFound,
			"the issuer has erased the proof %s, so only a copy from before can be verified: %v", id, err)
	}
	if err != nil {
		return nil, verdict.Incompletef(check.ReasonIssuerUnreachable, "the proof could not be fetched: %v", err)
	}
	p, err := proof.Parse(answer.Body)
	if err != nil {
		why := verdict.Of(err)
		if why.Reason == check.ReasonNotJSON || why.Reason == check.ReasonNotAProof {
			return nil, verdict.Incompletef(check.ReasonIssuerUnreachable,
				"the proof could not be fetched: the issuer's answer: %s", why.Detail)
		}
		return nil, err
	}
	if p.ID() != id {
		return nil, verdict.Malformedf(check.ReasonWrongProof,
			"asked for %s, the issuer answered with another proof, %s", id, safetext.Quote(p.ID()))
	}
	return p, nil
}
