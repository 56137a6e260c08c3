// Package issue makes proofs that last: it seals exchanges, stores them, gathers
// them into batches, and has each batch witnessed by a timestamp authority and
// a Rekor log.
//
// Start an [Issuer] on a SQLite or PostgreSQL database, whose driver you import:
//
//	db, err := sql.Open("sqlite", "proofs.db") // from modernc.org/sqlite
//	issuer, err := issue.New(ctx, issue.Options{DB: db, KeyDir: "keys"})
//	defer issuer.Close(context.WithoutCancel(ctx))
//
// Use [Issuer.Seal] for each exchange, and [Issuer.Wait] or [Store.Public] to get
// a proof with its witnesses. To record HTTP calls, give the issuer to package
// proofhttp. Tools that hold no keys use [OpenStore].
//
// By default the witnesses are public services, and the log keeps each batch's
// root for good. In tests and trials, take the options from package issuetest.
//
// A proof that Seal returned is on disk, and nothing that it needs is kept only
// in memory. Replicas on one database fill one batch together, and each
// finishes what another left. A witness that is down delays only itself.
//
// The store holds the secrets of every proof, so guard it like the keys. It
// holds no private key. Every later release opens a store that this one wrote.
package issue

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/proofkit/proofkit/anchor"
	"github.com/proofkit/proofkit/internal/sqlstore"
	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/trust"
)

var (
	// ErrNotFound says that the store has no proof or key with that id.
	ErrNotFound = errors.New("not found")
	// ErrClosed says that [Issuer.Close] was called.
	ErrClosed = errors.New("the issuer is closed")
	// ErrDuplicateID says that another proof has the id that an [Exchange] asks for.
	ErrDuplicateID = errors.New("another proof has that id")
	// ErrKeyRetired says that a key may sign no more, and that [Options.NextKey] gave no other.
	ErrKeyRetired = errors.New("the key is retired")
	// ErrWaiting says that time ran out before a witness answered. Nothing is
	// lost: any issuer that runs on the store goes on asking.
	ErrWaiting = errors.New("still waiting for a witness")
)

// closeTimeout bounds a Close whose context has no deadline.
const closeTimeout = 30 * time.Second

// An Issuer seals proofs and anchors them in the background until it is closed.
// It is safe for concurrent use.
type Issuer struct {
	// Store serves the proofs and the key history, also after Close.
	*Store

	opts    Options
	log     *slog.Logger
	client  *anchor.Client
	replica string        // names this run in the jobs that it holds
	turn    time.Duration // how long one batch may keep a witness to itself
	signing keySlot
	logging keySlot

	queue    chan *sealed
	callers  atomic.Int64 // how many are inside Seal
	progress broadcast    // a batch closed, or a witness was stored

	admission sync.RWMutex // orders each Seal before or after the start of Close
	seals     sync.WaitGroup
	closing   context.Context // ends when Close starts
	refuse    context.CancelFunc
	running   context.Context // ends when Close ends
	stop      context.CancelFunc
	stopped   chan struct{} // closed once the background work has ended
}

// New sets up the store, adds the keys to its history, and resumes every
// unfinished batch. The context bounds only that; the issuer runs until
// [Issuer.Close].
func New(ctx context.Context, opts Options) (*Issuer, error) {
	return start(ctx, opts, max(5*time.Minute, 5*opts.longestPause()))
}

func start(ctx context.Context, opts Options, turn time.Duration) (*Issuer, error) {
	opts, err := opts.complete()
	if err != nil {
		return nil, err
	}
	if err := opts.loadKeys(); err != nil {
		return nil, err
	}
	i := &Issuer{
		opts: opts, log: opts.Logger, client: opts.client(), replica: rand.Text(),
		turn:  turn,
		queue: make(chan *sealed, maxGroup), stopped: make(chan struct{}),
	}
	if err := errors.Join(i.signing.load(signingKey, opts.Key), i.logging.load(rekorKey, opts.RekorKey)); err != nil {
		return nil, err
	}
	db, err := sqlstore.Open(ctx, opts.DB, schema)
	if err != nil {
		return nil, err
	}
	i.Store = newStore(db)
	if err := i.enroll(ctx); err != nil {
		return nil, err
	}

	i.closing, i.refuse = context.WithCancel(context.Background())
	i.running, i.stop = context.WithCancel(context.WithoutCancel(ctx))
	var workers sync.WaitGroup
	workers.Go(func() { i.commitGroups(i.running) })
	workers.Go(func() { i.repeat(i.running, "closing a batch", i.closeIfDue) })
	workers.Go(func() { i.repeat(i.running, "moving to a new key", i.followRetirements) })
	workers.Go(func() { i.repeat(i.running, "obtaining a timestamp", i.rounds(timestampWitness)) })
	workers.Go(func() { i.repeat(i.running, "obtaining a log entry", i.rounds(logWitness)) })
	go func() {
		workers.Wait()
		close(i.stopped)
	}()
	return i, nil
}

// Trust returns the trust that verifies this store's proofs: its key history as
// the only issuer, and the witnesses of [Options.Trust], where a built-in
// section stays nil. Ask again after a key was added or retired.
func (i *Issuer) Trust(ctx context.Context) (trust.Trust, error) {
	history, err := i.History(ctx)
	if err != nil {
		return trust.Trust{}, err
	}
	t := i.opts.Trust
	t.Issuers = []trust.Issuer{{Name: i.opts.Name, History: history}}
	return t, nil
}

// Flush closes the open batch now, whatever its size, its age and the gap. It
// does not wait for the witnesses. Each batch is a call to services that others
// share, so flush when a job ends, not after each proof.
func (i *Issuer) Flush(ctx context.Context) error {
	if i.closing.Err() != nil {
		return ErrClosed
	}
	_, err := i.flush(ctx)
	return err
}

// Wait returns the owner's view of a proof once it has both its witnesses. It
// does not hurry the batch: for that, call [Issuer.Flush] first.
//
// If the context ends or the issuer closes first, the error matches [ErrWaiting]
// and comes with the proof as last seen, which verifies if it has one witness.
func (i *Issuer) Wait(ctx context.Context, id string) (*proof.Proof, error) {
	var latest *proof.Proof
	err := i.await(ctx, func() (bool, error) {
		p, _, err := i.Owner(ctx, id)
		if err != nil {
			return false, err
		}
		latest = p
		w := p.Witnesses()
		return w.Log != nil && w.Timestamp != nil && len(w.Timestamp.Token) > 0, nil
	})
	return latest, err
}

// Close lets the seals under way finish, closes the open batch, and waits for
// every missing witness until the context ends, or for 30 seconds if that has
// no deadline. If one is still missing then, the error matches [ErrWaiting].
// Either way the issuer has stopped. The database is the caller's to close.
func (i *Issuer) Close(ctx context.Context) error {
	i.admission.Lock()
	again := i.closing.Err() != nil
	i.refuse()
	i.admission.Unlock()
	if again {
		i.awaitStop(ctx.Done())
		return nil
	}
	if _, ok := ctx.Deadline(); !ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, closeTimeout)
		defer cancel()
	}
	err := i.finish(ctx)
	i.stop()
	// Only a signer or a database that ignores its context can take this long.
	grace, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	i.awaitStop(grace.Done())
	return err
}

func (i *Issuer) awaitStop(giveUp <-chan struct{}) {
	select {
	case <-i.stopped:
	case <-giveUp:
	}
}

func (i *Issuer) finish(ctx context.Context) error {
	drained := make(chan struct{})
	go func() {
		i.seals.Wait()
		close(drained)
	}()
	select {
	case <-drained:
	case <-ctx.Done():
	}
	end, err := i.flush(ctx)
	if err != nil && ctx.Err() == nil {
		return err
	}
	// What other replicas seal from now on is theirs to wait for.
	return i.await(ctx, func() (done bool, err error) {
		err = i.db.Read(ctx, func(tx *sqlstore.Tx) error {
			return tx.Row(`SELECT NOT EXISTS (SELECT 1 FROM issuer_jobs WHERE batch < $1)`, end).Scan(&done)
		})
		return done, err
	})
}

// await asks done again whenever this issuer or another may have got further.
func (i *Issuer) await(ctx context.Context, done func() (bool, error)) error {
	for {
		progress, closed := i.progress.next(), i.running.Err() != nil
		ok, err := done()
		switch {
		case ok && err == nil:
			return nil
		case ctx.Err() != nil:
			return fmt.Errorf("%w: %w", ErrWaiting, ctx.Err())
		case err != nil:
			return err
		case closed:
			return fmt.Errorf("%w: %w", ErrWaiting, ErrClosed)
		}
		select {
		case <-progress:
		case <-time.After(i.opts.poll()):
		case <-i.running.Done():
		case <-ctx.Done():
		}
	}
}
