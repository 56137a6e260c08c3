package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/proofkit/proofkit/internal/cli"
	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/proof/issue/statedir"
)

func backupCommand() *cobra.Command {
	var at statedir.Location
	var opts statedir.BackupOptions
	var output cli.Path
	cmd := &cobra.Command{
		Use:   "backup --state DIR -o NEWDIR",
		Short: "Copy a live state directory",
		Long: `Make a new, private state directory with the keys, the settings, a snapshot of the SQLite store,
and the bodies that are kept inside --state. It works beside a running server. For PostgreSQL,
use pg_dump.

To restore it, put the latest trust.json that you have in it, and start a server there without
--db. That file brings back the keys that were added or retired since. Runs that were open stay
without an end, or end as interrupted under a new id. Repeat each erasure that was made since.`,
		Example: `  proofkitd backup --state state -o backups/2026-10-03`,
		Args:    onlyFlags,
	}
	addLocationFlags(cmd, &at)
	cmd.Flags().VarP(&output, "output", "o", "the `directory` to make, which must be new or empty")
	cmd.Flags().StringArrayVar(&opts.BodyDirs, "bodies", nil,
		"also copy the bodies that are kept in this `directory` (repeatable)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if output == "" {
			return errors.New("-o is required: the directory to make")
		}
		store, err := openStore(cmd.Context(), at)
		if err != nil {
			return err
		}
		defer store.Close()
		backup, err := store.Backup(cmd.Context(), string(output), opts)
		if err != nil {
			return err
		}
		out := cmd.OutOrStdout()
		fmt.Fprintf(out, "wrote %s (body files: %d): it holds secrets, so guard it like the original\n",
			safetext.Escape(string(output)), backup.Bodies)
		for _, dir := range backup.OtherBodyDirs {
			fmt.Fprintf(out, "not in it: the bodies in %s; copy those yourself, or give --bodies\n", safetext.Escape(dir))
		}
		for _, name := range backup.OtherKeys {
			fmt.Fprintf(out, "not in it: the key %s, which a restore needs\n", safetext.Escape(name))
		}
		return nil
	}
	return cmd
}

func restoredCommand() *cobra.Command {
	var at statedir.Location
	cmd := &cobra.Command{
		Use:   "restored --state DIR",
		Short: "Say that a store was restored from a copy of its files or disk",
		Long: `Mark a store as an old copy, before any server starts on it. The server then uses no step or
checkpoint number again, which would make it seem to have forked a run.

This is not needed after 'proofkitd backup', pg_dump or PostgreSQL's point-in-time recovery,
whose copies a server recognizes.`,
		Args: onlyFlags,
	}
	addLocationFlags(cmd, &at)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		store, err := openStore(cmd.Context(), at)
		if err != nil {
			return err
		}
		defer store.Close()
		if err := store.MarkRestored(cmd.Context()); err != nil {
			return err
		}
		fmt.Fprintln(cmd.OutOrStdout(), "the store is marked as restored: the runs that are open in it will get no end")
		return nil
	}
	return cmd
}
