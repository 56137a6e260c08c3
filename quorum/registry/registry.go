// Package registry collects certificates from many accounts and counts them
// toward a quorum. The server verifies each file, and then stores it as one
// row. It publishes counts, and no ranking.
//
// To run one, mount [NewHandler] or [NewServer] over a [Store] with your own
// [Authenticator], or with a [KeyFile]. To use one, make a [Client].
//
// The server checks body_digest, receipt_body and signature. It has neither
// the served rows nor the transcript and checks no witness, so a listing
// guarantees nothing about those.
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

// Prefix is the path prefix of the routes of the API.
const Prefix = "/v1/registry/"

const (
	certificatesPath = Prefix + "certificates"
	cellsPath        = Prefix + "cells"
	pagePath         = "/"
	healthPath       = "/healthz"
)

// A Visibility says whether a row counts.
type Visibility string

// The visibilities. With none, a new row is private and an old one stays as it is.
const (
	Listed  Visibility = "listed"  // counted in its cell
	Private Visibility = "private" // not counted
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

// A page is part of an account's rows. Next is the "after" parameter of the next page, if there is one.
type page struct {
	Rows []Row  `json:"certificates"`
	Next string `json:"next,omitzero"`
}

// yieldRows yields the page's rows, or the error of reading it, and reports whether to go on to the next page.
func (p *page) yieldRows(err error, yield func(Row, error) bool) bool {
	if err != nil {
		yield(Row{}, err)
		return false
	}
	for _, row := range p.Rows {
		if !yield(row, nil) {
			return false
		}
	}
	return p.Next != ""
}

type cellsResponse struct {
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

// An Authenticator tells the handler who is calling. The embedding service supplies it.
// If it also has a method Check() error, as a [KeyFile] does, /healthz fails when that does.
type Authenticator interface {
	// Authenticate is called concurrently, and must not read the request's body.
	// [ErrUnauthenticated] gets the caller a 401, and any other error a 500.
	Authenticate(r *http.Request) (Caller, error)
}

// ErrUnauthenticated is what an authenticator returns for a request with no key or an unknown one.
var ErrUnauthenticated = errors.New("no known API key")

// The codes of an [Error].
const (
	CodeUnverifiable      = "certificate_unverifiable"       // 422; Param is the failure class
	CodeAlreadyRegistered = "certificate_already_registered" // 409
	CodeUnauthorized      = "unauthorized"                   // 401
	CodePaidPlanRequired  = "paid_plan_required"             // 403
	CodeStorageLimit      = "storage_limit_reached"          // 403
	CodeRateLimited       = "rate_limited"                   // 429; see RetryAfter
	CodeInvalidRequest    = "invalid_request"                // 400; Param is the parameter, if one is at fault
	CodeNotFound          = "not_found"                      // 404
	CodeMethodNotAllowed  = "method_not_allowed"             // 405
	CodeInternal          = "internal_error"                 // 500
)

// An Error is a registry's error response.
type Error struct {
	Status  int    `json:"-"`
	Code    string `json:"code"`
	Message string `json:"message"`
	Param   string `json:"param"`
	// RetryAfter is how long to wait after a 429, in whole seconds.
	RetryAfter time.Duration `json:"-"`
}

type errorResponse struct {
	Error *Error `json:"error"`
}

// Error returns the code, the parameter and the message, escaped for a terminal.
func (e *Error) Error() string {
	text := e.Code
	if e.Param != "" {
		text += " (" + e.Param + ")"
	}
	return safetext.Escape(safetext.Clip(text+": "+e.Message, 500))
}

func newError(status int, code, message string) *Error {
	return &Error{Status: status, Code: code, Message: message}
}

func invalid(param, message string) *Error {
	return &Error{Status: http.StatusBadRequest, Code: CodeInvalidRequest, Message: message, Param: param}
}
