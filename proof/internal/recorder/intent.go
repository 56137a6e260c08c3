package recorder

import (
	"cmp"
	"context"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/proof/issue"
)

// A Sealer makes proofs. One that is not an [*issue.Issuer] cannot store an
// intent, so it hears only of the calls that were answered.
type Sealer interface {
	Seal(context.Context, issue.Exchange) (*proof.Proof, error)
}

// issuerOf returns the issuer that sealer is, or nil. A type that merely embeds
// an issuer may override Seal, which an intent would bypass, so it has to opt in.
func issuerOf(sealer Sealer) *issue.Issuer {
	switch s := sealer.(type) {
	case *issue.Issuer:
		return s
	case interface{ Unwrap() *issue.Issuer }:
		return s.Unwrap()
	}
	return nil
}

// An intent is a call that has begun, as an [*issue.Intent] is.
type intent interface {
	ID() string
	CutOff() context.Context
	Seal(context.Context, issue.Outcome) (*proof.Proof, error)
}

func beginStored(issuer *issue.Issuer) func(context.Context, issue.Call) (intent, error) {
	return func(ctx context.Context, call issue.Call) (intent, error) {
		stored, err := issuer.Begin(ctx, call)
		if err != nil {
			return nil, err
		}
		return stored, nil
	}
}

func beginUnstored(sealer Sealer) func(context.Context, issue.Call) (intent, error) {
	return func(_ context.Context, call issue.Call) (intent, error) {
		return &unstoredIntent{sealer: sealer, id: issue.NewID(), call: call}, nil
	}
}

// An unstoredIntent exists only in memory, for a Sealer of the user's own.
type unstoredIntent struct {
	sealer Sealer
	id     string
	call   issue.Call
}

func (u *unstoredIntent) ID() string { return u.id }

func (u *unstoredIntent) CutOff() context.Context { return context.Background() }

// Seal returns no proof and no error for a call that was not answered.
func (u *unstoredIntent) Seal(ctx context.Context, outcome issue.Outcome) (*proof.Proof, error) {
	if outcome.Response.Unanswered != "" {
		return nil, nil
	}
	request, requestErr := outcome.Request.Canonical()
	response, responseErr := outcome.Response.Canonical()
	if err := cmp.Or(requestErr, responseErr); err != nil {
		return nil, err
	}
	if u.call.Run != "" {
		ctx = issue.WithRunName(ctx, u.call.Run)
	}
	return u.sealer.Seal(ctx, issue.Exchange{ID: u.id, Facts: proof.Facts{
		RequestData: request, RequestHash: digest.Sum(request),
		ResponseData: response, ResponseHash: digest.Sum(response),
		Seller: u.call.Seller, TransactionID: u.call.TransactionID,
		BuyerFingerprint: u.call.BuyerFingerprint, Identity: u.call.Identity,
		UpstreamTimestamp: outcome.UpstreamTimestamp,
	}})
}
