package issue

import (
	"context"
	"time"

	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/redact"
	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/proof/event"
	"github.com/proofkit/proofkit/proof/exchange"
)

// Stats is the unfinished work in a store, that of all replicas together.
type Stats struct {
	Backlog
	// Witnesses has the backlog of each kind of witness.
	Witnesses map[event.Witness]WitnessBacklog
	// CallsInFlight is how many calls have an intent and no proof yet.
	CallsInFlight int
	// OpenRuns is how many runs still take calls.
	OpenRuns int
}

// A WitnessBacklog is the closed batches that lack one kind of witness.
type WitnessBacklog struct {
	Batches int
	// Since is when the oldest of them closed. It is zero if there is none.
	Since time.Time
}

// Stats reads one snapshot of the store. Its cost does not grow with the work that is done.
func (i *Issuer) Stats(ctx context.Context) (Stats, error) { return read(ctx, i.Store, queries.stats) }

// Observer returns [Options.Observer], to which a recorder reports its calls. It may be nil.
func (i *Issuer) Observer() event.Observer { return i.opts.Observer }

func (i *Issuer) observe(report func(event.Observer)) {
	if i.opts.Observer != nil {
		report(i.opts.Observer)
	}
}

// reportInterrupted reports a call that its own recorder could not. Its trace id was never stored.
func (i *Issuer) reportInterrupted(ctx context.Context, id string, facts proof.Facts) {
	i.observe(func(o event.Observer) { o.CallEnded(event.Interrupted) })
	var request exchange.Request
	_ = jsonio.Read(facts.RequestData, &request) // the line is of use without a target too
	i.log.WarnContext(ctx, "sealed a call as interrupted", "proof_id", id, "target", redact.TargetForLog(request.Target))
}
