package issue

import (
	"crypto/rand"
	"database/sql"
	"strconv"
	"time"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/sqlstore"
	"github.com/proofkit/proofkit/proof"
)

func (q queries) insertIntents(process string, intents []*entry) error {
	rows := make([][]any, len(intents))
	for n, e := range intents {
		rows[n] = []any{e.ID, process, e.run, e.bodyDir, e.Buyer[:], e.Data}
	}
	return q.tx.Insert("issuer_intents (id, process, run, body_dir, buyer, body)", rows)
}

// An intentRow is what a proof takes over from its intent.
type intentRow struct {
	id           string
	run, bodyDir int64
}

// deleteIntents removes those of the intents that exist, and returns them by id.
func (q queries) deleteIntents(ids []string) (map[string]intentRow, error) {
	rows, err := sqlstore.AllIn(q.tx, func(r *intentRow) []any { return []any{&r.id, &r.run, &r.bodyDir} },
		`DELETE FROM issuer_intents WHERE id IN (...) RETURNING id, run, body_dir`, ids)
	removed := make(map[string]intentRow, len(rows))
	for _, row := range rows {
		removed[row.id] = row
	}
	return removed, err
}

func (q queries) hasIntent(id string) (bool, error) {
	if q.tx.Version < 2 {
		return false, nil
	}
	return sqlstore.Value[bool](q.tx, `SELECT EXISTS (SELECT 1 FROM issuer_intents WHERE id = $1)`, id)
}

// findIDs returns the chain hashes of the proofs that have these ids, and zero for the intents that do.
func (q queries) findIDs(ids []string) (map[string]digest.Hash, error) {
	rows, err := sqlstore.AllIn(q.tx, func(p *proof.Packed) []any { return []any{&p.ID, looseBytes(p.ChainHash[:])} },
		`SELECT id, chain FROM issuer_proofs WHERE id IN (...)
		UNION ALL SELECT id, NULL FROM issuer_intents WHERE id IN (...)`, ids)
	found := make(map[string]digest.Hash)
	for _, row := range rows {
		found[row.ID] = row.ChainHash
	}
	return found, err
}

// intentsOf returns the first intents of a process.
func (q queries) intentsOf(process string, limit int) ([]proof.Packed, error) {
	return sqlstore.All(q.tx, func(p *proof.Packed) []any {
		return []any{&p.ID, looseBytes(p.Buyer[:]), &p.Data}
	}, `SELECT id, buyer, body FROM issuer_intents WHERE process = $1 ORDER BY id LIMIT $2`, process, limit)
}

// addBodyDir returns the number of a directory of bodies, which it adds if need be.
func (q queries) addBodyDir(path string) (int64, error) {
	return sqlstore.Value[int64](q.tx, `INSERT INTO issuer_body_dirs (path) VALUES ($1)
		ON CONFLICT (path) DO UPDATE SET inherited = FALSE RETURNING seq`, []byte(path))
}

// writeProbe writes so many bytes. They are random, since neither database writes what it has or can compress.
func (q queries) writeProbe(size int) error {
	filler := make([]byte, size)
	rand.Read(filler)
	return q.exec(`UPDATE issuer_probe SET filler = $1`, filler)
}

// noExpiry is the lease of a process that has a lock file in its place.
const noExpiry = 100 * 365 * 24 * time.Hour

// A processRow is a process of the store.
type processRow struct {
	id        string
	transient bool
	remaining time.Duration // of its lease
}

// clock is the present time in SQL. Replicas on PostgreSQL go by the server's clock, since theirs may differ.
func (q queries) clock() string {
	if q.tx.Postgres() {
		return `CAST(extract(epoch FROM clock_timestamp()) * 1000 AS BIGINT)`
	}
	return strconv.FormatInt(time.Now().UnixMilli(), 10)
}

func (q queries) processRows(where string, args ...any) (all []processRow, err error) {
	if q.tx.Version < 2 {
		return nil, nil
	}
	err = q.tx.Each(func(rows *sql.Rows) error {
		var row processRow
		var milliseconds int64
		err := rows.Scan(&row.id, &row.transient, &milliseconds)
		row.remaining = time.Duration(milliseconds) * time.Millisecond
		all = append(all, row)
		return err
	}, `SELECT id, transient, lease_until - `+q.clock()+` FROM issuer_processes `+where, args...)
	return all, err
}

func (q queries) processes() ([]processRow, error) { return q.processRows("") }

// process returns the zero row for one that the store has forgotten.
func (q queries) process(id string) (processRow, error) {
	rows, err := q.processRows(`WHERE id = $1`, id)
	if len(rows) == 0 {
		return processRow{}, err
	}
	return rows[0], err
}

// saveProcess adds or updates a process, whose lease lasts so long from now.
func (q queries) saveProcess(id string, transient bool, lease time.Duration) error {
	return q.exec(`INSERT INTO issuer_processes (id, transient, lease_until) VALUES ($1, $2, `+q.clock()+` + $3)
		ON CONFLICT (id) DO UPDATE SET lease_until = excluded.lease_until`, id, transient, lease.Milliseconds())
}

func (q queries) deleteProcess(id string) error {
	return q.exec(`DELETE FROM issuer_processes WHERE id = $1`, id)
}
