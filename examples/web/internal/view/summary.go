package view

import (
	"fmt"
	"strings"

	"github.com/proofkit/proofkit/check"
)

// A tally counts the reports of a job.
type tally struct {
	total, copies int
	verdicts      map[check.Verdict]int
	seen          map[string]bool // the chain hashes of verified proofs
	cutShort      bool
}

// add counts a report, marks it if it is a copy, and returns how many now have its verdict.
func (t *tally) add(r *check.Report) int {
	if r.Verdict == check.VerdictVerified && r.Kind == check.KindProof {
		if r.Duplicate = t.seen[r.ChainHash]; r.Duplicate {
			t.copies++
		}
		t.seen[r.ChainHash] = true
	}
	t.total++
	t.verdicts[r.Verdict]++
	return t.verdicts[r.Verdict]
}

func (t *tally) summary(listed int) *Summary {
	s := &Summary{Verdict: check.VerdictVerified}
	var counts []string
	for _, v := range []check.Verdict{
		check.VerdictVerified, check.VerdictWaiting, check.VerdictIncomplete, check.VerdictFailed, check.VerdictMalformed,
	} {
		if n := t.verdicts[v]; n > 0 {
			s.Verdict = s.Verdict.Worse(v)
			counts = append(counts, fmt.Sprintf("%s: %d.", headlines[v], n))
		}
	}
	if t.verdicts[check.VerdictFailed] > 0 {
		s.Verdict = check.VerdictFailed // a stray file must not hide a false one
	}
	s.Headline = fmt.Sprintf("%d of %d documents verified", t.verdicts[check.VerdictVerified], t.total)
	s.Meaning = []string{strings.Join(counts, " ")}
	if t.copies > 0 {
		s.Meaning = append(s.Meaning, fmt.Sprintf("Verified proofs that only repeat an earlier one: %d.", t.copies))
	}
	if listed < t.total {
		s.Meaning = append(s.Meaning, fmt.Sprintf("At most the first %d with each outcome are listed below.", maxListed))
	}
	if t.cutShort {
		s.Verdict = s.Verdict.Worse(check.VerdictIncomplete)
		s.Headline = fmt.Sprintf("Only the first %d documents were checked", t.total)
		s.Meaning = append(s.Meaning,
			"That is this page's limit, and nothing is known of the rest. "+
				"The command “proofkit verify” checks any number.")
	}
	return s
}
