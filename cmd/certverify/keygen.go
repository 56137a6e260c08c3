package main

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/proofkit/proofkit/internal/cli"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/signature"
)

func keygenCommand() *cobra.Command {
	var path string
	cmd := &cobra.Command{
		Use:   "keygen -o KEY",
		Short: "Make a signing key",
		Long: `Make an Ed25519 key, write it to a new file that only you can read (PKCS #8 in
PEM, mode 0600), and print its public half. No file is ever overwritten.`,
		Example: "  certverify keygen -o lab.key",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			public, private, err := ed25519.GenerateKey(nil)
			if err != nil {
				return err
			}
			if err := createFile(path, 0o600, func() ([]byte, error) {
				der, err := x509.MarshalPKCS8PrivateKey(private)
				return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), err
			}); err != nil {
				return err
			}
			key := signature.PublicKey(public)
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "public key   %s\nfingerprint  %s\n", key, key.Fingerprint())
			return err
		},
	}
	cmd.Flags().StringVarP(&path, "output", "o", "", "the `file` to create")
	_ = cmd.MarkFlagRequired("output") // the flag exists
	return cmd
}

func readKey(path string) (ed25519.PrivateKey, error) {
	data, err := cli.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("--key: %w", err)
	}
	text, _ := jsonio.Text(data, jsonio.MaxDocument) // what is not text holds no PEM block
	if block, _ := pem.Decode(text); block != nil {
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
		if key, ok := parsed.(ed25519.PrivateKey); ok {
			return key, nil
		}
	}
	return nil, fmt.Errorf("--key: %s is not an unencrypted Ed25519 private key in PEM, such as 'certverify keygen' writes", path)
}
