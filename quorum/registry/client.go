package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/proofkit/proofkit/certificate"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/web"
	"github.com/proofkit/proofkit/quorum"
)

// A Client calls one registry. It follows no redirect, so its key is sent to
// no other host. An error response from the registry is an [*Error].
type Client struct {
	// URL is what comes before [Prefix]: https, or http on loopback. There is no default.
	URL string
	// APIKey is not needed for, and not sent by, [Client.Cells].
	APIKey     string
	HTTPClient *http.Client // http.DefaultClient if nil
}

// Submit sends the bytes of a certificate file, and reports whether they made a
// new row. Sending them again is safe, and is the way to change a row's
// visibility, which may be left empty.
func (c *Client) Submit(ctx context.Context, file []byte, visibility Visibility) (row Row, created bool, err error) {
	path := certificatesPath
	if visibility != "" {
		path += "?visibility=" + url.QueryEscape(string(visibility))
	}
	header := c.authorization()
	header.Set("Content-Type", "application/json")
	status, err := call(ctx, c, web.Request{Method: http.MethodPost, URL: path, Header: header, Body: file}, &row)
	if err == nil && row.ID == (digest.Hash{}) {
		err = errNotRegistry
	}
	return row, err == nil && status == http.StatusCreated, err
}

// Rows yields the account's own rows, oldest first, and stops at the first error.
// If it meets the rate limit after the first page, it waits as the registry asks and continues.
func (c *Client) Rows(ctx context.Context) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		for path := certificatesPath; ; {
			var p page
			_, err := call(ctx, c, web.Request{URL: path, Header: c.authorization()}, &p)
			if path != certificatesPath && waitOutRateLimit(ctx, err) {
				continue
			}
			next := certificatesPath + "?after=" + url.QueryEscape(p.Next)
			if err == nil && (p.Rows == nil || next == path) {
				err = errNotRegistry
			}
			if !p.yieldRows(err, yield) {
				return
			}
			path = next
		}
	}
}

// waitOutRateLimit reports whether err asked for a wait of at most a minute, which has now passed.
func waitOutRateLimit(ctx context.Context, err error) bool {
	refused, ok := errors.AsType[*Error](err)
	if !ok || refused.Code != CodeRateLimited || refused.RetryAfter <= 0 || refused.RetryAfter > time.Minute {
		return false
	}
	select {
	case <-time.After(refused.RetryAfter):
	case <-ctx.Done(): // the next request returns this error
	}
	return true
}

// File returns one of the account's own certificates, byte for byte as it was first sent.
// The id of another account's row gets the same [CodeNotFound] as an unknown one.
func (c *Client) File(ctx context.Context, id digest.Hash) ([]byte, error) {
	resp, err := c.send(ctx, web.Request{URL: certificatesPath + "/" + id.String() + "/file", Header: c.authorization()})
	if err != nil {
		return nil, err
	}
	switch got, _ := certificate.Verify(ctx, resp.Body, certificate.Options{}); {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case got == nil || got.ID != id:
		return nil, fmt.Errorf("the registry's response is not the certificate %s", id)
	}
	return resp.Body, nil
}

// Cells returns every cell with a listed row, in order.
func (c *Client) Cells(ctx context.Context) ([]quorum.Standing, error) {
	var b cellsResponse
	if _, err := call(ctx, c, web.Request{URL: cellsPath}, &b); err != nil {
		return nil, err
	}
	if b.Cells == nil {
		return nil, errNotRegistry
	}
	return b.Cells, nil
}

var errNotRegistry = errors.New("the response is not from a registry")

func (c *Client) authorization() http.Header {
	return http.Header{"Authorization": {"Bearer " + c.APIKey}}
}

// call sends a request, reads the JSON of a success, and returns its status.
func call[T any](ctx context.Context, c *Client, r web.Request, into *T) (int, error) {
	resp, err := c.send(ctx, r)
	if err != nil {
		return 0, err
	}
	text, err := jsonio.Text(resp.Body, jsonio.MaxBody)
	if err == nil {
		err = jsonio.Unmarshal(text, into)
	}
	if err != nil {
		return 0, fmt.Errorf("%w: %w", errNotRegistry, err)
	}
	return resp.Status, nil
}

// send makes a request whose URL is only a path.
func (c *Client) send(ctx context.Context, r web.Request) (*web.Response, error) {
	if err := web.CheckSecure(c.URL); err != nil {
		return nil, fmt.Errorf("the registry's address: %w", err)
	}
	client := *cmp.Or(c.HTTPClient, http.DefaultClient)
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	r.URL = strings.TrimRight(c.URL, "/") + r.URL
	r.Timeout, r.Limit = time.Minute, jsonio.MaxBody
	resp, err := web.Do(ctx, &client, r)
	if refused, ok := errors.AsType[*web.StatusError](err); ok {
		var body errorResponse
		if jsonio.Read(refused.Body, &body) == nil && body.Error != nil && body.Error.Code != "" {
			body.Error.Status = refused.Status
			body.Error.RetryAfter = web.RetryAfter(refused)
			return nil, body.Error
		}
	}
	return resp, err
}
