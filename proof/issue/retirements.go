package issue

import (
	"context"
	"fmt"
	"slices"

	"github.com/proofkit/proofkit/anchor"
	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/rekor"
	"github.com/proofkit/proofkit/signature"
	"github.com/proofkit/proofkit/tsa"
)

// retirements finds the proofs that are undamaged and still fail: those that
// were witnessed after their key or their witness was retired by force.
type retirements struct {
	// verify is nil if nothing was ever retired.
	verify *proof.Options
	// passed is the keys that have passed in batch, since the time of the batch decides for all their proofs.
	batch  span
	passed []string
}

func (s *Store) retirements(ctx context.Context) (*retirements, error) {
	t, err := s.Trust(ctx)
	if err != nil {
		return nil, err
	}
	history := t.Issuers[0].History
	if !slices.ContainsFunc(history.Keys, func(k signature.Key) bool { return !k.RetiredAt.IsZero() }) &&
		!slices.ContainsFunc(history.RekorKeys, func(k signature.RekorKey) bool { return !k.RetiredAt.IsZero() }) &&
		!slices.ContainsFunc(t.Authorities, func(a tsa.Authority) bool { return !a.RetiredAt.IsZero() }) &&
		!slices.ContainsFunc(t.Logs, func(l rekor.Log) bool { return !l.RetiredAt.IsZero() }) {
		return new(retirements), nil
	}
	keys, err := proof.NewKeyring(t, true, nil)
	return &retirements{verify: &proof.Options{Issuers: keys, Witnesses: anchor.NewVerifier(t, true, nil)}}, err
}

// check returns an error if p, which is anchored and is that of row, would verify as failed.
func (r *retirements) check(ctx context.Context, row *proofRow, p *proof.Proof) error {
	if r.batch != row.batch.span {
		r.batch = row.batch.span
		r.passed = nil
	}
	if r.verify == nil || slices.Contains(r.passed, row.KeyID) {
		return nil
	}
	for _, result := range proof.Verify(ctx, p, *r.verify).Checks {
		if result.Status == check.StatusFail {
			return fmt.Errorf("the file would fail, as the proof %s does: %s", row.ID, result.Detail)
		}
	}
	r.passed = append(r.passed, row.KeyID)
	return nil
}
