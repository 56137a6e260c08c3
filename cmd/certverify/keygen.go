package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/proofkit/proofkit/internal/keyfile"
	"github.com/proofkit/proofkit/signature"
)

func keygenCommand() *cobra.Command {
	var path string
	cmd := &cobra.Command{
		Use:   "keygen -o KEY",
		Short: "Make a signing key",
		Long: `Make an Ed25519 key, write it to a new file that only you can read (PKCS #8 in
PEM, mode 0600), and print its public key and fingerprint. No file is ever overwritten.`,
		Example: "  certverify keygen -o lab.key",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := createFile(path, 0o600, keyfile.Ed25519.Generate); err != nil {
				return err
			}
			signer, err := keyfile.Ed25519.ReadFile(path, nil)
			if err != nil {
				return err
			}
			key, _ := signature.PublicKeyOf(signer) // it was read as an Ed25519 key
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "public key   %s\nfingerprint  %s\n", key, key.Fingerprint())
			return err
		},
	}
	cmd.Flags().StringVarP(&path, "output", "o", "", "the `file` to create")
	_ = cmd.MarkFlagRequired("output") // the flag exists
	return cmd
}
