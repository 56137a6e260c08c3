// Package event names what happens in an issuer and its recorders, for those who count it.
// Set an [Observer] in the issuer's options. Package metrics has one for Prometheus.
package event

import "time"

// An Observer hears of an issuer's work, and of every call through a transport, proxy,
// middleware or MCP relay that records with it. Its methods are called concurrently,
// while calls wait, so they must return at once.
type Observer interface {
	// CallEnded reports a call whose intent was stored.
	CallEnded(Outcome)
	// CallRefused reports a call that was not made, and has no proof.
	CallRefused(Reason)
	// Committed reports a transaction that stores intents and proofs, with its retries. Many calls may share one.
	Committed(elapsed time.Duration, err error)
	// WitnessAsked reports one attempt to obtain and store a witness of a batch.
	WitnessAsked(kind Witness, err error)
}

// An Outcome is how a call ended. The last two take precedence.
type Outcome string

// The outcomes of a call.
const (
	Answered    Outcome = "answered"    // with any status
	Truncated   Outcome = "truncated"   // the response broke off
	NotSent     Outcome = "not_sent"    // it is certain that the upstream got nothing
	NoResponse  Outcome = "no_response" // the upstream may have acted
	Interrupted Outcome = "interrupted" // its process died, and this one sealed it
	BodiesLost  Outcome = "bodies_lost" // it has a proof, but its bodies could not be kept
	NotStored   Outcome = "not_stored"  // its proof could not be stored in time, and is retried
)

// Outcomes returns every [Outcome].
func Outcomes() []Outcome {
	return []Outcome{Answered, Truncated, NotSent, NoResponse, Interrupted, BodiesLost, NotStored}
}

// A Reason is why a call was refused. The caller gets it as the error's code.
type Reason string

// The reasons that are the recorder's fault, so that the same call may be taken later.
const (
	StoreUnavailable  Reason = "store_unavailable"  // the intent could not be stored
	BodiesUnavailable Reason = "bodies_unavailable" // the bodies could not be kept
	Overloaded        Reason = "overloaded"         // the calls in flight leave no room for another
)

// The reasons that lie in the call.
const (
	RunEnded          Reason = "run_ended"
	InvalidCall       Reason = "invalid_call"
	InvalidIdentity   Reason = "invalid_identity"
	InvalidTarget     Reason = "invalid_target"
	TargetTooLong     Reason = "target_too_long"
	NoUpstream        Reason = "no_upstream"
	ConnectRefused    Reason = "connect_refused"
	UpgradeRefused    Reason = "upgrade_refused"
	RequestBrokeOff   Reason = "request_broke_off"
	BodyTooCompressed Reason = "body_too_compressed"
)

// Reasons returns every [Reason].
func Reasons() []Reason {
	return []Reason{
		StoreUnavailable, BodiesUnavailable, Overloaded, RunEnded, InvalidCall, InvalidIdentity, InvalidTarget,
		TargetTooLong, NoUpstream, ConnectRefused, UpgradeRefused, RequestBrokeOff, BodyTooCompressed,
	}
}

// A Witness is a kind of witness.
type Witness string

// The witnesses that each batch gets.
const (
	Timestamp Witness = "timestamp"
	LogEntry  Witness = "log_entry"
)

// Witnesses returns every [Witness].
func Witnesses() []Witness { return []Witness{Timestamp, LogEntry} }
