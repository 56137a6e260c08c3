package recorder

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/proof/event"
	"github.com/proofkit/proofkit/proof/exchange"
	"github.com/proofkit/proofkit/proof/issue"
)

const (
	// These keep a proof within the limits of sealing, however its text is escaped.
	maxTarget = 32 << 10
	maxFact   = 8 << 10
	maxSeller = 255

	// sealTimeout bounds the wait for a store that hangs. The issuer goes on trying after it.
	sealTimeout = time.Minute
)

// A Description is what a face knows of a call before its body.
type Description struct {
	// Request needs no Type, Salt, Began or digest.
	Request exchange.Request
	Seller  string
	// Buyer and Agent apply unless the context has a [Caller] that sets them.
	Buyer digest.Hash
	Agent string
	// Run is the name of the call's run. Empty leaves that to the context.
	Run string
	// Traceparent is the call's W3C trace context, unchecked. Its trace id goes to the log, not into the proof.
	Traceparent string
}

// A Call is one call on its way to a proof. One goroutine takes it through its
// steps; only Expect may be called from another.
type Call struct {
	recorder    *Recorder
	ctx         context.Context // the caller's values, without its cancellation
	facts       issue.Call
	traceparent string
	collectors  []*Collector

	request, response *Body
	intent            intent        // nil until Begin succeeds
	result            *Result       // nil until Seal
	collected         chan struct{} // closed once the collectors have the proof, or none will come
	closed            bool
}

// Admit takes a call, or refuses it with a [*Refusal]. The call must be closed.
func (r *Recorder) Admit(ctx context.Context, d Description) (*Call, error) {
	caller := CallerOf(ctx)
	c := &Call{
		recorder: r, ctx: context.WithoutCancel(ctx), traceparent: d.Traceparent,
		facts: factsOf(d, caller), collectors: caller.collectors, collected: make(chan struct{}),
	}
	refusal := checkFacts(&c.facts)
	if refusal == nil {
		refusal = r.takePlace()
	}
	if refusal != nil {
		return nil, c.Refuse(refusal)
	}
	return c, nil
}

func factsOf(d Description, caller Caller) issue.Call {
	d.Request.Type = exchange.Type
	d.Request.Salt = exchange.NewSalt()
	d.Request.Began = time.Now().UTC().Format(exchange.BeganLayout)
	identity := cmp.Or(caller.Identity, proof.Identity{Agent: d.Agent})
	if identity.Agent != "" && !identity.Verified && identity.DIDResolutionStatus == "" {
		identity.DIDResolutionStatus = "unverified"
	}
	return issue.Call{
		Request:          d.Request,
		Seller:           strings.ToValidUTF8(safetext.Clip(d.Seller, maxSeller), "\ufffd"),
		TransactionID:    caller.TransactionID,
		BuyerFingerprint: cmp.Or(caller.Buyer, d.Buyer),
		Identity:         identity,
		Run:              d.Run,
	}
}

// checkFacts refuses what could not be sealed afterwards.
func checkFacts(facts *issue.Call) *Refusal {
	request := &facts.Request
	if len(request.Method)+len(request.Target)+len(request.Host) > maxTarget {
		return Refuse(event.TargetTooLong, "the method and URL, less its query, are longer than the limit of 32 KiB")
	}
	if !utf8.ValidString(request.Method) || !utf8.ValidString(request.Host) {
		return Refuse(event.InvalidCall, "the method or the host is not UTF-8")
	}
	for _, fact := range [...]string{facts.TransactionID, facts.Identity.Agent, facts.Identity.DIDResolutionStatus} {
		if len(fact) > maxFact || !utf8.ValidString(fact) {
			return Refuse(event.InvalidIdentity,
				"an identity or transaction id is not UTF-8, or is longer than the limit of 8 KiB")
		}
	}
	if facts.Identity.Verified && facts.Identity.Agent == "" {
		return Refuse(event.InvalidIdentity, "an identity cannot be verified without an agent")
	}
	return nil
}

// Refuse reports that the call, which has not begun, will not be made. It returns refusal.
func (c *Call) Refuse(refusal *Refusal) error {
	c.recorder.ReportRefusal(c.ctx, c.facts.Request.Target, c.traceparent, refusal)
	return refusal
}

// RequestBody returns the body that the request is to be written to. Call it before Begin.
func (c *Call) RequestBody(format Format) *Body {
	c.request = c.recorder.newBody(format)
	return c.request
}

// ResponseBody returns the body that the response is to be written to.
func (c *Call) ResponseBody(format Format) *Body {
	c.response = c.recorder.newBody(format)
	return c.response
}

// NewSpool returns a spool for the face's own use, which the face must free.
func (c *Call) NewSpool() *Spool { return c.recorder.NewSpool() }

// Begin stores the intent, with the request's digest if its body is finished.
// Nobody may write to that body meanwhile. On error, which is a [*Refusal], the call must not be made.
func (c *Call) Begin() error {
	if c.request == nil {
		c.RequestBody(Format{}).Finish(true)
	}
	c.describeRequestBody()
	directory := c.recorder.directory
	if directory != nil {
		if err := directory.prepare(c.request); err != nil {
			return c.Refuse(&Refusal{Reason: event.BodiesUnavailable, Err: err})
		}
		c.facts.BodyDir = directory.path
	}

	// The caller's leaving does not cancel this: the call would end in a proof without its bodies.
	begun, err := c.recorder.begin(c.ctx, c.facts)
	if err != nil {
		return c.Refuse(refusalOf(err))
	}
	c.intent = begun
	if directory != nil && c.request.finished {
		// Named now, the request outlives a crash. After an error, Seal tries again.
		_ = directory.save(c.request, c.ID()+requestSuffix)
	}
	return nil
}

func refusalOf(err error) *Refusal {
	switch {
	case errors.Is(err, issue.ErrInvalidCall):
		return &Refusal{Reason: event.InvalidCall, Err: err}
	case errors.Is(err, issue.ErrRunEnded):
		return &Refusal{Reason: event.RunEnded, Err: err}
	}
	return &Refusal{Reason: event.StoreUnavailable, Err: err}
}

func (c *Call) describeRequestBody() {
	c.facts.Request.BodyDigest = c.request.digest
	c.facts.Request.Truncated = c.request.truncated
}

// ID returns the id of the proof of a call that has begun.
func (c *Call) ID() string { return c.intent.ID() }

// CutOff is done when a call that has begun must be ended and sealed now.
func (c *Call) CutOff() context.Context { return c.intent.CutOff() }

// Expect says that the caller may ask for the proof at any moment now, because
// it has the response or has left. Its collectors then wait briefly for the proof.
func (c *Call) Expect() {
	for _, collector := range c.collectors {
		collector.expect(c.collected)
	}
}

// An Outcome is how a call ended.
type Outcome struct {
	// Status and Redirect are those of the response, if there was one.
	Status   int
	Redirect string
	// Timestamp is the upstream's own date.
	Timestamp string
	// Unanswered says why there was no response, and Cause says more to the log. Neither may hold a secret.
	Unanswered exchange.Unanswered
	Cause      string
	// Attempts is how often the request was sent.
	Attempts int
	// Abandoned, if not nil, is closed when the caller leaves, and so may lack part of the response.
	Abandoned <-chan struct{}
}

// A Result is what became of a call.
type Result struct {
	// ID is that of the proof. It is empty unless the proof is stored, or its intent is and so it will be.
	ID string
	// Proof is the owner's view, if it is stored.
	Proof *proof.Proof
	// Err is why the proof is not stored yet or, if it is, why the user's KeepFunc failed.
	Err error
	// BodiesLost is why the bodies could not be kept. The caller's copy of the response is then the only one.
	BodiesLost error
}

// Seal ends a call that has begun: it keeps the bodies, stores the proof, and
// hands that to the collectors. A body that is not finished counts as truncated,
// and nobody may write to it any more. Later calls return the same result.
func (c *Call) Seal(outcome Outcome) Result {
	if c.result != nil {
		return *c.result
	}
	result := new(Result)
	c.result = result
	if c.response == nil {
		c.ResponseBody(Format{}).Finish(true)
	}
	c.request.Finish(false)
	c.response.Finish(false)

	result.BodiesLost = c.saveBodies()
	final := c.documents(outcome, result.BodiesLost != nil)
	result.Proof, result.Err = c.storeProof(final)
	if result.Proof != nil || c.recorder.issuer != nil {
		result.ID = c.ID()
	}
	c.collect(result.Proof)
	if keep := c.recorder.keep; keep != nil && result.Proof != nil && result.BodiesLost == nil {
		result.Err = Catch(func() error {
			return keep(c.ctx, result.Proof, c.request.spool.Reader(), c.response.spool.Reader())
		})
	}
	c.reportOutcome(&final, outcome.Cause)
	return *result
}

// saveBodies returns why bodies that are to be kept are lost, if they are.
func (c *Call) saveBodies() error {
	switch {
	case c.recorder.directory != nil:
		return c.recorder.directory.saveBoth(c.CutOff(), c.ID(), c.request, c.response)
	case c.recorder.keep != nil:
		return cmp.Or(c.request.spool.err, c.response.spool.err)
	}
	return nil
}

func (c *Call) documents(outcome Outcome, bodiesLost bool) issue.Outcome {
	c.describeRequestBody()
	if outcome.Attempts > 1 {
		c.facts.Request.Attempts = outcome.Attempts
	}
	response := exchange.Response{Type: exchange.Type, Salt: exchange.NewSalt(), Unanswered: outcome.Unanswered}
	if outcome.Unanswered == "" {
		response.Status = outcome.Status
		response.Redirect = outcome.Redirect
		response.Truncated = c.response.truncated
		// A digest of bytes that nobody has would make the caller's honest copy look false.
		if !bodiesLost || !IsClosed(outcome.Abandoned) {
			response.BodyDigest = c.response.digest
		}
	}
	return issue.Outcome{
		Request: c.facts.Request, Response: response,
		UpstreamTimestamp: outcome.Timestamp, BodiesLost: bodiesLost,
	}
}

func (c *Call) storeProof(final issue.Outcome) (p *proof.Proof, err error) {
	ctx, cancel := context.WithTimeout(c.ctx, sealTimeout)
	defer cancel()
	err = Catch(func() (err error) {
		p, err = c.intent.Seal(ctx, final)
		return err
	})
	if err != nil {
		return nil, err
	}
	return p, nil
}

func (c *Call) collect(p *proof.Proof) {
	if p != nil {
		for _, collector := range c.collectors {
			collector.add(p)
		}
	}
	close(c.collected)
}

// Close gives up the call's place and frees its bodies. A call that has begun
// and is not sealed, as after a panic, is sealed as having no response.
func (c *Call) Close() {
	if c.closed {
		return
	}
	c.closed = true
	if c.intent != nil {
		c.Seal(Outcome{Unanswered: exchange.NoResponse, Cause: "the call ended abnormally"})
	} else {
		c.collect(nil)
	}
	for _, body := range [...]*Body{c.request, c.response} {
		if body != nil {
			body.free()
		}
	}
	c.recorder.inFlight.Add(-1)
}
