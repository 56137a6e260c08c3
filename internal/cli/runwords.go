package cli

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/proof/exchange"
	"github.com/proofkit/proofkit/run"
)

// This file turns the facts of runs and steps into words. They hold users' text
// as it is, so whoever shows them must escape them for the medium.

func plural(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func timeWords(t time.Time) string { return t.UTC().Format(plainTime) }

// durationWords rounds up to a unit that a reader can grasp.
func durationWords(seconds int64) string {
	inUnits := func(unit float64, name string) string { return plural(int64(math.Ceil(float64(seconds)/unit)), name) }
	switch {
	case seconds < 120:
		return inUnits(1, "second")
	case seconds <= 2*3600:
		return inUnits(60, "minute")
	case seconds <= 48*3600:
		return inUnits(3600, "hour")
	}
	return inUnits(24*3600, "day")
}

func runTitle(r check.Run) string {
	if r.Name == "" {
		return "Run " + r.ID + ", which has no name"
	}
	return "Run " + r.ID + ", named " + strconv.Quote(r.Name)
}

// runsCaveat says that a report's runs are only claimed, or returns "".
func runsCaveat(report *check.Report) string {
	if report.Check(check.NameComplete).Reason == check.ReasonProofsNotVerified ||
		report.Check(check.NameComplete).Status == check.StatusFail {
		return "What follows is only what the file claims."
	}
	return ""
}

// runSentences describes a run. The map has every run of its file by id.
func runSentences(r check.Run, runs map[string]check.Run) []string {
	size := "It has " + plural(r.Steps, "step") + "."
	switch {
	case !r.Shown:
		size = "It is only listed: the file shows none of its steps, of which it had " + strconv.FormatInt(r.Steps, 10) + "."
	case r.Withheld > 0:
		size = fmt.Sprintf("It has %s, with %d withheld.", plural(r.Steps, "step"), r.Withheld)
	}
	sentences := []string{size + " " + endSentence(r.Ended)}
	if r.Follows != "" {
		if runs[r.Follows].Shown {
			sentences = append(sentences, "It follows run "+r.Follows+", which is shown too.")
		} else {
			sentences = append(sentences, "It follows run "+r.Follows+", which is not shown: earlier calls have this name too.")
		}
	}
	if !r.FirstStepAt.IsZero() {
		sentences = append(sentences, "Its first step is from "+timeWords(r.FirstStepAt)+".")
	}
	if !r.FixedBy.IsZero() {
		sentences = append(sentences, "Its list of steps was fixed by "+timeWords(r.FixedBy)+
			", when a witness saw its last checkpoint.")
	}
	if r.Shown && r.DelaySeconds != nil {
		sentences = append(sentences, "Its delay is "+durationWords(*r.DelaySeconds)+
			": the longest that the issuer had to change the list unseen.")
	}
	return sentences
}

func endSentence(ended run.Ended) string {
	const more = ", so more calls may follow in another run."
	switch ended {
	case run.EndedAsked:
		return "It ended when its owner asked."
	case run.EndedIdle:
		return "It ended after an idle hour" + more
	case run.EndedLimit:
		return "It ended at its limit of time or steps" + more
	case run.EndedStopped:
		return "It ended when its recorder stopped" + more
	case run.EndedInterrupted:
		return "It was interrupted when its process died" + more
	}
	return "No checkpoint here ends it, so more steps may follow."
}

// otherRunsSentence says what the checkpoints' numbers tell of runs that are not in the file.
func otherRunsSentence(missing int64) string {
	if missing == 0 {
		return "The checkpoints' numbers have no gap: between the first and the last, their store made none of any other run."
	}
	return "The numbers show that the file leaves out " + plural(missing, "checkpoint") +
		" between its first and its last: other runs may have gone on at the same time."
}

// stepWords says which call a step records and how that ended, or why that is not known.
func stepWords(step *run.Step) string {
	const maxText = 300
	var parts []string
	if r := step.Request; r != nil {
		parts = append(parts, safetext.Clip(r.Method, maxText), safetext.Clip(r.Target, maxText))
		if r.RPC != nil {
			parts = append(parts, "("+safetext.Clip(strings.TrimSpace(r.RPC.Method+" "+r.RPC.Name), maxText)+")")
		}
	} else if step.Seller != "" {
		parts = append(parts, "a call to "+safetext.Clip(step.Seller, maxText))
	}
	if step.Response != nil {
		parts = append(parts, safetext.Clip(responseWords(step.Response), maxText))
	} else if len(parts) > 0 {
		parts = append(parts, "(no status is shown)")
	}
	if step.Request != nil && step.Request.Truncated {
		parts = append(parts, "(request truncated)")
	}
	return strings.Join(parts, " ")
}

func responseWords(r *exchange.Response) string {
	switch r.Unanswered {
	case "":
	case exchange.NotSent:
		return "not sent: the service received nothing"
	case exchange.NoResponse:
		return "no response: the service may have acted"
	case exchange.Interrupted:
		return "interrupted: the recorder died, and the caller may have had an answer"
	default:
		return "unanswered: " + string(r.Unanswered)
	}
	words := strconv.Itoa(r.Status)
	if r.Truncated {
		words += " (response truncated)"
	}
	if r.Redirect != "" {
		words += " (redirects away from the recorder, to " + r.Redirect + ")"
	}
	return words
}

// stepRemark says what is wrong with a step or is held back of it, or returns "".
func stepRemark(report *check.Report) string {
	allowed := slices.IndexFunc(report.Checks, func(c check.Result) bool { return c.Reason == check.ReasonWithheldAllowed })
	switch {
	case report.Verdict != check.VerdictVerified:
		return strings.ToUpper(string(report.Verdict)) + ": " + report.Detail
	case allowed >= 0:
		return report.Checks[allowed].Detail
	}
	return ""
}
