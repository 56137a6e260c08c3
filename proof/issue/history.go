package issue

import (
	"context"
	"crypto/ed25519"
	"crypto/x509"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/internal/sqlstore"
	"github.com/proofkit/proofkit/signature"
)

// History returns the public halves of all keys that any replica has used, oldest first.
func (s *Store) History(ctx context.Context) (history signature.History, err error) {
	err = s.db.Read(ctx, func(tx *sqlstore.Tx) error {
		return tx.Each(func(row *sql.Rows) error {
			var id string
			var der []byte
			var from, until sql.NullInt64
			if err := row.Scan(&id, &der, &from, &until); err != nil {
				return err
			}
			public, err := x509.ParsePKIXPublicKey(der)
			if err != nil {
				return fmt.Errorf("%w: the key %s cannot be read", errDamaged, id)
			}
			window := signature.Window{ValidFrom: wholeSeconds(from), RetiredAt: wholeSeconds(until)}
			if signing, ok := public.(ed25519.PublicKey); ok {
				history.Keys = append(history.Keys, signature.Key{ID: id, Public: signature.PublicKey(signing), Window: window})
			} else {
				history.RekorKeys = append(history.RekorKeys, signature.RekorKey{ID: id, Public: public, Window: window})
			}
			return nil
		}, `SELECT kid, public_der, valid_from, retired_at FROM issuer_keys ORDER BY seq`)
	})
	return history, err
}

// wholeSeconds returns a stored time, or zero for none.
func wholeSeconds(milliseconds sql.NullInt64) time.Time {
	if !milliseconds.Valid {
		return time.Time{}
	}
	return time.UnixMilli(milliseconds.Int64).UTC().Truncate(time.Second)
}

// Retire ends the use of the key with this id, in two steps. From now on no
// replica signs with it, and its issuer moves to [Options.NextKey]. Its window
// closes once each of its proofs has a witness or, for a Rekor key, once each
// entry that it signed is logged.
//
// Retire returns when the window closed, or the zero time if that is still to
// come; any running issuer will see to it. It is safe to call again.
func (s *Store) Retire(ctx context.Context, keyID string) (time.Time, error) {
	return s.retire(ctx, keyID, false)
}

// ForceRetire is [Store.Retire] for a stolen key: it closes the window now.
// Proofs of that key that get no witness within 15 minutes will never verify.
// Log entries that it signed and that are not yet stored are signed anew.
func (s *Store) ForceRetire(ctx context.Context, keyID string) (time.Time, error) {
	return s.retire(ctx, keyID, true)
}

func (s *Store) retire(ctx context.Context, keyID string, force bool) (time.Time, error) {
	unknown := fmt.Errorf("the key %s was %w in the history", safetext.Quote(keyID), ErrNotFound)
	if strings.Trim(keyID, "-0123456789abcdefghijklmnopqrstuvwxyz") != "" {
		return time.Time{}, unknown
	}
	var retiredAt sql.NullInt64
	err := s.db.Write(ctx, func(tx *sqlstore.Tx) error {
		open, err := readOpenBatch(tx)
		if err != nil {
			return err
		}
		var end int64
		err = tx.Row(`UPDATE issuer_keys SET stopped_at = coalesce(stopped_at, $2) WHERE kid = $1 RETURNING end_seq`, keyID, open.now).Scan(&end)
		if errors.Is(err, sql.ErrNoRows) {
			return unknown
		} else if err != nil {
			return err
		}
		if end > open.first { // its last proofs should not wait for their batch to fill
			if err := open.closeAll(tx, hold{}); err != nil {
				return err
			}
			if err := open.save(tx); err != nil {
				return err
			}
		}
		if force {
			if _, err := tx.Exec(`UPDATE issuer_keys SET retired_at = $2 WHERE kid = $1 AND (retired_at IS NULL OR retired_at > $2)`, keyID, open.now); err != nil {
				return err
			}
			if _, err := tx.Exec(withdraw+`WHERE proposer = $1`, keyID); err != nil {
				return err
			}
		}
		if err := finishRetirements(tx); err != nil {
			return err
		}
		return tx.Row(`SELECT retired_at FROM issuer_keys WHERE kid = $1`, keyID).Scan(&retiredAt)
	})
	if err != nil {
		return time.Time{}, err
	}
	return wholeSeconds(retiredAt), nil
}

// finishRetirements closes the window of each stopped key for which nothing
// waits any more. Verifiers go by the witnesses' clocks, so a clock that is
// behind theirs must not close it before the last of them.
func finishRetirements(tx *sqlstore.Tx) error {
	_, err := tx.Exec(`UPDATE issuer_keys SET retired_at = CASE WHEN witnessed_at > $1 THEN witnessed_at ELSE $1 END
		WHERE stopped_at IS NOT NULL AND retired_at IS NULL
		AND NOT EXISTS (SELECT 1 `+unwitnessed+` AND first_seq < issuer_keys.end_seq)
		AND NOT EXISTS (SELECT 1 FROM issuer_jobs WHERE proposer = issuer_keys.kid)`, time.Now().UnixMilli())
	return err
}
