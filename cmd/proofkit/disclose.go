package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/proof"
)

func discloseCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "disclose OWNER_VIEW FIELD...",
		Short: "Print a disclosure file that opens some fields of a proof",
		Long: `Print a disclosure file that opens the named fields of a proof, and no others. Whoever
holds the public proof passes it to verify --disclose. OWNER_VIEW is a file, or - for
standard input.

The fields are request_hash, response_hash, seller, timestamp, transaction_id,
buyer_fingerprint, upstream_timestamp, receipt_content_hash, agent_identity,
agent_identity_verified, did_resolution_status and identity_consistent; or all.`,
		Example: `  proofkit disclose owner-view.json seller response_hash > opened.json`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) < 2 {
				return errors.New("name an owner's view and at least one field (see 'proofkit disclose --help')")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			p, err := interruptible(cmd.Context(), func() (*proof.Proof, error) {
				return readProof(args[0], cmd.InOrStdin())
			})
			if err != nil {
				return err
			}
			disclosure, err := p.Disclose(strings.Split(strings.Join(args[1:], ","), ",")...)
			if err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s\n", disclosure)
			return err
		},
	}
}

func readProof(name string, r io.Reader) (*proof.Proof, error) {
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		r = file
	}
	data, err := jsonio.ReadAll(r, jsonio.MaxBody)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	p, err := proof.Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return p, nil
}
