package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/proofkit/proofkit/proof/issue/statedir"
)

func addLocationFlags(cmd *cobra.Command, at *statedir.Location) {
	cmd.Flags().StringVar(&at.Dir, "state", "", "the `directory` of the private keys, the SQLite store and trust.json")
	cmd.Flags().StringVar(&at.DB, "db", "", "another store: a PostgreSQL `DSN`, or the path of a SQLite file")
}

var errNoLocation = errors.New("name the store with --state or --db")

func openStore(ctx context.Context, at statedir.Location) (*statedir.Store, error) {
	if at == (statedir.Location{}) {
		return nil, errNoLocation
	}
	return statedir.OpenStore(ctx, at)
}
