package issue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/retry"
	"github.com/proofkit/proofkit/internal/stack"
	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/proof/exchange"
)

// beginTimeout bounds Begin. It is a little longer than the wait for a locked
// store, so that the error can name that cause.
const beginTimeout = 11 * time.Second

// A Call is what is known of an exchange before any byte goes upstream.
type Call struct {
	// Request has the body's digest if that is known already. If the process
	// dies, it is the document that the proof gets.
	Request exchange.Request
	// Seller is the host name of the API.
	Seller string
	// TransactionID is random if empty.
	TransactionID    string
	BuyerFingerprint digest.Hash
	Identity         proof.Identity
	// Run names the call's run, unless the context joins a held one. If it is
	// empty, the name is that of [WithRunName], or else the agent's identity.
	Run string
	// BodyDir, if not empty, is where ID.request and ID.response will be, whole
	// and synced, before [Intent.Seal] is called.
	BodyDir string
}

// An Outcome is how a call ended.
type Outcome struct {
	// Request is the final form of the call's document, with its body's digest.
	Request  exchange.Request
	Response exchange.Response
	// UpstreamTimestamp is the API's Date header, if it sent one.
	UpstreamTimestamp string
	// BodiesLost says that the bodies could not be kept in the call's BodyDir.
	BodiesLost bool
}

// An Intent is a call that is on disk and has no proof yet. It ends in exactly
// one: from [Intent.Seal] or, if this process dies first, from another issuer
// on the store, which records the call as interrupted.
type Intent struct {
	issuer *Issuer
	id     string
	call   Call
	run    int64

	cutOff context.Context
	cut    context.CancelFunc

	sealing sync.Once
	sealed  chan struct{} // closed once proof and err are set
	proof   *proof.Proof
	err     error
}

// Begin stores the intent to make a call, and returns once that is on disk.
// Concurrent calls share a commit. The caller must seal the intent, whatever
// becomes of the call.
//
// After an error the call must not be made. [ErrInvalidCall] and [ErrRunEnded]
// say that it will never be accepted. Any other error is the issuer's, which
// refuses calls while its store or its signer fails.
func (i *Issuer) Begin(ctx context.Context, c Call) (*Intent, error) {
	if !i.admit() {
		return nil, ErrClosed
	}
	in := &Intent{issuer: i, id: NewID(), call: c, sealed: make(chan struct{})}
	in.cutOff, in.cut = context.WithCancel(context.Background())

	ctx, cancel := context.WithTimeout(ctx, beginTimeout)
	defer cancel()
	e, err := in.prepare(ctx)
	if err != nil {
		i.admitted.Done()
		return nil, err
	}
	if err := i.signAndCommit(e); err != nil {
		go in.withdraw(e)
		return nil, err
	}
	in.run = e.run
	i.inFlight.add(in)
	return in, nil
}

// prepare returns the entry that stores the intent, as the facts of an interrupted call.
func (in *Intent) prepare(ctx context.Context) (e *entry, err error) {
	c := &in.call
	c.TransactionID = cmp.Or(c.TransactionID, newTransactionID())
	e = &entry{ctx: ctx, kind: beginIntent}
	e.facts, err = c.facts(Outcome{Request: c.Request, Response: unanswered(exchange.Interrupted)})
	if err == nil {
		e.Packed, err = proof.PackFacts(in.id, e.facts)
	}
	if err == nil {
		e.target, err = targetOf(ctx, c.Run, &e.facts)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalidCall, err)
	}
	if in.issuer.health.failing() {
		if err := in.issuer.Health(ctx); err != nil {
			return nil, err
		}
	}
	e.bodyDir, err = in.issuer.bodyDirNumber(ctx, c.BodyDir)
	return e, err
}

// withdraw ends an intent that Begin reported as failed. If it may have been
// stored all the same, it gets the proof of a call that was not sent.
func (in *Intent) withdraw(e *entry) {
	if !in.issuer.mayBeStored(e) {
		in.issuer.admitted.Done()
		return
	}
	request := in.call.Request
	if in.call.BodyDir != "" {
		request.BodyDigest = exchange.BodyDigest{} // no body was kept, so none must be due
	}
	in.seal(Outcome{Request: request, Response: unanswered(exchange.NotSent)})
}

// ID returns the id that the call's proof will have.
func (in *Intent) ID() string { return in.id }

// CutOff returns a context that ends when the call must be cut off and sealed:
// [Options.StopTimeout] after its run was ended on request, or when the issuer closes.
func (in *Intent) CutOff() context.Context { return in.cutOff }

// Seal turns the intent into its proof, and returns the owner's view once that
// is on disk. Only the first outcome that it is given counts. If another issuer
// took this process for dead and sealed the intent first, Seal returns that proof.
//
// While the store or the signer fails, the issuer retries until it closes, also
// after the context has ended.
func (in *Intent) Seal(ctx context.Context, o Outcome) (*proof.Proof, error) {
	in.sealing.Do(func() { go in.seal(o) })
	select {
	case <-in.sealed:
		return in.proof, in.err
	case <-ctx.Done():
		return nil, errors.Join(fmt.Errorf("the proof is not stored yet: %w", ctx.Err()), in.issuer.health.err())
	}
}

func (in *Intent) seal(o Outcome) {
	stack.Grow()
	i := in.issuer
	defer i.admitted.Done()
	defer i.inFlight.remove(in)
	defer close(in.sealed)
	in.proof, in.err = in.store(o)
	if errors.Is(in.err, ErrInvalidCall) { // the call still gets a proof
		_, err := in.store(Outcome{Request: in.call.Request, Response: unanswered(exchange.NoResponse), BodiesLost: true})
		in.err = errors.Join(in.err, err)
	}
}

// store retries until the intent has a proof or the issuer stops.
func (in *Intent) store(o Outcome) (*proof.Proof, error) {
	i := in.issuer
	facts, err := in.call.facts(o)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalidCall, err)
	}
	e := &entry{ctx: i.running, kind: sealIntent, facts: facts, bodiesLost: o.BodiesLost}
	e.ID = in.id
	stopped := retry.Backoff{First: firstRetry}.Do(i.running, func(ctx context.Context) error {
		err = i.signAndCommit(e)
		if errors.Is(err, errNoIntent) { // another issuer sealed it, or a commit whose outcome was unknown
			e.proof, _, err = i.Owner(ctx, in.id)
		}
		if errors.Is(err, ErrInvalidCall) || errors.Is(err, ErrNotFound) ||
			errors.Is(err, ErrErased) || errors.Is(err, errDamaged) {
			return nil // no retry can help
		}
		return err
	})
	if stopped != nil {
		return nil, fmt.Errorf("%w, so the next start will record the call as interrupted: %w", ErrClosed, stopped)
	}
	if err != nil {
		return nil, err
	}
	return e.proof, nil
}

// facts returns what the proof of the call records if it ends now with o.
func (c *Call) facts(o Outcome) (proof.Facts, error) {
	o.Request.Type = exchange.Type
	o.Response.Type = exchange.Type
	request, requestErr := o.Request.Canonical()
	response, responseErr := o.Response.Canonical()
	return proof.Facts{
		RequestData: request, RequestHash: digest.Sum(request),
		ResponseData: response, ResponseHash: digest.Sum(response),
		Time: time.Now(), UpstreamTimestamp: o.UpstreamTimestamp,
		Seller: c.Seller, TransactionID: c.TransactionID, BuyerFingerprint: c.BuyerFingerprint, Identity: c.Identity,
	}, cmp.Or(requestErr, responseErr)
}

func unanswered(why exchange.Unanswered) exchange.Response {
	return exchange.Response{Salt: exchange.NewSalt(), Unanswered: why}
}

// bodyDirNumber returns the number by which the store knows a directory of bodies, or 0 for none.
func (i *Issuer) bodyDirNumber(ctx context.Context, dir string) (number int64, err error) {
	if dir == "" {
		return 0, nil
	}
	dir, err = filepath.Abs(dir)
	if err != nil {
		return 0, err
	}
	if known, ok := i.bodyDirs.Load(dir); ok {
		return known.(int64), nil
	}
	err = i.persist(ctx, func(q queries, _ *openBatch) error {
		number, err = q.addBodyDir(dir)
		return err
	})
	if err != nil {
		return 0, fmt.Errorf("writing to the store: %w", err)
	}
	i.bodyDirs.Store(dir, number)
	return number, nil
}
