package proof

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/internal/spec"
	"github.com/proofkit/proofkit/internal/verdict"
	"github.com/proofkit/proofkit/proof/exchange"
)

// checkExchange compares bodies with the proof. It adds no check if the caller
// gave and demanded none, and the envelope's own body, if any, matches. Its error
// says that a body is over a limit or cannot be read.
func (v *verification) checkExchange(report *check.Report, opts Options) error {
	given := [...]struct {
		side     side
		body     *exchange.Body
		demanded bool
	}{
		{requestSide, opts.Request, opts.Expect.RequestBody},
		{responseSide, opts.Response, opts.Expect.ResponseBody},
	}
	var results []check.Result
	for _, g := range given {
		if g.body == nil && !g.demanded {
			continue
		}
		result, err := v.compare(g.side, g.body, v.bound[g.side.hashField()], "the given "+string(g.side))
		if err != nil {
			return err
		}
		if result.Status != check.StatusUnavailable {
			report.BodiesCompared++
		}
		if result.Status == check.StatusPass && g.side == requestSide {
			report.RPC = slices.Clone(g.body.RPC())
		}
		results = append(results, result)
	}
	if v.envelopeBody != nil {
		// A stated hash will do for the envelope's body, since a match is not reported.
		const what = "the response body in the envelope"
		result, err := v.compare(responseSide, v.envelopeBody, v.value(spec.ResponseHash), what)
		if err != nil {
			return err
		}
		if result.Status != check.StatusPass {
			results = append(results, result)
		}
	}
	if len(results) == 0 {
		return nil
	}
	worst := verdict.Worst(results)
	if worst.Status == check.StatusPass && len(results) == len(given) {
		worst.Detail = "the given request and response are those that the proof records"
	}
	report.Checks = append(report.Checks, worst)
	return nil
}

// compare compares one body with a side's hash. Either may be nil.
func (v *verification) compare(s side, body *exchange.Body, hash canon.Value, what string) (check.Result, error) {
	because := func(reason check.Reason, format string, args ...any) (check.Result, error) {
		return verdict.Because(check.NameExchange, reason, fmt.Sprintf(format, args...)), nil
	}
	if body == nil {
		return because(check.ReasonBodyMissing, "the %s body must be compared, and none was given", s)
	}
	if hash == nil {
		return because(check.ReasonHashUnopened,
			"%v is not opened, so this copy cannot say whether it is about %s; its owner can disclose that field",
			s.hashField(), what)
	}
	match := body.MatchRequest
	if s == responseSide {
		match = body.MatchResponse
	}
	data := v.data(s)
	if v.hashesBodies {
		data = nil
	}
	err := match(spec.Hash(hash), data)
	if err == nil {
		err = v.checkLoss(s, body, data)
	}
	switch {
	case err == nil:
		return verdict.Pass(check.NameExchange, what+" is the one that the proof records"), nil
	case errors.Is(err, exchange.ErrMismatch):
		return because(check.ReasonBodyMismatch, "%s is not the one that the proof records: %v", what, err)
	case errors.Is(err, exchange.ErrNoDigest):
		return because(check.ReasonNotProven, "%s cannot be compared: %v", what, err)
	case errors.Is(err, fs.ErrNotExist):
		return because(check.ReasonBodyMissing, "the %s body is missing: %v", s, err)
	default:
		return check.Result{}, fmt.Errorf("%s: %w", what, err)
	}
}

// checkLoss judges a matching body whose canonical form may lose something, such
// as a second amount under the same name. A recorder that writes "began" hashes such
// a body as bytes, so it is a mismatch. Of any other proof it may be the real body, and gets a note.
func (v *verification) checkLoss(s side, body *exchange.Body, data canon.Value) error {
	recorded, isDocument := s.digestIn(data)
	if isDocument && recorded.JSON == nil || !body.Lossy() {
		return nil
	}
	if request, ok := exchange.ParseRequest(v.document(requestSide)); ok && isDocument && request.Began != "" {
		return body.MatchDigest(recorded)
	}
	if !slices.Contains(v.lossy, s) {
		v.lossy = append(v.lossy, s)
	}
	return nil
}

// digestIn returns the digest in a side's document, and whether data is such a document.
func (s side) digestIn(data canon.Value) (exchange.BodyDigest, bool) {
	if s == requestSide {
		doc, ok := exchange.ParseRequest(data)
		return doc.BodyDigest, ok
	}
	doc, ok := exchange.ParseResponse(data)
	return doc.BodyDigest, ok
}
