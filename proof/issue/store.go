package issue

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/sqlstore"
	"github.com/proofkit/proofkit/proof"
)

// errDamaged starts the error for anything in the store that is missing or altered.
var errDamaged = errors.New("the store is damaged")

// defaultName is what [Store.Trust] calls the issuer unless [Options.Name] is set.
const defaultName = "self-issued"

// A Store is an issuer's proofs, key history and past witnesses, without its
// private keys. It is safe for concurrent use, and needs no closing.
type Store struct {
	db    *sqlstore.Store
	trees *treeCache
	name  string
}

// OpenStore opens the store that an [Issuer] of this or an earlier release made
// in db, whether or not that is running. Opening changes nothing, and no
// witness is ever asked.
func OpenStore(ctx context.Context, db *sql.DB) (*Store, error) {
	opened, err := sqlstore.OpenExisting(ctx, db, schema())
	if err != nil {
		return nil, err
	}
	return &Store{opened, newTreeCache(cachedLeaves), defaultName}, nil
}

// Public returns the view of a proof that anyone may see, or [ErrNotFound] or [ErrErased].
// It is pending until its batch has a witness. For a call in flight, it waits a few
// seconds for the proof, and then returns [ErrInFlight].
func (s *Store) Public(ctx context.Context, id string) (*proof.Proof, error) {
	p, _, err := s.Owner(ctx, id)
	if err != nil {
		return nil, err
	}
	return p.Public()
}

// Owner returns the view of a proof that holds its secrets, or an error as [Store.Public] does.
// The fingerprint says whose they are, and is zero if the proof names no buyer.
func (s *Store) Owner(ctx context.Context, id string) (p *proof.Proof, buyerFingerprint digest.Hash, err error) {
	p, row, err := s.load(ctx, id)
	return p, row.Buyer, err
}

func (s *Store) load(ctx context.Context, id string) (*proof.Proof, proofRow, error) {
	row, err := s.row(ctx, id)
	if err != nil {
		return nil, proofRow{}, err
	}
	p, err := s.assemble(ctx, &row)
	return p, row, err
}

// row returns the stored proof with that id, or [ErrNotFound] or [ErrInFlight].
func (s *Store) row(ctx context.Context, id string) (proofRow, error) { return s.awaitProof(ctx, id) }

// assemble returns the owner's view of a stored proof, with the witnesses that its batch has so far.
func (s *Store) assemble(ctx context.Context, row *proofRow) (*proof.Proof, error) {
	if row.isErased() {
		return nil, row.erased()
	}
	p, err := row.Unpack()
	if err != nil {
		return nil, row.damaged(err)
	}
	if row.batch == nil {
		return p, nil
	}
	tree, err := s.tree(ctx, row.batch)
	if err != nil {
		return nil, err
	}
	if row.batch.answers == 0 {
		return p, nil
	}
	return tree.Anchor(p, int(row.seq-row.batch.first)), nil
}

// A Backlog is the work that a store still waits for, over all its replicas.
type Backlog struct {
	// Proofs is how many proofs have no witness, those of the open batch included and checkpoints not.
	Proofs int `json:"waiting_proofs"`
	// Since is when the oldest of them, or of the checkpoints, was stored. It is zero if there is none.
	Since time.Time `json:"waiting_since,omitzero"`
	// MissingTimestamps is how many closed batches have no timestamp.
	MissingTimestamps int `json:"missing_timestamps"`
	// MissingLogEntries is how many closed batches have no log entry.
	MissingLogEntries int `json:"missing_log_entries"`
}

// Backlog returns the pending work. Its cost does not grow with the proofs that are done.
func (s *Store) Backlog(ctx context.Context) (Backlog, error) { return read(ctx, s, queries.backlog) }
