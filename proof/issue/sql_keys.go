package issue

import (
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

// registerKey adds k to the history unless it is there, and notes its directory.
// It comes before k signs anything, so no witness can be earlier than the key's window.
func (q queries) registerKey(k *key) error {
	return q.tx.Row(`INSERT INTO issuer_keys (kid, public_der, valid_from, key_dir) VALUES ($1, $2, $3, $4)
		ON CONFLICT (kid) DO UPDATE SET key_dir = excluded.key_dir RETURNING seq`,
		k.id, k.der, time.Now().UnixMilli(), k.slot.dirID).Scan(&k.seq)
}

func (q queries) hasKey(keyID string) (bool, error) {
	return sqlstore.Value[bool](q.tx, `SELECT count(*) > 0 FROM issuer_keys WHERE kid = $1`, keyID)
}

// checkKey returns [ErrKeyRetired] if a key may no longer sign.
func (q queries) checkKey(keyID string) error {
	stopped, err := sqlstore.Value[bool](q.tx, `SELECT stopped_at IS NOT NULL FROM issuer_keys WHERE kid = $1`, keyID)
	if stopped {
		return ErrKeyRetired
	}
	return err
}

// knowsKeyDir reports whether the history has a key from that directory, or
// this public key. It is not valid if the history is empty.
func (q queries) knowsKeyDir(dirID string, publicDER []byte) (sql.NullBool, error) {
	return sqlstore.Value[sql.NullBool](q.tx,
		`SELECT max(CASE WHEN key_dir = $1 OR public_der = $2 THEN 1 ELSE 0 END) = 1 FROM issuer_keys`, dirID, publicDER)
}

func (q queries) history() (history signature.History, err error) {
	err = q.tx.Each(func(row *sql.Rows) error {
		var id string
		var der []byte
		var window signature.Window
		if err := row.Scan(&id, &der, (*storedTime)(&window.ValidFrom), (*storedTime)(&window.RetiredAt)); err != nil {
			return err
		}
		public, err := x509.ParsePKIXPublicKey(der)
		if err != nil {
			return fmt.Errorf("%w: the key %s cannot be read", errDamaged, id)
		}
		if signing, ok := public.(ed25519.PublicKey); ok {
			history.Keys = append(history.Keys, signature.Key{ID: id, Public: signature.PublicKey(signing), Window: window})
		} else {
			history.RekorKeys = append(history.RekorKeys, signature.RekorKey{ID: id, Public: public, Window: window})
		}
		return nil
	}, `SELECT kid, public_der, valid_from, retired_at FROM issuer_keys ORDER BY seq`)
	return history, err
}

// stopKey forbids a key to sign, or returns [ErrNotFound]. It returns a number
// that all of the key's pending proofs come before.
func (q queries) stopKey(keyID string, now int64) (end int64, err error) {
	// In version 1, each commit kept end_seq up to date.
	lastPending := q.since2(`coalesce((SELECT max(p.seq) + 1 FROM issuer_proofs AS p WHERE p.signer = issuer_keys.seq
		AND p.seq >= coalesce((SELECT min(first_seq) `+q.unwitnessed()+`), (SELECT first_seq FROM issuer_open))
	), end_seq)`, `end_seq`)
	err = sql.ErrNoRows
	if strings.Trim(keyID, "-0123456789abcdefghijklmnopqrstuvwxyz") == "" { // PostgreSQL refuses some bytes in text
		end, err = sqlstore.Value[int64](q.tx, `UPDATE issuer_keys
			SET stopped_at = coalesce(stopped_at, $2), end_seq = `+lastPending+` WHERE kid = $1 RETURNING end_seq`,
			keyID, now)
	}
	if errors.Is(err, sql.ErrNoRows) {
		return 0, fmt.Errorf("the key %s was %w in the history", safetext.Quote(keyID), ErrNotFound)
	}
	return end, err
}

// revokeKey closes a key's window now, and has its proposals signed again.
func (q queries) revokeKey(keyID string, now int64) error {
	err := q.exec(`UPDATE issuer_keys SET retired_at = $2 WHERE kid = $1 AND (retired_at IS NULL OR retired_at > $2)`,
		keyID, now)
	if err != nil {
		return err
	}
	return q.exec(`UPDATE issuer_jobs SET proposal = NULL, proposer = NULL WHERE proposer = $1`, keyID)
}

// finishRetirements closes the window of each stopped key that has nothing
// pending. Verifiers go by the witnesses' clocks, so if ours is behind, the
// window still includes the last witnessed time.
func (q queries) finishRetirements() error {
	return q.exec(`UPDATE issuer_keys SET retired_at = CASE WHEN witnessed_at > $1 THEN witnessed_at ELSE $1 END
		WHERE stopped_at IS NOT NULL AND retired_at IS NULL
		AND NOT EXISTS (SELECT 1 `+q.unwitnessed()+` AND first_seq < issuer_keys.end_seq)
		AND NOT EXISTS (SELECT 1 FROM issuer_jobs WHERE proposer = issuer_keys.kid)`, time.Now().UnixMilli())
}

// retiredAt returns when a key's window closed, or the zero time.
func (q queries) retiredAt(keyID string) (time.Time, error) {
	at, err := sqlstore.Value[storedTime](q.tx, `SELECT retired_at FROM issuer_keys WHERE kid = $1`, keyID)
	return time.Time(at), err
}

// strandedFrom returns a page of the proofs that have no witness, and whose key's window has closed.
func (q queries) strandedFrom(seq int64) ([]proofRow, error) {
	return q.proofRows(`WHERE k.retired_at IS NOT NULL AND p.seq >= $1
		AND p.seq >= coalesce((SELECT min(first_seq) `+q.unwitnessed()+`), (SELECT first_seq FROM issuer_open))
		AND (p.seq >= (SELECT first_seq FROM issuer_open)
			OR EXISTS (SELECT 1 `+q.unwitnessed()+` AND first_seq <= p.seq AND p.seq < issuer_batches.end_seq))
		ORDER BY p.seq LIMIT $2`, seq, pageSize)
}

// replaceSignatures stores proofs that k has signed again. One that was erased meanwhile has no signer, and stays erased.
func (q queries) replaceSignatures(signed []proofRow, k *key) error {
	if err := q.checkKey(k.id); err != nil {
		return err
	}
	for _, row := range signed {
		err := q.exec(`UPDATE issuer_proofs SET body = $2, signer = $3 WHERE seq = $1 AND signer IS NOT NULL`,
			row.seq, row.Data, k.seq)
		if err != nil {
			return err
		}
	}
	return nil
}
