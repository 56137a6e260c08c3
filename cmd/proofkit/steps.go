package main

import (
	"iter"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/internal/cli"
	"github.com/proofkit/proofkit/internal/parallel"
	"github.com/proofkit/proofkit/run"
)

// watchSteps has the steps of each input counted as progress and, if keep is set, listed.
// The lists come in the order of the inputs, and so of their reports. Take one for each report.
func watchSteps(
	inputs iter.Seq[proofkit.Input], out *output, keep, onlyWrong bool,
) (iter.Seq[proofkit.Input], <-chan *cli.StepList) {
	lists := make(chan *cli.StepList, 2*parallel.MaxAhead)
	return func(yield func(proofkit.Input) bool) {
		for in := range inputs {
			list := &cli.StepList{OnlyWrong: onlyWrong}
			in.OnStep = func(step *run.Step) {
				out.advance()
				if keep {
					list.Add(step)
				}
			}
			lists <- list
			if !yield(in) {
				return
			}
		}
	}, lists
}
