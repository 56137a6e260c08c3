package issue

import (
	"context"
	"time"

	"github.com/proofkit/proofkit/signature"
)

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
// Proofs of that key that get no witness within 15 minutes will never verify.
// Log entries that it signed and that are not yet stored are signed again.
func (s *Store) ForceRetire(ctx context.Context, keyID string) (time.Time, error) {
	return s.retire(ctx, keyID, true)
}

func (s *Store) retire(ctx context.Context, keyID string, force bool) (time.Time, error) {
	_, err := s.writeOpenBatch(ctx, func(q queries, open *openBatch) error {
		end, err := q.stopKey(keyID, open.now)
		if err == nil && end > open.first { // its last proofs should not wait for their batch to fill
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
