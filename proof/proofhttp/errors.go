package proofhttp

import (
	"errors"
	"fmt"
	"io"
	"net/http"
)

// A StoreError says that the upstream was called and answered, but that the
// proof, or the bodies that were to be kept, could not be stored. Sending the
// request again repeats the call.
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

func (e *StoreError) Error() string { return e.summary() + ": " + e.Err.Error() }

// Unwrap returns the cause.
func (e *StoreError) Unwrap() error { return e.Err }

// summary leaves out the cause, which is not for a proxy's clients.
func (e *StoreError) summary() string {
	lost := "proof " + e.ID
	if e.Sealed {
		lost = "the bodies of " + lost
	}
	return fmt.Sprintf("the upstream was called and answered %d, so a retry would repeat the call, but %s could not be stored", e.Status, lost)
}

// A refusal is an error whose text is safe to show, and what a proxy answers to it.
type refusal struct {
	status        int
	code, message string
}

func (r *refusal) Error() string { return r.message }

var (
	errUpgrade      = &refusal{http.StatusNotImplemented, "upgrade_refused", "an upgraded connection cannot be proved"}
	errConnect      = &refusal{http.StatusMethodNotAllowed, "connect_refused", "a CONNECT tunnel cannot be proved"}
	errLongTarget   = &refusal{http.StatusRequestURITooLong, "target_too_long", "the method and URL, less its query, are longer than the limit of 32 KiB"}
	errLongFact     = &refusal{http.StatusBadRequest, "invalid_identity", "an identity or transaction id is not UTF-8, or is longer than the limit of 8 KiB"}
	errNoAgent      = &refusal{http.StatusBadRequest, "invalid_identity", "an identity cannot be verified without an agent"}
	errBomb         = &refusal{http.StatusRequestEntityTooLarge, "body_too_compressed", "the body decompresses past the limit of 64 MiB plus 256 times its size"}
	errStalled      = &refusal{http.StatusBadGateway, "upstream_stalled", "the exchange stalled: no byte moved within the time limit"}
	errSwitched     = &refusal{http.StatusBadGateway, "upstream_upgraded", "the upstream was called and switched protocols, which cannot be proved"}
	errNoIssuer     = errors.New("proofhttp: the Transport has no Issuer")
	errDrainExpired = errors.New("the body did not end soon after it was closed")
)

// isEnd reports whether err is the clean end of a body.
func isEnd(err error) bool {
	return err == io.EOF //nolint:errorlint // a wrapped EOF is a connection that broke
}
