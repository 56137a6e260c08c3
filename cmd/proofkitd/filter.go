package main

import (
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/keytext"
	"github.com/proofkit/proofkit/proof/issue"
)

// addFilterFlags adds the flags that select proofs. None takes an empty value,
// which is mostly a shell variable that was not set, and would select every proof.
func addFilterFlags(cmd *cobra.Command, f *issue.Filter) {
	flags := cmd.Flags()
	flags.Func("run", "only the steps of the run with this id, or of the runs of this `name`", setText(&f.Run))
	flags.Func("agent", "only proofs that state this `identity`", setText(&f.Agent))
	flags.Func("buyer", "only proofs of the buyer with this `fingerprint`, the SHA-256 of its key", setHash(&f.Buyer))
	flags.Func("transaction", "only proofs with this transaction `id`", setText(&f.TransactionID))
	flags.Func("chain-hash", "only the proof with this `hash`", setHash(&f.ChainHash))
	addPeriodFlags(cmd, &f.Period, "only proofs dated")
}

func addPeriodFlags(cmd *cobra.Command, p *issue.Period, only string) {
	cmd.Flags().Func("since", only+" at or after this RFC 3339 `time`, or UTC date", setBound(&p.Since, false))
	cmd.Flags().Func("until", only+" at or before this RFC 3339 `time`, or UTC date", setBound(&p.Until, true))
}

func setText(text *string) func(string) error {
	return func(value string) error {
		if value == "" {
			return errors.New("it is empty")
		}
		*text = value
		return nil
	}
}

func setHash(hash *digest.Hash) func(string) error {
	return func(value string) (err error) {
		*hash, err = digest.Parse(strings.ToLower(value))
		if err == nil && *hash == (digest.Hash{}) {
			return errors.New("no proof has a hash of only zeros")
		}
		return err
	}
}

func setBound(bound *time.Time, isEnd bool) func(string) error {
	return func(value string) (err error) {
		*bound, err = keytext.ParseBound(value, isEnd)
		return err
	}
}
