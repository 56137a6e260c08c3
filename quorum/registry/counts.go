package registry

import (
	"context"
	"database/sql"
	"slices"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/sqlstore"
	"github.com/proofkit/proofkit/quorum"
)

// Cells returns every cell with a listed row, in order. Its cost does not grow with the number of rows.
func (s *Store) Cells(ctx context.Context) (cells []quorum.Standing, err error) {
	err = s.db.Read(ctx, func(tx *sqlstore.Tx) error {
		return tx.Each(func(rows *sql.Rows) error {
			var cell quorum.Cell
			var counts quorum.Counts
			err := rows.Scan(&cell.Window, &cell.Arms, &counts.Listed, &counts.Fingerprints)
			cells = append(cells, quorum.Judge(cell, counts))
			return err
		}, `SELECT run_window, arms, listed, fingerprints FROM registry_cells`)
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(cells, func(a, b quorum.Standing) int { return a.Compare(b.Cell) })
	return cells, nil
}

// cellKey is a hash because a cell's arms can be longer than PostgreSQL will index.
// A window holds no line feed.
func cellKey(c quorum.Cell) string { return digest.Sum([]byte(c.Window + "\n" + c.Arms)).String() }

// count changes the number of listed rows like this one, and its cell's fingerprints with it.
func count(tx *sqlstore.Tx, row Row, change int) error {
	cell := cellKey(row.Cell)
	var ofSigner, ofCell int
	if err := tx.Row(`INSERT INTO registry_signers (cell, fingerprint, listed) VALUES ($1, $2, $3)
		ON CONFLICT (cell, fingerprint) DO UPDATE SET listed = registry_signers.listed + excluded.listed
		RETURNING listed`, cell, row.Fingerprint, change).Scan(&ofSigner); err != nil {
		return err
	}
	fingerprints := min(ofSigner, 1) - min(ofSigner-change, 1)
	if err := tx.Row(`INSERT INTO registry_cells (cell, run_window, arms, listed, fingerprints) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (cell) DO UPDATE SET listed = registry_cells.listed + excluded.listed,
			fingerprints = registry_cells.fingerprints + excluded.fingerprints
		RETURNING listed`, cell, []byte(row.Window), []byte(row.Arms), change, fingerprints).Scan(&ofCell); err != nil || ofCell > 0 {
		return err
	}
	_, err := tx.Exec(`DELETE FROM registry_cells WHERE cell = $1`, cell)
	return err
}
