package run

import (
	"fmt"
	"maps"
	"slices"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/verdict"
)

// finish fills in the report, once every line has been read.
func (v *verification) finish() {
	report := v.report
	for _, r := range v.runs {
		r.facts.Steps = r.last.Steps
		if r.facts.Shown {
			r.facts.Steps = r.tree.size()
		}
		r.facts.DelaySeconds = r.delay.seconds()
		report.Runs = append(report.Runs, r.facts)
	}
	numbers := slices.Sorted(maps.Keys(v.list.byNumber))
	report.MissingCheckpoints = new(numbers[len(numbers)-1] - numbers[0] - int64(len(numbers)-1))
	report.Notes = []string{limits}

	checkpoints := v.checkpoints
	if checkpoints.Status == check.StatusPass {
		checkpoints.Detail = fmt.Sprintf("each checkpoint (%d) is a verified proof of the same issuer", len(numbers))
	}
	checkpoints.Supplied = v.suppliedIssuer
	steps := v.steps.result(verdict.Pass(check.NameSteps,
		fmt.Sprintf("each step that is a proof (%d) is verified, under the same issuer", v.steps.count)))

	later := []check.Result{
		v.checkComplete(),
		v.shown.result(verdict.Pass(check.NameShown, "each step shows its seller, its time, its request and its response")),
		v.checkBodies(),
		v.checkTimely(),
	}
	if v.expect.HasValues() {
		later = append(later, v.expected.result(verdict.Pass(check.NameExpected, "each step proves what you expect")))
	}
	if checkpoints.Status != check.StatusPass || steps.Status != check.StatusPass {
		for i, result := range later {
			later[i] = verdict.Because(result.Name, check.ReasonProofsNotVerified,
				"it rests on the checkpoints and steps, which are not all verified")
		}
	}
	report.Checks = append([]check.Result{checkpoints, steps}, later...)
	verdict.Decide(report, 0)
}

func (v *verification) checkComplete() check.Result {
	const name = check.NameComplete
	result := verdict.Pass(name, "the steps are exactly those that the checkpoints list, up to the end of each run")
	for _, r := range v.runs {
		if !r.facts.Shown {
			continue
		}
		if err := r.tree.check(); err != nil {
			return verdict.Because(name, check.ReasonStepsMismatch, fmt.Sprintf("%v (run %s)", err, r.facts.ID))
		}
		if r.facts.Ended == "" {
			result = worse(result, verdict.Because(name, check.ReasonRunNotEnded, fmt.Sprintf(
				"later calls may be missing: no checkpoint ends run %s, so it is still open or its tail was cut off",
				r.facts.ID)))
		}
	}
	return result
}

func (v *verification) checkBodies() check.Result {
	if v.bodies.count == 0 {
		return verdict.Because(check.NameBodies, check.ReasonNotPresent, "the file has no bodies, and none is due")
	}
	return v.bodies.result(verdict.Pass(check.NameBodies, fmt.Sprintf(
		"each body (%d) is the one that its step records, and none that is due is missing", v.report.BodiesCompared)))
}

func (v *verification) checkTimely() check.Result {
	for _, r := range v.runs {
		if !r.facts.Shown {
			continue
		}
		if late := r.delay.check(r.facts.ID, v.opts.MaxDelay); late.Status != "" {
			return late
		}
	}
	result := verdict.Pass(check.NameTimely,
		fmt.Sprintf("witnesses fixed the list within %v of each step and each checkpoint before", v.opts.MaxDelay))
	result.Supplied = v.suppliedWitness
	return result
}
