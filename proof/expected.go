package proof

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/internal/spec"
	"github.com/proofkit/proofkit/internal/verdict"
	"github.com/proofkit/proofkit/proof/exchange"
)

// A comparison is one expected value beside the value that the proof binds.
type comparison struct {
	name string
	want string
	got  string // empty if the proof binds none
	// needs says what would bind one.
	needs string
	holds bool
}

// HasValues reports whether e expects any value, beside demanding bodies.
func (e Expect) HasValues() bool {
	return e != Expect{RequestBody: e.RequestBody, ResponseBody: e.ResponseBody}
}

// Check compares the expected values with what a proof's report proves, and returns
// the result of the check "expected", or the zero result if e has no values. Unlike
// [Options.Expect], it changes no verdict and demands no body.
func (e Expect) Check(report *check.Report) (check.Result, error) {
	return e.check(evidence{report: report, signed: report.Verdict == check.VerdictVerified})
}

// evidence is what expected values are compared with.
type evidence struct {
	// report has the bound values in Proven. They are proven only if signed.
	report *check.Report
	signed bool
	// hashesBodies is whether the signer is ArkForge, whose method and target are in the given request.
	hashesBodies bool
	request      *exchange.Body
}

func (v *evidence) bound(name string) canon.Value { return canon.Value(v.report.Proven.Get(name)) }

// checkExpected adds the check "expected", if the caller expects any value.
func (v *verification) checkExpected(report *check.Report, opts Options) error {
	if !opts.Expect.HasValues() {
		return nil
	}
	// A value that is bound to a chain hash is proven only if a trusted key signed that hash.
	signed := report.Check(check.NameSignature).Status == check.StatusPass &&
		report.Check(check.NameChainHash).Status != check.StatusFail &&
		report.Check(check.NameDisclosure).Status != check.StatusFail
	result, err := opts.Expect.check(evidence{report, signed, v.hashesBodies, opts.Request})
	report.Checks = append(report.Checks, result)
	return err
}

func (e Expect) check(v evidence) (check.Result, error) {
	if !e.HasValues() {
		return check.Result{}, nil
	}
	ofCall, err := v.compareCall(e)
	if err != nil {
		return check.Result{}, err
	}
	var names []string
	var results []check.Result
	for _, c := range append(v.compareFields(e), ofCall...) {
		names = append(names, c.name)
		results = append(results, c.result(v.signed))
	}
	worst := verdict.Worst(results)
	if worst.Status == check.StatusPass {
		worst.Detail = "the proof proves what you expect of: " + strings.Join(names, ", ")
	}
	return worst, nil
}

func (c comparison) result(signed bool) check.Result {
	const name = check.NameExpected
	expected := fmt.Sprintf("you expect %s=%s", c.name, shown(c.want))
	switch {
	case !signed:
		return verdict.Because(name, check.ReasonNotProven, expected+", and this document proves nothing")
	case c.got == "":
		return verdict.Because(name, check.ReasonNotProven, expected+", and this copy does not prove it: "+c.needs)
	case !c.holds:
		return verdict.Because(name, check.ReasonNotAsExpected, expected+", but the proof records "+shown(c.got))
	}
	return verdict.Pass(name, "")
}

func shown(value string) string { return safetext.Escape(safetext.Clip(value, 160)) }

// compareFields compares what is expected of the issuer and of the committed fields.
func (v *evidence) compareFields(want Expect) (list []comparison) {
	if want.Issuer != "" {
		issuer := v.report.Issuer
		list = append(list, comparison{name: "issuer", want: want.Issuer, got: issuer, holds: issuer == want.Issuer})
	}
	add := func(name, wanted string, f spec.Field, holds func(got string) bool) {
		if wanted != "" {
			value := v.bound(f.String())
			got, isText := spec.Text(value)
			needs := f.String() + " is not opened"
			list = append(list, comparison{name, wanted, string(value), needs, isText && holds(got)})
		}
	}
	add("seller", want.Seller, spec.Seller, func(got string) bool { return equalFoldASCII(got, want.Seller) })
	add("agent", want.Agent, spec.AgentIdentity, func(got string) bool { return got == want.Agent })
	add("transaction", want.Transaction, spec.TransactionID, func(got string) bool { return got == want.Transaction })
	add("after", formatTime(want.After), spec.Timestamp, func(got string) bool {
		at, ok := spec.ParseTime(got)
		return ok && !at.Before(want.After.Truncate(time.Second))
	})
	add("before", formatTime(want.Before), spec.Timestamp, func(got string) bool {
		at, ok := spec.ParseTime(got)
		return ok && at.Before(want.Before)
	})
	return list
}

// compareCall compares what is expected of the HTTP call.
func (v *evidence) compareCall(want Expect) (list []comparison, err error) {
	request, needs := v.provenRequest()
	if want.Method != "" {
		holds := equalFoldASCII(request.Method, want.Method)
		list = append(list, comparison{"method", want.Method, request.Method, needs, holds})
	}
	if want.Target != "" {
		target, err := parseTarget(want.Target)
		if err != nil {
			return nil, fmt.Errorf("the expected target: %w", err)
		}
		got := request.Target
		if request.Host != "" {
			got += " under the Host " + request.Host
		}
		switch {
		case request.Query != nil:
			got += " with a query whose SHA-256 is " + request.Query.String()
		case got != "" && target.RawQuery != "":
			got += " with no query"
		}
		list = append(list, comparison{"target", want.Target, got, needs, request.IsTo(target)})
	}
	if want.Status != 0 {
		c := comparison{name: "status", want: strconv.Itoa(want.Status)}
		c.needs = "that takes an opened response_hash with the response_data of a recorded HTTP call"
		if response, ok := exchange.ParseResponse(v.bound(responseSide.dataName())); ok {
			c.got = strconv.Itoa(response.Status)
			if response.Unanswered != "" {
				c.got = "no answer (" + string(response.Unanswered) + ")"
			}
			c.holds = response.Status == want.Status
		}
		list = append(list, c)
	}
	return list, nil
}

// provenRequest returns the request that the proof binds, or the zero one, and what it takes to bind one.
func (v *evidence) provenRequest() (request exchange.Request, needs string) {
	if v.hashesBodies {
		return v.arkforgeRequest(), "that takes an opened request_hash and the request that ArkForge hashed"
	}
	if doc, ok := exchange.ParseRequest(v.bound(requestSide.dataName())); ok {
		request = doc
	}
	return request, "that takes an opened request_hash with the request_data of a recorded HTTP call"
}

// arkforgeRequest reads the method and the target from the object that ArkForge hashes as a request.
func (v *evidence) arkforgeRequest() exchange.Request {
	if v.request == nil {
		return exchange.Request{}
	}
	var hashed struct {
		Method string `json:"method"`
		Target string `json:"target"`
	}
	text, err := v.request.Canonical()
	recorded := spec.Hash(v.bound(spec.RequestHash.String()))
	if err != nil || digest.Sum(text) != recorded || jsonio.Unmarshal(text, &hashed) != nil {
		return exchange.Request{}
	}
	target, query, _ := strings.Cut(hashed.Target, "?")
	request := exchange.Request{Method: hashed.Method, Target: target}
	if query != "" {
		request.Query = new(digest.Sum([]byte(query)))
	}
	return request
}

// equalFoldASCII ignores the case of letters, but does not take the Kelvin sign for a K.
func equalFoldASCII(a, b string) bool { return len(a) == len(b) && strings.EqualFold(a, b) }

func formatTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}
