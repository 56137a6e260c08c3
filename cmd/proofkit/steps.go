package main

import (
	"iter"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/internal/parallel"
	"github.com/proofkit/proofkit/internal/report"
	"github.com/proofkit/proofkit/run"
)

// watchSteps has the steps of each input counted as progress and, unless like is nil, gathered in a copy of that.
// The timelines come in the order of the inputs, and so of their reports. Take one for each report.
func watchSteps(
	inputs iter.Seq[proofkit.Input], out *output, like *report.Timeline,
) (iter.Seq[proofkit.Input], <-chan *report.Timeline) {
	timelines := make(chan *report.Timeline, 2*parallel.MaxAhead)
	return func(yield func(proofkit.Input) bool) {
		for in := range inputs {
			var timeline *report.Timeline
			if like != nil {
				timeline = new(*like)
			}
			in.OnStep = func(step *run.Step) {
				out.advance()
				if timeline != nil {
					timeline.Add(step)
				}
			}
			timelines <- timeline
			if !yield(in) {
				return
			}
		}
	}, timelines
}
