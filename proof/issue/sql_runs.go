package issue

import (
	"slices"

	"github.com/proofkit/proofkit/internal/sqlstore"
)

// runColumns are those of a [runState], in the order of its columns method.
const runColumns = `seq, id, name, apart, holder, follows, began_at, last_call_at, calls, steps, tree,
	first_at, last_at, bodies, ending, cut_off, checkpoint_at`

const selectRuns = `SELECT ` + runColumns + ` FROM issuer_runs `

func runStateColumns(row **runState) []any {
	r := new(runState)
	*row = r
	return []any{
		&r.seq, &r.id, &r.name, &r.apart, &r.holder, &r.follows, &r.beganAt, &r.lastCallAt, &r.calls, &r.steps, &r.tree,
		&r.firstAt, &r.lastAt, &r.bodies, &r.ending, &r.cutOff, &r.checkpointAt,
	}
}

func (q queries) saveRuns(runs []*runState) error {
	// This is most commits, and SQLite parses it in a fifth of the time.
	if len(runs) == 1 && !runs[0].rescheduled {
		r := runs[0]
		return q.exec(`UPDATE issuer_runs SET last_call_at = $2, calls = $3, steps = $4, tree = $5,
			first_at = $6, last_at = $7, bodies = $8, cut_off = $9 WHERE seq = $1`,
			r.seq, r.lastCallAt, r.calls, r.steps, notNull(r.tree), r.firstAt, r.lastAt, r.bodies, r.cutOff)
	}
	rows := make([][]any, len(runs))
	for n, r := range runs {
		rows[n] = []any{
			r.seq, r.id, r.name, r.apart, r.holder, r.follows, r.beganAt, r.lastCallAt, r.calls, r.steps, notNull(r.tree),
			r.firstAt, r.lastAt, r.bodies, string(r.ending), r.cutOff, r.checkpointAt,
		}
	}
	return q.tx.Upsert(`issuer_runs (`+runColumns+`)`, rows, `ON CONFLICT (seq) DO UPDATE SET
		last_call_at = excluded.last_call_at, calls = excluded.calls, steps = excluded.steps, tree = excluded.tree,
		first_at = excluded.first_at, last_at = excluded.last_at, bodies = excluded.bodies,
		ending = excluded.ending, cut_off = excluded.cut_off, checkpoint_at = excluded.checkpoint_at`)
}

// notNull is for a value that may be empty: a driver may read that as nil, and write nil as NULL.
func notNull(value []byte) []byte { return append([]byte{}, value...) }

func (q queries) deleteRun(seq int64) error {
	return q.exec(`DELETE FROM issuer_runs WHERE seq = $1`, seq)
}

func (q queries) runsBySeq(seqs []int64) ([]*runState, error) {
	return sqlstore.AllIn(q.tx, runStateColumns, selectRuns+`WHERE seq IN (...) ORDER BY seq`, seqs)
}

func (q queries) runsByID(ids []string) ([]*runState, error) {
	return sqlstore.AllIn(q.tx, runStateColumns, selectRuns+`WHERE id IN (...)`, ids)
}

// openRunsNamed returns the runs that calls with these names join.
func (q queries) openRunsNamed(names []string) ([]*runState, error) {
	return sqlstore.AllIn(q.tx, runStateColumns, selectRuns+`WHERE ending = '' AND holder = '' AND name IN (...)`, names)
}

func (q queries) openRunsHeldBy(holders ...string) ([]*runState, error) {
	return sqlstore.AllIn(q.tx, runStateColumns, selectRuns+`WHERE ending = '' AND holder IN (...)`, holders)
}

// unfinishedOrLatestRuns returns the runs of a name that lack their last checkpoint, and the latest one.
func (q queries) unfinishedOrLatestRuns(name string) ([]*runState, error) {
	if q.tx.Version < 2 {
		return nil, nil
	}
	return sqlstore.All(q.tx, runStateColumns, selectRuns+`
		WHERE name = $1 AND (ended = '' OR seq = (SELECT max(seq) FROM issuer_runs WHERE name = $1))`, name)
}

// beforeNewRun returns the highest seq in use, and the id of the run that a new
// one of this name follows. Held runs that are still open run beside it, not before it.
func (q queries) beforeNewRun(name runName) (lastSeq int64, follows string, err error) {
	err = q.tx.Row(`SELECT coalesce((SELECT max(seq) FROM issuer_runs), 0), coalesce((
			SELECT CASE WHEN ending = 'asked' THEN '' ELSE id END FROM issuer_runs
			WHERE name = $1 AND apart = $2 AND ending <> '' ORDER BY seq DESC LIMIT 1), '')`, name.name, name.apart).
		Scan(&lastSeq, &follows)
	return lastSeq, follows, err
}

func oneNumber(number *int64) []any { return []any{number} }

// runsToCutOff returns those of the runs that someone has asked to end.
func (q queries) runsToCutOff(seqs []int64) ([]int64, error) {
	return sqlstore.AllIn(q.tx, oneNumber, `SELECT seq FROM issuer_runs WHERE cut_off AND seq IN (...)`, seqs)
}

// firstCheckpointAt returns the earliest time at which a run needs a checkpoint.
func (q queries) firstCheckpointAt() (int64, error) {
	return sqlstore.Value[int64](q.tx, `SELECT coalesce(min(checkpoint_at), $1) FROM issuer_runs`, never)
}

// runsToCheckpoint returns the runs that have steps in s, or that need a checkpoint by now.
func (q queries) runsToCheckpoint(s span, now int64) ([]int64, error) {
	if q.tx.Version < 2 {
		return nil, nil
	}
	runs, err := sqlstore.All(q.tx, oneNumber,
		`SELECT DISTINCT run FROM issuer_proofs WHERE seq >= $1 AND seq < $2 AND run IS NOT NULL
		UNION ALL SELECT seq FROM issuer_runs WHERE checkpoint_at BETWEEN 0 AND $3`, s.first, s.end, now)
	slices.Sort(runs)
	return slices.Compact(runs), err
}

// runIsWitnessed reports whether a run has its last checkpoint, and all its
// proofs a witness. So has one that left nothing.
func (q queries) runIsWitnessed(id string) (bool, error) {
	return sqlstore.Value[bool](q.tx, `SELECT NOT EXISTS (SELECT 1 FROM issuer_runs AS r WHERE id = $1 AND (ended = ''
		OR EXISTS (SELECT 1 `+q.unwitnessed()+` AND (
			SELECT count(*) FROM issuer_proofs AS p WHERE p.seq >= first_seq AND p.seq < end_seq AND p.run = r.seq
		) > 0)))`, id)
}

// insertDrafts stores checkpoints that are still to be signed.
func (q queries) insertDrafts(drafts []draft) error {
	var proofs, queue [][]any
	for _, d := range drafts {
		proofs = append(proofs, []any{d.proofSeq, d.ID, d.ChainHash[:], d.Buyer[:], d.Data, d.run})
		queue = append(queue, []any{d.proofSeq, d.number, d.isLast})
	}
	if err := q.tx.Insert("issuer_proofs (seq, id, chain, buyer, body, run)", proofs); err != nil {
		return err
	}
	return q.tx.Insert("issuer_drafts (proof_seq, number, is_last)", queue)
}

func (q queries) firstDrafts(limit int) ([]draft, error) {
	return sqlstore.All(q.tx, func(d *draft) []any {
		return []any{&d.proofSeq, &d.number, &d.isLast, &d.run, &d.ID, looseBytes(d.ChainHash[:]), &d.Data}
	}, `SELECT proof_seq, number, is_last, run, id, chain, body
		FROM (SELECT * FROM issuer_drafts ORDER BY proof_seq LIMIT $1) AS d JOIN issuer_proofs ON seq = proof_seq
		ORDER BY proof_seq`, limit)
}

// finishDrafts stores checkpoints that k has signed. Only the transaction that
// removes a draft does, so a signature is never replaced.
func (q queries) finishDrafts(signed []draft, k *key) error {
	last := signed[len(signed)-1].proofSeq
	removed, err := sqlstore.All(q.tx, oneNumber,
		`DELETE FROM issuer_drafts WHERE proof_seq >= $1 AND proof_seq <= $2 RETURNING proof_seq`, signed[0].proofSeq, last)
	if err != nil {
		return err
	}
	var proofs, checkpoints [][]any
	var ended []int64
	for _, d := range signed {
		if !slices.Contains(removed, d.proofSeq) {
			continue
		}
		proofs = append(proofs, []any{d.proofSeq, d.ID, d.ChainHash[:], d.Buyer[:], d.Data, k.seq})
		checkpoints = append(checkpoints, []any{d.number, d.run, d.proofSeq})
		if d.isLast {
			ended = append(ended, d.run)
		}
	}
	// The rows exist. An upsert updates them all in one statement.
	err = q.tx.Upsert("issuer_proofs (seq, id, chain, buyer, body, signer)", proofs,
		`ON CONFLICT (seq) DO UPDATE SET body = excluded.body, signer = excluded.signer`)
	if err != nil {
		return err
	}
	if err := q.tx.Insert("issuer_checkpoints (number, run, proof_seq)", checkpoints); err != nil {
		return err
	}
	_, err = sqlstore.AllIn(q.tx, oneNumber,
		`UPDATE issuer_runs SET ended = ending WHERE seq IN (...) RETURNING seq`, ended)
	return err
}
