package issue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/proofkit/proofkit/internal/retry"
	"github.com/proofkit/proofkit/internal/sqlstore"
	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/proof/event"
)

const (
	// maxGroup bounds the entries in one commit.
	maxGroup = 256
	// A commit waits at most linger for callers that are likely to come, and
	// for no more than fullGroup of them, past which little is saved.
	linger    = 2 * time.Millisecond
	fullGroup = 32
	// commitGrace is how long a caller whose context has ended still waits for
	// its commit, so that it usually learns the outcome.
	commitGrace = 250 * time.Millisecond
	// A transaction that fails for a passing reason is retried for retryWindow,
	// which outlasts a quick restart of the database. Backoff starts at firstRetry.
	retryWindow = 2 * time.Second
	firstRetry  = 10 * time.Millisecond
)

// An entryKind is what an entry does to the store.
type entryKind int

const (
	beginIntent entryKind = iota // adds an intent
	sealIntent                   // replaces an intent with its proof
	sealDirect                   // adds a proof that has no intent
	healthProbe                  // shows that the store can be written
)

// An entry is one caller's part of a group commit.
type entry struct {
	ctx  context.Context
	kind entryKind
	// Packed is the row to store: the facts alone for an intent, and else the signed proof.
	proof.Packed
	facts proof.Facts
	proof *proof.Proof
	key   *key // the signing key, which the commit checks for retirement

	target      runTarget // the run to join; a sealed intent has joined one already
	bodyDir     int64
	bodiesLost  bool
	interrupted bool // the intent is that of a dead process
	chosenID    bool // the caller chose the id, so it may be taken

	// The committer sets these before it closes done.
	run, step int64
	unsure    bool // a commit failed in a way that may have stored the entry
	err       error
	done      chan struct{}
}

func (e *entry) isProof() bool { return e.kind == sealIntent || e.kind == sealDirect }

// signAndCommit returns once e is on disk. It signs a proof first, and again if the key was retired meanwhile.
func (i *Issuer) signAndCommit(e *entry) (err error) {
	for {
		k := i.signing.current.Load()
		if e.isProof() && e.key != k {
			p, packed, err := proof.SealPacked(e.ID, e.facts, i.watched(k), k.id)
			if errors.Is(err, errKeyRotated) {
				continue
			}
			if errors.Is(err, errSigner) {
				return err
			}
			if err != nil {
				return fmt.Errorf("%w: %w", ErrInvalidCall, err)
			}
			e.proof = p
			e.Packed = packed
		}
		e.key = k
		if err := i.commit(e); !errors.Is(err, ErrKeyRetired) {
			return err
		}
		if err := i.replace(e.ctx, &i.signing, k); err != nil {
			return err
		}
	}
}

// commit queues e, and waits for its group.
func (i *Issuer) commit(e *entry) error {
	done := make(chan struct{})
	e.done = done
	select {
	case i.queue <- e:
	case <-e.ctx.Done():
		e.err = e.ctx.Err()
		close(done)
	case <-i.running.Done():
		return ErrClosed
	}
	select {
	case <-done:
		return e.err
	case <-i.running.Done():
		return ErrClosed
	case <-e.ctx.Done():
	}
	select {
	case <-done:
		return e.err
	case <-time.After(commitGrace):
		return fmt.Errorf("waiting for the store: %w", e.ctx.Err())
	}
}

// mayBeStored waits for a commit that its caller gave up on, and reports whether that may have stored e.
func (i *Issuer) mayBeStored(e *entry) bool {
	select {
	case <-e.done:
		return e.err == nil || e.unsure
	case <-i.running.Done():
		return false // if it was, another issuer will seal it
	}
}

// commitGroups stores the queued entries, as many at a time as there are.
func (i *Issuer) commitGroups(ctx context.Context) {
	for expected := 1; ; {
		group := i.gather(ctx, expected)
		if ctx.Err() != nil {
			return
		}
		err := i.commitGroup(ctx, group)
		// Expect as many entries as there are callers now, so that a single caller never waits.
		expected = min(len(group)+len(i.queue), fullGroup)
		for _, e := range group {
			e.err = cmp.Or(err, e.err)
			close(e.done)
		}
	}
}

// gather waits for one entry, then briefly for the expected number, and adds
// those that are queued by then.
func (i *Issuer) gather(ctx context.Context, expected int) []*entry {
	var group []*entry
	var timeout <-chan time.Time
	for len(group) < max(expected, 1) {
		select {
		case e := <-i.queue:
			group = append(group, e)
			if timeout == nil && expected > 1 {
				timeout = time.After(linger)
			}
		case <-timeout:
			expected = 0
		case <-ctx.Done():
			return nil
		}
	}
	for len(i.queue) > 0 && len(group) < maxGroup {
		group = append(group, <-i.queue)
	}
	return group
}

// commitGroup stores a group in one transaction, and notes whether the store works.
func (i *Issuer) commitGroup(ctx context.Context, group []*entry) error {
	began := time.Now()
	err := i.retryPassingFaults(ctx, func() error {
		err := i.changeOpenBatch(ctx, func(q queries, open *openBatch) error { return i.storeGroup(q, open, group) })
		for _, e := range group {
			e.unsure = e.unsure || errors.Is(err, sqlstore.ErrUnknownCommit) && e.err == nil
		}
		return err
	})
	if err != nil {
		err = fmt.Errorf("writing to the store: %w", err)
	}
	if ctx.Err() == nil {
		i.health.store.report(i.log, "the store", err)
		i.observe(func(o event.Observer) { o.Committed(time.Since(began), err) })
	}
	return err
}

// retryPassingFaults runs a transaction, and again for a short while if it
// fails as a lost connection would. A store that is known to fail gets one attempt.
func (i *Issuer) retryPassingFaults(ctx context.Context, transaction func() error) (err error) {
	if i.health.store.err() != nil {
		return transaction()
	}
	window, cancel := context.WithTimeout(ctx, retryWindow)
	defer cancel()
	_ = retry.Backoff{First: firstRetry}.Do(window, func(context.Context) error { // err has the result
		err = transaction()
		if errors.Is(err, sqlstore.ErrUnavailable) || errors.Is(err, sqlstore.ErrUnknownCommit) {
			return err
		}
		return nil
	})
	return err
}
