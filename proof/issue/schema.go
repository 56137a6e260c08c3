package issue

import "github.com/proofkit/proofkit/internal/sqlstore"

// Proofs are numbered without gaps in order of arrival, and a batch is a range
// of those numbers that starts where the last one ended. So each proof is in
// exactly one batch, and is never written again. Times are Unix milliseconds.
//
//	issuer_open     one row: the open batch, which all replicas fill
//	issuer_batches  closed batches; stamp and entry are their witnesses, as JSON
//	issuer_jobs     a row for each witness that a batch still lacks
//	issuer_keys     the key history; a key is stopped first and retired later
var schema = sqlstore.Schema{Component: "issuer", Secret: true, Migrations: []string{`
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
	)`,
}}

// unwitnessed selects the closed batches whose proofs are still pending.
const unwitnessed = `FROM issuer_batches WHERE stamp IS NULL AND entry IS NULL`
