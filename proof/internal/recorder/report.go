package recorder

import (
	"context"
	"errors"
	"log/slog"
	"regexp"
	"strings"

	"github.com/proofkit/proofkit/internal/redact"
	"github.com/proofkit/proofkit/proof/event"
	"github.com/proofkit/proofkit/proof/exchange"
	"github.com/proofkit/proofkit/proof/issue"
)

// Every call ends in exactly one of ReportRefusal and reportOutcome, which count it and log it.

// A Refusal says that a call was not made.
type Refusal struct {
	Reason event.Reason
	// Err may be shown to a remote caller, unless the refusal is temporary.
	Err error
}

// Refuse returns a refusal with a message.
func Refuse(reason event.Reason, message string) *Refusal {
	return &Refusal{Reason: reason, Err: errors.New(message)}
}

func (r *Refusal) Error() string { return r.Err.Error() }

// Unwrap returns the cause.
func (r *Refusal) Unwrap() error { return r.Err }

// Temporary reports whether the fault is the recorder's, so that the same call may be taken later.
func (r *Refusal) Temporary() bool {
	return r.Reason == event.StoreUnavailable || r.Reason == event.BodiesUnavailable || r.Reason == event.Overloaded
}

// ReportRefusal reports a call that was refused. Target and traceparent are empty if the call has none.
func (r *Recorder) ReportRefusal(ctx context.Context, target, traceparent string, refusal *Refusal) {
	if r.observer != nil {
		r.observer.CallRefused(refusal.Reason)
	}
	r.logger.LogAttrs(ctx, slog.LevelWarn, "call refused",
		slog.String("target", redact.TargetForLog(target)), traceAttr(traceparent),
		slog.String("code", string(refusal.Reason)), slog.Any("error", refusal.Err))
}

// reportOutcome reports a call that is sealed.
func (c *Call) reportOutcome(final *issue.Outcome, cause string) {
	r, result, response := c.recorder, c.result, &final.Response
	outcome, level, message := classify(response, result)
	if r.observer != nil {
		r.observer.CallEnded(outcome)
	}
	if !r.logger.Enabled(c.ctx, level) {
		return
	}
	attrs := []slog.Attr{
		slog.String("proof_id", c.ID()),
		slog.String("target", redact.TargetForLog(final.Request.Target)),
		traceAttr(c.traceparent),
	}
	if response.Unanswered == "" {
		attrs = append(attrs, slog.Int("status", response.Status), slog.Bool("truncated", response.Truncated))
	} else {
		attrs = append(attrs, slog.String("unanswered", string(response.Unanswered)), slog.String("cause", cause))
	}
	if err := errors.Join(result.Err, result.BodiesLost); err != nil {
		attrs = append(attrs, slog.Any("error", err))
	}
	r.logger.LogAttrs(c.ctx, level, message, attrs...)
}

// classify says how a call is counted and logged.
func classify(response *exchange.Response, result *Result) (_ event.Outcome, _ slog.Level, message string) {
	switch {
	case result.Err != nil && result.Proof == nil:
		return event.NotStored, slog.LevelError, "the proof could not be stored"
	case result.Err != nil || result.BodiesLost != nil:
		return event.BodiesLost, slog.LevelError, "the bodies could not be kept"
	case response.Unanswered == exchange.NotSent:
		return event.NotSent, slog.LevelWarn, "call unanswered"
	case response.Unanswered != "":
		return event.NoResponse, slog.LevelWarn, "call unanswered"
	case response.Truncated:
		return event.Truncated, slog.LevelDebug, "proof issued"
	}
	return event.Answered, slog.LevelDebug, "proof issued"
}

// traceparentForm is that of W3C Trace Context: a version, the trace id, a span id and flags.
var traceparentForm = regexp.MustCompile(`^[0-9a-f]{2}-([0-9a-f]{32})-[0-9a-f]{16}-[0-9a-f]{2}(?:-|$)`)

// traceAttr returns the trace id in a traceparent or, if there is none, the attribute that a log leaves out.
func traceAttr(traceparent string) slog.Attr {
	match := traceparentForm.FindStringSubmatch(traceparent)
	if match == nil || strings.Trim(match[1], "0") == "" {
		return slog.Attr{}
	}
	return slog.String("trace_id", match[1])
}
