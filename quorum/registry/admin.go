package registry

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/sqlstore"
)

// An Admin is an operator's access to the database of a registry, beside any running servers.
type Admin struct {
	pool *sql.DB
	db   *sqlstore.Store // its tables may be those of an earlier release
}

// OpenAdmin opens a database that a registry has used, and changes nothing in it.
// [Admin.Remove] and [Admin.Recount] first upgrade its tables, as [OpenStore] does.
func OpenAdmin(ctx context.Context, db *sql.DB) (*Admin, error) {
	store, err := sqlstore.OpenExisting(ctx, db, schema)
	if err != nil {
		return nil, err
	}
	return &Admin{db, store}, nil
}

// Rows yields the rows of an account, or of all if that is empty, oldest first. It stops at the first error.
func (a *Admin) Rows(ctx context.Context, account string) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		for after := int64(0); ; {
			var p page
			err := a.db.Read(ctx, func(tx *sqlstore.Tx) (err error) {
				p, after, err = readPage(tx, account, after, maxPageRows)
				return err
			})
			if !p.yieldRows(err, yield) {
				return
			}
		}
	}
}

// Remove deletes rows with their files, takes them out of their cells and their accounts'
// storage, and returns them. Every server sees that at once, and accepts the certificates again.
// Each gets an entry in [Admin.Removals].
//
// If an id is unknown, Remove deletes nothing. If SQL has deleted a row and left its
// file, Remove deletes the file, and returns a row that has only its ID.
func (a *Admin) Remove(ctx context.Context, ids ...digest.Hash) (removed []Row, err error) {
	store, err := OpenStore(ctx, a.pool)
	if err != nil {
		return nil, err
	}
	err = store.db.Write(ctx, func(tx *sqlstore.Tx) error {
		done := map[digest.Hash]bool{}
		for _, id := range ids {
			if done[id] {
				continue
			}
			done[id] = true
			row, err := remove(tx, id)
			if err != nil {
				return err
			}
			removed = append(removed, row)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return removed, nil
}

func remove(tx *sqlstore.Tx, id digest.Hash) (Row, error) {
	row, err := findRow(tx, id)
	hasRow := err == nil
	if hasRow {
		err = deleteRow(tx, row)
	}
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return Row{}, fmt.Errorf("the row %s: %w", id, err)
	}
	files, err := tx.Exec(`DELETE FROM registry_files WHERE id = $1`, id.String())
	if err != nil {
		return Row{}, err
	}
	if files == 0 && !hasRow {
		return Row{}, fmt.Errorf("no row has the id %s, so nothing was removed", id)
	}
	row.ID = id
	_, err = tx.Exec(`INSERT INTO registry_removals (id, account, key_id, removed_at) VALUES ($1, $2, $3, $4)`,
		id.String(), row.Account, row.KeyID, time.Now().Unix())
	return row, err
}

// A Removal is all that stays of a row that [Admin.Remove] deleted.
// Account and KeyID are the sender's, and are empty if SQL had deleted the row before.
type Removal struct {
	ID        digest.Hash `json:"id"`
	Account   string      `json:"account"`
	KeyID     string      `json:"key_id"`
	RemovedAt time.Time   `json:"removed_at"`
}

// Removals returns the log of removals, oldest first.
func (a *Admin) Removals(ctx context.Context) (removals []Removal, err error) {
	err = a.db.Read(ctx, func(tx *sqlstore.Tx) error {
		if tx.Version == 1 { // which could not remove
			return nil
		}
		return tx.Each(func(rows *sql.Rows) error {
			var r Removal
			var id []byte
			var seconds int64
			if err := rows.Scan(&id, &r.Account, &r.KeyID, &seconds); err != nil {
				return err
			}
			r.RemovedAt = time.Unix(seconds, 0).UTC()
			err := r.ID.UnmarshalText(id)
			removals = append(removals, r)
			return err
		}, `SELECT id, account, key_id, removed_at FROM registry_removals ORDER BY seq`)
	})
	if err != nil {
		return nil, err
	}
	return removals, nil
}

// deleteRow deletes a row and corrects the counts. It leaves the file.
func deleteRow(tx *sqlstore.Tx, row Row) error {
	bytes, err := sqlstore.Value[int64](tx,
		`SELECT `+storedBytes+` FROM registry_rows LEFT JOIN registry_files USING (id) WHERE id = $1`, row.ID.String())
	if err != nil {
		return err
	}
	if _, err := tx.Exec(`DELETE FROM registry_rows WHERE id = $1`, row.ID.String()); err != nil {
		return err
	}
	if _, err := addUsage(tx, row.Account, -1, -bytes); err != nil || row.Visibility != Listed {
		return err
	}
	return count(tx, row, -1)
}

// Recount rebuilds every cell and every account's storage from the rows, and returns the
// totals. It repairs a database that was edited by SQL. Submissions wait while it runs.
func (a *Admin) Recount(ctx context.Context) (Stats, error) {
	db, err := sqlstore.Open(ctx, a.pool, schema)
	if err == nil {
		err = db.Write(ctx, recount)
	}
	if err != nil {
		return Stats{}, err
	}
	return (&Store{db}).Stats(ctx)
}

// Backup copies one snapshot of a SQLite database to a new file of mode 0600,
// and blocks no server. For PostgreSQL it returns an error: use pg_dump.
func (a *Admin) Backup(ctx context.Context, path string) error { return a.db.Backup(ctx, path) }

// Stats are the totals of a registry.
type Stats struct {
	Rows, Listed, Cells int64
	// Bytes is the size of all files and rows, and MaxAccountBytes that of the account with the most.
	Bytes, MaxAccountBytes int64
	// Removed is how many certificates [Admin.Remove] has ever removed.
	Removed int64
}

// Stats returns the totals. Its cost does not grow with the number of rows.
func (s *Store) Stats(ctx context.Context) (stats Stats, err error) {
	err = s.db.Read(ctx, func(tx *sqlstore.Tx) error {
		return tx.Row(`SELECT * FROM
			(SELECT coalesce(sum(row_count), 0), coalesce(sum(bytes), 0), coalesce(max(bytes), 0) FROM registry_usage) u,
			(SELECT coalesce(sum(listed), 0), count(*) FROM registry_cells) c,
			(SELECT count(*) FROM registry_removals) r`).
			Scan(&stats.Rows, &stats.Bytes, &stats.MaxAccountBytes, &stats.Listed, &stats.Cells, &stats.Removed)
	})
	return stats, err
}
