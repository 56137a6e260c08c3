package issue

import (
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

// A sealed is a proof on its way into the store.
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
		// Whoever is sealing now will soon be back, so a lone caller never waits.
		expected = min(int(i.callers.Load()), fullGroup)
		for _, s := range group {
			if err != nil {
				s.done <- fmt.Errorf("storing the proof: %w", err)
			} else {
				s.done <- s.refusal
			}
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
			if group = append(group, s); timeout == nil {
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

// storeGroup appends a group to the open batch in one transaction. Looking for
// ids that are taken costs a query each, so it is done only on request.
func (i *Issuer) storeGroup(ctx context.Context, group []*sealed, checkIDs bool) error {
	return i.changeOpenBatch(ctx, func(tx *sqlstore.Tx, open *openBatch) error {
		var rows [][]any
		var ids []string
		keys := make(map[string]bool) // whether each may sign
		for _, s := range group {
			if s.refusal = s.ctx.Err(); s.refusal != nil {
				continue
			}
			if _, seen := keys[s.keyID]; !seen {
				// Retiring is a write too, so it comes wholly before or after this one.
				usable, err := maySign(tx, s.keyID)
				if err != nil {
					return err
				}
				keys[s.keyID] = usable
			}
			if !keys[s.keyID] {
				s.refusal = ErrKeyRetired
				continue
			}
			if checkIDs {
				var stored bool
				if err := tx.Row(`SELECT EXISTS (SELECT 1 FROM issuer_proofs WHERE id = $1)`, s.id).Scan(&stored); err != nil {
					return err
				}
				if stored || slices.Contains(ids, s.id) {
					s.refusal = fmt.Errorf("%s: %w", s.id, ErrDuplicateID)
					continue
				}
				ids = append(ids, s.id)
			}
			rows = append(rows, []any{open.end + int64(len(rows)), s.id, s.chain[:], s.buyer[:], s.body})
		}
		if err := tx.Insert("issuer_proofs (seq, id, chain, buyer, body)", rows); err != nil {
			return err
		}
		before := open.end
		open.grow(len(rows))
		for id := range keys {
			if _, err := tx.Exec(`UPDATE issuer_keys SET end_seq = $2 WHERE kid = $1 AND stopped_at IS NULL`, id, open.end); err != nil {
				return err
			}
		}
		return i.closeDue(tx, open, before)
	})
}
