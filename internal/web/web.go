// Package web makes proofkit's own HTTP calls: each has a timeout and a cap on
// what it reads, and fails with a message that names the cause.
package web

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/safetext"
)

const (
	defaultTimeout = 10 * time.Second
	maxRedirects   = 5
)

var errTooLarge = errors.New("larger than the limit")

// A Request is one call.
type Request struct {
	Method  string        // GET if empty
	URL     string        // from the caller's configuration, never from a document
	Header  http.Header   // Accept is application/json unless set here
	Body    []byte        // nil for none
	Timeout time.Duration // for the whole call; 10 seconds if zero
	Limit   int           // bytes of the answer; jsonio.MaxDocument if zero
}

// A Response is an answer with a status of 2xx.
type Response struct {
	Status int
	Header http.Header
	Body   []byte
}

// A StatusError is an answer with any other status.
type StatusError struct {
	Host string
	Response
}

// Do makes a call with client, or with the default client if that is nil.
func Do(ctx context.Context, client *http.Client, r Request) (*Response, error) {
	timeout := cmp.Or(r.Timeout, defaultTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer within %v", timeout))
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, cmp.Or(r.Method, http.MethodGet), r.URL, bytes.NewReader(r.Body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("User-Agent", "proofkit")
	req.Header.Set("Accept", "application/json")
	for name, values := range r.Header {
		req.Header[http.CanonicalHeaderKey(name)] = values
	}
	host := req.URL.Host

	guarded := *cmp.Or(client, http.DefaultClient)
	if guarded.CheckRedirect == nil {
		guarded.CheckRedirect = checkRedirect
	}
	resp, err := guarded.Do(req)
	if err != nil {
		if wrapped, ok := errors.AsType[*url.Error](err); ok {
			err = wrapped.Err
		}
		return nil, fmt.Errorf("%s could not be reached: %w", host, untrustedError{err})
	}
	defer resp.Body.Close()

	limit := cmp.Or(r.Limit, jsonio.MaxDocument)
	body, err := io.ReadAll(io.LimitReader(resp.Body, int64(limit)+1))
	answer := Response{resp.StatusCode, resp.Header, body}
	switch {
	case resp.StatusCode/100 != 2:
		return nil, &StatusError{host, answer}
	case err != nil:
		return nil, fmt.Errorf("the answer of %s was cut off: %w", host, untrustedError{err})
	case len(body) > limit:
		return nil, fmt.Errorf("the answer of %s is %w of %d KiB", host, errTooLarge, limit>>10)
	}
	return &answer, nil
}

// An untrustedError may quote a server at any length, so its text is clipped and escaped.
type untrustedError struct{ error }

func (e untrustedError) Error() string { return safetext.Escape(safetext.Clip(e.error.Error(), 300)) }
func (e untrustedError) Unwrap() error { return e.error }

// checkRedirect refuses a redirect to plain HTTP, where anyone could alter the keys that are fetched.
func checkRedirect(req *http.Request, via []*http.Request) error {
	first := via[0].URL
	switch {
	case len(via) > maxRedirects:
		return errors.New("too many redirects")
	case req.URL.Scheme != "https" && (first.Scheme == "https" || req.URL.Host != first.Host):
		return errors.New("refused a redirect to plain http")
	}
	return nil
}

// CheckSecure accepts the base URL of a service if it is https, or http on loopback.
func CheckSecure(base string) error {
	u, err := url.Parse(base)
	if err != nil || u.Host == "" || strings.ContainsAny(base, "?#") {
		return fmt.Errorf("%s is not a base URL such as https://example.com", safetext.Quote(base))
	}
	addr, _ := netip.ParseAddr(u.Hostname())
	if u.Scheme != "https" && (u.Scheme != "http" || !addr.IsLoopback() && u.Hostname() != "localhost") {
		return fmt.Errorf("%s must be https, or http on a loopback address", safetext.Quote(u.Redacted()))
	}
	return nil
}

// Status returns the HTTP status of err, or 0 if there was no answer.
func Status(err error) int {
	if status, ok := errors.AsType[*StatusError](err); ok {
		return status.Status
	}
	return 0
}

// Temporary reports whether the same call may succeed if it is retried after err.
func Temporary(err error) bool {
	status := Status(err)
	return status == 0 || status == http.StatusRequestTimeout || status == http.StatusTooManyRequests || status >= 500
}

// RetryAfter returns how long the server that caused err asked clients to wait, or 0.
func RetryAfter(err error) time.Duration {
	status, ok := errors.AsType[*StatusError](err)
	if !ok {
		return 0
	}
	value := status.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 31); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(value); err == nil {
		return max(time.Until(at), 0)
	}
	return 0
}

func (e *StatusError) Error() string {
	text := fmt.Sprintf("%s answered %d %s", e.Host, e.Status, http.StatusText(e.Status))
	if e.Status == http.StatusTooManyRequests {
		text += " (its rate limit)"
	}
	if wait := RetryAfter(e); wait > 0 {
		text += fmt.Sprintf(", retry after %v", wait.Round(time.Second))
	}
	if jsonio.IsHTML(e.Body) {
		return text + " with an HTML page, probably from a gateway"
	}
	if message := ErrorMessage(e.Body); message != "" {
		return text + ": " + message
	}
	return text
}

// ErrorMessage returns the quoted message of an issuer's or a log's error body, or "".
func ErrorMessage(body []byte) string {
	var answer struct {
		Message string `json:"message"`
		Error   struct {
			Code    string `json:"code"`
			Message string `json:"message"`
		} `json:"error"`
	}
	_ = jsonio.Read(body, &answer) // a body of another shape just has no message
	if message := cmp.Or(answer.Error.Message, answer.Error.Code, answer.Message); message != "" {
		return safetext.Quote(message)
	}
	return ""
}
