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
var schema = sqlstore.Schema{Component: "registry", Migrations: []string{`
	CREATE TABLE registry_rows (
		seq SERIAL_KEY, id TEXT NOT NULL UNIQUE, account TEXT NOT NULL, visibility TEXT NOT NULL, record TEXT NOT NULL);
	CREATE INDEX registry_rows_account ON registry_rows (account, seq);
	CREATE TABLE registry_files (id TEXT PRIMARY KEY, file BYTEA NOT NULL);
	CREATE TABLE registry_cells (
		cell TEXT PRIMARY KEY, run_window BYTEA NOT NULL, arms BYTEA NOT NULL,
		listed BIGINT NOT NULL, fingerprints BIGINT NOT NULL, opener TEXT NOT NULL, size BIGINT NOT NULL);
	CREATE INDEX registry_cells_opener ON registry_cells (opener, size);
	CREATE TABLE registry_signers (
		cell TEXT NOT NULL, fingerprint TEXT NOT NULL, listed BIGINT NOT NULL, PRIMARY KEY (cell, fingerprint))`,
}}

// maxPageBytes ends a page early, since one row can be as large as a certificate.
const maxPageBytes = 4 << 20

var (
	errOtherOwner = newError(http.StatusConflict, CodeAlreadyRegistered,
		"another account has registered this certificate, and a certificate counts once")
	errNoSuchRow = invalid("after", "after is not the id of one of your rows")
)

// A Store keeps a registry in SQLite or PostgreSQL. It is safe for concurrent
// use, also by several processes. Rows are added only through the handler.
type Store struct{ db *sqlstore.Store }

// OpenStore sets up the registry's tables in db, which may hold others too.
// The caller imports the driver and closes db.
func OpenStore(ctx context.Context, db *sql.DB) (*Store, error) {
	store, err := sqlstore.Open(ctx, db, schema)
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

// register inserts the row of a verified certificate or, if that exists, updates its visibility.
func (s *Store) register(
	ctx context.Context, caller Caller, c *certificate.Certificate, file []byte, wanted Visibility,
) (row Row, created bool, err error) {
	row = Row{
		ID: c.ID, Account: caller.Account, KeyID: caller.KeyID, Fingerprint: c.PublicKey.Fingerprint(),
		Cell: quorum.CellOf(c.Body.Window, c.Body.Arms), Valid: c.Body.Valid,
		Visibility: cmp.Or(wanted, Private), RegisteredAt: time.Now().UTC().Truncate(time.Second),
		ArmDeltas: c.Body.ArmDeltas, PositiveControl: c.Body.PositiveControl,
	}
	// Writes run one at a time, so no other can come between this read and its write.
	err = s.db.Write(ctx, func(tx *sqlstore.Tx) error {
		var owner, visibility, record string
		err := tx.Row(`SELECT account, visibility, record FROM registry_rows WHERE id = $1`, c.ID.String()).
			Scan(&owner, &visibility, &record)
		created = errors.Is(err, sql.ErrNoRows)
		switch {
		case created:
			return insert(tx, row, file)
		case err != nil:
			return err
		case owner != caller.Account:
			return errOtherOwner
		}
		row, err = readRow(visibility, record)
		if err != nil || wanted == "" || wanted == row.Visibility {
			return err
		}
		row.Visibility = wanted
		_, err = tx.Exec(`UPDATE registry_rows SET visibility = $1 WHERE id = $2`, string(wanted), c.ID.String())
		if err != nil {
			return err
		}
		if wanted == Listed {
			return count(tx, row, +1)
		}
		return count(tx, row, -1)
	})
	return row, created, err
}

func insert(tx *sqlstore.Tx, row Row, file []byte) error {
	record, err := jsonio.Marshal(row)
	if err != nil {
		return err
	}
	if _, err := tx.Exec(`INSERT INTO registry_rows (id, account, visibility, record) VALUES ($1, $2, $3, $4)`,
		row.ID.String(), row.Account, string(row.Visibility), string(record)); err != nil {
		return err
	}
	_, err = tx.Exec(`INSERT INTO registry_files (id, file) VALUES ($1, $2)`, row.ID.String(), file)
	if err != nil || row.Visibility != Listed {
		return err
	}
	return count(tx, row, +1)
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
		size := 0
		return tx.Each(func(rows *sql.Rows) error {
			if len(p.Rows) == limit || size >= maxPageBytes {
				p.Next = p.Rows[len(p.Rows)-1].ID.String()
				return nil
			}
			var visibility, record string
			if err := rows.Scan(&visibility, &record); err != nil {
				return err
			}
			row, err := readRow(visibility, record)
			p.Rows = append(p.Rows, row)
			size += len(record)
			return err
		}, `SELECT visibility, record FROM registry_rows WHERE account = $1 AND seq > $2 ORDER BY seq LIMIT $3`,
			account, seq, limit+1)
	})
	return p, err
}
