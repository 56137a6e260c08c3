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
// proofhttp, which calls [Issuer.Begin] before each, so that none goes
// unrecorded. Tools that hold no keys use [OpenStore]. Package statedir runs an
// issuer in a state directory, as proofkitd does.
//
// Every proof is a step of a run, whose checkpoints show that its list of steps
// is complete. Use [Issuer.BeginRun] for a run that you end yourself, or
// [WithRunName] to name one that ends by itself.
//
// By default the witnesses are public services, and the log keeps each batch's
// root forever. In tests and trials, take the options from package issuetest.
//
// A proof that Seal returned is on disk, and nothing that it needs is kept only
// in memory. Replicas on one database fill one batch together, and each
// finishes what another left. A witness that is down delays only itself.
//
// The store holds the secrets of every proof, so guard it like the keys. It
// holds no private key. Every later release opens a store that this one wrote.
package issue

// One call passes through these files, in order:
//
//	intent.go      Begin stores its intent, and Intent.Seal signs its proof
//	commit.go      both wait for a commit that they share with other calls
//	group.go       that transaction, which replaces the intent with the proof
//	runset.go      it joins a run, by the rules of runstate.go
//	batch.go       its batch closes
//	checkpoint.go  and takes in a checkpoint of that run
//	witness.go     the batch gets its witnesses
//
// If its process dies on the way (process.go), another seals it (recovery.go).

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/proofkit/proofkit/anchor"
	"github.com/proofkit/proofkit/internal/sqlstore"
	"github.com/proofkit/proofkit/proof"
)

var (
	// ErrNotFound says that the store has no proof, key or run with that id or name.
	ErrNotFound = errors.New("not found")
	// ErrInFlight says that a call has begun and has no proof yet. It will get one.
	ErrInFlight = errors.New("the call is still in flight")
	// ErrInvalidCall says that a [Call] or an [Exchange] cannot be recorded as it is.
	ErrInvalidCall = errors.New("the call cannot be recorded")
	// ErrRunEnded says that a held run takes no more calls.
	ErrRunEnded = errors.New("the run has ended")
	// ErrClosed says that [Issuer.Close] was called.
	ErrClosed = errors.New("the issuer is closed")
	// ErrDuplicateID says that another proof has the id that an [Exchange] asks for.
	ErrDuplicateID = errors.New("another proof has that id")
	// ErrKeyRetired says that a key may no longer sign, and that [Options.NextKey] gave no other.
	ErrKeyRetired = errors.New("the key is retired")
	// ErrWaiting says that time ran out before a witness answered. Nothing is
	// lost: any issuer that runs on the store keeps retrying.
	ErrWaiting = errors.New("still waiting for a witness")
	// ErrTestStore says that an issuer with real witnesses was started on a store that has used test witnesses.
	ErrTestStore = errors.New("the store has used test witnesses, and cannot be used with real ones")
	// ErrRealStore says that an issuer with [Options.TestWitnesses] was started on a store of real proofs.
	ErrRealStore = errors.New("the store is for real witnesses: test witnesses would make its proofs unverifiable")
)

const (
	// closeTimeout bounds a Close whose context has no deadline.
	closeTimeout = 30 * time.Second
	// closeGrace is how long Close may go on after its deadline.
	closeGrace = time.Second
)

// An Issuer seals proofs and anchors them in the background until it is closed.
// It is safe for concurrent use.
type Issuer struct {
	// Store serves the proofs and the key history, also after Close.
	*Store

	opts    Options
	log     *slog.Logger
	client  *anchor.Client
	process *process
	signing keySlot
	logging keySlot

	queue    chan *entry
	health   health
	inFlight callsInFlight
	bodyDirs sync.Map  // the number of each absolute path
	progress broadcast // a batch closed, its checkpoints were signed, or a witness was stored

	admission sync.RWMutex    // orders each call before or after the start of Close
	admitted  sync.WaitGroup  // the calls that have no proof yet
	closing   context.Context // ends when Close starts
	refuse    context.CancelFunc
	running   context.Context // ends when Close ends
	stop      context.CancelFunc
	stopped   chan struct{} // closed once the background work has ended
}

// New sets up the store or migrates it to this release, adds the keys and the
// witnesses to its history, seals the calls that dead processes left, and resumes
// every unfinished batch. The context bounds only that; the issuer runs until
// [Issuer.Close].
func New(ctx context.Context, opts Options) (*Issuer, error) {
	opts, err := opts.complete()
	if err != nil {
		return nil, err
	}
	// An issuer that is refused must not migrate the store.
	tables := schema()
	tables.Finish = func(tx *sqlstore.Tx) error { return opts.checkWitnesses(queries{tx}) }
	db, err := sqlstore.Open(ctx, opts.DB, tables)
	if err != nil {
		return nil, err
	}
	i := &Issuer{
		Store: &Store{db, newTreeCache(cachedLeaves), opts.Name},
		opts:  opts, log: opts.Logger,
		queue: make(chan *entry, maxGroup), stopped: make(chan struct{}),
	}
	i.client = opts.client(i.Store)
	i.process, err = newProcess(db.File(), opts.Transient)
	if err != nil {
		return nil, err
	}
	if err := i.resumeIfRestored(ctx); err != nil {
		return nil, err
	}
	if err := i.loadKeys(ctx); err != nil {
		return nil, err
	}
	err = i.write(ctx, i.register)
	if err == nil {
		err = cmp.Or(i.followRetirements(ctx), i.updateTrustFile(ctx))
	}
	if err == nil {
		err = i.signStrandedProofs(ctx)
	}
	if err != nil {
		i.process.release()
		return nil, err
	}
	i.log.InfoContext(ctx, "signing", "kid", i.signing.current.Load().id, "rekor_kid", i.logging.current.Load().id)

	i.closing, i.refuse = context.WithCancel(context.Background())
	i.running, i.stop = context.WithCancel(context.WithoutCancel(ctx))
	go i.runBackground(i.running)
	if err := i.recoverDead(ctx); err != nil { // it is retried in the background
		i.log.ErrorContext(ctx, "recovering from a dead process failed", "error", err)
	}
	return i, nil
}

// register adds the witnesses, the keys and this process to the store before they are used.
func (i *Issuer) register(q queries) error {
	witnesses, err := i.opts.witnessFile()
	if err := cmp.Or(err, i.opts.checkWitnesses(q)); err != nil {
		return err
	}
	if err := q.addTrust(witnesses, i.opts.TestWitnesses); err != nil {
		return err
	}
	if err := i.addKeys(q, i.signing.current.Load(), i.logging.current.Load()); err != nil {
		return err
	}
	if err := i.process.join(q); err != nil {
		return err
	}
	// With leases, a process that has just crashed still looks alive. One that is
	// alive takes its jobs back when the lease on them ends.
	return q.takeOverJobs(i.newLease(), i.process.lockPrefix == "")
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
// does not close the batch early: for that, call [Issuer.Flush] first.
//
// If the context ends or the issuer closes first, the error matches [ErrWaiting]
// and comes with the proof as last seen, which verifies if it has one witness.
func (i *Issuer) Wait(ctx context.Context, id string) (*proof.Proof, error) {
	var latest *proof.Proof
	err := i.await(ctx, func() (bool, error) {
		p, row, err := i.load(ctx, id)
		if errors.Is(err, ErrInFlight) {
			return false, nil
		}
		if err != nil {
			return false, err
		}
		latest = p
		return row.batch != nil && row.batch.answers == len(witnessKinds()), nil
	})
	return latest, err
}

// Close takes no more calls, cuts off those in flight, and waits for their
// proofs. If this is the store's last issuer, it ends the open runs as stopped;
// otherwise only those that it holds, as interrupted.
//
// It then closes the open batch, and waits for every missing witness until the
// context ends, or for 30 seconds if that has no deadline. If one is still
// missing then, the error matches [ErrWaiting]. Either way the issuer has
// stopped. The database is the caller's to close.
func (i *Issuer) Close(ctx context.Context) error {
	i.admission.Lock()
	again := i.closing.Err() != nil
	i.refuse()
	i.admission.Unlock()
	i.inFlight.close()
	if _, ok := ctx.Deadline(); !ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, closeTimeout-closeGrace)
		defer cancel()
	}
	if again {
		sleep(ctx, closeTimeout, i.stopped)
		return nil
	}
	err := i.finish(ctx)
	i.stop()
	// Only a signer or a database that ignores its context can take this long.
	grace, cancel := context.WithTimeout(context.Background(), closeGrace)
	defer cancel()
	sleep(grace, closeGrace, i.stopped)
	// The last witness may have completed a retirement.
	if err := i.updateTrustFile(grace); err != nil {
		i.log.ErrorContext(ctx, "updating the trust file failed", "error", err)
	}
	return err
}

func (i *Issuer) finish(ctx context.Context) error {
	drained := make(chan struct{})
	go func() {
		i.admitted.Wait()
		close(drained)
	}()
	// A call that is never sealed must leave time for the rest, which records it as interrupted.
	deadline, _ := ctx.Deadline()
	sleep(ctx, time.Until(deadline)/2, drained)
	leaveErr := i.leave(ctx)
	end, err := i.flush(ctx)
	if ctx.Err() != nil {
		return fmt.Errorf("%w: %w", ErrWaiting, cmp.Or(leaveErr, err, ctx.Err()))
	}
	if err != nil {
		return cmp.Or(leaveErr, err)
	}
	// What other replicas seal from now on is theirs to wait for.
	return errors.Join(leaveErr, i.await(ctx, func() (bool, error) {
		return read(ctx, i.Store, func(q queries) (bool, error) { return q.witnessedUpTo(end) })
	}))
}

// await calls done again whenever this issuer or another may have made progress.
func (i *Issuer) await(ctx context.Context, done func() (bool, error)) error {
	for {
		progress := i.progress.next()
		closed := i.running.Err() != nil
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
		sleep(ctx, i.opts.pollInterval(), progress)
	}
}
