package registry

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"net/http"
	"time"

	"github.com/proofkit/proofkit/certificate"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/sqlstore"
	"github.com/proofkit/proofkit/quorum"
)

// A row's record is its JSON as first written. That is ASCII, so any database
// can store it whatever the certificate contains.
//
// The tables cells, members and usage hold counts, which [recount] can rebuild from rows and files.
//
// A server of schema 1 that is still running would list a row without counting its account.
// It cannot, since its table registry_signers is gone.
var schema = sqlstore.Schema{Component: "registry", Finish: recount, Migrations: []string{`
	CREATE TABLE registry_rows (
		seq SERIAL_KEY, id TEXT NOT NULL UNIQUE, account TEXT NOT NULL, visibility TEXT NOT NULL, record TEXT NOT NULL);
	CREATE INDEX registry_rows_account ON registry_rows (account, seq);
	CREATE TABLE registry_files (id TEXT PRIMARY KEY, file BYTEA NOT NULL);
	CREATE TABLE registry_cells (
		cell TEXT PRIMARY KEY, run_window BYTEA NOT NULL, arms BYTEA NOT NULL,
		listed BIGINT NOT NULL, fingerprints BIGINT NOT NULL, opener TEXT NOT NULL, size BIGINT NOT NULL);
	CREATE INDEX registry_cells_opener ON registry_cells (opener, size);
	CREATE TABLE registry_signers (
		cell TEXT NOT NULL, fingerprint TEXT NOT NULL, listed BIGINT NOT NULL, PRIMARY KEY (cell, fingerprint))`, `

	ALTER TABLE registry_cells ADD COLUMN accounts BIGINT NOT NULL DEFAULT 0;
	DROP TABLE registry_signers;
	CREATE TABLE registry_members (
		cell TEXT NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL, listed BIGINT NOT NULL,
		PRIMARY KEY (cell, kind, name));
	CREATE TABLE registry_usage (account TEXT PRIMARY KEY, row_count BIGINT NOT NULL, bytes BIGINT NOT NULL);
	CREATE TABLE registry_removals (
		seq SERIAL_KEY, id TEXT NOT NULL, account TEXT NOT NULL, key_id TEXT NOT NULL, removed_at BIGINT NOT NULL);
	CREATE TABLE registry_state (board_version TEXT NOT NULL);
	INSERT INTO registry_state (board_version) VALUES ('')`,
}}

// maxPageBytes ends a page early, since one row can be as large as a certificate.
const maxPageBytes = 4 << 20

var (
	errOtherOwner = newError(http.StatusConflict, CodeAlreadyRegistered,
		"another account has registered this certificate, and a certificate counts once")
	errNoSuchRow  = invalid("after", "after is not the id of one of your rows")
	errNoSuchFile = newError(http.StatusNotFound, CodeNotFound, "that is not the id of one of your rows")
)

// A Store keeps a registry in SQLite or PostgreSQL. It is safe for concurrent
// use, also by several processes. Rows are added only through the handler.
type Store struct{ db *sqlstore.Store }

// OpenStore sets up or upgrades the registry's tables in db, which may hold others too.
// If rows were deleted by SQL, it corrects the counts. The caller imports the driver and closes db.
func OpenStore(ctx context.Context, db *sql.DB) (*Store, error) {
	store, err := sqlstore.Open(ctx, db, schema)
	if err != nil {
		return nil, err
	}
	var stale bool
	err = store.Read(ctx, func(tx *sqlstore.Tx) (err error) {
		stale, err = countsAreStale(tx)
		return err
	})
	if err == nil && stale {
		err = store.Write(ctx, recount)
	}
	if err != nil {
		return nil, err
	}
	return &Store{store}, nil
}

// File returns a certificate byte for byte as it was first sent, private or
// not. The error is [fs.ErrNotExist] if no row has the id.
func (s *Store) File(ctx context.Context, id digest.Hash) (file []byte, err error) {
	err = s.db.Read(ctx, func(tx *sqlstore.Tx) error {
		return tx.Row(`SELECT file FROM registry_files WHERE id = $1`, id.String()).Scan(&file)
	})
	if errors.Is(err, sql.ErrNoRows) {
		return nil, fs.ErrNotExist
	}
	return file, err
}

// fileOf is [Store.File] for the row's owner alone.
func (s *Store) fileOf(ctx context.Context, account string, id digest.Hash) (file []byte, err error) {
	err = s.db.Read(ctx, func(tx *sqlstore.Tx) error {
		return tx.Row(`SELECT file FROM registry_rows JOIN registry_files USING (id) WHERE id = $1 AND account = $2`,
			id.String(), account).Scan(&file)
	})
	if errors.Is(err, sql.ErrNoRows) {
		return nil, errNoSuchFile
	}
	return file, err
}

// A submission is a verified certificate that a caller sent.
type submission struct {
	caller      Caller
	certificate *certificate.Certificate
	file        []byte
	visibility  Visibility
}

// register inserts the row of a certificate or, if that exists, updates its visibility.
// It returns the outcome for an [Event].
func (s *Store) register(ctx context.Context, sub submission, storageLimit int64) (row Row, outcome string, err error) {
	c := sub.certificate
	row = Row{
		ID: c.ID, Account: sub.caller.Account, KeyID: sub.caller.KeyID, Fingerprint: c.PublicKey.Fingerprint(),
		Cell: quorum.CellOf(c.Body.Window, c.Body.Arms), Valid: c.Body.Valid,
		Visibility: cmp.Or(sub.visibility, Private), RegisteredAt: time.Now().UTC().Truncate(time.Second),
		ArmDeltas: c.Body.ArmDeltas, PositiveControl: c.Body.PositiveControl,
	}
	// Writes run one at a time, so no other can come between a read and its write.
	err = s.db.Write(ctx, func(tx *sqlstore.Tx) error {
		outcome = outcomeCreated
		if added, err := insert(tx, row, sub.file, storageLimit); added || err != nil {
			return err
		}
		row, err = findRow(tx, c.ID)
		switch {
		case err != nil:
			return err
		case row.Account != sub.caller.Account:
			return errOtherOwner
		case sub.visibility == "" || sub.visibility == row.Visibility:
			outcome = outcomeUnchanged
			return nil
		}
		row.Visibility = sub.visibility
		_, err = tx.Exec(`UPDATE registry_rows SET visibility = $1 WHERE id = $2`, string(row.Visibility), c.ID.String())
		if err != nil {
			return err
		}
		if row.Visibility == Listed {
			outcome = outcomeListed
			return count(tx, row, +1)
		}
		outcome = outcomeUnlisted
		return count(tx, row, -1)
	})
	return row, outcome, err
}

// insert adds a row with its file and counts it, unless a row has that id already.
func insert(tx *sqlstore.Tx, row Row, file []byte, storageLimit int64) (added bool, err error) {
	record, err := jsonio.Marshal(row)
	if err != nil {
		return false, err
	}
	n, err := tx.Exec(`INSERT INTO registry_rows (id, account, visibility, record) VALUES ($1, $2, $3, $4)
		ON CONFLICT (id) DO NOTHING`, row.ID.String(), row.Account, string(row.Visibility), string(record))
	if err != nil || n == 0 {
		return false, err
	}
	used, err := addUsage(tx, row.Account, +1, int64(len(record)+len(file)))
	if err != nil {
		return false, err
	}
	if used > storageLimit {
		return false, storageLimitReached(storageLimit)
	}
	if row.Visibility == Listed {
		if err := count(tx, row, +1); err != nil {
			return false, err
		}
	}
	return true, insertFile(tx, row.ID, file)
}

// insertFile stores the file of a new row, which is counted already.
func insertFile(tx *sqlstore.Tx, id digest.Hash, file []byte) error {
	added, err := tx.Exec(`INSERT INTO registry_files (id, file) VALUES ($1, $2) ON CONFLICT DO NOTHING`,
		id.String(), file)
	if err != nil || added > 0 {
		return err
	}
	// The id had an earlier row that was deleted by SQL, and that may still be counted.
	if _, err := tx.Exec(`UPDATE registry_files SET file = $2 WHERE id = $1`, id.String(), file); err != nil {
		return err
	}
	return recountIfStale(tx)
}

// findRow returns [sql.ErrNoRows] if no row has the id.
func findRow(tx *sqlstore.Tx, id digest.Hash) (Row, error) {
	var visibility, record string
	err := tx.Row(`SELECT visibility, record FROM registry_rows WHERE id = $1`, id.String()).Scan(&visibility, &record)
	if err != nil {
		return Row{}, err
	}
	return readRow(visibility, record)
}

func readRow(visibility, record string) (row Row, err error) {
	err = jsonio.Unmarshal([]byte(record), &row)
	row.Visibility = Visibility(visibility)
	return row, err
}

// rows returns at most limit of an account's rows, oldest first, from the one that follows the id after.
func (s *Store) rows(ctx context.Context, account string, after *digest.Hash, limit int) (p page, err error) {
	err = s.db.Read(ctx, func(tx *sqlstore.Tx) error {
		// The cursor is an id, because seq would reveal how many rows other accounts have.
		var seq int64
		if after != nil {
			err := tx.Row(`SELECT seq FROM registry_rows WHERE id = $1 AND account = $2`, after.String(), account).
				Scan(&seq)
			if errors.Is(err, sql.ErrNoRows) {
				return errNoSuchRow
			} else if err != nil {
				return err
			}
		}
		p, _, err = readPage(tx, account, seq, limit)
		return err
	})
	return p, err
}

// readPage returns the rows that follow a seq, and the seq of the last. An empty account stands for all.
func readPage(tx *sqlstore.Tx, account string, after int64, limit int) (p page, last int64, err error) {
	where := `seq > $1`
	args := []any{after, limit + 1}
	if account != "" {
		where += ` AND account = $3`
		args = append(args, account)
	}
	size := 0
	err = tx.Each(func(rows *sql.Rows) error {
		if len(p.Rows) == limit || size >= maxPageBytes {
			p.Next = p.Rows[len(p.Rows)-1].ID.String()
			return nil
		}
		var visibility, record string
		if err := rows.Scan(&last, &visibility, &record); err != nil {
			return err
		}
		row, err := readRow(visibility, record)
		p.Rows = append(p.Rows, row)
		size += len(record)
		return err
	}, `SELECT seq, visibility, record FROM registry_rows WHERE `+where+` ORDER BY seq LIMIT $2`, args...)
	return p, last, err
}
