package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/proofkit/proofkit/anchor"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/plural"
	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/internal/verdict"
	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/trust"
)

// DefaultMaxDelay is twice the longest time that an open run goes without a checkpoint.
const DefaultMaxDelay = 2 * time.Hour

// Options say whom a reader trusts, and what it accepts of a run. The zero
// value checks a run file offline against the built-in trust, and is the strict one.
type Options struct {
	// Proofs is how each checkpoint and step is verified. Its Expect is what every
	// step must prove, and its Request and Response must be nil.
	Proofs proof.Options
	// AllowWithheld accepts steps that are withheld or closed, and bodies that are missing.
	AllowWithheld bool
	// MaxDelay is how long the list may have gone unwitnessed: [DefaultMaxDelay] if zero.
	MaxDelay time.Duration
	// Concurrency is how many goroutines verify proofs: one for each core if zero.
	Concurrency int
	// OnStep, if not nil, is called with each step, one at a time and in the order of
	// the runs and their trees, before the verdict on the file is known.
	OnStep func(*Step)
}

// limits is what every reader of a report on runs should know.
const limits = "A run shows that these are all the calls that the recorder listed under it, and that the list has " +
	"not changed since the witnessed times. It cannot show a call made around the recorder or under another run's " +
	"name, one that the issuer left out before the list was witnessed, or that the run was not made wholly anew, " +
	"which only its dates give away. An agent under the recorder's own user account can read its keys."

// Verify runs every check on a run file. The report is never nil. Beside the
// checkpoints, it holds 40 bytes for each body and nothing for a step.
func Verify(ctx context.Context, file *File, opts Options) *check.Report {
	return verify(ctx, file, opts, false)
}

func verify(ctx context.Context, file *File, opts Options, trustAll bool) *check.Report {
	v := &verification{
		trustAll:    trustAll,
		ctx:         ctx,
		opts:        opts,
		expect:      opts.Proofs.Expect,
		parser:      proof.NewParser(),
		index:       &index{byRun: map[string]*folder{}},
		largeBodies: semaphore.NewWeighted(maxLargeBodies),
		report:      &check.Report{Kind: check.KindRuns},
		list:        newCheckpointList(),
	}
	err := v.run(ctx, file)
	if v.index.closer != nil {
		_ = v.index.closer.Close() // it was only read
	}
	if err := cmp.Or(verdict.Cancelled(ctx), err); err != nil {
		return verdict.Refused(check.KindRuns, malformedAt("", err))
	}
	return v.report
}

// A verification is the state that the checks of one file share.
type verification struct {
	// ctx is the caller's, which a step's bodies are read under until Verify returns.
	ctx         context.Context //nolint:containedctx // see above
	opts        Options
	trustAll    bool // for FindFault, whose report nobody sees
	expect      proof.Expect
	parser      *proof.Parser
	index       *index
	largeBodies *semaphore.Weighted
	report      *check.Report

	list *checkpointList
	// checkpoints is the worst result of a checkpoint so far.
	checkpoints check.Result
	// suppliedIssuer and suppliedWitness say that the checkpoints rest on trust that is not built in.
	suppliedIssuer, suppliedWitness bool

	runs                           []*runState
	steps, shown, bodies, expected tally
}

// A runState is one run of the file.
type runState struct {
	facts  check.Run
	last   *listed
	tree   *stepTree
	delay  *delay
	folder *folder // nil for a run that is only listed
}

func (v *verification) run(ctx context.Context, file *File) error {
	if err := v.prepareOptions(file); err != nil {
		return err
	}
	if err := file.read(ctx, v.index); err != nil {
		return err
	}
	if err := v.index.complete(); err != nil {
		return err
	}
	checkpoints := v.index.lines(ListName, *v.index.list)
	if err := eachLine(ctx, v.opts.Concurrency, checkpoints, v.checkCheckpoint, v.addCheckpoint); err != nil {
		return err
	}
	if err := v.startRuns(); err != nil {
		return err
	}
	if err := eachLine(ctx, v.opts.Concurrency, v.stepLines, v.checkStep, v.addStep); err != nil {
		return err
	}
	if err := v.refuseStrayBodies(); err != nil {
		return err
	}
	v.finish()
	return nil
}

func (v *verification) prepareOptions(file *File) error {
	o := &v.opts
	switch {
	case file == nil || file.read == nil:
		return errors.New("no run file is given")
	case o.MaxDelay < 0:
		return errors.New("the greatest delay cannot be negative")
	case o.Proofs.Request != nil || o.Proofs.Response != nil:
		return verdict.Malformedf(check.ReasonNotAProof,
			"a run file has its own bodies, and cannot be compared with others")
	}
	o.MaxDelay = cmp.Or(o.MaxDelay, DefaultMaxDelay)
	if o.Concurrency <= 0 {
		o.Concurrency = runtime.GOMAXPROCS(0)
	}
	o.Proofs.Expect = proof.Expect{}
	// The proofs share their caches, also if the caller gave none.
	if o.Proofs.Witnesses == nil {
		o.Proofs.Witnesses = anchor.NewVerifier(trust.Trust{}, true, nil)
	}
	var err error
	if o.Proofs.Issuers == nil {
		o.Proofs.Issuers, err = proof.NewKeyring(trust.Trust{}, true, nil)
	}
	return err
}

// verifyProof returns a proof's report, and its verdict as a result of the named check.
func (v *verification) verifyProof(
	ctx context.Context, name check.Name, p *proof.Proof,
) (*check.Report, check.Result, error) {
	report := proof.Verify(ctx, p, v.opts.Proofs)
	if v.trustAll {
		report = assumeTrusted(report)
	}
	switch report.Verdict {
	case check.VerdictVerified:
		return report, verdict.Pass(name, ""), nil
	case check.VerdictMalformed:
		return nil, check.Result{}, report.Err()
	}
	return report, verdict.Because(name, report.Reason, report.Detail), nil
}

// otherIssuer fails a proof that a trusted issuer other than the file's signed. Otherwise it returns the zero result.
func (v *verification) otherIssuer(name check.Name, report *check.Report) check.Result {
	if report.Issuer == "" || v.report.Issuer == "" || report.Issuer == v.report.Issuer {
		return check.Result{}
	}
	return verdict.Because(name, check.ReasonIssuerMismatch, fmt.Sprintf(
		"it is signed by %s, and the file's first checkpoint by %s",
		safetext.Quote(report.Issuer), safetext.Quote(v.report.Issuer)))
}

type checkedCheckpoint struct {
	*listed
	report *check.Report
	result check.Result
}

// checkCheckpoint verifies one line of the list. Its error makes the file malformed.
func (v *verification) checkCheckpoint(ctx context.Context, l *line) (*checkedCheckpoint, error) {
	p, err := v.parser.Parse(l.Text)
	if err != nil {
		return nil, malformedAt(l.place(), err)
	}
	request, _ := p.UnverifiedSides()
	stated, err := ParseCheckpoint(request.Data)
	if err != nil {
		return nil, verdict.Malformedf(check.ReasonNotACheckpoint, "%s: it is not a checkpoint: %v", l.place(), err)
	}
	report, result, err := v.verifyProof(ctx, check.NameCheckpoints, p)
	if err != nil {
		return nil, malformedAt(l.place(), err)
	}
	c := &checkedCheckpoint{&listed{Checkpoint: stated}, report, result}
	if report.Verdict == check.VerdictVerified {
		c.witnessedAt = report.WitnessedAt.UTC()
	}
	if why := whyNotCheckpoint(report); why != "" {
		c.result = worse(result, verdict.Because(check.NameCheckpoints, check.ReasonCheckpointUnproven, why))
	}
	return c, nil
}

// whyNotCheckpoint says why a proof, which may be that of any call whose request looks like a checkpoint, is none.
func whyNotCheckpoint(report *check.Report) string {
	verified := report.Verdict == check.VerdictVerified
	fields := report.Claimed
	if verified {
		fields = report.Proven
	}
	switch seller, ok := fields.Text("seller"); {
	case ok && seller != Seller:
		return "it is the proof of a call to " + safetext.Quote(seller) + ", and only the issuer can make a checkpoint"
	case verified && !ok:
		return "it does not prove that its seller is " + Seller
	case verified && fields.Get(requestSide.dataName()) == nil:
		return "it does not prove its request_data"
	}
	return ""
}

func (v *verification) addCheckpoint(c *checkedCheckpoint) {
	if v.report.Issuer == "" {
		v.report.Issuer = c.report.Issuer
		v.report.Key = c.report.Key
		v.suppliedIssuer = c.report.Check(check.NameSignature).Supplied
	}
	if c.report.Key != "" && c.report.Key != v.report.Key { // the issuer changed its key
		v.report.Key = ""
	}
	v.suppliedWitness = v.suppliedWitness ||
		c.report.Check(check.NameTimestamp).Supplied || c.report.Check(check.NameTransparencyLog).Supplied

	result := worse(c.result, v.otherIssuer(check.NameCheckpoints, c.report))
	result.Detail = fmt.Sprintf("checkpoint %d: %s", c.Number, result.Detail)
	if err := v.list.add(c.listed); err != nil {
		result = worse(result, verdict.Because(check.NameCheckpoints, check.ReasonCheckpointConflict, err.Error()))
	}
	v.checkpoints = worse(v.checkpoints, result)
}

// startRuns lists the runs in the order of their first checkpoints.
func (v *verification) startRuns() error {
	for _, f := range v.index.folders {
		if v.list.byRun[f.run] == nil {
			return invalidEntry(stepsName(f.run), "%s has no checkpoint of this run", ListName)
		}
	}
	for id, checkpoints := range v.list.byRun {
		slices.SortStableFunc(checkpoints, byNumber)
		r := &runState{last: lastOf(checkpoints), tree: newStepTree(checkpoints), folder: v.index.byRun[id]}
		r.delay = newDelay(r.tree.checkpoints)
		r.facts = check.Run{ID: id, Name: r.last.Name, Shown: r.folder != nil, FixedBy: r.last.witnessedAt}
		for _, c := range checkpoints {
			r.facts.Follows = cmp.Or(c.Follows, r.facts.Follows)
			r.facts.Ended = cmp.Or(c.Ended, r.facts.Ended)
		}
		v.runs = append(v.runs, r)
	}
	first := func(r *runState) *listed { return v.list.byRun[r.facts.ID][0] }
	slices.SortFunc(v.runs, func(a, b *runState) int {
		return cmp.Or(byNumber(first(a), first(b)), cmp.Compare(a.facts.ID, b.facts.ID))
	})
	return nil
}

// stepLines yields the steps of every run that is shown, each with its bodies.
func (v *verification) stepLines(yield func(*line) bool) {
	for _, r := range v.runs {
		if r.folder == nil {
			continue
		}
		var number int64
		bodies := r.folder.bodies
		for l := range v.index.lines(stepsName(r.facts.ID), *r.folder.steps) {
			number++
			l.run = r
			l.number = number
			for ; len(bodies) > 0 && bodies[0].step() == number; bodies = bodies[1:] {
				l.bodies[bodies[0].side()] = &bodies[0]
			}
			if !yield(l) {
				return
			}
		}
	}
}

func (v *verification) addStep(step *checkedStep) {
	r := step.run
	r.tree.add(step.chainHash)
	r.delay.addStep(step.Number, step.Time)
	r.facts.FirstStepAt = earlier(r.facts.FirstStepAt, step.Time)
	if step.Withheld {
		r.facts.Withheld++
	}
	v.report.BodiesCompared += step.Report.BodiesCompared
	v.steps.add(step.Run, step.Number, step.asProof)
	v.shown.add(step.Run, step.Number, step.Report.Check(check.NameShown))
	v.bodies.add(step.Run, step.Number, step.Report.Check(check.NameBodies))
	v.expected.add(step.Run, step.Number, step.Report.Check(check.NameExpected))
	if v.opts.OnStep != nil {
		v.opts.OnStep(step.Step)
	}
}

func (v *verification) refuseStrayBodies() error {
	for _, r := range v.runs {
		if r.folder == nil || len(r.folder.bodies) == 0 {
			continue
		}
		if b := r.folder.bodies[len(r.folder.bodies)-1]; b.step() > r.tree.size() {
			return invalidEntry(bodyName(r.facts.ID, b.step(), b.side()),
				"it is the body of no step: %s has %s, and the run's last checkpoint lists %d",
				StepsName, plural.Count(r.tree.size(), "step"), r.last.Steps)
		}
	}
	return nil
}
