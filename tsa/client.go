package tsa

import (
	"cmp"
	"context"
	"crypto"
	"crypto/rand"
	"errors"
	"fmt"
	"math/big"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/digitorus/timestamp"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/web"
	"github.com/proofkit/proofkit/tsa/internal/wire"
)

// DefaultURLs returns the public services of FreeTSA, DigiCert and Sectigo.
// Plain HTTP does no harm, since every answer is verified.
func DefaultURLs() []string {
	return []string{"https://freetsa.org/tsr", "http://timestamp.digicert.com", "http://timestamp.sectigo.com"}
}

// A Client obtains timestamps. It is safe for concurrent use, and must not be
// changed or copied after its first use.
type Client struct {
	URLs        []string     // asked in order
	Authorities []Authority  // an answer must verify under one of them
	HTTPClient  *http.Client // http.DefaultClient if nil
	// MinGap is the least time between two requests to one host, failed ones included.
	// Sectigo's public service gets at least the 15 seconds that it asks for.
	MinGap time.Duration
	// Limiter keeps that gap among several clients. If nil, each keeps it alone.
	Limiter RateLimiter

	breakers   sync.Map // from URL to *web.Breaker
	ownLimiter memoryLimiter
}

// Stamp returns the first TimeStampResp for sum that verifies. It asks each URL
// at most once, for up to 10 seconds, and if all fail it returns their errors
// joined. A service that sent Retry-After is skipped for that long, up to an hour.
//
// So is one within its gap. If that leaves none to ask, the error is the [*GapError]
// with the shortest wait. No other error matches that type.
func (c *Client) Stamp(ctx context.Context, sum digest.Hash) (response []byte, stamp *Stamp, err error) {
	if len(c.URLs) == 0 || len(c.Authorities) == 0 {
		return nil, nil, errors.New("a timestamp client needs a URL and a trusted authority")
	}
	var causes []error
	var gaps []*GapError
	for _, service := range c.URLs {
		response, stamp, err := c.ask(ctx, service, sum)
		if err == nil {
			return response, stamp, nil
		}
		if gap, ok := errors.AsType[*GapError](err); ok {
			gaps = append(gaps, gap)
			err = errors.New(gap.Error())
		}
		causes = append(causes, err)
		if ctx.Err() != nil {
			break
		}
	}
	if len(gaps) == len(c.URLs) {
		return nil, nil, slices.MinFunc(gaps, func(a, b *GapError) int { return cmp.Compare(a.Wait, b.Wait) })
	}
	return nil, nil, errors.Join(causes...)
}

func (c *Client) ask(ctx context.Context, service string, sum digest.Hash) ([]byte, *Stamp, error) {
	address, err := url.Parse(service)
	if err != nil {
		// The error itself repeats the URL, which may hold a password.
		return nil, nil, fmt.Errorf("the URL of a timestamp authority cannot be read: %w", errors.Unwrap(err))
	}
	random := make([]byte, 8)
	rand.Read(random)
	request := timestamp.Request{
		HashAlgorithm: crypto.SHA256,
		HashedMessage: sum[:],
		Certificates:  true,
		Nonce:         new(big.Int).SetBytes(random),
	}
	query, err := request.Marshal()
	if err != nil {
		return nil, nil, err
	}
	response, err := c.post(ctx, address, query)
	if err != nil {
		return nil, nil, err
	}
	stamp, err := c.accept(response, &request)
	if err != nil {
		return nil, nil, fmt.Errorf("the answer of %s is not a valid timestamp: %w", address.Host, err)
	}
	return response, stamp, nil
}

// post sends a query, unless the service's Retry-After has not passed: then it repeats that error.
func (c *Client) post(ctx context.Context, address *url.URL, query []byte) ([]byte, error) {
	service := address.String()
	breaker, _ := c.breakers.LoadOrStore(service, new(web.Breaker))
	var answer *web.Response
	send := func() (err error) {
		answer, err = web.Do(ctx, c.HTTPClient, web.Request{
			Method: http.MethodPost,
			URL:    service,
			Header: http.Header{"Content-Type": {wire.QueryType}, "Accept": {wire.ReplyType}},
			Body:   query,
			Limit:  maxSize,
		})
		return err
	}
	err := breaker.(*web.Breaker).Attempt(ctx, func() error { return c.keepGap(ctx, address, send) })
	if err != nil {
		return nil, err
	}
	return answer.Body, nil
}

// accept verifies that answer is a whole response to this very request.
func (c *Client) accept(answer []byte, request *timestamp.Request) (*Stamp, error) {
	var response wire.Response
	if !decode(answer, &response) {
		return nil, errors.New("it is not an RFC 3161 response in DER")
	}
	t, err := parseResponse(&response)
	if err != nil {
		return nil, err
	}
	if t.info.Nonce == nil || t.info.Nonce.Cmp(request.Nonce) != 0 {
		return nil, errors.New("it does not repeat the nonce of the request")
	}
	return NewVerifier(c.Authorities).verify(t, request.HashAlgorithm, request.HashedMessage)
}
