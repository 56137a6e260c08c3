package issue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/sqlstore"
)

const (
	// maxGroup bounds the proofs in one commit.
	maxGroup = 256
	// A commit waits at most linger for callers that are likely to come, and
	// for no more than fullGroup of them, past which little is saved.
	linger    = 2 * time.Millisecond
	fullGroup = 32
)

// A sealed is a signed proof that is queued for the store.
type sealed struct {
	ctx          context.Context
	id, keyID    string
	chain, buyer digest.Hash
	body         []byte

	refusal error // why this proof alone was left out of its group
	done    chan error
}

// commit returns once s is on disk.
func (i *Issuer) commit(s *sealed) error {
	s.done = make(chan error, 1)
	for queue := i.queue; ; queue = nil {
		select {
		case queue <- s:
		case err := <-s.done:
			return err
		case <-s.ctx.Done():
			return s.ctx.Err()
		case <-i.running.Done():
			return ErrClosed
		}
	}
}

// commitGroups stores the queued proofs, as many at a time as there are.
func (i *Issuer) commitGroups(ctx context.Context) {
	for expected := 1; ; {
		group := i.gather(ctx, expected)
		if ctx.Err() != nil {
			return
		}
		err := i.storeGroup(ctx, group, false)
		if errors.Is(err, sqlstore.ErrDuplicate) {
			err = i.storeGroup(ctx, group, true)
		}
		// Expect as many proofs as there are callers now, so that a single caller never waits.
		expected = min(int(i.callers.Load()), fullGroup)
		if err != nil {
			err = fmt.Errorf("storing the proof: %w", err)
		}
		for _, s := range group {
			s.done <- cmp.Or(err, s.refusal)
		}
	}
}

// gather waits for one proof, then briefly for the expected number, and adds
// those that are queued by then.
func (i *Issuer) gather(ctx context.Context, expected int) []*sealed {
	var group []*sealed
	var timeout <-chan time.Time
	for len(group) < max(expected, 1) {
		select {
		case s := <-i.queue:
			group = append(group, s)
			if timeout == nil {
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

// storeGroup appends a group to the open batch in one transaction. Checking for
// duplicate ids costs a query each, so it is done only on request.
func (i *Issuer) storeGroup(ctx context.Context, group []*sealed, checkIDs bool) error {
	return i.changeOpenBatch(ctx, func(q queries, open *openBatch) error {
		var accepted []*sealed
		keys := make(map[string]error) // ErrKeyRetired or nil
		for _, s := range group {
			if _, seen := keys[s.keyID]; !seen {
				// Retiring is a write too, so it comes entirely before or after this one.
				err := q.checkKey(s.keyID)
				if err != nil && !errors.Is(err, ErrKeyRetired) {
					return err
				}
				keys[s.keyID] = err
			}
			s.refusal = cmp.Or(s.ctx.Err(), keys[s.keyID])
			if s.refusal == nil && checkIDs {
				stored, err := q.hasProof(s.id)
				if err != nil {
					return err
				}
				if stored || slices.ContainsFunc(accepted, func(other *sealed) bool { return other.id == s.id }) {
					s.refusal = fmt.Errorf("%s: %w", s.id, ErrDuplicateID)
				}
			}
			if s.refusal == nil {
				accepted = append(accepted, s)
			}
		}
		firstNew := open.end
		if err := q.insertProofs(firstNew, accepted); err != nil {
			return err
		}
		open.grow(len(accepted))
		for id := range keys {
			if err := q.noteSignedUpTo(id, open.end); err != nil {
				return err
			}
		}
		return i.closeDue(q, open, firstNew)
	})
}
