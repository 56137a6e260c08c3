// Package statedir runs an issuer in a state directory, as proofkitd does. The
// directory holds the private keys and the SQLite store, unless others are
// named, and a trust file that verifies the store's proofs.
//
// Use [Start] to issue, and [OpenStore] to read proofs or retire a key beside a
// running issuer. With [Options.Shared], any number of processes issue from one
// directory. Both open a directory that an earlier release wrote.
//
// Unlike package issue, this package links the SQLite and PostgreSQL drivers,
// package kms and the in-process witnesses of [Options.Dev].
package statedir

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/proofkit/proofkit/internal/database"
	"github.com/proofkit/proofkit/internal/keyfile"
	"github.com/proofkit/proofkit/internal/sqlstore"
	"github.com/proofkit/proofkit/proof/issue"
	"github.com/proofkit/proofkit/proof/issue/issuetest"
	"github.com/proofkit/proofkit/rekor/rekortest"
	"github.com/proofkit/proofkit/signature"
	"github.com/proofkit/proofkit/tsa/tsatest"
)

// A Location says where an issuer's state is.
type Location struct {
	// Dir is the state directory. [OpenStore] can do without it if DB is set.
	Dir string
	// DB is a PostgreSQL DSN or the path of a SQLite file: proofs.db in Dir if empty.
	DB string
}

// Options configure [Start].
type Options struct {
	Location
	// Dev uses witnesses that run in this process, with keys in the directory.
	// They are not independent, so the proofs are no evidence to anyone else. A
	// directory is for Dev or not from its first start on: see
	// [issue.ErrTestStore] and [issue.ErrRealStore]. With Dev, the default
	// [issue.Options.BatchGap] is none.
	Dev bool
	// Shared starts without the directory's exclusive lock. Any number of such
	// issuers share its keys, store and trust file, beside at most one other.
	// One that names no witnesses takes those of the directory's last start.
	Shared bool
	// Keys names the keys to use in place of the directory's own.
	Keys Keys
	// Issuer has the remaining options. Start sets their DB, KeyDir and TrustFile.
	Issuer issue.Options
}

// An Issuer is an [issue.Issuer] that owns its database and its directory's lock.
type Issuer struct {
	*issue.Issuer
	dir    dir
	db     *sql.DB
	unlock func() error
}

// Unwrap returns the issuer itself. With it, a proofhttp.Transport that is given i stores intents.
func (i *Issuer) Unwrap() *issue.Issuer { return i.Issuer }

// Start creates the directory if need be, makes it private, and starts an issuer
// in it. Once it has been used, a missing key or store is an error, and so is
// another store.
func Start(ctx context.Context, opts Options) (*Issuer, error) {
	opts.Issuer.Logger = cmp.Or(opts.Issuer.Logger, slog.New(slog.DiscardHandler))
	where, err := opts.database()
	if err != nil {
		return nil, err
	}
	i := &Issuer{dir: dir(opts.Dir)}
	// This comes first, so that a wrong name leaves no directory behind.
	opts.Keys, err = i.dir.openKeys(ctx, opts.Keys, &opts.Issuer)
	if err != nil {
		return nil, err
	}
	i.unlock, err = i.dir.claim(ctx, opts.Shared, opts.Issuer.Logger)
	if err != nil {
		return nil, err
	}
	if err := i.start(ctx, opts, where); err != nil {
		return nil, errors.Join(err, i.Close(ctx))
	}
	return i, nil
}

func (i *Issuer) start(ctx context.Context, opts Options, where database.Address) error {
	d := dir(opts.Dir)
	id, err := d.identity()
	switch {
	case err != nil:
		return err
	case id != nil && id.Dev && !opts.Dev:
		return fmt.Errorf("%s: %w", d, issue.ErrTestStore)
	case id != nil && !id.Dev && opts.Dev:
		return fmt.Errorf("%s: %w", d, issue.ErrRealStore)
	}
	// The keys are generated before the store, so a directory with a store must have them.
	keys := &keyfile.Dir{Path: opts.Dir, AskPassword: opts.Issuer.KeyPassword}
	keys.Fresh = id == nil && !keys.Has(storeFile)
	signing, _, err := keys.Keys(opts.Issuer.Key, opts.Issuer.RekorKey)
	if err == nil && opts.Dev {
		keys.Fresh = id == nil // a failed first start without Dev may have left an empty store
		opts.Issuer, err = withDevWitnesses(opts.Issuer, keys)
	}
	if err != nil {
		return err
	}
	var store *issue.Store
	i.db, store, err = d.openStore(ctx, where, id, id == nil)
	if err == nil && store != nil && opts.Shared && !namesWitnesses(&opts.Issuer) {
		err = d.loadWitnesses(ctx, store, &opts.Issuer)
	}
	if err != nil {
		return err
	}
	opts.Issuer.DB = i.db
	if opts.Issuer.Key == nil || opts.Issuer.RekorKey == nil {
		opts.Issuer.KeyDir = opts.Dir
	}
	opts.Issuer.TrustFile = d.path(trustFile)
	i.Issuer, err = issue.New(ctx, opts.Issuer)
	if err != nil {
		return err
	}
	opts.Issuer.Logger.InfoContext(ctx, "store opened", "store", where.String(), "trust", opts.Issuer.TrustFile)
	if !opts.Dev {
		err = d.saveWitnesses(ctx, &opts.Issuer)
	}
	if err == nil && opts.Keys != (Keys{}) {
		err = d.writeJSON(ctx, keysFile, opts.Keys)
	}
	if err != nil || id != nil {
		return err
	}
	first, _ := signature.PublicKeyOf(signing) // the issuer has accepted it
	return d.writeJSON(ctx, identityFile, identity{opts.Dev, first})
}

// withDevWitnesses points opts at an authority and a log in this process. The
// log forgets its entries at each start, but every proof carries its own.
func withDevWitnesses(opts issue.Options, keys *keyfile.Dir) (issue.Options, error) {
	authority, err := keyfile.Load(keys, devAuthorityFile, newDevAuthority,
		func(text []byte) (*tsatest.Authority, error) { return tsatest.Load(text, nil) })
	if err != nil {
		return opts, err
	}
	logKey, err := keys.Key(devLogKeyFile, keyfile.P256)
	if err != nil {
		return opts, err
	}
	log, err := rekortest.New(rekortest.Options{Key: logKey})
	if err != nil {
		return opts, err
	}
	opts.BatchGap = cmp.Or(opts.BatchGap, issue.NoGap)
	return issuetest.WithWitnesses(opts, authority, log), nil
}

func newDevAuthority() ([]byte, error) {
	// Every report on a proof with these witnesses shows the name.
	authority, err := tsatest.New(tsatest.Options{Name: "proofkitd --dev (not independent)"})
	if err != nil {
		return nil, err
	}
	return authority.MarshalPEM()
}

// Close is [issue.Issuer.Close], and then closes the database and unlocks the directory.
func (i *Issuer) Close(ctx context.Context) (err error) {
	if i.Issuer != nil {
		err = i.Issuer.Close(ctx)
	}
	if i.db != nil {
		err = errors.Join(err, i.db.Close())
	}
	return errors.Join(err, i.unlock())
}

// A Store is an [issue.Store] that owns its database. Retiring a key also
// updates the directory's trust file, since no issuer may be running.
type Store struct {
	*issue.Store
	db  *sql.DB
	dir dir // empty unless an issuer has used the directory
}

// OpenStore opens an existing store. It creates nothing, and reads no private
// key. If the directory has been used, that must have been with this store.
func OpenStore(ctx context.Context, at Location) (*Store, error) {
	where, err := at.database()
	if err != nil {
		return nil, err
	}
	d := dir(at.Dir)
	id, err := d.identity()
	if err != nil {
		return nil, err
	}
	s := new(Store)
	if id != nil {
		s.dir = d
	}
	s.db, s.Store, err = d.openStore(ctx, where, id, false)
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Retire is [issue.Store.Retire].
func (s *Store) Retire(ctx context.Context, keyID string) (time.Time, error) {
	return s.retire(ctx, keyID, s.Store.Retire)
}

// ForceRetire is [issue.Store.ForceRetire].
func (s *Store) ForceRetire(ctx context.Context, keyID string) (time.Time, error) {
	return s.retire(ctx, keyID, s.Store.ForceRetire)
}

type retireFunc func(context.Context, string) (time.Time, error)

func (s *Store) retire(ctx context.Context, keyID string, retire retireFunc) (time.Time, error) {
	at, err := retire(ctx, keyID)
	if err != nil || s.dir == "" {
		return at, err
	}
	err = s.WriteTrustFile(ctx, s.dir.path(trustFile))
	if _, saved := os.Stat(s.dir.path(publicKeysFile)); err == nil && saved == nil {
		err = s.dir.savePublicKeys(ctx, s.Store)
	}
	if err != nil {
		return at, fmt.Errorf("the key no longer signs, but updating the trust file failed: %w", err)
	}
	return at, nil
}

// Close closes the database.
func (s *Store) Close() error { return s.db.Close() }

func (at Location) database() (database.Address, error) {
	return database.Parse(at.DB, dir(at.Dir).path(storeFile))
}

// openStore opens a store, which must be the one that id names, if there is an
// id. With create set, the database may be missing or empty, and the store is then nil.
func (d dir) openStore(
	ctx context.Context, where database.Address, id *identity, create bool,
) (*sql.DB, *issue.Store, error) {
	const advice = "name the database that it was used with"
	open := where.Open
	if create {
		open = where.Create
	}
	db, err := open()
	if err != nil && id != nil {
		err = fmt.Errorf("%w, though %s has been used: restore the store, or %s", err, d, advice)
	}
	if err != nil {
		return nil, nil, err
	}
	var history signature.History
	store, err := issue.OpenStore(ctx, db)
	if err == nil && id != nil {
		history, err = store.History(ctx)
	}
	isFirst := func(key signature.Key) bool { return key.Public == id.FirstKey }
	empty := errors.Is(err, sqlstore.ErrNoSchema)
	if id != nil && (err == nil || empty) && !slices.ContainsFunc(history.Keys, isFirst) {
		err = fmt.Errorf("%s was used with another store: %s", d, advice)
	}
	if err != nil && (!empty || !create) {
		return nil, nil, errors.Join(where.Wrap(err), db.Close())
	}
	return db, store, nil
}
