package registry

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/proofkit/proofkit/certificate"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/jsonio"
)

const (
	maxPageRows   = 100
	healthTimeout = 2 * time.Second
)

var errUnpaid = newError(http.StatusForbidden, CodePaidPlanRequired, "only an account on a paid plan may submit")

func (h *handler) submit(x *exchange) error {
	if err := h.admit(x); err != nil {
		return err
	}
	if !x.caller.Paid {
		return errUnpaid
	}
	value, err := parameter(x.Request, "visibility")
	sub := submission{caller: x.caller, visibility: Visibility(value)}
	if err != nil || value != "" && sub.visibility != Listed && sub.visibility != Private {
		return invalid("visibility", "visibility is listed or private, given once")
	}
	if x.ContentLength > certificate.MaxSize {
		return unverifiable(certificate.ClassTooLarge, jsonio.TooLarge(certificate.MaxSize).Error())
	}
	if sub.file, err = io.ReadAll(io.LimitReader(x.Body, certificate.MaxSize+1)); err != nil {
		return invalid("", "the request's body could not be read to its end")
	}
	var report *check.Report
	sub.certificate, report = certificate.Verify(x.Context(), sub.file, certificate.Options{})
	switch {
	case report.Reason == check.ReasonCancelled:
		return report.Err() // not a 422: the file may be sound
	case sub.certificate == nil:
		return unverifiable(report.FailureClass, report.Detail)
	}
	x.id = sub.certificate.ID
	row, outcome, err := h.store.register(x.Context(), sub, h.storageLimit)
	if err != nil {
		return err
	}
	x.outcome = outcome
	x.visibility = row.Visibility
	if outcome == outcomeCreated {
		return writeJSON(x.w, http.StatusCreated, row)
	}
	return writeJSON(x.w, http.StatusOK, row)
}

func unverifiable(class, detail string) *Error {
	return &Error{Status: http.StatusUnprocessableEntity, Code: CodeUnverifiable, Message: detail, Param: class}
}

// download makes serve need a key, and wait for one of its account's download slots.
func (h *handler) download(serve func(*exchange) error) func(*exchange) error {
	return func(x *exchange) error {
		if err := h.admit(x); err != nil {
			return err
		}
		release, err := h.rates.awaitDownload(x.Context(), x.caller.Account)
		if err != nil {
			return err
		}
		defer release()
		return serve(x)
	}
}

func (h *handler) list(x *exchange) error {
	limit := maxPageRows
	value, err := parameter(x.Request, "limit")
	if value != "" {
		limit, err = strconv.Atoi(value)
	}
	if err != nil || limit < 1 {
		return invalid("limit", "limit is a whole number of at least 1")
	}
	var after *digest.Hash
	value, err = parameter(x.Request, "after")
	if value != "" {
		after = new(digest.Hash)
		err = after.UnmarshalText([]byte(value))
	}
	if err != nil {
		return errNoSuchRow
	}
	p, err := h.store.rows(x.Context(), x.caller.Account, after, min(limit, maxPageRows))
	if err != nil {
		return err
	}
	return writeJSON(x.w, http.StatusOK, p)
}

func (h *handler) file(x *exchange, idText string) error {
	var id digest.Hash // kept out of the log, since an API key can look like one
	if id.UnmarshalText([]byte(idText)) != nil {
		return errNoSuchFile
	}
	file, err := h.store.fileOf(x.Context(), x.caller.Account, id)
	if err != nil {
		return err
	}
	x.w.Header().Set("Content-Disposition", `attachment; filename="`+id.String()+`.json"`)
	writePrivate(x.w, http.StatusOK, file)
	return nil
}

// health needs no key, so the cause of a failure goes only to the log.
func (h *handler) health(x *exchange) error {
	ctx, cancel := context.WithTimeout(x.Context(), healthTimeout)
	defer cancel()
	_, storeErr := h.store.boardVersion(ctx)
	var keysErr error
	if auth, ok := h.auth.(interface{ Check() error }); ok {
		keysErr = auth.Check()
	}
	x.cause = errors.Join(storeErr, keysErr)
	status := http.StatusServiceUnavailable
	switch {
	case storeErr != nil:
		x.outcome = outcomeNoStore
	case keysErr != nil:
		x.outcome = outcomeNoKeys
	default:
		status = http.StatusOK
	}
	return writeJSON(x.w, status, struct {
		Status string `json:"status"`
	}{x.outcome})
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
	writePrivate(w, status, append(text, '\n'))
	return nil
}

// writePrivate sends JSON that no cache may keep.
func writePrivate(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_, _ = w.Write(body) // the client may have disconnected
}
