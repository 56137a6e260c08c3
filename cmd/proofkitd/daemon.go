package main

import (
	"context"
	"crypto"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/proofkit/proofkit/internal/keytext"
	"github.com/proofkit/proofkit/internal/sqlstore"
	"github.com/proofkit/proofkit/proof/issue"
	"github.com/proofkit/proofkit/signature"
)

// lastWitnesses is how long a stop waits for witnesses. The next start asks again.
const lastWitnesses = 8 * time.Second

// A daemon is an issuer that lives in a state directory.
type daemon struct {
	*issue.Issuer
	flags storeFlags
	dev   bool
	log   *slog.Logger
	trust *trustKeeper
}

// run starts the issuer, calls serve, and stops the issuer once that has returned.
func (d *daemon) run(ctx context.Context, opts issue.Options, serve func() error) error {
	dir := d.flags.dir()
	release, err := dir.claim(ctx, d.log)
	if err != nil {
		return fmt.Errorf("--state: %w", err)
	}
	defer release()
	id, err := dir.identity()
	switch {
	case err != nil:
		return err
	case id != nil && id.Dev && !d.dev:
		return fmt.Errorf("%s is for --dev only: add that flag, or use another state directory", dir)
	case id != nil && !id.Dev && d.dev:
		return fmt.Errorf("%s is not for --dev: drop that flag, or use another state directory", dir)
	}
	if err := d.loadKeys(id == nil && !dir.has(storeFile), &opts); err != nil {
		return err
	}
	if opts.DB, err = d.openDatabase(ctx, id != nil); err != nil {
		return err
	}
	defer opts.DB.Close()
	if err := d.start(ctx, opts); err != nil {
		return err
	}

	if id == nil {
		first, _ := signature.PublicKeyOf(opts.Key) // the issuer has taken the key
		err = dir.setIdentity(identity{d.dev, first})
	}
	if err == nil {
		err = d.work(ctx, serve)
	}
	return errors.Join(err, d.stop())
}

// loadKeys makes a missing key only if nothing has been issued from the directory.
func (d *daemon) loadKeys(fresh bool, opts *issue.Options) (err error) {
	dir := d.flags.dir()
	if opts.Key, opts.RekorKey, err = dir.keys(fresh).Keys(); err != nil {
		return err
	}
	opts.NextKey = func(ctx context.Context, retired crypto.Signer) (crypto.Signer, error) {
		key, err := dir.keys(false).Next(retired)
		if err != nil {
			return nil, err
		}
		return key, d.trust.announce(ctx, key.Public())
	}
	if !d.dev {
		return nil
	}
	// A first start without --dev that failed may have left an empty store.
	return useDevWitnesses(dir.keys(!dir.has(identityFile)), opts)
}

func (d *daemon) openDatabase(ctx context.Context, used bool) (*sql.DB, error) {
	if used {
		store, err := d.flags.openExisting(ctx)
		if !errors.Is(err, sqlstore.ErrNoSchema) { // an older schema is the issuer's to bring up to date
			return store.db, err
		}
	}
	where, err := d.flags.database()
	if err != nil {
		return nil, err
	}
	return where.create()
}

// start lists the witnesses in the store, and only then lets the issuer ask them.
func (d *daemon) start(ctx context.Context, opts issue.Options) error {
	where, _ := d.flags.database() // it is open
	history := func(ctx context.Context) (signature.History, error) {
		store, err := issue.OpenStore(ctx, opts.DB)
		if err != nil {
			return signature.History{}, err
		}
		return store.History(ctx)
	}
	before, err := history(ctx)
	if err != nil && !errors.Is(err, sqlstore.ErrNoSchema) {
		return where.fault(err)
	}
	db, err := sqlstore.Open(ctx, opts.DB, witnessSchema)
	if err != nil {
		return where.fault(err)
	}
	d.trust = &trustKeeper{dir: d.flags.dir(), history: history, list: witnessList{db}}
	undo, err := d.trust.list.add(ctx, opts.Trust, d.dev, len(before.Keys) > 0)
	if err != nil {
		return where.fault(err)
	}
	if d.Issuer, err = issue.New(ctx, opts); err != nil {
		if ctx.Err() == nil { // otherwise the keys may be in the history
			err = errors.Join(err, undo())
		}
		return err
	}
	d.trust.mu.Lock()
	d.trust.history = d.History
	d.trust.mu.Unlock()
	d.log.Info("store opened", "store", where.String(), "trust", d.flags.dir().path(trustFile))
	return nil
}

// work keeps the trust file right for as long as serve runs.
func (d *daemon) work(ctx context.Context, serve func() error) error {
	if err := d.trust.refresh(ctx); err != nil {
		return err
	}
	if err := d.logKeys(ctx); err != nil {
		return err
	}
	if d.dev {
		d.log.Warn("--dev: the witnesses run in this process and are not independent, so its proofs are no evidence to anyone else")
	}
	following, stop := context.WithCancel(context.WithoutCancel(ctx))
	var follower sync.WaitGroup
	follower.Go(func() { d.trust.follow(following, d.log) })
	defer follower.Wait()
	defer stop()
	return serve()
}

// logKeys tells which keys of the history are this replica's, for whoever has to retire one.
func (d *daemon) logKeys(ctx context.Context) error {
	signing, logging, keysErr := d.flags.dir().keys(false).Keys()
	history, err := d.History(ctx)
	if err := errors.Join(keysErr, err); err != nil {
		return err
	}
	var kid, rekorKID string
	public, _ := signature.PublicKeyOf(signing) // it is an Ed25519 key
	for _, key := range history.Keys {
		if key.Public == public {
			kid = key.ID
		}
	}
	for _, key := range history.RekorKeys {
		if keytext.Equal(key.Public, logging.Public()) {
			rekorKID = key.ID
		}
	}
	d.log.Info("signing", "kid", kid, "rekor_kid", rekorKID)
	return nil
}

// stop closes the open batch and tries its witnesses. One that is down is no
// failure, since nothing is lost.
func (d *daemon) stop() error {
	ctx, cancel := context.WithTimeout(context.Background(), lastWitnesses)
	defer cancel()
	err := d.Close(ctx)
	if errors.Is(err, issue.ErrWaiting) {
		d.log.Warn("some batches still lack a witness, which the next start or another replica will obtain")
	} else if err != nil {
		return err
	}
	// The last witness may have completed a retirement.
	ctx, cancel = context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if err := d.trust.refresh(ctx); err != nil {
		d.log.Error("the trust file could not be brought up to date", "error", err)
	}
	d.log.Info("stopped")
	return nil
}
