// Package verdict builds the results and reports of package check. It is
// internal so that no user of the library can decide a report again under a
// weaker policy.
package verdict

import (
	"github.com/proofkit/proofkit/check"
)

// Pass returns the result of a check that holds.
func Pass(name check.Name, detail string) check.Result {
	return check.Result{Name: name, Status: check.StatusPass, Independent: isWitness(name), Detail: detail}
}

// Because returns the result of a check that did not pass. The reason decides its status.
func Because(name check.Name, reason check.Reason, detail string) check.Result {
	return check.Result{
		Name:        name,
		Status:      reason.Status(),
		Independent: isWitness(name),
		Reason:      reason,
		Detail:      detail,
	}
}

func isWitness(name check.Name) bool {
	return name == check.NameTimestamp || name == check.NameTransparencyLog || name == check.NameTimely
}

// Worst returns the first of results that has the worst status. There must be at least one.
func Worst(results []check.Result) check.Result {
	worst := results[0]
	for _, result := range results[1:] {
		if sofar := worst.Status.Verdict(); sofar.Worse(result.Status.Verdict()) != sofar {
			worst = result
		}
	}
	return worst
}

// Decide gives a report its verdict, in place of any that it has. See [check.Report.Decide].
func Decide(r *check.Report, minWitnesses int) {
	r.Verdict, r.Reason, r.Detail = "", "", ""
	r.Decide(minWitnesses)
}
