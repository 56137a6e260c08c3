package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/run"
)

// A Timeline gathers the steps of one run file until the verdict on the file is known.
// It holds some 250 bytes for each step, and excerpts of the first bodies. The zero value is ready for use.
type Timeline struct {
	// TextOnly keeps no more than [WriteText] shows: some 40 bytes for each step.
	TextOnly bool
	// Quiet leaves the verified steps out of the text.
	Quiet bool

	byRun map[string][]step
	last  step
	// excerpted is how many bytes of bodies are held.
	excerpted int
}

// A step is one line of a timeline.
type step struct {
	number int64
	began  int64 // in Unix microseconds
	at     int64 // in Unix seconds, or zero if it is not known
	*stepSummary
	*stepRecord // nil for a timeline that is TextOnly
}

// A stepSummary is the part of a step that its neighbours often share.
type stepSummary struct {
	call
	verdict check.Verdict
	// remark says what is wrong with the step, or is held back of it.
	remark      string
	issuer, key string
}

// A stepRecord is the part of a step that only a file shows.
type stepRecord struct {
	id, chainHash             string
	witnessedAt               time.Time
	bodiesCompared            int
	requestBody, responseBody *excerpt // nil unless that body is verified
}

// Add takes the steps in the order of their runs and trees, as [run.Options.OnStep] gives them.
func (t *Timeline) Add(s *run.Step) {
	line := step{number: s.Number, stepSummary: t.last.stepSummary}
	if s.Number > 1 { // a step that does not say when it began stays after the one before it
		line.began = t.last.began
	}
	if s.Request != nil {
		if began, err := time.Parse(time.RFC3339, s.Request.Began); err == nil {
			line.began = began.UnixMicro()
		}
	}
	if t.TextOnly && t.Quiet && s.Report.Verdict == check.VerdictVerified {
		t.last.began = line.began
		return
	}
	if !s.Time.IsZero() {
		line.at = s.Time.Unix()
	}
	if summary := summarize(s); line.stepSummary == nil || summary != *line.stepSummary {
		line.stepSummary = new(summary)
	}
	if !t.TextOnly {
		line.stepRecord = &stepRecord{
			id: safetext.Clip(s.Report.ID, maxName), chainHash: s.Report.ChainHash,
			witnessedAt: s.Report.WitnessedAt, bodiesCompared: s.Report.BodiesCompared,
			requestBody: t.excerpt(s.RequestBody), responseBody: t.excerpt(s.ResponseBody),
		}
	}
	if t.byRun == nil {
		t.byRun = map[string][]step{}
	}
	t.byRun[s.Run] = append(t.byRun[s.Run], line)
	t.last = line
}

func summarize(s *run.Step) stepSummary {
	r := s.Report
	summary := stepSummary{
		call:    newCall(r, s.Seller, s.Request, s.Response),
		verdict: r.Verdict, remark: r.Detail,
		issuer: r.Issuer, key: r.Key,
	}
	for _, c := range r.Checks {
		if c.Reason == check.ReasonWithheldAllowed {
			summary.remark = cmp.Or(summary.remark, c.Detail)
		}
	}
	return summary
}

// of returns the steps of a run in the order of its tree. The timeline may be nil.
func (t *Timeline) of(id string) []step {
	if t == nil {
		return nil
	}
	return t.byRun[id]
}

// chronological returns a copy of steps in the order in which they began.
func chronological(steps []step) []step {
	steps = slices.Clone(steps)
	slices.SortStableFunc(steps, func(a, b step) int { return cmp.Compare(a.began, b.began) })
	return steps
}

func (s step) time() string {
	if s.at == 0 {
		return "time not shown"
	}
	return timeWords(time.Unix(s.at, 0))
}

// verdictWords says how a step fared. One that the reader allowed to be held back must not read as verified.
func (s step) verdictWords() string {
	if s.verdict == check.VerdictVerified && s.remark != "" {
		return "Held back"
	}
	return headline(s.verdict)
}
