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
func (c *Client) Rows(ctx context.Context) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		for path := certificatesPath; ; {
			var p page
			_, err := call(ctx, c, web.Request{URL: path, Header: c.authorization()}, &p)
			next := certificatesPath + "?after=" + url.QueryEscape(p.Next)
			if err == nil && (p.Rows == nil || next == path) {
				err = errNotRegistry
			}
			if err != nil {
				yield(Row{}, err)
				return
			}
			for _, row := range p.Rows {
				if !yield(row, nil) {
					return
				}
			}
			if p.Next == "" {
				return
			}
			path = next
		}
	}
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

// call makes a request whose URL is only a path, and returns the status of a success.
func call[T any](ctx context.Context, c *Client, r web.Request, into *T) (int, error) {
	if err := web.CheckSecure(c.URL); err != nil {
		return 0, fmt.Errorf("the registry's address: %w", err)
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
			return 0, body.Error
		}
	}
	if err != nil {
		return 0, err
	}
	text, err := jsonio.Text(resp.Body, r.Limit)
	if err == nil {
		err = jsonio.Unmarshal(text, into)
	}
	if err != nil {
		return 0, fmt.Errorf("%w: %w", errNotRegistry, err)
	}
	return resp.Status, nil
}
