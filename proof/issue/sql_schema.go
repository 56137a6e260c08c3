package issue

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/sqlstore"
)

// schema returns the store's tables. All SQL on them is in the sql_*.go files.
//
// Proofs are numbered without gaps in order of arrival, and a batch is a range
// of those numbers that starts where the last one ended. So each proof is in
// exactly one batch. Times are Unix milliseconds.
//
//	issuer_intents      each call in flight, as the facts of the proof that it gets if its process dies
//	issuer_processes    each issuer that is running, or has died and left something to finish
//	issuer_proofs       each step and checkpoint, as [proof.Packed]; only checkpoints have a run and no step
//	issuer_runs         each run, as [runState]; ended is set once its last checkpoint is signed
//	issuer_drafts       the checkpoints that are still to be signed
//	issuer_checkpoints  those that are signed
//	issuer_body_dirs    the absolute paths at which bodies were kept
//	issuer_open         one row: the open batch, which all replicas fill, and the count of checkpoints
//	issuer_batches      closed batches; witnessed is 1 once a batch has any answer
//	issuer_jobs         a row for each witness that a batch still lacks
//	issuer_answers      a row for each witness that a batch has
//	issuer_keys         the key history; a key is stopped first and retired later
//	issuer_trust        each set of witnesses that an issuer has started with, as a trust file
//	issuer_authorities  when each timestamp authority that has a gap was last asked
//	issuer_probe        one row, which [Issuer.Health] writes
//	issuer_origin       one row: the [origin] of a PostgreSQL store at its last start
//	issuer_restored     no rows; it exists from a backup to the first start on it
//
// Batches and runs need only a proof's seq, id, chain, run and step, so [Store.Erase] clears the rest.
func schema() sqlstore.Schema {
	return sqlstore.Schema{
		Component: "issuer", Secret: true, Migrations: []string{version1, version2, version3},
		MarkCopy: `CREATE TABLE IF NOT EXISTS copy.` + restoredMark,
	}
}

const version1 = `
	CREATE TABLE issuer_proofs (
		seq   SERIAL_KEY,
		id    TEXT NOT NULL UNIQUE,
		chain BYTEA NOT NULL,
		buyer BYTEA NOT NULL,
		body  BYTEA NOT NULL
	);
	CREATE TABLE issuer_open (
		first_seq      SERIAL_KEY,
		end_seq        BIGINT NOT NULL,
		opened_at      BIGINT NOT NULL,
		last_closed_at BIGINT NOT NULL
	);
	INSERT INTO issuer_open VALUES (0, 0, 0, 0);
	CREATE TABLE issuer_batches (
		first_seq SERIAL_KEY,
		end_seq   BIGINT NOT NULL,
		opened_at BIGINT NOT NULL,
		closed_at BIGINT NOT NULL,
		root      BYTEA NOT NULL,
		stamp     BYTEA,
		entry     BYTEA
	);
	CREATE INDEX issuer_batches_unwitnessed ON issuer_batches (first_seq) WHERE stamp IS NULL AND entry IS NULL;
	CREATE TABLE issuer_jobs (
		batch      BIGINT NOT NULL,
		witness    TEXT NOT NULL,
		holder     TEXT NOT NULL,
		held_until BIGINT NOT NULL,
		proposal   BYTEA,
		proposer   TEXT,
		PRIMARY KEY (batch, witness)
	);
	CREATE INDEX issuer_jobs_queue ON issuer_jobs (witness, held_until, batch);
	CREATE TABLE issuer_keys (
		seq          SERIAL_KEY,
		kid          TEXT NOT NULL UNIQUE,
		public_der   BYTEA NOT NULL,
		valid_from   BIGINT NOT NULL,
		end_seq      BIGINT NOT NULL DEFAULT 0, -- its proofs come before this one
		witnessed_at BIGINT NOT NULL DEFAULT 0, -- the latest time that a witness gave
		stopped_at   BIGINT,
		retired_at   BIGINT
	)`

// In version 1 each kind of witness had a column, and only proofkitd listed
// past witnesses, in a table of its own. Its proofs stay as they are: JSON, in no run.
//
// A server of that version may still be running. It can add proofs, which do no
// harm, but every statement with which it would close a batch or take a job
// names a column that is gone.
const version2 = `
	CREATE TABLE issuer_answers (
		batch   BIGINT NOT NULL,
		witness TEXT NOT NULL,
		answer  BYTEA NOT NULL,
		PRIMARY KEY (batch, witness)
	);
	INSERT INTO issuer_answers SELECT * FROM ` + answersInVersion1 + `;
	DROP INDEX issuer_batches_unwitnessed;
	ALTER TABLE issuer_batches ADD COLUMN witnessed BIGINT NOT NULL DEFAULT 1;
	ALTER TABLE issuer_batches ADD COLUMN checkpoints BIGINT NOT NULL DEFAULT 0; -- they are its last proofs
	UPDATE issuer_batches SET witnessed = 0 WHERE stamp IS NULL AND entry IS NULL;
	ALTER TABLE issuer_batches DROP COLUMN stamp;
	ALTER TABLE issuer_batches DROP COLUMN entry;
	CREATE INDEX issuer_batches_unwitnessed ON issuer_batches (first_seq) WHERE witnessed = 0;

	ALTER TABLE issuer_keys ADD COLUMN key_dir TEXT NOT NULL DEFAULT '';

	CREATE TABLE IF NOT EXISTS proxy_witnesses (seq SERIAL_KEY, dev BIGINT NOT NULL, trust TEXT NOT NULL);
	ALTER TABLE proxy_witnesses RENAME TO issuer_trust;
	ALTER TABLE issuer_trust RENAME COLUMN dev TO test;
	DELETE FROM proofkit_schemas WHERE component = 'proxy';

	ALTER TABLE issuer_jobs RENAME COLUMN holder TO process;
	ALTER TABLE issuer_open ADD COLUMN checkpoints BIGINT NOT NULL DEFAULT 0;

	ALTER TABLE issuer_proofs ADD COLUMN signer   INTEGER; -- issuer_keys.seq
	ALTER TABLE issuer_proofs ADD COLUMN run      INTEGER; -- issuer_runs.seq
	ALTER TABLE issuer_proofs ADD COLUMN step     INTEGER; -- from 1
	ALTER TABLE issuer_proofs ADD COLUMN body_dir INTEGER; -- issuer_body_dirs.seq
	CREATE UNIQUE INDEX issuer_proofs_steps ON issuer_proofs (run, step) WHERE step IS NOT NULL;
	CREATE TABLE issuer_body_dirs (seq SERIAL_KEY, path BYTEA NOT NULL UNIQUE);

	CREATE TABLE issuer_processes (
		id          TEXT PRIMARY KEY,
		transient   BOOLEAN NOT NULL,
		lease_until BIGINT NOT NULL
	);
	CREATE TABLE issuer_intents (
		id       TEXT PRIMARY KEY,
		process  TEXT NOT NULL,
		run      BIGINT NOT NULL,
		body_dir BIGINT NOT NULL, -- 0 for none
		buyer    BYTEA NOT NULL,
		body     BYTEA NOT NULL
	);
	CREATE TABLE issuer_probe (filler BYTEA);
	INSERT INTO issuer_probe VALUES (NULL);

	CREATE TABLE issuer_runs (
		seq           SERIAL_KEY,
		id            TEXT NOT NULL UNIQUE,
		name          TEXT NOT NULL,
		apart         BOOLEAN NOT NULL,
		holder        TEXT NOT NULL,
		follows       TEXT NOT NULL,
		began_at      BIGINT NOT NULL,
		last_call_at  BIGINT NOT NULL,
		calls         BIGINT NOT NULL,
		steps         BIGINT NOT NULL,
		tree          BYTEA NOT NULL,
		first_at      BIGINT NOT NULL,
		last_at       BIGINT NOT NULL,
		bodies        BOOLEAN NOT NULL,
		ending        TEXT NOT NULL,
		cut_off       BOOLEAN NOT NULL,
		checkpoint_at BIGINT NOT NULL,
		ended         TEXT NOT NULL DEFAULT ''
	);
	CREATE INDEX issuer_runs_open ON issuer_runs (holder, name) WHERE ending = '';
	CREATE INDEX issuer_runs_named ON issuer_runs (name, seq);
	CREATE INDEX issuer_runs_due ON issuer_runs (checkpoint_at);
	CREATE TABLE issuer_drafts (proof_seq SERIAL_KEY, number BIGINT NOT NULL, is_last BOOLEAN NOT NULL);
	CREATE TABLE issuer_checkpoints (number SERIAL_KEY, run BIGINT NOT NULL, proof_seq BIGINT NOT NULL);
	CREATE INDEX issuer_checkpoints_of_run ON issuer_checkpoints (run, number)`

// Version 3 is for restores from a backup, and for the gap between two requests to an authority.
const version3 = `
	ALTER TABLE issuer_open ADD COLUMN skipped_checkpoints BIGINT NOT NULL DEFAULT 0; -- numbers that none has
	ALTER TABLE issuer_body_dirs ADD COLUMN inherited BOOLEAN NOT NULL DEFAULT FALSE; -- unused since a restore
	CREATE TABLE issuer_origin (table_id TEXT NOT NULL, system_id TEXT NOT NULL, timeline TEXT NOT NULL);
	INSERT INTO issuer_origin VALUES ('', '', '');
	CREATE TABLE issuer_authorities (host TEXT PRIMARY KEY, asked_at BIGINT NOT NULL)`

const answersInVersion1 = `(
	SELECT first_seq AS batch, 'stamp' AS witness, stamp AS answer FROM issuer_batches WHERE stamp IS NOT NULL
	UNION ALL SELECT first_seq, 'entry', entry FROM issuer_batches WHERE entry IS NOT NULL) AS answers`

// queries is a transaction with a method for each thing that is read or written.
//
// [OpenStore] does not migrate, since an older server may be running on the
// store. So the methods that a [Store] uses work on every version.
type queries struct{ tx *sqlstore.Tx }

// since2 picks the SQL for the version of the store.
func (q queries) since2(current, version1 string) string {
	if q.tx.Version < 2 {
		return version1
	}
	return current
}

func (q queries) exec(statement string, args ...any) error {
	_, err := q.tx.Exec(statement, args...)
	return err
}

// read returns the result of query on one snapshot of the store.
func read[T any](ctx context.Context, s *Store, query func(queries) (T, error)) (result T, err error) {
	err = s.db.Read(ctx, func(tx *sqlstore.Tx) error {
		result, err = query(queries{tx})
		return err
	})
	return result, err
}

// write runs change in a transaction. Those of all replicas run one at a time.
func (s *Store) write(ctx context.Context, change func(queries) error) error {
	return s.db.Write(ctx, func(tx *sqlstore.Tx) error { return change(queries{tx}) })
}

// A storedHash scans a hash.
type storedHash digest.Hash

func (h *storedHash) Scan(value any) error {
	raw, _ := value.([]byte)
	if len(raw) != len(h) {
		return fmt.Errorf("%w: a hash has %d bytes", errDamaged, len(raw))
	}
	*h = storedHash(raw)
	return nil
}

// A storedTime scans a time to the whole second. It stays zero for NULL.
type storedTime time.Time

func (t *storedTime) Scan(value any) error {
	var milliseconds sql.NullInt64
	err := milliseconds.Scan(value)
	if milliseconds.Valid {
		*t = storedTime(time.UnixMilli(milliseconds.Int64).UTC().Truncate(time.Second))
	}
	return err
}
