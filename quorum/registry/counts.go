package registry

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/sqlstore"
	"github.com/proofkit/proofkit/quorum"
)

// cellQuota is how many bytes of the cells response may come from cells that one
// account created. Every client reads that whole response. The quota holds about
// 25,000 ordinary cells, or the largest one that a certificate can name.
const cellQuota = 4 << 20

var errQuota = invalid("visibility", fmt.Sprintf(
	"this would create a new cell, and your account has used its quota of %d MiB of cells; send it as private",
	cellQuota>>20))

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
// A window contains no line feed, so the separator is unambiguous.
func cellKey(c quorum.Cell) string { return digest.Sum([]byte(c.Window + "\n" + c.Arms)).String() }

// count adds change to the number of listed rows in a row's cell, and updates the cell's number of fingerprints.
func count(tx *sqlstore.Tx, row Row, change int) error {
	cell := cellKey(row.Cell)
	var ofSigner, ofCell int
	if err := tx.Row(`INSERT INTO registry_signers (cell, fingerprint, listed) VALUES ($1, $2, $3)
		ON CONFLICT (cell, fingerprint) DO UPDATE SET listed = registry_signers.listed + excluded.listed
		RETURNING listed`, cell, row.Fingerprint, change).Scan(&ofSigner); err != nil {
		return err
	}
	fingerprints := min(ofSigner, 1) - min(ofSigner-change, 1)
	err := tx.Row(`UPDATE registry_cells SET listed = listed + $1, fingerprints = fingerprints + $2
		WHERE cell = $3 RETURNING listed`, change, fingerprints, cell).Scan(&ofCell)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return createCell(tx, row, quorum.Counts{Listed: change, Fingerprints: fingerprints})
	case err != nil || ofCell > 0:
		return err
	}
	_, err = tx.Exec(`DELETE FROM registry_cells WHERE cell = $1`, cell)
	return err
}

// createCell adds the cell of a row, unless that exceeds the quota of the row's account.
func createCell(tx *sqlstore.Tx, row Row, counts quorum.Counts) error {
	shown, err := jsonio.Marshal(quorum.Judge(row.Cell, counts))
	if err != nil {
		return err
	}
	var used int
	const sumSizes = `SELECT coalesce(sum(size), 0) FROM registry_cells WHERE opener = $1`
	if err := tx.Row(sumSizes, row.Account).Scan(&used); err != nil {
		return err
	}
	if used+len(shown) > cellQuota {
		return errQuota
	}
	_, err = tx.Exec(`INSERT INTO registry_cells (cell, run_window, arms, listed, fingerprints, opener, size)
		VALUES ($1, $2, $3, $4, $5, $6, $7)`,
		cellKey(row.Cell), []byte(row.Window), []byte(row.Arms), counts.Listed, counts.Fingerprints,
		row.Account, len(shown))
	return err
}
