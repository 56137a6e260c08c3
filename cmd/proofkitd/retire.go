package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/proofkit/proofkit/proof/issue"
	"github.com/proofkit/proofkit/proof/issue/statedir"
)

func retireCommand() *cobra.Command {
	var location statedir.Location
	var force bool
	cmd := &cobra.Command{
		Use:   "retire --state DIR KID",
		Short: "Stop signing with a key, and close its window",
		Long: `Retire a signing key or a Rekor key. KID is as /v1/pubkey, trust.json and the server's log
give it. Nothing more is signed with the key, and its server moves to a new one without a
restart. The key's window closes once all that it signed has a witness, so its proofs stay valid.

A key from --key or --rekor-key stops at every replica that shares it, and each opens that name
again for the next one. So first rotate it in its KMS, or replace its file: without a new signing
key, calls are refused. This command itself needs no key.

With --force, for a stolen key, the window closes now. A proof of that key that gets no
witness within 15 minutes will then not verify, unless a server starts first and signs it again.`,
		Example: `  proofkitd retire --state state key-3f9a61c07be2d458
  proofkitd retire --state state --force rekor-a41e07c9d2b86f35`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("name one key by its kid, as /v1/pubkey and trust.json give it")
			}
			return nil
		},
	}
	addLocationFlags(cmd, &location)
	cmd.Flags().BoolVar(&force, "force", false, "close the key's window now, whatever still waits for a witness")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		kid := args[0]
		store, err := openStore(ctx, location)
		if err != nil {
			return err
		}
		defer store.Close()
		retire := store.Retire
		if force {
			retire = store.ForceRetire
		}
		at, err := retire(ctx, kid)
		switch {
		case errors.Is(err, issue.ErrNotFound):
			return fmt.Errorf("%w; the keys in use are: %s", err, keysInUse(ctx, store.Store))
		case err != nil:
			return err
		case at.IsZero():
			fmt.Fprintf(cmd.OutOrStdout(),
				"%s signs no more; a running server retires it once all that it signed has a witness\n", kid)
		default:
			fmt.Fprintf(cmd.OutOrStdout(), "%s is retired as of %s\n", kid, at.Format(time.RFC3339))
		}
		return nil
	}
	return cmd
}

func keysInUse(ctx context.Context, store *issue.Store) string {
	history, err := store.History(ctx)
	if err != nil {
		return "unknown"
	}
	var ids []string
	for _, key := range history.Keys {
		if key.RetiredAt.IsZero() {
			ids = append(ids, key.ID)
		}
	}
	for _, key := range history.RekorKeys {
		if key.RetiredAt.IsZero() {
			ids = append(ids, key.ID)
		}
	}
	if ids == nil {
		return "none"
	}
	return strings.Join(ids, ", ")
}
