package run

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/ctxio"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/internal/spec"
	"github.com/proofkit/proofkit/internal/verdict"
	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/proof/exchange"
)

// A Step is one line of a run, verified by itself. Only the report of the whole
// file shows that it is in its place, and that no other is missing.
type Step struct {
	// Run is the run's id, and Number the step's place in its tree, from 1.
	Run    string
	Number int64
	// Report has the checks of the step's proof. If that verifies, or the step is
	// withheld, the step's part of "shown", "bodies" and "expected" follows them.
	Report *check.Report
	// Withheld marks a line that has only a chain hash.
	Withheld bool

	// The rest is zero unless the step's proof verifies and proves it.

	// Time is the earlier of the step's timestamp and its witnessed time.
	Time     time.Time
	Seller   string
	Request  *exchange.Request
	Response *exchange.Response
	// RequestBody and ResponseBody are nil unless the file has that body and it matches.
	RequestBody, ResponseBody *Body
}

// A checkedStep is a step with what the checks of the whole file need.
type checkedStep struct {
	*Step
	run       *runState
	chainHash digest.Hash
	// asProof is the step's part of the check "steps".
	asProof check.Result
}

// checkStep verifies one line. Its error makes the file malformed.
func (v *verification) checkStep(ctx context.Context, l *line) (*checkedStep, error) {
	step := &checkedStep{Step: &Step{Run: l.run.facts.ID, Number: l.number}, run: l.run}
	p, withheld, err := v.parseStep(l.Text)
	if err != nil {
		return nil, malformedAt(l.place(), err)
	}
	if p == nil {
		step.Withheld = true
		step.chainHash = withheld
		// The checkpoints show who listed it, and nothing else.
		step.Report = &check.Report{
			Kind: check.KindProof, Verdict: check.VerdictVerified,
			Issuer: v.report.Issuer, ChainHash: digest.Prefixed(withheld).String(),
		}
	} else {
		step.chainHash = digest.Hash(p.ChainHash())
		if step.Report, step.asProof, err = v.verifyProof(ctx, check.NameSteps, p); err != nil {
			return nil, malformedAt(l.place(), err)
		}
	}
	report := step.Report
	report.Source = l.entry + l.Place
	switch other := v.otherIssuer(check.NameSteps, report); {
	case other.Status != "":
		step.asProof = worse(step.asProof, other)
		report.Checks = append(report.Checks, other)
	case report.Verdict != check.VerdictVerified:
		return step, nil
	default:
		if err := v.checkContent(ctx, l, step.Step); err != nil {
			return nil, err
		}
	}
	verdict.Decide(report, 0)
	return step, nil
}

// parseStep reads a proof or, if that is nil, the chain hash of a step that is withheld.
func (v *verification) parseStep(text []byte) (p *proof.Proof, withheld digest.Hash, err error) {
	// Most lines are proofs, and are not parsed twice. A short one may spell the name with escapes.
	const short = 600
	if len(text) < short || bytes.Contains(text, []byte(`withheld"`)) {
		var doc withheldReader
		err := jsonio.Unmarshal(text, &doc)
		if doc.found {
			return nil, doc.hash, cmp.Or(err, doc.check())
		}
	}
	p, err = v.parser.Parse(text)
	return p, digest.Hash{}, err
}

type withheldReader struct {
	found, others bool
	text          string
	hash          digest.Hash
}

func (w *withheldReader) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	in := &jsonio.Reader{Dec: dec}
	for name := range in.Members() {
		if string(name) != "withheld" {
			w.others = true
			continue
		}
		w.found = true
		w.text = in.String()
		in.Fail(w.hash.UnmarshalText([]byte(w.text)))
	}
	return in.Err
}

func (w *withheldReader) check() error {
	switch {
	case w.others:
		return jsonio.Invalid("withheld", "must be the only member of its line")
	case !strings.HasPrefix(w.text, "sha256:"):
		return jsonio.Invalid("withheld", `does not start with "sha256:"`)
	}
	return nil
}

// checkContent adds the checks of what a step shows to its report, which is verified so far.
func (v *verification) checkContent(ctx context.Context, l *line, step *Step) error {
	report := step.Report
	stated, _ := report.Proven.Text("timestamp")
	dated, _ := spec.ParseTime(stated)
	step.Time = earlier(dated, report.WitnessedAt).UTC()
	step.Seller, _ = report.Proven.Text("seller")

	var recorded [len(sides)]recordedBody
	step.Request, step.Response, recorded = readSides(provenSide(report, requestSide), provenSide(report, responseSide))
	var compared [len(sides)]comparedBody
	for _, s := range sides {
		var err error
		if compared[s], err = v.compareBody(ctx, l, step, s, recorded[s]); err != nil {
			return malformedAt(safetext.Quote(bodyName(step.Run, step.Number, s)), err)
		}
	}
	step.RequestBody = compared[requestSide].body
	step.ResponseBody = compared[responseSide].body

	closed := whyClosed(step, &compared)
	shown := verdict.Pass(check.NameShown, "it shows its seller, its time, its request and its response")
	if closed != "" {
		shown = v.unlessAllowed(verdict.Because(check.NameShown, check.ReasonStepsWithheld, closed))
	}
	promised := l.run.last.Bodies && closed == "" && !isInterrupted(step.Response)
	bodies := verdict.Because(check.NameBodies, check.ReasonNotPresent, "the file has no body of it, and none is due")
	for _, s := range sides {
		result := compared[s].result
		if l.bodies[s] == nil {
			result = v.checkAbsent(s, &recorded[s], promised)
		}
		bodies = worse(bodies, result)
	}

	expected, err := v.expect.Check(report)
	if err != nil {
		return err
	}
	report.Checks = append(report.Checks, shown, bodies)
	if expected.Status != "" {
		report.Checks = append(report.Checks, expected)
	}
	return nil
}

func provenSide(report *check.Report, s side) proof.UnverifiedSide {
	hash := report.Proven.Get(s.hashName())
	if hash == nil {
		return proof.UnverifiedSide{}
	}
	return proof.UnverifiedSide{Hash: spec.Hash(canon.Value(hash)), Data: canon.Value(report.Proven.Get(s.dataName()))}
}

// unlessAllowed returns result, or skips it if the reader allows steps and bodies to be held back.
func (v *verification) unlessAllowed(result check.Result) check.Result {
	if !v.opts.AllowWithheld {
		return result
	}
	return verdict.Because(result.Name, check.ReasonWithheldAllowed, result.Detail+", which you allowed")
}

// checkAbsent judges a body that the file does not have. It returns the zero result if that is as it should be.
func (v *verification) checkAbsent(s side, recorded *recordedBody, promised bool) check.Result {
	demanded := [...]bool{v.expect.RequestBody, v.expect.ResponseBody}[s]
	switch {
	case demanded && !recorded.isEmpty():
		return verdict.Because(check.NameBodies, check.ReasonBodyMissing,
			fmt.Sprintf("its %v body must be compared, and the file does not have it", s))
	case promised && recorded.isDue():
		return v.unlessAllowed(verdict.Because(check.NameBodies, check.ReasonBodyMissing,
			fmt.Sprintf("its %v body was kept, and is missing from the file", s)))
	}
	return check.Result{}
}

type comparedBody struct {
	result check.Result
	// body is not nil if it matches.
	body *Body
	// isDocument marks a matching body that is itself one of the documents that stand for a body.
	isDocument bool
}

// compareBody compares one body, if the file has it. Its error says that the body cannot be read or is over a limit.
func (v *verification) compareBody(
	ctx context.Context, l *line, step *Step, s side, recorded recordedBody,
) (comparedBody, error) {
	because := func(reason check.Reason, words string, cause any) (comparedBody, error) {
		detail := fmt.Sprintf("its %v body %s: %v", s, words, cause)
		return comparedBody{result: verdict.Because(check.NameBodies, reason, detail)}, nil
	}
	const cannot = "cannot be compared"
	e := l.bodies[s]
	switch {
	case e == nil:
		return comparedBody{}, nil
	case step.Withheld:
		return because(check.ReasonHashUnopened, cannot, "the step is withheld")
	case step.Report.Proven.Get(s.hashName()) == nil:
		return because(check.ReasonHashUnopened, cannot, s.hashName()+" is not opened")
	case recorded.hasNoDigest():
		return because(check.ReasonNotProven, cannot, exchange.ErrNoDigest)
	}

	body, err := loadBody(s, recorded, e.Size, func() (io.ReadCloser, error) {
		file, err := v.index.open(bodyName(step.Run, step.Number, s), e.entry)
		return ctxio.NewReader(v.ctx, file), err
	})
	if err != nil {
		return comparedBody{}, err
	}
	if body.open != nil {
		weight := min(body.size, maxLargeBodies)
		if err := v.largeBodies.Acquire(ctx, weight); err != nil {
			return comparedBody{}, err
		}
		defer v.largeBodies.Release(weight)
	}
	content := body.comparable()
	switch err := recorded.match(s, content); {
	case errors.Is(err, errUncovered):
		return because(check.ReasonNotProven, cannot, err)
	case errors.Is(err, exchange.ErrMismatch):
		step.Report.BodiesCompared++
		words := fmt.Sprintf("(the file %d.%v) is not the one that was recorded", step.Number, s)
		return because(check.ReasonBodyMismatch, words, err)
	case err != nil:
		return comparedBody{}, err
	}
	step.Report.BodiesCompared++
	if s == requestSide {
		step.Report.RPC = content.RPC()
	}
	result := verdict.Pass(check.NameBodies, "each of its bodies in the file is the one that it records")
	return comparedBody{result, body, !recorded.isExchange && isDocument(content)}, nil
}

// isDocument reports whether a body's top-level type starts with "proofkit.". Whoever
// holds a step could otherwise pass its document off as its body, and hide the real one.
func isDocument(body *exchange.Body) bool {
	text, _ := body.Canonical() // a body that is not JSON has no type
	var top struct {
		Type jsonio.Raw `json:"type"`
	}
	// To a strict decoder, names that differ only in lone surrogates are duplicates.
	return jsonio.Unmarshal(text, &top, jsonio.Lenient) == nil && bytes.HasPrefix(top.Type, []byte(`"proofkit.`))
}

// whyClosed says what a step does not show, or returns "".
func whyClosed(step *Step, compared *[len(sides)]comparedBody) string {
	if step.Withheld {
		return "it is withheld"
	}
	proven := step.Report.Proven
	for _, field := range [...]string{"seller", "timestamp", "request_hash", "response_hash"} {
		if proven.Get(field) == nil {
			return "it is closed: it does not open " + field
		}
	}
	for _, s := range sides {
		if proven.Get(s.dataName()) == nil && (compared[s].body == nil || compared[s].isDocument) {
			return fmt.Sprintf("it is closed: it has neither %s nor its %v body", s.dataName(), s)
		}
	}
	return ""
}
