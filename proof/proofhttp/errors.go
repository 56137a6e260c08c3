package proofhttp

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/proofkit/proofkit/proof/internal/recorder"
)

// A RefusedError says that the upstream was not called, because the call could
// not be recorded: its intent could not be stored, its bodies could not be kept,
// or too many calls are in flight. It is safe to send the request again.
type RefusedError struct{ Err error }

const notCalled = "the upstream was not called, because the call could not be recorded"

// Error says that the call was not made, and why.
func (e *RefusedError) Error() string { return notCalled + ": " + e.Err.Error() }

// Unwrap returns the cause.
func (e *RefusedError) Unwrap() error { return e.Err }

// exportedError returns err as a caller of the Transport gets it.
func exportedError(err error) error {
	// Not errors.As: the base transport's error may wrap that of another Transport.
	if refusal, ok := err.(*recorder.Refusal); ok && refusal.Temporary() { //nolint:errorlint // see above
		return &RefusedError{Err: refusal.Err}
	}
	return err
}

// A StoreError says that the upstream was called and answered, but that the
// proof, or the bodies that were to be kept, could not be stored. Sending the
// request again repeats the call. The call's intent is on disk, so it still gets
// its proof: when the store recovers, or else at the next start.
//
// It comes from the body's Read, in place of the end, and from its Close: SDKs
// retry an error of RoundTrip blindly, but not that. RoundTrip returns it only
// for a redirect or an empty response, whose body nobody reads.
type StoreError struct {
	ID     string // of the proof
	Status int    // that the upstream answered
	Sealed bool   // the proof is on disk, and only keeping its bodies failed
	Err    error
}

// Error says what could not be stored, and why.
func (e *StoreError) Error() string { return e.summary() + ": " + e.Err.Error() }

// Unwrap returns the cause.
func (e *StoreError) Unwrap() error { return e.Err }

// summary leaves out the cause, which is not for a proxy's clients.
func (e *StoreError) summary() string {
	lost := "proof " + e.ID
	if e.Sealed {
		lost = "the bodies of " + lost
	}
	return fmt.Sprintf("the upstream was called and answered %d, so a retry would repeat the call, "+
		"but %s could not be stored", e.Status, lost)
}

var (
	errNoIssuer     = errors.New("proofhttp: the Transport has no Issuer")
	errStalled      = errors.New("the call stalled: no byte moved within the time limit")
	errSwitched     = errors.New("the upstream was called and switched protocols, which cannot be proved")
	errCutOff       = errors.New("the call was cut off, because its run ended or its issuer closed")
	errDrainExpired = errors.New("the call did not end soon after the caller left")
)

const brokeOff = "the request body broke off or stalled"

// A brokenBodyError is a failure to read a request body.
type brokenBodyError struct{ err error }

func (e *brokenBodyError) Error() string { return brokeOff + ": " + causeOf(e.err) }

func (e *brokenBodyError) Unwrap() error { return e.err }

// causeOf describes err for a log. Other errors of net/http can quote a header or a query.
func causeOf(err error) string {
	for _, ours := range [...]error{errStalled, errSwitched, errCutOff, errDrainExpired, recorder.ErrTooCompressed} {
		if errors.Is(err, ours) {
			return ours.Error()
		}
	}
	if network, ok := errors.AsType[*net.OpError](err); ok {
		return network.Error()
	}
	if certificate, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return certificate.Error()
	}
	if panicked, ok := errors.AsType[*recorder.PanicError](err); ok {
		return panicked.Error()
	}
	timeout, ok := errors.AsType[net.Error](err)
	switch {
	case errors.Is(err, context.Canceled):
		return "the client left"
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return "the connection was closed"
	case ok && timeout.Timeout():
		return "timeout"
	}
	return "an error of the HTTP or TLS protocol"
}

// isEOF reports whether err is the clean end of a body.
func isEOF(err error) bool {
	return err == io.EOF //nolint:errorlint // a wrapped EOF is a connection that broke
}
