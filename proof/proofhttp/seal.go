package proofhttp

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/proof/exchange"
)

// These keep a proof within the limits of sealing, however its text is escaped.
const (
	maxTarget = 32 << 10
	maxFact   = 8 << 10
	maxHost   = 255
)

// describe fills in all that is known before the call.
func (c *call) describe() error {
	req, who := c.request, callerOf(c.request.Context())
	if who.buyer == (digest.Hash{}) {
		who.buyer = ownerOf(req.Header, c.transport.OwnerHeader)
	}
	if who.identity == (proof.Identity{}) {
		who.identity.Agent = req.Header.Get(IdentityHeader)
	}
	for _, fact := range [...]string{who.transactionID, who.identity.Agent, who.identity.DIDResolutionStatus} {
		if len(fact) > maxFact || !utf8.ValidString(fact) {
			return errLongFact
		}
	}
	if who.identity.Verified && who.identity.Agent == "" {
		return errNoAgent
	}
	c.collectors = who.collectors
	c.sealing.Facts = proof.Facts{
		BuyerFingerprint: who.buyer, TransactionID: who.transactionID, Identity: who.identity,
		Seller: strings.ToValidUTF8(safetext.Clip(req.URL.Hostname(), maxHost), "\ufffd"),
	}

	target := *req.URL
	target.User, target.RawQuery, target.ForceQuery, target.Fragment = nil, "", false, ""
	c.document = exchange.Request{
		Type: exchange.Type, Salt: exchange.NewSalt(),
		Method: cmp.Or(req.Method, http.MethodGet), Target: target.String(),
	}
	if req.URL.RawQuery != "" {
		c.document.Query = new(digest.Sum([]byte(req.URL.RawQuery)))
	}
	if len(c.document.Method)+len(c.document.Target) > maxTarget {
		return errLongTarget
	}
	return nil
}

// date returns the Date header if it is a date. Any other text has no place in a public view.
func date(header http.Header) string {
	const longest = len("Wednesday, 02-Jan-06 15:04:05 GMT")
	value := header.Get("Date")
	if len(value) > longest {
		return ""
	}
	if _, err := http.ParseTime(value); err != nil {
		return ""
	}
	return value
}

// seal stores the proof, and hands it and the bodies to whoever asked for them.
func (c *call) seal(status int, response *recording) *StoreError {
	request := c.sent()
	ctx := context.WithoutCancel(c.ctx)
	p, err := c.issue(ctx, request, status, response)
	if err != nil {
		return &StoreError{ID: c.sealing.ID, Status: status, Err: err}
	}
	for _, collector := range c.collectors {
		collector.add(p)
	}
	if keep := c.transport.Keep; keep != nil {
		if err = cmp.Or(request.spool.err, response.spool.err); err == nil {
			err = keep(ctx, p, request.spool.reader(), response.spool.reader())
		}
	}
	if err != nil {
		return &StoreError{ID: c.sealing.ID, Status: status, Sealed: true, Err: err}
	}
	return nil
}

func (c *call) issue(ctx context.Context, request *recording, status int, response *recording) (*proof.Proof, error) {
	c.document.BodyDigest, c.document.Truncated = request.digest, request.truncated
	requestData, requestErr := canonical(&c.document)
	responseData, responseErr := canonical(&exchange.Response{
		Type: exchange.Type, Salt: exchange.NewSalt(),
		Status: status, BodyDigest: response.digest, Truncated: response.truncated,
	})
	if err := cmp.Or(request.err, response.err, requestErr, responseErr); err != nil {
		return nil, err
	}
	e := c.sealing
	e.RequestData, e.RequestHash = requestData, digest.Sum(requestData)
	e.ResponseData, e.ResponseHash = responseData, digest.Sum(responseData)
	ctx, cancel := context.WithTimeout(ctx, sealTimeout)
	defer cancel()
	return c.transport.Issuer.Seal(ctx, e)
}

func canonical[Document exchange.Request | exchange.Response](document *Document) (canon.Value, error) {
	text, err := jsonio.Marshal(document)
	if err != nil {
		return nil, err
	}
	return canon.Append(make([]byte, 0, len(text)), text)
}
