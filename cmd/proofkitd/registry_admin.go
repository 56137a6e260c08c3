package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/cli"
	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/quorum/registry"
)

// runWithAdmin gives cmd the flags that name a registry's database, and makes it open that and call run.
func runWithAdmin(cmd *cobra.Command, run func(*registry.Admin) error) *cobra.Command {
	var at registryLocation
	at.addFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if at == (registryLocation{}) {
			return errors.New("name the database with --db, or with --keys if it is beside the keys file")
		}
		where, err := at.database()
		if err != nil {
			return err
		}
		db, err := where.Open()
		if err != nil {
			return err
		}
		defer db.Close()
		admin, err := registry.OpenAdmin(cmd.Context(), db)
		if err != nil {
			return where.Wrap(err)
		}
		return run(admin)
	}
	return cmd
}

func registryRowsCommand() *cobra.Command {
	var account string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "rows --db DB",
		Short: "List the rows of all accounts",
		Long:  `List the registered certificates, oldest first, private ones included. It changes nothing.`,
		Example: `  proofkitd registry rows --db registry.db
  proofkitd registry rows --db registry.db --account example-lab --json`,
		Args: onlyFlags,
	}
	cmd.Flags().Func("account", "only the rows of the account with this `name`", setText(&account))
	cmd.Flags().BoolVar(&asJSON, "json", false, "print each row as one line of JSON")
	return runWithAdmin(cmd, func(admin *registry.Admin) error {
		out := bufio.NewWriter(cmd.OutOrStdout())
		return cmp.Or(listRows(admin.Rows(cmd.Context(), account), asJSON, out), out.Flush())
	})
}

func listRows(rows iter.Seq2[registry.Row, error], asJSON bool, out io.Writer) error {
	const format = "%-64s  %-20s  %-10s  %-16s  %-16s  %-20s  %-23s  %s\n"
	if !asJSON {
		fmt.Fprintf(out, format, "ID", "REGISTERED", "VISIBILITY", "FINGERPRINT", "KEY ID", "ACCOUNT", "WINDOW", "ARMS")
	}
	for row, err := range rows {
		switch {
		case err != nil:
		case asJSON:
			err = cli.WriteJSON(out, row)
		default:
			_, err = fmt.Fprintf(out, format,
				row.ID, row.RegisteredAt.Format(time.RFC3339), row.Visibility, row.Fingerprint, safetext.Escape(row.KeyID),
				strconv.Quote(row.Account), strconv.Quote(row.Window), safetext.Quote(row.Arms))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func registryRemoveCommand() *cobra.Command {
	var ids []digest.Hash
	cmd := &cobra.Command{
		Use:   "remove --db DB ID...",
		Short: "Remove rows with their files, and correct the counts",
		Long: `Remove rows and their files. Running servers show the new counts at once. If any id is unknown,
nothing is removed. The database keeps a log, which 'proofkitd registry removals' prints.

Any account can send a removed certificate again. To stop a sender, also use revoke-key.`,
		Example: `  proofkitd registry remove --db registry.db "$ID"`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("give the id of a row, as 'proofkitd registry rows' lists it")
			}
			ids = make([]digest.Hash, len(args))
			for i, arg := range args {
				if ids[i].UnmarshalText([]byte(arg)) != nil { // not quoted, since it may be the rest of a DSN
					return fmt.Errorf("argument %d is not the id of a row, which has 64 lowercase hex digits", i+1)
				}
			}
			return nil
		},
	}
	return runWithAdmin(cmd, func(admin *registry.Admin) error {
		removed, err := admin.Remove(cmd.Context(), ids...)
		for _, row := range removed {
			if row.Account == "" {
				fmt.Fprintf(cmd.OutOrStdout(), "removed the file of %s, whose row was already deleted\n", row.ID)
				continue
			}
			fmt.Fprintf(cmd.OutOrStdout(), "removed %s, a %s row of the account %s in the window %s\n",
				row.ID, row.Visibility, strconv.Quote(row.Account), strconv.Quote(row.Window))
		}
		return err
	})
}

func registryRemovalsCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "removals --db DB",
		Short:   "List the rows that were removed",
		Long:    `List what remove has deleted, oldest first: when, and which account and key had sent it.`,
		Example: `  proofkitd registry removals --db registry.db`,
		Args:    onlyFlags,
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print each removal as one line of JSON")
	return runWithAdmin(cmd, func(admin *registry.Admin) error {
		removals, err := admin.Removals(cmd.Context())
		if err != nil {
			return err
		}
		const format = "%-64s  %-20s  %-16s  %s\n"
		out := bufio.NewWriter(cmd.OutOrStdout())
		if !asJSON {
			fmt.Fprintf(out, format, "ID", "REMOVED", "KEY ID", "ACCOUNT")
		}
		for _, r := range removals {
			if !asJSON {
				fmt.Fprintf(out, format,
					r.ID, r.RemovedAt.Format(time.RFC3339), safetext.Escape(r.KeyID), strconv.Quote(r.Account))
			} else if err := cli.WriteJSON(out, r); err != nil {
				return err
			}
		}
		return out.Flush()
	})
}

func registryRecountCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "recount --db DB",
		Short: "Rebuild the counts from the rows",
		Long: `Rebuild every cell and every account's storage from the rows, after they were changed by SQL.
Running servers show the new counts at once. Submissions wait while it runs.`,
		Example: `  proofkitd registry recount --db registry.db`,
		Args:    onlyFlags,
	}
	return runWithAdmin(cmd, func(admin *registry.Admin) error {
		stats, err := admin.Recount(cmd.Context())
		if err == nil {
			fmt.Fprintf(cmd.OutOrStdout(), "recounted (rows: %d, listed: %d, cells: %d)\n",
				stats.Rows, stats.Listed, stats.Cells)
		}
		return err
	})
}

func registryBackupCommand() *cobra.Command {
	var output cli.Path
	cmd := &cobra.Command{
		Use:   "backup --db DB -o FILE",
		Short: "Copy a SQLite database while its server runs",
		Long: `Copy one snapshot of a SQLite database to a new file. To restore it, start a server with that
file as its --db. The keys file is not part of it: copy that too. For PostgreSQL, use pg_dump.`,
		Example: `  proofkitd registry backup --db registry.db -o registry-backup.db`,
		Args:    onlyFlags,
	}
	cmd.Flags().VarP(&output, "output", "o", "the new `file` to write, with mode 0600")
	return runWithAdmin(cmd, func(admin *registry.Admin) error {
		if output == "" {
			return errors.New("-o is required: the file to write")
		}
		err := admin.Backup(cmd.Context(), output.String())
		if err == nil {
			fmt.Fprintf(cmd.OutOrStdout(), "wrote %s\n", output)
		}
		return err
	})
}
