package report

import (
	"fmt"
	"strconv"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/plural"
	"github.com/proofkit/proofkit/run"
)

func (d *description) describeRuns(doc Document) {
	r := doc.Report
	complete := r.Check(check.NameComplete)
	listStanding := proven
	if complete.Reason == check.ReasonProofsNotVerified || complete.Status == check.StatusFail {
		listStanding = claimed
		d.say("What follows is only what the file claims.")
	}
	if r.Verdict == check.VerdictVerified {
		d.answerRuns(r)
	}

	shown := map[string]bool{}
	for _, facts := range r.Runs {
		shown[facts.ID] = facts.Shown
	}
	for _, facts := range r.Runs {
		d.add(section{title: runTitle(facts), standing: listStanding, intro: runSentences(facts, shown)})
	}
	about := section{rows: []row{issuerRow(r, check.NameCheckpoints)}}
	if r.MissingCheckpoints != nil {
		about.intro = []string{otherRunsSentence(*r.MissingCheckpoints)}
	}
	if r.Check(check.NameTimely).Supplied {
		about.rows = append(about.rows, row{
			label: "Witnesses", value: "named by your trust file, so they are independent only if that file is honest",
		})
	}
	d.add(about)
	for _, facts := range r.Runs {
		if steps := doc.Steps.of(facts.ID); len(steps) > 0 {
			d.add(timelineSection(facts, steps, listStanding))
		}
	}
	d.add(section{title: "What a run can show", intro: r.Notes})
}

// answerRuns says what a verified run file amounts to.
func (d *description) answerRuns(r *check.Report) {
	var steps int64
	runs := 0
	for _, facts := range r.Runs {
		if facts.Shown {
			steps += facts.Steps
			runs++
		}
	}
	d.say(fmt.Sprintf("The file accounts for every call that the recorder listed: %s in %s.",
		plural.Count(steps, "step"), plural.Count(runs, "run")),
		"None was added, changed or taken out since witnesses saw the list.")
	if r.Check(check.NameCheckpoints).Supplied {
		d.say("It is signed by the issuer whose keys you supplied as " + quote(r.Issuer) +
			". Nothing here shows whose keys they are.")
	} else {
		d.say(r.Issuer + " signed it.")
	}
	if c := r.Check(check.NameBodies); c.Status == check.StatusPass {
		d.say(sentence(c.Detail))
	}
	for _, c := range r.Checks {
		if c.Reason == check.ReasonWithheldAllowed {
			d.alerts = append(d.alerts, "Part of it is held back. "+sentence(c.Detail))
		}
	}
}

func timelineSection(facts check.Run, steps []step, listStanding standing) section {
	s := section{title: "Steps of run " + facts.ID + ", in the order in which they began", steps: chronological(steps)}
	if listStanding == claimed {
		s.intro = []string{
			"Each step is checked by itself. That it belongs here, and that no other is missing, is not proven.",
		}
	}
	return s
}

func runTitle(r check.Run) string {
	if r.Name == "" {
		return "Run " + r.ID + ", which has no name"
	}
	return "Run " + r.ID + ", named " + strconv.Quote(r.Name)
}

// runSentences describes a run. The map says of each run of its file whether it is shown.
func runSentences(r check.Run, shown map[string]bool) []string {
	size := "It has " + plural.Count(r.Steps, "step") + "."
	switch {
	case !r.Shown:
		size = fmt.Sprintf("It is only listed: the file shows none of its steps, of which it had %d.", r.Steps)
	case r.Withheld > 0:
		size = fmt.Sprintf("It has %s, with %d withheld.", plural.Count(r.Steps, "step"), r.Withheld)
	}
	sentences := []string{size + " " + endSentence(r.Ended)}
	switch {
	case r.Follows == "":
	case shown[r.Follows]:
		sentences = append(sentences, "It follows run "+r.Follows+", which is shown too.")
	default:
		sentences = append(sentences, "It follows run "+r.Follows+", which is not shown: earlier calls have this name too.")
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

// otherRunsSentence says what the checkpoints' numbers show about runs that are not in the file.
func otherRunsSentence(missing int64) string {
	if missing == 0 {
		return "The checkpoints' numbers have no gap: " +
			"between the first and the last, their store made none of any other run."
	}
	return "The numbers show that the file leaves out " + plural.Count(missing, "checkpoint") +
		" between its first and its last: other runs may have gone on at the same time."
}
