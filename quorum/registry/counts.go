package registry

import (
	"context"
	"crypto/rand"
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
	cells, _, err = s.cells(ctx)
	return cells, err
}

// cells returns the cells together with their version.
func (s *Store) cells(ctx context.Context) (cells []quorum.Standing, version string, err error) {
	err = s.db.Read(ctx, func(tx *sqlstore.Tx) (err error) {
		var n int
		err = tx.Row(`SELECT board_version, (SELECT count(*) FROM registry_cells) FROM registry_state`).Scan(&version, &n)
		if err != nil {
			return err
		}
		cells = slices.Grow(cells, n)
		var c quorum.Standing
		return tx.Each(func(rows *sql.Rows) error {
			err := rows.Scan(&c.Window, &c.Arms, &c.Listed, &c.Fingerprints, &c.Accounts)
			cells = append(cells, judge(c))
			return err
		}, `SELECT run_window, arms, listed, fingerprints, accounts FROM registry_cells`)
	})
	if err != nil {
		return nil, "", err
	}
	slices.SortFunc(cells, func(a, b quorum.Standing) int { return a.Compare(b.Cell) })
	return cells, version, nil
}

// judge fills in the quorum of a cell whose counts are set.
func judge(c quorum.Standing) quorum.Standing {
	judged := quorum.Judge(c.Cell, c.Counts)
	judged.Accounts = c.Accounts
	return judged
}

// boardVersion returns a value that changes whenever a cell does.
func (s *Store) boardVersion(ctx context.Context) (version string, err error) {
	err = s.db.Read(ctx, func(tx *sqlstore.Tx) error {
		return tx.Row(`SELECT board_version FROM registry_state`).Scan(&version)
	})
	return version, err
}

// newBoardVersion makes every server read the cells again. A counter could repeat after a restore.
func newBoardVersion(tx *sqlstore.Tx) error {
	_, err := tx.Exec(`UPDATE registry_state SET board_version = $1`, rand.Text())
	return err
}

// cellKey is a hash because a cell's arms can be longer than PostgreSQL will index.
// A window contains no line feed, so the separator is unambiguous.
func cellKey(c quorum.Cell) string { return digest.Sum([]byte(c.Window + "\n" + c.Arms)).String() }

// count adds change to the number of listed rows in a row's cell, and updates the cell's other counts.
func count(tx *sqlstore.Tx, row Row, change int) error {
	cell := cellKey(row.Cell)
	fingerprints, accounts, err := countMembers(tx, cell, row, change)
	if err != nil {
		return err
	}
	if err := newBoardVersion(tx); err != nil {
		return err
	}
	listed, err := sqlstore.Value[int](tx, `UPDATE registry_cells
		SET listed = listed + $1, fingerprints = fingerprints + $2, accounts = accounts + $3
		WHERE cell = $4 RETURNING listed`, change, fingerprints, accounts, cell)
	switch {
	case errors.Is(err, sql.ErrNoRows) && change > 0:
		counts := quorum.Counts{Listed: change, Fingerprints: fingerprints}
		return createCell(tx, row.Account, quorum.Standing{Cell: row.Cell, Counts: counts, Accounts: accounts})
	case errors.Is(err, sql.ErrNoRows): // the cell was deleted by SQL
		return recount(tx)
	case err != nil || listed > 0:
		return err
	}
	_, err = tx.Exec(`DELETE FROM registry_cells WHERE cell = $1`, cell)
	return err
}

// A member of a cell is a fingerprint or an account that has listed rows in it.
type member struct{ kind, name string }

const (
	kindFingerprint = "fingerprint"
	kindAccount     = "account"

	membersTable = "registry_members (cell, kind, name, listed)"
)

// countMembers adds change to the listed rows that a row's fingerprint and account have in a
// cell. It returns how the cell's numbers of fingerprints and accounts change: by -1, 0 or 1.
func countMembers(tx *sqlstore.Tx, cell string, row Row, change int) (fingerprints, accounts int, err error) {
	err = tx.Each(func(rows *sql.Rows) error {
		var kind string
		var listed int
		err := rows.Scan(&kind, &listed)
		joined := min(listed, 1) - min(listed-change, 1)
		if kind == kindFingerprint {
			fingerprints = joined
		} else {
			accounts = joined
		}
		return err
	}, `INSERT INTO `+membersTable+` VALUES ($1, $2, $3, $6), ($1, $4, $5, $6)
		ON CONFLICT (cell, kind, name) DO UPDATE SET listed = registry_members.listed + excluded.listed
		RETURNING kind, listed`, cell, kindFingerprint, row.Fingerprint, kindAccount, row.Account, change)
	if err == nil && min(fingerprints, accounts) < 0 {
		_, err = tx.Exec(`DELETE FROM registry_members
			WHERE cell = $1 AND kind IN ($2, $4) AND name IN ($3, $5) AND listed <= 0`,
			cell, kindFingerprint, row.Fingerprint, kindAccount, row.Account)
	}
	return fingerprints, accounts, err
}

// createCell adds a cell, unless that exceeds the quota of the account that opens it.
func createCell(tx *sqlstore.Tx, opener string, c quorum.Standing) error {
	if err := tx.Insert(cellsTable, [][]any{cellValues(opener, c)}); err != nil {
		return err
	}
	used, err := sqlstore.Value[int](tx, `SELECT sum(size) FROM registry_cells WHERE opener = $1`, opener)
	if err == nil && used > cellQuota {
		return errQuota
	}
	return err
}

const cellsTable = "registry_cells (cell, run_window, arms, listed, fingerprints, accounts, opener, size)"

// cellValues returns a row of [cellsTable].
func cellValues(opener string, c quorum.Standing) []any {
	shown, _ := jsonio.Marshal(judge(c)) // strings and numbers always encode
	return []any{
		cellKey(c.Cell), []byte(c.Window), []byte(c.Arms), c.Listed, c.Fingerprints, c.Accounts, opener, len(shown),
	}
}

// addUsage changes what an account has stored, and returns its bytes.
func addUsage(tx *sqlstore.Tx, account string, rows int, bytes int64) (int64, error) {
	return sqlstore.Value[int64](tx, `INSERT INTO registry_usage (account, row_count, bytes) VALUES ($1, $2, $3)
		ON CONFLICT (account) DO UPDATE
		SET row_count = registry_usage.row_count + excluded.row_count, bytes = registry_usage.bytes + excluded.bytes
		RETURNING bytes`, account, rows, bytes)
}
