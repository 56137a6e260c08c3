package report

import (
	"strconv"
	"strings"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/internal/plural"
	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/proof/exchange"
)

// A call is what a proof or step proves of its exchange. Any member may be empty.
type call struct {
	seller, method, target string
	// rpc is the JSON-RPC method, with its tool, prompt or resource.
	rpc string
	// outcome is the status, or why there is none.
	outcome string
}

func newCall(r *check.Report, seller string, request *exchange.Request, response *exchange.Response) call {
	c := call{seller: safetext.Clip(seller, maxName), rpc: safetext.Clip(rpcWords(request, r.RPC), maxName)}
	if response != nil {
		c.outcome = safetext.Clip(responseWords(response), maxName)
	} else if request != nil || seller != "" {
		c.outcome = "(no status is shown)"
	}
	if request == nil {
		return c
	}
	c.method = safetext.Clip(request.Method, maxName)
	c.target = safetext.Clip(request.Target, maxName)
	if request.Truncated {
		c.outcome += " (request truncated)"
	}
	return c
}

// callOf returns what a proof by itself proves of its call.
func callOf(r *check.Report) call {
	seller, _ := r.Proven.Text("seller")
	var request *exchange.Request
	if doc, ok := exchange.ParseRequest(canon.Value(r.Proven.Get("request_data"))); ok {
		request = &doc
	}
	var response *exchange.Response
	if doc, ok := exchange.ParseResponse(canon.Value(r.Proven.Get("response_data"))); ok {
		response = &doc
	}
	return newCall(r, seller, request, response)
}

// request says which call it was, or returns "".
func (c call) request() string {
	words := strings.TrimSpace(c.method + " " + c.target)
	if words == "" && c.seller != "" {
		words = "a call to " + c.seller
	}
	if c.rpc != "" {
		words += " (" + c.rpc + ")"
	}
	return strings.TrimSpace(words)
}

func (c call) words() string { return strings.TrimSpace(c.request() + " " + c.outcome) }

// rpcWords names the JSON-RPC calls that a request's document or its verified body shows.
func rpcWords(request *exchange.Request, ofBody []string) string {
	switch {
	case request != nil && request.RPC != nil:
		return request.RPC.String()
	case len(ofBody) > 1:
		return "a batch of " + plural.Count(len(ofBody), "call") + ": " + strings.Join(ofBody, ", ")
	}
	return strings.Join(ofBody, "")
}

func responseWords(r *exchange.Response) string {
	switch r.Unanswered {
	case "":
	case exchange.NotSent:
		return "not sent: the service received nothing"
	case exchange.NoResponse:
		return "no response: the service may have acted"
	case exchange.Interrupted:
		return "interrupted: the recorder died, and the caller may have had an answer"
	default:
		return "unanswered: " + string(r.Unanswered)
	}
	words := strconv.Itoa(r.Status)
	if r.Truncated {
		words += " (response truncated)"
	}
	if r.Redirect != "" {
		words += " (redirects away from the recorder, to " + r.Redirect + ")"
	}
	return words
}
