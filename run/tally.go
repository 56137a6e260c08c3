package run

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/proofkit/proofkit/check"
)

// A tally sums up one check over many steps, in constant memory.
type tally struct {
	// worst is the first result of the worst rank so far, and count is how many have that rank.
	worst check.Result
	count int64
	// spans names the first of those steps.
	spans []stepSpan
	named int64
}

type stepSpan struct {
	run         string
	first, last int64
}

// maxSpans keeps a check's detail to a few lines. The steps' own reports name the rest.
const maxSpans = 12

// rank orders results from one that says nothing to the worst. What was allowed to be missing outranks a pass.
func rank(r check.Result) int {
	if r.Status == check.StatusSkipped && r.Reason != check.ReasonWithheldAllowed {
		return 0
	}
	return slices.Index([]check.Status{
		"", check.StatusPass, check.StatusSkipped, check.StatusWaiting, check.StatusUnavailable, check.StatusFail,
	}, r.Status)
}

// worse returns the result of the higher rank, or a if they are equal.
func worse(a, b check.Result) check.Result {
	if rank(b) > rank(a) {
		return b
	}
	return a
}

func (t *tally) add(run string, step int64, result check.Result) {
	switch {
	case rank(result) < rank(t.worst) || rank(result) == 0:
		return
	case rank(result) > rank(t.worst):
		*t = tally{worst: result}
	}
	t.count++
	switch last := len(t.spans) - 1; {
	case last >= 0 && t.spans[last].run == run && t.spans[last].last == step-1:
		t.spans[last].last = step
	case len(t.spans) < maxSpans:
		t.spans = append(t.spans, stepSpan{run, step, step})
	default:
		return
	}
	t.named++
}

// result returns the worst result with the steps that have it, or otherwise if none is worse than that.
func (t *tally) result(otherwise check.Result) check.Result {
	if t.count == 0 || t.worst.Status == check.StatusPass {
		return otherwise
	}
	result := t.worst
	if t.count > 1 {
		result.Detail = fmt.Sprintf("%s; of these, step %d: %s", t.steps(), t.spans[0].first, result.Detail)
	} else {
		result.Detail = t.steps() + ": " + result.Detail
	}
	return result
}

// steps returns a phrase such as "steps 2, 5 to 9 of run ID".
func (t *tally) steps() string {
	var parts []string
	for i, s := range t.spans {
		part := strconv.FormatInt(s.first, 10)
		if s.last > s.first {
			part += " to " + strconv.FormatInt(s.last, 10)
		}
		if i == len(t.spans)-1 || t.spans[i+1].run != s.run {
			part += " of run " + s.run
		}
		parts = append(parts, part)
	}
	if t.count == 1 {
		return "step " + parts[0]
	}
	if t.count > t.named {
		parts = append(parts, fmt.Sprintf("and %d more", t.count-t.named))
	}
	return "steps " + strings.Join(parts, ", ")
}
