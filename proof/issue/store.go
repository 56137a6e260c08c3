package issue

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/proofkit/proofkit/anchor"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/internal/sqlstore"
	"github.com/proofkit/proofkit/proof"
)

var errDamaged = errors.New("the store is damaged")

// A Store is an issuer's proofs and key history, without its private keys. It
// is safe for concurrent use, and needs no closing.
type Store struct {
	db    *sqlstore.Store
	trees *treeCache
}

// OpenStore opens the store that an [Issuer] made in db, whether or not that is
// running. Opening changes nothing, and no witness is ever asked.
func OpenStore(ctx context.Context, db *sql.DB) (*Store, error) {
	opened, err := sqlstore.OpenExisting(ctx, db, schema)
	if err != nil {
		return nil, err
	}
	return newStore(opened), nil
}

func newStore(db *sqlstore.Store) *Store { return &Store{db, newTreeCache(cachedLeaves)} }

// Public returns the view of a proof that anyone may see, or [ErrNotFound]. It
// is pending until its batch has a witness.
func (s *Store) Public(ctx context.Context, id string) (*proof.Proof, error) {
	p, _, err := s.Owner(ctx, id)
	if err != nil {
		return nil, err
	}
	return p.Public()
}

// Owner returns the view of a proof that holds its secrets, or [ErrNotFound].
// The fingerprint says whose they are, and is zero if the proof names no buyer.
func (s *Store) Owner(ctx context.Context, id string) (p *proof.Proof, buyerFingerprint digest.Hash, err error) {
	var row proofRow
	var batch *batchRow
	err = sql.ErrNoRows
	if validID(id) {
		err = s.db.Read(ctx, func(tx *sqlstore.Tx) error {
			err := tx.Row(`SELECT seq, buyer, body FROM issuer_proofs WHERE id = $1`, id).Scan(&row.seq, (*storedHash)(&buyerFingerprint), &row.body)
			if err == nil {
				batch, err = readBatch(tx, row.seq)
			}
			return err
		})
	}
	if errors.Is(err, sql.ErrNoRows) {
		err = fmt.Errorf("the proof %s was %w", safetext.Quote(id), ErrNotFound)
	}
	if err == nil {
		p, err = s.assemble(ctx, row, batch)
	}
	if err != nil {
		return nil, digest.Hash{}, err
	}
	return p, buyerFingerprint, nil
}

type proofRow struct {
	seq  int64
	body []byte
}

// A batchRow is a closed batch.
type batchRow struct {
	span
	closedAt  int64
	root      digest.Hash
	witnesses anchor.Witnesses
}

// id ends in digits of the root, since two batches can close in one millisecond.
func (b *batchRow) id() string {
	at := time.UnixMilli(b.closedAt).UTC()
	return fmt.Sprintf("%s%03d_%x", at.Format("batch_20060102_150405_"), b.closedAt%1000, b.root[:4])
}

// readBatch returns the closed batch of a proof, or nil if it is in the open one.
func readBatch(tx *sqlstore.Tx, seq int64) (*batchRow, error) {
	b := new(batchRow)
	var stamp, entry []byte
	err := tx.Row(`SELECT first_seq, end_seq, closed_at, root, stamp, entry FROM issuer_batches
		WHERE first_seq <= $1 ORDER BY first_seq DESC LIMIT 1`, seq).
		Scan(&b.first, &b.end, &b.closedAt, (*storedHash)(&b.root), &stamp, &entry)
	if errors.Is(err, sql.ErrNoRows) || err == nil && seq >= b.end {
		return nil, nil
	}
	if err == nil && stamp != nil {
		err = jsonio.Unmarshal(stamp, &b.witnesses.Timestamp)
	}
	if err == nil && entry != nil {
		err = jsonio.Unmarshal(entry, &b.witnesses.Log)
	}
	return b, err
}

// assemble returns the owner's view of a stored proof, with what its batch has by now.
func (s *Store) assemble(ctx context.Context, row proofRow, batch *batchRow) (*proof.Proof, error) {
	p, err := proof.Parse(row.body)
	if err != nil { // the cause could quote a secret
		return nil, fmt.Errorf("%w: proof number %d cannot be read", errDamaged, row.seq)
	}
	if batch == nil || batch.witnesses == (anchor.Witnesses{}) {
		return p, nil
	}
	tree, err := s.tree(ctx, batch)
	if err != nil {
		return nil, err
	}
	witnesses := batch.witnesses
	if witnesses.Timestamp == nil {
		witnesses.Timestamp = &anchor.Timestamp{Status: "submitted"}
	}
	return p.Anchored(tree.Inclusion(int(row.seq-batch.first)), witnesses), nil
}

// A storedHash is a hash as the target of a scan.
type storedHash digest.Hash

func (h *storedHash) Scan(value any) error {
	raw, _ := value.([]byte)
	if len(raw) != len(h) {
		return fmt.Errorf("%w: a hash has %d bytes", errDamaged, len(raw))
	}
	*h = storedHash(raw)
	return nil
}

// A Backlog is the work that a store still waits for, over all its replicas.
type Backlog struct {
	// Proofs is how many proofs have no witness, those of the open batch included.
	Proofs int `json:"waiting_proofs"`
	// Since is when the oldest of them was stored, or zero if there is none.
	Since time.Time `json:"waiting_since,omitzero"`
	// MissingTimestamps is how many closed batches have no timestamp.
	MissingTimestamps int `json:"missing_timestamps"`
	// MissingLogEntries is how many closed batches have no log entry.
	MissingLogEntries int `json:"missing_log_entries"`
}

// Backlog returns what waits. Its cost does not grow with the proofs that are done.
func (s *Store) Backlog(ctx context.Context) (Backlog, error) {
	var b Backlog
	var since sql.NullInt64
	err := s.db.Read(ctx, func(tx *sqlstore.Tx) error {
		return tx.Row(`SELECT CAST(coalesce(sum(end_seq - first_seq), 0) AS BIGINT), min(opened_at),
				(SELECT count(*) FROM issuer_jobs WHERE witness = $1), (SELECT count(*) FROM issuer_jobs WHERE witness = $2)
			FROM (SELECT first_seq, end_seq, opened_at `+unwitnessed+`
				UNION ALL SELECT first_seq, end_seq, opened_at FROM issuer_open WHERE end_seq > first_seq) AS waiting`,
			string(timestampWitness), string(logWitness)).Scan(&b.Proofs, &since, &b.MissingTimestamps, &b.MissingLogEntries)
	})
	b.Since = wholeSeconds(since)
	return b, err
}
