package registry

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/safetext"
)

// An Event describes one request. Its strings are among those of [Outcomes], so they can label metrics.
type Event struct {
	Route, Outcome string
	Duration       time.Duration
}

const (
	routeSubmit = "submit"
	routeRows   = "rows"
	routeFile   = "file"
	routeCells  = "cells"
	routePage   = "page"
	routeHealth = "health"
	routeOther  = "other"
)

// The outcomes other than the codes of an [Error].
const (
	outcomeOK          = "ok"
	outcomeNotModified = "not_modified"
	outcomeCanceled    = "canceled" // the request failed after its client had left
	outcomeCreated     = "created"
	outcomeListed      = "listed"
	outcomeUnlisted    = "unlisted"
	outcomeUnchanged   = "unchanged"
	outcomeNoStore     = "store_unavailable"
	outcomeNoKeys      = "keys_unavailable"
)

// Outcomes returns each route of an [Event], with the outcomes that it can have.
// The outcome of a refusal is the code of its [Error].
func Outcomes() map[string][]string {
	board := []string{outcomeOK, outcomeNotModified, outcomeCanceled, CodeMethodNotAllowed, CodeInternal}
	withKey := func(outcomes ...string) []string {
		return append(outcomes, outcomeCanceled, CodeUnauthorized, CodeRateLimited, CodeInternal)
	}
	return map[string][]string{
		routeSubmit: withKey(outcomeCreated, outcomeListed, outcomeUnlisted, outcomeUnchanged,
			CodeInvalidRequest, CodePaidPlanRequired, CodeStorageLimit, CodeAlreadyRegistered, CodeUnverifiable),
		routeRows:   withKey(outcomeOK, CodeInvalidRequest, CodeMethodNotAllowed),
		routeFile:   withKey(outcomeOK, CodeNotFound, CodeMethodNotAllowed),
		routeCells:  board,
		routePage:   slices.Clone(board),
		routeHealth: {outcomeOK, outcomeNoStore, outcomeNoKeys, outcomeCanceled, CodeMethodNotAllowed},
		routeOther:  {CodeNotFound},
	}
}

// report passes a request to the hook and the log. The log gets neither the
// URL nor a header, where a client may have put its key.
func (h *handler) report(x *exchange, took time.Duration) {
	level := slog.LevelInfo
	var message string
	switch {
	case x.cause != nil && errors.Is(x.Context().Err(), context.Canceled):
		x.outcome = outcomeCanceled
		if x.id != (digest.Hash{}) { // a commit that was cut off may have taken effect
			message = "submission canceled, and may be stored"
		}
	case x.cause != nil:
		level = slog.LevelError
		message = "registry request failed"
	case x.refusal != nil:
		message = "registry request refused"
	case x.route == routeSubmit:
		message = "certificate submitted"
	}
	if h.onRequest != nil {
		h.onRequest(Event{x.route, x.outcome, took})
	}
	if message == "" || !h.logger.Enabled(x.Context(), level) {
		return
	}
	attrs := []slog.Attr{slog.String("route", x.route), slog.String("outcome", x.outcome)}
	add := func(key, value string) {
		if value != "" {
			attrs = append(attrs, slog.String(key, safetext.Escape(value)))
		}
	}
	add("account", x.caller.Account)
	add("key_id", x.caller.KeyID)
	if x.id != (digest.Hash{}) {
		add("id", x.id.String())
	}
	add("visibility", string(x.visibility))
	add("remote", x.RemoteAddr)
	if x.refusal != nil {
		add("param", x.refusal.Param)
	}
	if x.cause != nil {
		add("error", x.cause.Error())
	}
	h.logger.LogAttrs(x.Context(), level, message, attrs...)
}
