package issue

import (
	"context"
	"errors"
	"fmt"
)

// signStrandedProofs gives the present key's signature to each proof that has no witness yet and whose
// key is retired already, as after a restore. Its witnesses would come too late for that key, and it would fail.
// The signature is not part of the chain hash, so batches and runs stay as they are.
func (i *Issuer) signStrandedProofs(ctx context.Context) error {
	k := i.signing.current.Load()
	for next := int64(0); ; {
		rows, err := read(ctx, i.Store, func(q queries) ([]proofRow, error) { return q.strandedFrom(next) })
		if err != nil || len(rows) == 0 {
			return err
		}
		next = rows[len(rows)-1].seq + 1
		var signed []proofRow
		for _, row := range rows {
			row.Packed, err = row.Sign(i.watched(k), k.id)
			if errors.Is(err, errSigner) {
				return fmt.Errorf("signing the pending proofs of a retired key again: %w", err)
			}
			if err == nil { // a damaged proof stays as it is, and is named when it is read
				signed = append(signed, row)
			}
		}
		if err := i.write(ctx, func(q queries) error { return q.replaceSignatures(signed, k) }); err != nil {
			return err
		}
		i.log.InfoContext(ctx, "signed pending proofs of a retired key again", "proofs", len(signed), "kid", k.id)
	}
}
