package rekor

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"strings"

	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/web"
	"github.com/proofkit/proofkit/rekor/internal/wire"
)

// A Client talks to one log. Each request has a timeout and a cap on what it
// reads, and none is retried. A Client is safe for concurrent use.
type Client struct {
	URL        string       // the log's base URL, such as [PublicURL]; there is no default
	Logs       []Log        // what Submit verifies the log's answer against
	HTTPClient *http.Client // http.DefaultClient if nil
}

// An Entry is a log entry in the form to keep and to pass to [Verify].
type Entry struct {
	UUID string // as the log names it
	JSON []byte // compact, with only body, integratedTime, logID, logIndex and verification
}

// Fetch returns the entry with the given UUID. The entry is not verified: its
// body hashes to the UUID, and the rest is for [Verify] to judge.
//
// If the log answers 404, the error matches [ErrNotFound]. No error says
// anything about the entry, since a log does not sign its refusals.
func (c *Client) Fetch(ctx context.Context, uuid string) (*Entry, error) {
	if err := CheckUUID(uuid); err != nil {
		return nil, err
	}
	e, err := c.get(ctx, uuid)
	if err != nil {
		return nil, err
	}
	return e.export()
}

// Submit makes one attempt to log a proposal from [Sign], and returns the entry
// once it has verified against c.Logs. If the log has the proposal already,
// Submit returns that entry, so it is safe to call again after any error.
func (c *Client) Submit(ctx context.Context, proposal []byte) (*Entry, *Record, error) {
	if len(c.Logs) == 0 { // refuse first, since an entry cannot be taken back
		return nil, nil, errors.New("there is no trusted log to verify the entry against")
	}
	rekord, err := wire.ParseRekord(proposal)
	if err != nil {
		return nil, nil, fmt.Errorf("the proposal is not valid: %w", err)
	}
	e, err := c.call(ctx, "", web.Request{
		Method: http.MethodPost,
		Header: http.Header{"Content-Type": {"application/json"}},
		Body:   proposal,
	})
	if refusal, ok := errors.AsType[*web.StatusError](err); ok && refusal.Status == http.StatusConflict {
		e, err = c.existing(ctx, rekord, refusal.Header.Get("Location"))
	}
	if err != nil {
		return nil, nil, err
	}
	if !e.holds(rekord) {
		return nil, nil, errors.New("the log answered with another entry than the one submitted")
	}
	record, err := e.verify(rekord.Hash, rekord.Sum, c.Logs)
	if err != nil {
		return nil, nil, fmt.Errorf("the log answered with an entry that is not valid: %w", err)
	}
	entry, err := e.export()
	return entry, record, err
}

// existing fetches the entry that made the log refuse rekord as a duplicate.
// Only the UUID is taken from location, so a log cannot send us elsewhere.
func (c *Client) existing(ctx context.Context, rekord *wire.Rekord, location string) (*parsedEntry, error) {
	location, _, _ = strings.Cut(location, "?")
	if uuid := path.Base(location); CheckUUID(uuid) == nil {
		e, err := c.get(ctx, uuid)
		if err == nil && e.holds(rekord) || err != nil && !errors.Is(err, ErrNotFound) {
			return e, err
		}
	}
	body, err := rekord.Body()
	if err != nil {
		return nil, err
	}
	e, err := c.get(ctx, wire.LeafHash(body).String())
	if errors.Is(err, ErrNotFound) {
		// A log knows a duplicate as soon as it is queued, and serves it only
		// once it is in the tree. The 404 is left out, as it would end the retries.
		return nil, errors.New("the log has the entry already, but does not serve it yet")
	}
	return e, err
}

func (c *Client) get(ctx context.Context, uuid string) (*parsedEntry, error) {
	e, err := c.call(ctx, "/"+uuid, web.Request{})
	// Rekor's own 404 is never a web page. One that is comes from a gateway, and is reported as such.
	if refusal, ok := errors.AsType[*web.StatusError](err); ok && refusal.Status == http.StatusNotFound &&
		!jsonio.IsHTML(refusal.Body) {
		return nil, fmt.Errorf("%w: %w", ErrNotFound, err)
	}
	if err != nil {
		return nil, err
	}
	if !namesLeaf(uuid, wire.LeafHash(e.Body)) {
		return nil, errors.New("the log answered with another entry than the one asked for")
	}
	return e, nil
}

// call makes a request whose answer is one entry under its own UUID.
func (c *Client) call(ctx context.Context, suffix string, r web.Request) (*parsedEntry, error) {
	if c.URL == "" {
		return nil, errors.New("the log has no URL")
	}
	r.URL = strings.TrimRight(c.URL, "/") + wire.EntriesPath + suffix
	answer, err := web.Do(ctx, c.HTTPClient, r)
	if err != nil {
		return nil, err
	}
	e, err := parseEntry(answer.Body)
	if err != nil {
		// Only the cause is kept: a bad answer makes no document malformed.
		return nil, fmt.Errorf("the log's answer is unreadable: %s", err.Error())
	}
	leaf := wire.LeafHash(e.Body)
	switch {
	case len(e.Body) == 0:
		return nil, errors.New("the log's answer holds no entry")
	case e.uuid == "":
		e.uuid = leaf.String()
	case !namesLeaf(e.uuid, leaf):
		return nil, errors.New("the log answered with an entry that does not hash to its UUID")
	}
	return e, nil
}

func (e *parsedEntry) holds(rekord *wire.Rekord) bool {
	logged, err := wire.ParseRekord(e.Body)
	return err == nil && logged.Equal(rekord)
}

func (e *parsedEntry) export() (*Entry, error) {
	text, err := jsonio.Marshal(e.Entry)
	if err != nil {
		return nil, err
	}
	return &Entry{UUID: e.uuid, JSON: text}, nil
}
