// Package verdict builds the results and reports of package check. It is the
// only place where a verdict is decided, and it is internal so that no user of
// the library can decide one again under a weaker policy.
package verdict

import (
	"fmt"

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
		if sofar := ofStatus(worst.Status); sofar.Worse(ofStatus(result.Status)) != sofar {
			worst = result
		}
	}
	return worst
}

// Decide sets a report's verdict from its checks, of which at least minWitnesses
// independent ones must have passed. Unless the verdict is verified, it moves
// Proven into Claimed.
func Decide(r *check.Report, minWitnesses int) {
	set(r, check.VerdictVerified, "", "")
	if len(r.Checks) == 0 {
		set(r, check.VerdictMalformed, check.ReasonUnreadable, "no check was run")
	}
	witnesses := 0
	for _, c := range r.Checks {
		if worse := r.Verdict.Worse(ofStatus(c.Status)); worse != r.Verdict {
			set(r, worse, c.Reason, c.Detail)
		}
		if c.Independent && c.Status == check.StatusPass {
			witnesses++
		}
	}
	if r.Verdict == check.VerdictVerified && witnesses < minWitnesses {
		detail := fmt.Sprintf("too few independent witnesses confirm it: %d passed, %d required", witnesses, minWitnesses)
		set(r, check.VerdictIncomplete, check.ReasonTooFewWitnesses, detail)
	}
	if r.Verdict != check.VerdictVerified {
		r.Claimed = append(r.Proven, r.Claimed...)
		r.Proven = nil
	}
}

func set(r *check.Report, verdict check.Verdict, reason check.Reason, detail string) {
	r.Verdict, r.Reason, r.Detail = verdict, reason, detail
}

// ofStatus returns the best verdict that a check with this status allows.
func ofStatus(status check.Status) check.Verdict {
	switch status {
	case check.StatusPass, check.StatusSkipped:
		return check.VerdictVerified
	case check.StatusWaiting:
		return check.VerdictWaiting
	case check.StatusUnavailable:
		return check.VerdictIncomplete
	default:
		return check.VerdictFailed
	}
}
