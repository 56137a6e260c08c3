package main

import (
	"context"
	"crypto"
	"crypto/x509"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/sqlstore"
	"github.com/proofkit/proofkit/rekor"
	"github.com/proofkit/proofkit/trust"
	"github.com/proofkit/proofkit/tsa"
)

// A row is the witnesses of a server that started on the store, as a trust file.
var witnessSchema = sqlstore.Schema{Component: "proxy", Migrations: []string{
	`CREATE TABLE proxy_witnesses (seq SERIAL_KEY, dev BIGINT NOT NULL, trust TEXT NOT NULL)`,
}}

// A witnessList is the witnesses that any run of any replica has used on one
// store. Each of them may have anchored some of its proofs.
type witnessList struct{ db *sqlstore.Store }

// hasWitnessList reports whether a server of any version has started on db.
func hasWitnessList(ctx context.Context, db *sql.DB) bool {
	return db.QueryRowContext(ctx, `SELECT 1 FROM proxy_witnesses LIMIT 1`).Scan(new(int)) == nil
}

// admit refuses a server whose witnesses would spoil the store, since any
// replica anchors any batch. If the store has issued without a server, its
// witnesses were real.
func admit(tx *sqlstore.Tx, dev, hasIssued bool) error {
	var all, forDev int
	err := tx.Row(`SELECT count(*), count(CASE WHEN dev = 1 THEN 1 END) FROM proxy_witnesses`).Scan(&all, &forDev)
	switch {
	case err != nil:
		return err
	case dev && forDev == 0 && (all > 0 || hasIssued):
		return errors.New("the store is not for --dev: its proofs would get witnesses that nobody trusts")
	case !dev && forDev > 0:
		return errors.New("the store is for --dev only")
	}
	return nil
}

// add puts a server's witnesses at the head of the list. It comes before they
// are asked, and undo is for a server that then does not start.
func (l witnessList) add(ctx context.Context, witnesses trust.Trust, dev, hasIssued bool) (undo func() error, err error) {
	witnesses.Issuers = nil
	text, err := witnesses.MarshalJSON()
	if err != nil {
		return nil, err
	}
	var seq int64
	err = l.db.Write(ctx, func(tx *sqlstore.Tx) error {
		if err := admit(tx, dev, hasIssued); err != nil {
			return err
		}
		return tx.Row(`INSERT INTO proxy_witnesses (dev, trust) VALUES (CASE WHEN $1 THEN 1 ELSE 0 END, $2) RETURNING seq`, dev, string(text)).Scan(&seq)
	})
	return func() error {
		return l.db.Write(context.WithoutCancel(ctx), func(tx *sqlstore.Tx) error {
			_, err := tx.Exec(`DELETE FROM proxy_witnesses WHERE seq = $1`, seq)
			return err
		})
	}, err
}

// version changes whenever the list grows.
func (l witnessList) version(ctx context.Context) (version int64, err error) {
	err = l.db.Read(ctx, func(tx *sqlstore.Tx) error {
		return tx.Row(`SELECT coalesce(max(seq), 0) FROM proxy_witnesses`).Scan(&version)
	})
	return version, err
}

// all returns every witness in the list. Of two with the same key the later
// one stands, so that a new trust file can close a witness's window.
func (l witnessList) all(ctx context.Context) (all trust.Trust, err error) {
	var ownAuthorities, ownLogs bool
	err = l.db.Read(ctx, func(tx *sqlstore.Tx) error {
		return tx.Each(func(row *sql.Rows) error {
			var text []byte
			if err := row.Scan(&text); err != nil {
				return err
			}
			t, err := trust.Parse(text)
			if err != nil {
				return fmt.Errorf("the store's list of witnesses is damaged: %w", err)
			}
			ownAuthorities, ownLogs = ownAuthorities || t.Authorities != nil, ownLogs || t.Logs != nil
			t = t.Effective()
			all.Authorities = appendOthers(all.Authorities, t.Authorities, authorityKeys)
			all.Logs = appendOthers(all.Logs, t.Logs, func(log rekor.Log) []digest.Hash { return []digest.Hash{keyHash(log.Key)} })
			return nil
		}, `SELECT trust FROM proxy_witnesses GROUP BY trust ORDER BY max(seq) DESC`)
	})
	// Left out, a section follows the built-in one of whoever verifies.
	if !ownAuthorities {
		all.Authorities = nil
	}
	if !ownLogs {
		all.Logs = nil
	}
	return all, err
}

// appendOthers appends the earlier witnesses that share no key with a later one.
func appendOthers[W any](later, earlier []W, keys func(W) []digest.Hash) []W {
	known := map[digest.Hash]bool{}
	for _, witness := range later {
		for _, key := range keys(witness) {
			known[key] = true
		}
	}
	for _, witness := range earlier {
		if !slices.ContainsFunc(keys(witness), func(key digest.Hash) bool { return known[key] }) {
			later = append(later, witness)
		}
	}
	return later
}

func authorityKeys(a tsa.Authority) []digest.Hash {
	keys := slices.Clone(a.RootKeys)
	for _, root := range a.Roots {
		keys = append(keys, digest.Sum(root.RawSubjectPublicKeyInfo))
	}
	for _, signer := range a.Signers {
		keys = append(keys, keyHash(signer.Key))
	}
	return keys
}

func keyHash(key crypto.PublicKey) digest.Hash {
	der, _ := x509.MarshalPKIXPublicKey(key) // it was read from this form
	return digest.Sum(der)
}
