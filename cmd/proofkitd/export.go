package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/proofkit/proofkit/internal/cli"
	"github.com/proofkit/proofkit/internal/parallel"
	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/proof/issue"
	"github.com/proofkit/proofkit/proof/issue/statedir"
)

func exportCommand() *cobra.Command {
	var at statedir.Location
	var owner bool
	var filter issue.Filter
	cmd := &cobra.Command{
		Use:   "export --state DIR [ID]...",
		Short: "Print proofs as JSON Lines",
		Long: `Print the named proofs, or all of them oldest first, one on each line. With filters, only
the proofs that match them all are printed. It works beside a running server, and changes
nothing. If a proof is missing or the store is damaged, the other proofs are still printed
and the exit code is 2. Erased proofs are left out; to name one is an error.`,
		Example: `  proofkitd export --state state | proofkit verify --trust state/trust.json --quiet -
  proofkitd export --state state --agent billing-bot --since 2026-10-01 --until 2026-10-31
  proofkitd export --state state --owner prf_20261003_101500_5d1c0e7a9b3f4c2d8e6a7b01 > mine.json`,
	}
	addLocationFlags(cmd, &at)
	cmd.Flags().BoolVar(&owner, "owner", false, "print owners' views, which hold the secrets that open every field")
	addFilterFlags(cmd, &filter)
	cmd.RunE = func(cmd *cobra.Command, ids []string) error {
		filter.IDs = ids
		store, err := openStore(cmd.Context(), at)
		if err != nil {
			return err
		}
		defer store.Close()
		view := issue.PublicView
		if owner {
			view = issue.OwnerView
		}
		return export(cmd.Context(), store.Store, view, filter, cmd.OutOrStdout(), cmd.ErrOrStderr())
	}
	return cmd
}

func export(ctx context.Context, store *issue.Store, view issue.View, f issue.Filter, stdout, stderr io.Writer) error {
	out := bufio.NewWriterSize(stdout, 64<<10)
	progress := newProgress(stderr, "proofs")
	progress.terminal = progress.terminal && !cli.IsTerminal(stdout) // the bar would run into the proofs
	defer progress.hide()
	var printed, failed, erased int64
	f.OnErased = func(string) { erased++ }
	err := eachLine(ctx, store.Find(ctx, view, f), func(l line) error {
		if l.err != nil {
			failed++
			progress.say("%v", l.err)
			return nil //nolint:nilerr // the other proofs are still printed
		}
		out.Write(l.text) //nolint:errcheck // out keeps the error for the next write
		printed++
		progress.set(printed, -1)
		return out.WriteByte('\n')
	})
	if err := cmp.Or(ctx.Err(), err); err != nil {
		out.Flush() // so that the last line is whole
		return err
	}
	if erased > 0 {
		progress.say("proofs that were erased, and are left out: %d", erased)
	}
	if err := out.Flush(); err != nil || failed == 0 {
		return err
	}
	return fmt.Errorf("the export is incomplete (proofs printed: %d, errors: %d)", printed, failed)
}

// A line is a proof and then its JSON, or the error in its place.
type line struct {
	proof *proof.Proof
	text  []byte
	err   error
}

// weight is the memory of a proof with its JSON. Only its two documents vary much in size.
func (l line) weight() int {
	const usual = 16 << 10
	if l.proof == nil {
		return usual
	}
	request, response := l.proof.UnverifiedSides()
	return usual + 2*(len(request.Data)+len(response.Data))
}

// eachLine encodes proofs on all cores while the next ones are read, and passes them to use in order.
func eachLine(ctx context.Context, proofs iter.Seq2[*proof.Proof, error], use func(line) error) error {
	lines := func(yield func(line) bool) {
		proofs(func(p *proof.Proof, err error) bool { return yield(line{proof: p, err: err}) })
	}
	encode := func(_ context.Context, l line) (line, error) {
		if l.err == nil {
			l.text, l.err = l.proof.MarshalJSON()
		}
		return l, nil
	}
	return parallel.Each(ctx, runtime.GOMAXPROCS(0), lines, line.weight, encode, use)
}
