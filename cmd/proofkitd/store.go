package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/proofkit/proofkit/internal/sqlstore"
	"github.com/proofkit/proofkit/proof/issue"
	"github.com/proofkit/proofkit/signature"
)

// storeFlags is the flags that say where an issuer keeps things.
type storeFlags struct{ state, db string }

func (f *storeFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.state, "state", "", "the `directory` of the private keys, the SQLite store and "+trustFile)
	cmd.Flags().StringVar(&f.db, "db", "", "another store: a PostgreSQL `DSN`, or the path of a SQLite file")
}

func (f *storeFlags) dir() stateDir { return stateDir(f.state) }

func (f *storeFlags) database() (database, error) {
	return parseDatabase(f.db, f.dir().path(storeFile))
}

// An existingStore is a store in which an issuer has run.
type existingStore struct {
	*issue.Store
	db       *sql.DB
	identity *identity // of the state directory; nil if there is none, or no server has used it
}

// openExisting opens the store, and creates nothing. If the state directory
// has been used, that must have been with this store.
func (f *storeFlags) openExisting(ctx context.Context) (s existingStore, err error) {
	if f.state == "" && f.db == "" {
		return s, errors.New("name the store with --state or --db")
	}
	where, err := f.database()
	if err != nil {
		return s, err
	}
	if f.state != "" {
		if s.identity, err = f.dir().identity(); err != nil {
			return s, err
		}
	}
	const advice = "give the --db that its server had"
	if s.db, err = where.open(); err != nil {
		if s.identity != nil {
			err = fmt.Errorf("%w, though %s has been used: restore the store, or %s", err, f.state, advice)
		}
		return s, err
	}
	var history signature.History
	if s.Store, err = issue.OpenStore(ctx, s.db); err == nil {
		history, err = s.History(ctx)
	}
	isFirst := func(key signature.Key) bool { return key.Public == s.identity.FirstKey }
	unused := errors.Is(err, sqlstore.ErrNoSchema) && !hasWitnessList(ctx, s.db) // rather than of an older version
	if s.identity != nil && (unused || err == nil && !slices.ContainsFunc(history.Keys, isFirst)) {
		err = fmt.Errorf("%s was used with another store: %s", f.state, advice)
	}
	if err != nil {
		s.db.Close()
		return s, where.fault(err)
	}
	return s, nil
}
