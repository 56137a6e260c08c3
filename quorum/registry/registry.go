// Package registry is a place to put certificates so that they are counted
// beside other people's. One certificate becomes one row, and the server
// verifies the file before the row exists. It publishes counts and ranks nobody.
//
// To run one, mount [NewHandler] over a [Store] with your own [Authenticator],
// or with a [KeyFile]. To use one, make a [Client].
//
// The server checks body_digest, receipt_body and signature. It holds neither
// the served rows nor the transcript and asks no witness, so a listing stands
// behind none of those.
package registry

import (
	"errors"
	"net/http"
	"time"

	"github.com/proofkit/proofkit/certificate"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/quorum"
)

// Prefix is the path under which all the routes lie.
const Prefix = "/v1/registry/"

const (
	certificatesPath = Prefix + "certificates"
	cellsPath        = Prefix + "cells"
)

// A Visibility says whether a row counts.
type Visibility string

// The visibilities. With none, a new row is private and an old one stays as it is.
const (
	Listed  Visibility = "listed"  // counted in its cell
	Private Visibility = "private" // counted nowhere
)

// A Row is a registered certificate. Only its Visibility ever changes.
type Row struct {
	ID          digest.Hash `json:"id"` // see [certificate.Certificate]
	Account     string      `json:"account"`
	KeyID       string      `json:"key_id"`      // of the API key that sent it
	Fingerprint string      `json:"fingerprint"` // of the key that signed it
	quorum.Cell
	Valid           bool                        `json:"valid"`
	Visibility      Visibility                  `json:"visibility"`
	RegisteredAt    time.Time                   `json:"registered_at"`
	ArmDeltas       []certificate.ArmDelta      `json:"arm_deltas"`
	PositiveControl certificate.PositiveControl `json:"positive_control"`
}

// A page is part of an account's rows. Next, unless it is the last, is the "after" of the next one.
type page struct {
	Rows []Row  `json:"certificates"`
	Next string `json:"next,omitzero"`
}

type board struct {
	Cells []quorum.Standing `json:"cells"`
}

// A Caller is who sent a request. Its names are UTF-8 of at most 200 bytes, with no control characters.
type Caller struct {
	Account string
	// KeyID names the API key. Leave it empty for a browser session, which gets 401.
	KeyID string
	// Paid is whether the account's plan allows it to submit.
	Paid bool
}

// An Authenticator is the embedding service's way to tell who is calling.
type Authenticator interface {
	// Authenticate is called concurrently, and must not read the request's body.
	// [ErrUnauthenticated] gets the caller a 401, and any other error a 500.
	Authenticate(r *http.Request) (Caller, error)
}

// ErrUnauthenticated is an authenticator's answer to a request with no key or an unknown one.
var ErrUnauthenticated = errors.New("no known API key")

// The codes of an [Error].
const (
	CodeUnverifiable      = "certificate_unverifiable"       // 422; Param is the failure class
	CodeAlreadyRegistered = "certificate_already_registered" // 409
	CodeUnauthorized      = "unauthorized"                   // 401
	CodePaidPlanRequired  = "paid_plan_required"             // 403
	CodeInvalidRequest    = "invalid_request"                // 400; Param is the parameter, if one is at fault
	CodeNotFound          = "not_found"                      // 404
	CodeMethodNotAllowed  = "method_not_allowed"             // 405
	CodeInternal          = "internal_error"                 // 500
)

// An Error is a registry's refusal.
type Error struct {
	Status  int    `json:"-"`
	Code    string `json:"code"`
	Message string `json:"message"`
	Param   string `json:"param"`
}

type refusal struct {
	Error *Error `json:"error"`
}

// Error returns the code, the parameter and the message, fit for a terminal.
func (e *Error) Error() string {
	text := e.Code
	if e.Param != "" {
		text += " (" + e.Param + ")"
	}
	return safetext.Escape(safetext.Clip(text+": "+e.Message, 500))
}

func invalid(param, message string) *Error {
	return &Error{http.StatusBadRequest, CodeInvalidRequest, message, param}
}
