package recorder

import (
	"context"
	"errors"
	"log/slog"

	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/proof/issue"
)

// Every call ends in exactly one of ReportRefusal and reportOutcome.

// A Reason is why a call was refused, as a code for programs. A face may add its own.
type Reason string

// The reasons for which the recorder refuses a call.
const (
	StoreUnavailable  Reason = "store_unavailable"  // the intent could not be stored
	BodiesUnavailable Reason = "bodies_unavailable" // the bodies could not be kept
	Overloaded        Reason = "overloaded"         // the calls in flight leave no room for another
	RunEnded          Reason = "run_ended"
	InvalidCall       Reason = "invalid_call"
	InvalidIdentity   Reason = "invalid_identity"
	TargetTooLong     Reason = "target_too_long"
)

// A Refusal says that a call was not made.
type Refusal struct {
	Reason Reason
	// Err may be shown to a remote caller, unless the refusal is temporary.
	Err error
}

// Refuse returns a refusal with a message.
func Refuse(reason Reason, message string) *Refusal {
	return &Refusal{Reason: reason, Err: errors.New(message)}
}

func (r *Refusal) Error() string { return r.Err.Error() }

// Unwrap returns the cause.
func (r *Refusal) Unwrap() error { return r.Err }

// Temporary reports whether the fault is the recorder's, so that the same call may be taken later.
func (r *Refusal) Temporary() bool {
	return r.Reason == StoreUnavailable || r.Reason == BodiesUnavailable || r.Reason == Overloaded
}

// maxLogged is the most of a target that a log line holds.
const maxLogged = 512

// ReportRefusal reports a call that was refused. Target is empty if the call has none.
func (r *Recorder) ReportRefusal(ctx context.Context, target string, refusal *Refusal) {
	r.logger.LogAttrs(ctx, slog.LevelWarn, "call refused",
		slog.String("target", safetext.Clip(target, maxLogged)),
		slog.String("code", string(refusal.Reason)), slog.Any("error", refusal.Err))
}

// reportOutcome reports a call that had begun.
func (r *Recorder) reportOutcome(ctx context.Context, id string, final *issue.Outcome, cause string, result *Result) {
	response := &final.Response
	level, message := slog.LevelDebug, "proof issued"
	switch {
	case result.Err != nil && result.Proof == nil:
		level, message = slog.LevelError, "the proof could not be stored"
	case result.Err != nil || result.BodiesLost != nil:
		level, message = slog.LevelError, "the bodies could not be kept"
	case response.Unanswered != "":
		level, message = slog.LevelWarn, "call unanswered"
	}
	if !r.logger.Enabled(ctx, level) {
		return
	}
	attrs := []slog.Attr{
		slog.String("proof_id", id), slog.String("target", safetext.Clip(final.Request.Target, maxLogged)),
	}
	if response.Unanswered == "" {
		attrs = append(attrs, slog.Int("status", response.Status), slog.Bool("truncated", response.Truncated))
	} else {
		attrs = append(attrs, slog.String("unanswered", string(response.Unanswered)), slog.String("cause", cause))
	}
	if err := errors.Join(result.Err, result.BodiesLost); err != nil {
		attrs = append(attrs, slog.Any("error", err))
	}
	r.logger.LogAttrs(ctx, level, message, attrs...)
}
