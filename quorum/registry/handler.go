package registry

import (
	"cmp"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/proofkit/proofkit/certificate"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/jsonio"
)

const (
	maxPageRows = 100
	// maxDiscarded is how much of a refused upload is read and dropped. Many
	// clients finish sending before they read the response, and would otherwise miss it.
	maxDiscarded = 8 << 20
)

var (
	errNoKey = newError(http.StatusUnauthorized, CodeUnauthorized,
		"send a valid API key as Authorization: Bearer KEY; a browser session is not accepted")
	errUnpaid   = newError(http.StatusForbidden, CodePaidPlanRequired, "only an account on a paid plan may submit")
	errNoRoute  = newError(http.StatusNotFound, CodeNotFound, "the routes are "+certificatesPath+" and "+cellsPath)
	errMethod   = newError(http.StatusMethodNotAllowed, CodeMethodNotAllowed, "this route does not take that method")
	errInternal = newError(http.StatusInternalServerError, CodeInternal,
		"the registry could not complete the request; it is safe to send it again")
)

type handler struct {
	store  *Store
	auth   Authenticator
	logger *slog.Logger
}

// NewHandler returns the handler of these routes, to mount at [Prefix]:
//
//	POST /v1/registry/certificates?visibility=listed|private
//	GET  /v1/registry/certificates?after=ID&limit=N
//	GET  /v1/registry/cells
//
// With a nil auth, every caller gets 401. The logger, if not nil, gets the cause of
// each 500. The handler limits the size of requests; the server must set timeouts.
func NewHandler(store *Store, auth Authenticator, logger *slog.Logger) http.Handler {
	return &handler{store, auth, cmp.Or(logger, slog.New(slog.DiscardHandler))}
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	err := h.route(w, r)
	if err == nil {
		return
	}
	apiErr, ok := errors.AsType[*Error](err)
	if !ok {
		apiErr = errInternal
		if r.Context().Err() == nil {
			h.logger.ErrorContext(r.Context(), "registry request failed", "path", r.URL.Path, "error", err)
		}
	}
	if apiErr == errNoKey {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	if r.Body != nil && r.ContentLength <= maxDiscarded && !strings.EqualFold(r.Header.Get("Expect"), "100-continue") {
		_, _ = io.CopyN(io.Discard, r.Body, maxDiscarded)
	}
	_ = writeJSON(w, apiErr.Status, errorResponse{apiErr}) // strings always encode
}

func (h *handler) route(w http.ResponseWriter, r *http.Request) error {
	get := r.Method == http.MethodGet || r.Method == http.MethodHead
	switch path := r.URL.Path; {
	case path == cellsPath && get:
		cells, err := h.store.Cells(r.Context())
		if err != nil {
			return err
		}
		return writeJSON(w, http.StatusOK, cellsResponse{cells})
	case path == cellsPath:
		w.Header().Set("Allow", "GET, HEAD")
		return errMethod
	case path != certificatesPath:
		return errNoRoute
	case get:
		return h.list(w, r)
	case r.Method == http.MethodPost:
		return h.submit(w, r)
	default:
		w.Header().Set("Allow", "GET, HEAD, POST")
		return errMethod
	}
}

func (h *handler) caller(r *http.Request) (Caller, error) {
	if h.auth == nil {
		return Caller{}, errNoKey
	}
	caller, err := h.auth.Authenticate(r)
	switch {
	case errors.Is(err, ErrUnauthenticated), err == nil && caller.KeyID == "":
		return Caller{}, errNoKey
	case err != nil:
		// Not wrapped, so that an *Error inside it is not sent to the client.
		return Caller{}, errors.New("authenticating: " + err.Error())
	}
	return caller, cmp.Or(checkName("account", caller.Account), checkName("key_id", caller.KeyID))
}

func (h *handler) submit(w http.ResponseWriter, r *http.Request) error {
	caller, err := h.caller(r)
	if err != nil {
		return err
	}
	if !caller.Paid {
		return errUnpaid
	}
	value, err := parameter(r, "visibility")
	visibility := Visibility(value)
	if err != nil || visibility != "" && visibility != Listed && visibility != Private {
		return invalid("visibility", "visibility is listed or private, given once")
	}
	if r.ContentLength > certificate.MaxSize {
		return unverifiable(certificate.ClassTooLarge, jsonio.TooLarge(certificate.MaxSize).Error())
	}
	file, err := io.ReadAll(io.LimitReader(r.Body, certificate.MaxSize+1))
	if err != nil {
		return invalid("", "the request's body could not be read to its end")
	}
	verified, report := certificate.Verify(r.Context(), file, certificate.Options{})
	if report.Reason == check.ReasonCancelled {
		return report.Err() // not a 422: the file may be sound
	}
	if verified == nil {
		return unverifiable(report.FailureClass, report.Detail)
	}
	row, created, err := h.store.register(r.Context(), caller, verified, file, visibility)
	switch {
	case err != nil:
		return err
	case created:
		return writeJSON(w, http.StatusCreated, row)
	default:
		return writeJSON(w, http.StatusOK, row)
	}
}

func unverifiable(class, detail string) *Error {
	return &Error{http.StatusUnprocessableEntity, CodeUnverifiable, detail, class}
}

func (h *handler) list(w http.ResponseWriter, r *http.Request) error {
	caller, err := h.caller(r)
	if err != nil {
		return err
	}
	limit := maxPageRows
	value, err := parameter(r, "limit")
	if value != "" {
		limit, err = strconv.Atoi(value)
	}
	if err != nil || limit < 1 {
		return invalid("limit", "limit is a whole number of at least 1")
	}
	var after *digest.Hash
	value, err = parameter(r, "after")
	if value != "" {
		after = new(digest.Hash)
		err = after.UnmarshalText([]byte(value))
	}
	if err != nil {
		return errNoSuchRow
	}
	p, err := h.store.rows(r.Context(), caller.Account, after, min(limit, maxPageRows))
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, p)
}

// parameter returns a query parameter, or "" if it is absent. An empty,
// repeated or unparsable one is an error, so that a typo cannot leave a row listed.
func parameter(r *http.Request, name string) (string, error) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	switch values := query[name]; {
	case err != nil || values == nil:
		return "", err
	case len(values) > 1 || values[0] == "":
		return "", errors.New("empty or repeated")
	default:
		return values[0], nil
	}
}

func writeJSON[T any](w http.ResponseWriter, status int, body T) error {
	text, err := jsonio.Marshal(body)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_, _ = w.Write(append(text, '\n')) // the client may have disconnected
	return nil
}
