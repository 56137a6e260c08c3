package registry

import (
	"cmp"
	"database/sql"
	"fmt"
	"maps"
	"slices"

	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/sqlstore"
	"github.com/proofkit/proofkit/quorum"
)

// recountBatch is how many rows one statement of a recount reads, which keeps it within the store's timeouts.
const recountBatch = 2000

// storedBytes is what a row that is joined with its file counts toward the storage limit.
const storedBytes = `length(record) + coalesce(length(file), 0)`

// countsAreStale reports whether rows were added or deleted without being counted. It reads only an index.
func countsAreStale(tx *sqlstore.Tx) (bool, error) {
	return sqlstore.Value[bool](tx,
		`SELECT (SELECT count(*) FROM registry_rows) <> (SELECT coalesce(sum(row_count), 0) FROM registry_usage)`)
}

func recountIfStale(tx *sqlstore.Tx) error {
	if stale, err := countsAreStale(tx); err != nil || !stale {
		return err
	}
	return recount(tx)
}

// recount rebuilds every count from the rows.
func recount(tx *sqlstore.Tx) error {
	t := tally{
		usage: map[string]usage{}, cells: map[quorum.Cell]*cellTally{}, openers: map[string]string{},
	}
	err := tx.Each(func(rows *sql.Rows) error {
		var cell, opener string
		err := rows.Scan(&cell, &opener)
		t.openers[cell] = opener
		return err
	}, `SELECT cell, opener FROM registry_cells`)
	for after := int64(-1); err == nil && after != t.lastSeq; {
		after = t.lastSeq
		err = tx.Each(t.add, `SELECT seq, id, account, visibility, record, `+storedBytes+`
			FROM registry_rows LEFT JOIN registry_files USING (id) WHERE seq > $1 ORDER BY seq LIMIT $2`,
			after, recountBatch)
	}
	if err != nil {
		return err
	}
	return t.save(tx)
}

// A tally is the counts of the rows up to lastSeq.
type tally struct {
	lastSeq int64
	usage   map[string]usage // by account
	cells   map[quorum.Cell]*cellTally
	openers map[string]string // by cell key, from before the recount
}

type usage struct{ rows, bytes int64 }

type cellTally struct {
	firstSender string
	listed      int
	members     map[member]int // their listed rows
}

func (t *tally) add(rows *sql.Rows) error {
	var id, account, visibility string
	var record sql.RawBytes
	var bytes int64
	if err := rows.Scan(&t.lastSeq, &id, &account, &visibility, &record, &bytes); err != nil {
		return err
	}
	used := t.usage[account]
	t.usage[account] = usage{used.rows + 1, used.bytes + bytes}
	if Visibility(visibility) != Listed {
		return nil
	}
	var row struct {
		quorum.Cell
		Fingerprint string `json:"fingerprint"`
	}
	if err := jsonio.Unmarshal(record, &row); err != nil {
		return fmt.Errorf("the row %s in registry_rows is damaged: %w", id, err)
	}
	cell := t.cells[row.Cell]
	if cell == nil {
		cell = &cellTally{firstSender: account, members: map[member]int{}}
		t.cells[row.Cell] = cell
	}
	cell.listed++
	cell.members[member{kindFingerprint, row.Fingerprint}]++
	cell.members[member{kindAccount, account}]++
	return nil
}

// save replaces the stored counts.
func (t *tally) save(tx *sqlstore.Tx) error {
	_, err := tx.Exec(`DELETE FROM registry_cells; DELETE FROM registry_members; DELETE FROM registry_usage`)
	if err != nil {
		return err
	}
	for batch := range slices.Chunk(slices.Collect(maps.Keys(t.cells)), recountBatch) {
		if err := t.saveCells(tx, batch); err != nil {
			return err
		}
	}
	var accounts [][]any
	for account, used := range t.usage {
		accounts = append(accounts, []any{account, used.rows, used.bytes})
	}
	if err := tx.Insert("registry_usage (account, row_count, bytes)", accounts); err != nil {
		return err
	}
	return newBoardVersion(tx)
}

func (t *tally) saveCells(tx *sqlstore.Tx, batch []quorum.Cell) error {
	var cells, members [][]any
	for _, cell := range batch {
		c := t.cells[cell]
		key := cellKey(cell)
		distinct := map[string]int{} // by kind
		for m, listed := range c.members {
			members = append(members, []any{key, m.kind, m.name, listed})
			distinct[m.kind]++
		}
		counts := quorum.Counts{Listed: c.listed, Fingerprints: distinct[kindFingerprint]}
		standing := quorum.Standing{Cell: cell, Counts: counts, Accounts: distinct[kindAccount]}
		cells = append(cells, cellValues(cmp.Or(t.openers[key], c.firstSender), standing))
	}
	if err := tx.Insert(cellsTable, cells); err != nil {
		return err
	}
	return tx.Insert(membersTable, members)
}
