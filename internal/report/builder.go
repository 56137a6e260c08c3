package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/plural"
	"github.com/proofkit/proofkit/internal/safetext"
)

// These limits keep a report of any input fit to open and print. None applies to what is wrong, which is always listed.
const (
	maxInFull    = 50      // documents of each verdict that are described in full
	maxFullBytes = 4 << 20 // bytes of their values, for each verdict
	maxListed    = 1000    // verified documents that get a line
	maxSteps     = 2000    // steps in the timelines, besides those that failed
	maxHTMLValue = 8 << 10 // bytes of one value of a proof
)

// A Builder gathers documents into one HTML report. Its memory is bounded, but for a line for each
// document or step that something is wrong with. The zero value is ready for use.
type Builder struct {
	tally Tally
	// inFull holds the documents that are described, by verdict.
	inFull map[check.Verdict]*shelf
	// problems is in the order in which each first appeared.
	problems []*problem
	byCause  map[cause]*problem
	verified []entry
	// signers holds the owner of each key that signed something.
	signers map[string]string
	// steps and excerpts are how much of their limits the timelines have used.
	steps, excerpts int
	unchecked       string
	// supplied is whether any check passed on a key or a witness that is not built in.
	supplied bool
}

type shelf struct {
	descriptions []*description
	bytes        int
}

// A cause is something that is wrong with a document or a step, or that its signer says against it.
type cause struct {
	verdict check.Verdict
	words   string
}

// A problem is a cause with everything that has it.
type problem struct {
	cause
	entries []entry
}

// An entry names a document, or steps of a run.
type entry struct {
	source, id string
	// about is what a verified document records.
	about string
	// anchor leads to the full description, if there is one.
	anchor string
}

// Add takes the next document. The builder keeps no reference to its timeline.
func (b *Builder) Add(doc Document) {
	if b.tally.documents == 0 {
		b.inFull = map[check.Verdict]*shelf{}
		b.byCause = map[cause]*problem{}
		b.signers = map[string]string{}
	}
	b.tally.Add(doc.Report)
	b.addSigner(doc.Report)
	b.supplied = b.supplied || slices.ContainsFunc(doc.Checks, func(c check.Result) bool { return c.Supplied })
	if doc.Duplicate {
		return
	}
	e := entry{source: doc.Source, id: safetext.Clip(doc.ID, maxName), anchor: b.describe(doc)}
	if doc.Verdict != check.VerdictVerified {
		b.addProblem(cause{doc.Verdict, strings.Join(findings(doc), " ")}, e)
	} else if len(b.verified) < maxListed {
		e.about = about(doc.Report)
		b.verified = append(b.verified, e)
	}
	for _, alert := range certificateAlerts(intactBody(doc.Report)) {
		b.addProblem(cause{words: alert}, e)
	}
	for _, r := range doc.Runs {
		b.addSteps(doc, r)
	}
}

// Unchecked says, in a sentence, that part of the input was not checked. The report is then not a verified one.
func (b *Builder) Unchecked(why string) { b.unchecked = why }

// Verdict returns the verdict at the top of the report: failed if any document is, and otherwise the worst.
func (b *Builder) Verdict() check.Verdict {
	switch {
	case b.tally.count(check.VerdictFailed) > 0:
		return check.VerdictFailed
	case b.tally.documents == 0:
		return check.VerdictMalformed
	case b.unchecked != "":
		return b.tally.Worst().Worse(check.VerdictIncomplete)
	}
	return b.tally.Worst()
}

// Headline returns the verdict in words, as the report opens with it.
func (b *Builder) Headline() string {
	if d := b.only(); d != nil {
		return d.headline
	}
	n := b.tally.documents - b.tally.duplicates
	switch verdict := b.Verdict(); {
	case n == 0:
		return "There is no document to check"
	case verdict == check.VerdictFailed:
		return fmt.Sprintf("%d of %s failed verification", b.tally.count(verdict), plural.Count(n, "document"))
	case b.unchecked != "":
		return "Not everything was checked"
	}
	return fmt.Sprintf("%d of %s verified", b.tally.count(check.VerdictVerified), plural.Count(n, "document"))
}

// only returns the description of the one document that the report is about, or nil.
func (b *Builder) only() *description {
	if b.tally.documents != 1 || b.unchecked != "" {
		return nil
	}
	return b.inFull[b.tally.Worst()].descriptions[0]
}

// describe keeps the document's description if there is room, and returns its anchor or "".
func (b *Builder) describe(doc Document) string {
	s := cmp.Or(b.inFull[doc.Verdict], new(shelf))
	b.inFull[doc.Verdict] = s
	if len(s.descriptions) == maxInFull || s.bytes > maxFullBytes {
		return ""
	}
	d := describe(doc, maxHTMLValue)
	for i := range d.sections {
		b.limitSteps(&d.sections[i])
	}
	for _, f := range slices.Concat(doc.Proven, doc.Claimed) {
		s.bytes += len(f.Value)
	}
	s.descriptions = append(s.descriptions, d)
	return anchor(doc.Verdict, len(s.descriptions))
}

func anchor(verdict check.Verdict, n int) string { return fmt.Sprintf("report-%s-%d", verdict, n) }

// limitSteps cuts a timeline to the room that is left, and says so. It keeps every step that failed.
func (b *Builder) limitSteps(s *section) {
	var kept []step
	for _, line := range s.steps {
		if b.steps >= maxSteps && line.verdict != check.VerdictFailed {
			continue
		}
		b.steps++
		if line.stepRecord != nil {
			record := *line.stepRecord
			record.requestBody = b.limitExcerpt(record.requestBody)
			record.responseBody = b.limitExcerpt(record.responseBody)
			line.stepRecord = &record
		}
		kept = append(kept, line)
	}
	if cut := len(s.steps) - len(kept); cut > 0 {
		s.intro = append(s.intro, fmt.Sprintf("To keep this report usable, the timeline leaves out %d of the %s. "+
			"All were checked, none that failed is left out, and the CSV report has a row for each.",
			cut, plural.Count(len(s.steps), "step")))
	}
	s.steps = kept
}

func (b *Builder) limitExcerpt(e *excerpt) *excerpt {
	switch {
	case e == nil:
		return nil
	case b.excerpts >= maxExcerpts:
		return &excerpt{size: e.size, cut: noRoom}
	}
	b.excerpts += len(e.text)
	return e
}

func (b *Builder) addProblem(c cause, e entry) {
	p := b.byCause[c]
	if p == nil {
		p = &problem{cause: c}
		b.byCause[c] = p
		b.problems = append(b.problems, p)
	}
	p.entries = append(p.entries, e)
}

// addSteps lists the steps of a run that are not verified. Neighbours with one cause share an entry, unless they failed.
func (b *Builder) addSteps(doc Document, r check.Run) {
	steps := doc.Steps.of(r.ID)
	for i := 0; i < len(steps); i++ {
		first := steps[i]
		if first.key != "" {
			b.signers[first.key] = first.issuer
		}
		if first.verdict == check.VerdictVerified {
			continue
		}
		for first.verdict != check.VerdictFailed && i+1 < len(steps) && steps[i+1].remark == first.remark {
			i++
		}
		e := entry{source: fmt.Sprintf("%s, step %d of run %s", doc.Source, first.number, r.ID)}
		if last := steps[i]; last.number != first.number {
			e.source = fmt.Sprintf("%s, steps %d to %d of run %s", doc.Source, first.number, last.number, r.ID)
		} else if first.stepRecord != nil {
			e.id = first.id
		}
		b.addProblem(cause{first.verdict, sentence(first.remark)}, e)
	}
}

func (b *Builder) addSigner(r *check.Report) {
	if r.Key != "" {
		b.signers[r.Key] = r.Issuer
	}
	if key := certificateKey(r); key != "" {
		b.signers[key] = cmp.Or(b.signers[key], "A certificate's signer")
	}
}

// certificateKey returns the key of a certificate that is intact, or "".
func certificateKey(r *check.Report) string {
	if r.Kind != check.KindCertificate || !isIntact(r) {
		return ""
	}
	key, _ := slices.Concat(r.Proven, r.Claimed).Text("public_key")
	return key
}

// about says in a few words what a verified document records.
func about(r *check.Report) string {
	switch r.Kind {
	case check.KindCertificate:
		return "A certificate"
	case check.KindRuns:
		return "A run file"
	}
	c := callOf(r)
	if c.method == "" {
		return capitalize(cmp.Or(c.request(), "a proof that does not show its call"))
	}
	return c.words()
}
