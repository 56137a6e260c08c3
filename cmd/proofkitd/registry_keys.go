package main

import (
	"errors"
	"fmt"
	"io/fs"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/proofkit/proofkit/internal/cli"
	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/quorum/registry"
)

func explainKeysError(path string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("there is no keys file %s: make one with 'proofkitd registry add-key'", path)
	}
	return err
}

func addKeyCommand() *cobra.Command {
	var keys, account string
	var unpaid bool
	cmd := &cobra.Command{
		Use:   "add-key --keys FILE --account NAME",
		Short: "Make an API key, and print it once",
		Long: `Make an API key for an account and print it. The keys file, which is created if needed,
gets only its hash, so the key cannot be shown again. To revoke it, use revoke-key.`,
		Example: `  proofkitd registry add-key --keys keys.json --account example-lab`,
		Args:    onlyFlags,
	}
	cmd.Flags().StringVar(&keys, "keys", "", keysUsage)
	cmd.Flags().StringVar(&account, "account", "", "the `name` of the account that the key acts for")
	cmd.Flags().BoolVar(&unpaid, "unpaid", false, "the key may list its account's rows, but not submit")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if keys == "" || account == "" {
			return errors.New("--keys and --account are required")
		}
		key, entry, err := registry.AddKey(keys, account, !unpaid)
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintln(cmd.OutOrStdout(), key); err != nil {
			return err
		}
		cmd.PrintErrf("Added %s to %s. The key is stored nowhere, so keep it now.\n", entry.KeyID, keys)
		return nil
	}
	return cmd
}

func listKeysCommand() *cobra.Command {
	var keys string
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "keys --keys FILE",
		Short:   "List the API keys, by id and account",
		Example: `  proofkitd registry keys --keys keys.json`,
		Args:    onlyFlags,
	}
	cmd.Flags().StringVar(&keys, "keys", "", keysUsage)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print each key as one line of JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if keys == "" {
			return errNoKeysFlag
		}
		entries, err := registry.ListKeys(keys)
		if err != nil {
			return explainKeysError(keys, err)
		}
		out := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
		if !asJSON {
			fmt.Fprintln(out, "KEY ID\tPAID\tACCOUNT")
		}
		for _, e := range entries {
			if !asJSON {
				fmt.Fprintf(out, "%s\t%t\t%s\n", safetext.Escape(e.KeyID), e.Paid, safetext.Escape(e.Account))
				continue
			}
			// The hash is left out: a key that was chosen by hand could be guessed from it.
			err := cli.WriteJSON(out, struct {
				KeyID   string `json:"key_id"`
				Account string `json:"account"`
				Paid    bool   `json:"paid"`
			}{e.KeyID, e.Account, e.Paid})
			if err != nil {
				return err
			}
		}
		return out.Flush()
	}
	return cmd
}

func revokeKeyCommand() *cobra.Command {
	var keys string
	cmd := &cobra.Command{
		Use:   "revoke-key --keys FILE KEY_ID",
		Short: "Revoke an API key",
		Long: `Remove a key from the keys file. A server that reads that file refuses the key from its next
request on, and logs that. The account's rows stay, and so do its other keys.`,
		Example: `  proofkitd registry revoke-key --keys keys.json key_4fq2mzt7xk3a`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("give one key id, as 'proofkitd registry keys' lists it")
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&keys, "keys", "", keysUsage)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if keys == "" {
			return errNoKeysFlag
		}
		revoked, err := registry.RevokeKey(keys, args[0])
		for _, e := range revoked {
			fmt.Fprintf(cmd.OutOrStdout(), "revoked %s of the account %q\n", safetext.Escape(e.KeyID), e.Account)
		}
		return explainKeysError(keys, err)
	}
	return cmd
}
