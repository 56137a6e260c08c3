package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/proofkit/proofkit/internal/cli"
	"github.com/proofkit/proofkit/quorum/registry"
)

func rowsCommand() *cobra.Command {
	var f registryFlags
	cmd := &cobra.Command{
		Use:   "rows",
		Short: "List the certificates that your account has sent to a registry",
		Long: `List your account's rows, oldest first, with the API key in ` + keyVariable + `.
The same key gets a row's file back from /v1/registry/certificates/ID/file.

Exit status: 0 listed, 1 refused, 2 anything else.`,
		Example: "  certverify rows --registry https://registry.example.com",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			client, err := f.client()
			if err != nil {
				return err
			}
			if client.APIKey == "" {
				return errNoAPIKey
			}
			var rows []registry.Row
			for row, err := range client.Rows(cmd.Context()) {
				if err != nil {
					return refusalExit(err)
				}
				rows = append(rows, row)
			}
			if f.asJSON {
				return cli.WriteJSON(cmd.OutOrStdout(), struct {
					Rows []registry.Row `json:"certificates"`
				}{rows})
			}
			return rowsTable(rows).print(cmd.OutOrStdout())
		},
	}
	f.add(cmd)
	return cmd
}

func rowsTable(rows []registry.Row) *table {
	t := new(table)
	if len(rows) == 0 {
		t.line("Your account has no certificate in this registry.")
		return t
	}
	t.line("ID\tREGISTERED\tVISIBILITY\tFINGERPRINT\tWINDOW\tARMS")
	for _, row := range rows {
		t.line("%s\t%s\t%s\t%s\t%s\t%s", row.ID, row.RegisteredAt.Format(time.RFC3339),
			string(row.Visibility), row.Fingerprint, row.Window, row.Arms)
	}
	return t
}
