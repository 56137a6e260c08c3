package issue

import (
	"database/sql"
	"errors"
	"fmt"

	"github.com/proofkit/proofkit/internal/sqlstore"
	"github.com/proofkit/proofkit/run"
)

// A listedRun is a run as a reader sees it.
type listedRun struct {
	RunInfo
	seq int64
	// tree is as in [runState].
	tree []byte
}

// A listedCheckpoint is a checkpoint that has been signed.
type listedCheckpoint struct{ number, run, proofSeq int64 }

// runsAfter returns the next page of the runs that have the filter's id and name.
func (q queries) runsAfter(seq int64, f *RunFilter) ([]listedRun, error) {
	// PostgreSQL refuses some bytes in text.
	canMatch := (f.ID == "" || run.IsID(f.ID)) && (f.Name == nil || run.CheckName(*f.Name) == nil)
	if q.tx.Version < 2 || !canMatch {
		return nil, nil
	}
	where, args := `seq > $1 AND name <> $2`, []any{seq, forgottenName}
	if f.ID != "" {
		args = append(args, f.ID)
		where += ` AND id = $3`
	}
	if f.Name != nil {
		args = append(args, *f.Name)
		where += fmt.Sprintf(` AND name = $%d`, len(args))
	}
	return sqlstore.All(q.tx, func(r *listedRun) []any {
		return []any{
			&r.seq, &r.tree, &r.ID, &r.Name, &r.Steps, &r.Follows, &r.Ended,
			(*storedTime)(&r.FirstStepAt), (*storedTime)(&r.LastStepAt),
		}
	}, fmt.Sprintf(`SELECT seq, tree, id, name, steps, follows, ended,
		CASE WHEN steps > 0 THEN first_at END, CASE WHEN steps > 0 THEN last_at END
		FROM issuer_runs WHERE %s ORDER BY seq LIMIT %d`, where, pageSize), args...)
}

// checkRunTables finds what reading one run cannot: a checkpoint or a whole run that is missing.
func (q queries) checkRunTables() error {
	if q.tx.Version < 2 {
		return nil
	}
	made := `checkpoints`
	if q.tx.Version >= 3 {
		made += ` - skipped_checkpoints`
	}
	var missing int64
	var orphan sql.NullInt64
	err := q.tx.Row(`SELECT `+made+` - (SELECT count(*) FROM issuer_checkpoints) - (SELECT count(*) FROM issuer_drafts),
		(SELECT min(number) FROM issuer_checkpoints AS c LEFT JOIN issuer_runs AS r ON r.seq = c.run WHERE r.seq IS NULL)
		FROM issuer_open`).Scan(&missing, &orphan)
	switch {
	case err != nil:
		return err
	case missing != 0:
		return fmt.Errorf("%w: a checkpoint is missing, or was not counted", errDamaged)
	case orphan.Valid:
		return fmt.Errorf("%w: the run of checkpoint %d is missing", errDamaged, orphan.Int64)
	}
	return nil
}

// stepsFrom returns the first page of those steps of a run whose numbers are in s.
func (q queries) stepsFrom(run int64, s span) ([]proofRow, error) {
	// The upper bound keeps PostgreSQL from sorting all later steps while it has no statistics.
	end := min(s.end, s.first+pageSize)
	rows, err := q.proofRows(`WHERE run = $1 AND step >= $2 AND step < $3 ORDER BY step`, run, s.first, end)
	if err != nil || len(rows) > 0 {
		return rows, err
	}
	return q.proofRows(`WHERE run = $1 AND step >= $2 AND step < $3 ORDER BY step LIMIT 1`, run, s.first, s.end)
}

func (q queries) checkpointsOf(run int64) ([]listedCheckpoint, error) {
	return q.listCheckpoints(`run = $1`, run)
}

// checkpointsIn leaves out those that were erased.
func (q queries) checkpointsIn(numbers span) ([]listedCheckpoint, error) {
	return q.listCheckpoints(`number >= $1 AND number < $2 AND run NOT IN (SELECT seq FROM issuer_runs WHERE name = $3)`,
		numbers.first, numbers.end, forgottenName)
}

func (q queries) listCheckpoints(where string, args ...any) ([]listedCheckpoint, error) {
	return sqlstore.All(q.tx, func(c *listedCheckpoint) []any { return []any{&c.number, &c.run, &c.proofSeq} },
		`SELECT number, run, proof_seq FROM issuer_checkpoints WHERE `+where+` ORDER BY number`, args...)
}

// checkpointProof returns the proof of a checkpoint, without its batch.
func (q queries) checkpointProof(c listedCheckpoint) (proofRow, error) {
	rows, err := q.proofRows(`WHERE p.seq = $1`, c.proofSeq)
	if err != nil {
		return proofRow{}, err
	}
	if len(rows) == 0 {
		return proofRow{}, fmt.Errorf("%w: the proof of checkpoint %d is missing", errDamaged, c.number)
	}
	return rows[0], nil
}

// runHasAllWitnesses reports whether no batch up to that of a run's latest checkpoint lacks a witness.
func (q queries) runHasAllWitnesses(id string) (bool, error) {
	end, err := sqlstore.Value[int64](q.tx, `SELECT coalesce(max(proof_seq) + 1, 0)
		FROM issuer_checkpoints WHERE run = (SELECT seq FROM issuer_runs WHERE id = $1)`, id)
	if err != nil {
		return false, err
	}
	return q.witnessedUpTo(end)
}

func (q queries) bodyDirPath(seq int64) (string, error) {
	path, err := sqlstore.Value[[]byte](q.tx, `SELECT path FROM issuer_body_dirs WHERE seq = $1`, seq)
	if errors.Is(err, sql.ErrNoRows) {
		err = fmt.Errorf("%w: the path of a directory of kept bodies is missing", errDamaged)
	}
	return string(path), err
}
