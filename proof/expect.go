package proof

import (
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/proofkit/proofkit/internal/safetext"
)

// Expect is what a proof must prove before its reader acts on it. A zero member
// expects nothing. The values make one check, "expected": it fails if the proof
// proves another value, and is unavailable if the proof does not prove one.
type Expect struct {
	// Issuer is the name that the trust gives to the signer.
	Issuer string
	// Seller is the host name of the API.
	Seller string
	// Agent is the agent's identity, which the issuer need not have verified.
	Agent string
	// Transaction is the transaction id.
	Transaction string

	// Method is the HTTP method.
	Method string
	// Target is the whole URL. If it has no query, the request must have had none.
	Target string
	// Status is the HTTP status of the response.
	Status int

	// After and Before bound the proof's timestamp, which counts whole seconds.
	// It may equal After, and must be earlier than Before.
	After, Before time.Time

	// RequestBody and ResponseBody demand that the body is given and compared.
	// Without them a nil body is simply not compared.
	RequestBody, ResponseBody bool
}

// Set adds one expectation in the form NAME=VALUE. The names are issuer, seller,
// agent, transaction, method, target, status, after and before. A time is in RFC
// 3339, or is a date that stands for the start of its UTC day.
func (e *Expect) Set(text string) error {
	name, value, _ := strings.Cut(text, "=")
	if value == "" {
		return errors.New("an expectation is NAME=VALUE, with a value that is not empty")
	}
	asText := func(text string) (string, error) { return text, nil }
	var err error
	switch name {
	case "issuer":
		err = setOnce(&e.Issuer, value, asText)
	case "seller":
		err = setOnce(&e.Seller, value, asText)
	case "agent":
		err = setOnce(&e.Agent, value, asText)
	case "transaction":
		err = setOnce(&e.Transaction, value, asText)
	case "method":
		err = setOnce(&e.Method, value, asText)
	case "target":
		if _, err = parseTarget(value); err == nil {
			err = setOnce(&e.Target, value, asText)
		}
	case "status":
		err = setOnce(&e.Status, value, parseStatus)
	case "after":
		err = setOnce(&e.After, value, parseTime)
	case "before":
		err = setOnce(&e.Before, value, parseTime)
	default:
		return fmt.Errorf("%s cannot be expected: the names are issuer, seller, agent, transaction, "+
			"method, target, status, after and before", safetext.Quote(name))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func setOnce[T comparable](member *T, text string, parse func(string) (T, error)) (err error) {
	var zero T
	if *member != zero {
		return errors.New("it is expected twice, and a proof has only one")
	}
	*member, err = parse(text)
	return err
}

func parseTarget(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme == "" || u.Host == "" {
		return nil, errors.New("want a whole URL, such as https://api.example.com/v1/charges")
	}
	return u, nil
}

func parseStatus(text string) (int, error) {
	status, err := strconv.Atoi(text)
	if err != nil || status < 100 || status > 999 {
		return 0, errors.New("want an HTTP status, such as 200")
	}
	return status, nil
}

func parseTime(text string) (time.Time, error) {
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if t, err := time.Parse(layout, text); err == nil && !t.IsZero() {
			return t, nil
		}
	}
	return time.Time{}, errors.New("want a time such as 2026-09-23T07:21:44Z, or a date such as 2026-09-23")
}
