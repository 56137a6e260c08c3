package issue

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/proofkit/proofkit/run"
)

// ErrNoIssuer says that the work takes an issuer, and that none is running on the store.
var ErrNoIssuer = errors.New("no issuer is running on the store")

// endPollInterval is how often [Store.EndRun] looks at what the issuers have done.
const endPollInterval = 50 * time.Millisecond

// EndRun is [Issuer.EndRun] for a tool that holds no keys: it has the running
// issuers sign the last checkpoint and obtain its witnesses. If there is none,
// or the last one stops meanwhile, the error matches [ErrNoIssuer].
func (s *Store) EndRun(ctx context.Context, name string) error {
	if err := run.CheckName(name); err != nil {
		return err
	}
	// An observer never joins the store, so it is not among the issuers.
	observer, err := newProcess(s.db.File(), true)
	if err != nil {
		return err
	}
	var runs []*runState
	err = s.write(ctx, func(q queries) (err error) {
		runs, err = q.unfinishedOrLatestRuns(name)
		if err != nil {
			return err
		}
		// This comes first because, with no issuer, a run that seems to be held is that of a dead process.
		if _, err := q.areWitnessed(runs, observer); err != nil {
			return err
		}
		runs, err = endableByName(runs, name)
		if err != nil {
			return err
		}
		open, err := q.openBatch()
		if err != nil {
			return err
		}
		return open.endAsAsked(q, runs)
	})
	for done := false; err == nil && !done; {
		sleep(ctx, endPollInterval, nil)
		done, err = read(ctx, s, func(q queries) (bool, error) { return q.areWitnessed(runs, observer) })
		if !done && ctx.Err() != nil {
			return fmt.Errorf("%w: %w", ErrWaiting, ctx.Err())
		}
	}
	return err
}

// areWitnessed reports whether the runs have ended and have a witness. If not,
// and no issuer is left to see to that, the error is [ErrNoIssuer].
func (q queries) areWitnessed(runs []*runState, observer *process) (bool, error) {
	for _, r := range runs {
		witnessed, err := q.runIsWitnessed(r.id)
		if err != nil {
			return false, err
		}
		if witnessed {
			continue
		}
		alone, err := observer.isLastIssuer(q)
		if alone {
			err = ErrNoIssuer
		}
		return false, err
	}
	return true, nil
}
