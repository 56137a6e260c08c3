package issue

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/signature"
)

// Limits on the size of the trust file, which is the largest form of the key history.
const (
	// maxHistory is the most that a verifier reads.
	maxHistory = jsonio.MaxDocument
	// maxReplicaHistory is where the keys of new replicas are refused. That leaves
	// room to move to shared keys, and to replace keys some hundreds of times.
	maxReplicaHistory = maxHistory / 8 * 7
	// longHistory is where each new key gets a warning.
	longHistory = maxHistory / 2
)

// ErrHistoryFull says that a key was refused, because verifiers could not read a key history that
// grew much longer. Replicas that share their keys, or that keep their KeyDir, add nothing to it.
var ErrHistoryFull = errors.New("the store's key history is too long for another key")

// addKeys registers keys, unless verifiers could then no longer read the history.
func (i *Issuer) addKeys(q queries, keys ...*key) error {
	const advice = "give all replicas the same signing key and Rekor key, or keep their directories across restarts"
	var added []*key
	for _, k := range keys {
		known, err := q.hasKey(k.id)
		if err != nil {
			return err
		}
		if !known {
			added = append(added, k)
		}
	}
	register := func() error {
		for _, k := range keys {
			if err := q.registerKey(k); err != nil {
				return err
			}
		}
		return nil
	}
	if len(added) == 0 {
		return register()
	}
	before, err := i.historySize(q)
	if err == nil {
		err = register()
	}
	if err != nil {
		return err
	}
	after, err := i.historySize(q)
	newReplica := slices.ContainsFunc(added, func(k *key) bool {
		return k.slot.dirID != "" && k.slot.current.Load() == k // a replacement is not current yet
	})
	switch {
	case err != nil:
		return err
	case newReplica && after > maxReplicaHistory:
		return fmt.Errorf("%w from a new directory: %s", ErrHistoryFull, advice)
	// A history that an earlier release let grow too long must still be able to move to shared keys.
	case after > maxHistory && before <= maxHistory:
		return fmt.Errorf("%w: use a key that it has, or a new store", ErrHistoryFull)
	case after > longHistory:
		i.log.Warn("the key history is growing too long for verifiers: "+advice, "bytes", after, "limit", maxHistory)
	}
	return nil
}

// historySize returns the size that the trust file will have once all its keys are retired.
func (i *Issuer) historySize(q queries) (int, error) {
	t, err := q.trust(i.name)
	if err != nil {
		return 0, err
	}
	history := t.Issuers[0].History
	for n, key := range history.Keys {
		history.Keys[n].RetiredAt = key.ValidFrom
	}
	for n, key := range history.RekorKeys {
		history.RekorKeys[n].RetiredAt = key.ValidFrom
	}
	text, err := t.MarshalJSON()
	return len(text) + len("\n"), err
}

// History returns the public halves of all keys that any replica has used, oldest first.
func (s *Store) History(ctx context.Context) (signature.History, error) {
	return read(ctx, s, queries.history)
}

// Retire ends the use of the key with this id, in two steps. From now on no
// replica signs with it, and its issuer moves to [Options.NextKey]. Its window
// closes once each of its proofs has a witness or, for a Rekor key, once each
// entry that it signed is logged.
//
// Retire returns when the window closed, or the zero time if that is still to
// come; any running issuer will close it. It is safe to call again.
func (s *Store) Retire(ctx context.Context, keyID string) (time.Time, error) {
	return s.retire(ctx, keyID, false)
}

// ForceRetire is [Store.Retire] for a stolen key: it closes the window now.
// Proofs of that key that get no witness within 15 minutes will not verify, unless
// an issuer starts before they have one, and so signs them again.
// Log entries that it signed and that are not yet stored are signed again.
func (s *Store) ForceRetire(ctx context.Context, keyID string) (time.Time, error) {
	return s.retire(ctx, keyID, true)
}

func (s *Store) retire(ctx context.Context, keyID string, force bool) (time.Time, error) {
	_, err := s.writeOpenBatch(ctx, func(q queries, open *openBatch) error {
		restored, err := q.isRestored(new(process))
		if err != nil {
			return err
		}
		end, err := q.stopKey(keyID, open.now)
		switch {
		case err != nil || end <= open.first:
		case restored: // its open runs must get no checkpoint
			err = open.closeProofs(q, lease{}, open.end)
		default: // its last proofs should not wait for their batch to fill
			err = open.close(q, lease{}, true)
		}
		if err == nil && force {
			err = q.revokeKey(keyID, open.now)
		}
		if err != nil {
			return err
		}
		return q.finishRetirements()
	})
	if err != nil {
		return time.Time{}, err
	}
	return read(ctx, s, func(q queries) (time.Time, error) { return q.retiredAt(keyID) })
}
