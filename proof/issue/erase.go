package issue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/run"
)

// ErrErased says that [Store.Erase] has removed all of a proof but its chain hash.
var ErrErased = errors.New("erased")

// erasePage is how many proofs one transaction erases.
const erasePage = 1024

// EraseOptions say what [Store.Erase] removes. Set exactly one of Buyer, Agent, Run and Before.
type EraseOptions struct {
	// Buyer, Agent and Run select proofs as in a [Filter].
	Buyer digest.Hash
	Agent string
	Run   string
	// Before selects the proofs that are dated earlier. It cannot be in the future.
	Before time.Time

	// DryRun only counts.
	DryRun bool
	// ForgetRuns also erases the name and the checkpoints of each ended run that has
	// no step left and is the Run, is named after the Agent, or ended its steps
	// before Before. Such a run can no longer be exported. It cannot go with Buyer.
	ForgetRuns bool
	// BodyDirs are searched for bodies, besides each directory that the store knows.
	BodyDirs []string
	// SkipBodyDirs are directories that the store knows, but that are another copy's, and so are left
	// alone unless they are in BodyDirs. In a backup or a restored store, that goes for each in which
	// it has kept no body itself.
	SkipBodyDirs []string
	// NoOtherBodies says that the bodies which are not found no longer exist, or were never kept.
	NoOtherBodies bool
}

// Erased says what [Store.Erase] did or, in a dry run, what matches.
type Erased struct {
	// Proofs counts those that match and had not been erased before.
	Proofs int64
	// InFlight counts the calls that match and have no proof yet.
	InFlight int
	// BodyDirs are the directories to search, and Bodies counts the files that were removed there.
	BodyDirs []string
	Bodies   int64
	// SkippedBodyDirs are those that were left alone: see [EraseOptions.SkipBodyDirs].
	SkippedBodyDirs []string
	// Unrecorded counts the proofs of schema version 1, which did not record whether it kept bodies, if no
	// directory of bodies is known or named. If it did keep them, call again with [EraseOptions.BodyDirs].
	Unrecorded int64
	// ForgottenRuns counts the runs whose names and checkpoints were erased.
	ForgottenRuns int
	// RunNames are the names of the other runs concerned, which stay. A run
	// that no call named is named after its agent's identity.
	RunNames []string
	// Overwritten says that the database's files have no byte of what was erased.
	// It is never set on PostgreSQL, where old rows stay in free space and in the WAL.
	Overwritten bool
}

// Erase removes the secrets, the signature and the kept bodies of the proofs that
// match. Each keeps its id, its chain hash and its place, so the other proofs of
// its batch still verify, and its run exports with that step withheld. Asking for
// it then gives [ErrErased].
//
// It works beside running issuers, in short transactions. After an error, it has
// done what it could and the result says what: call it again to finish. That is
// so if a matching call is still in flight after a few seconds ([ErrInFlight]), and
// if kept bodies are not found ([ErrBodiesNotFound]).
func (s *Store) Erase(ctx context.Context, opts EraseOptions) (Erased, error) {
	e := &erasure{Store: s, opts: opts, runs: make(map[int64]bool)}
	err := e.prepare(ctx)
	if err == nil {
		err = e.awaitCalls(ctx)
	}
	if err == nil {
		err = e.eraseProofs(ctx)
	}
	if err == nil {
		err = e.settleRuns(ctx)
	}
	if err != nil || opts.DryRun {
		return e.result, cmp.Or(err, e.damage)
	}
	// These two also finish an earlier call that was interrupted, so they run even if nothing matched.
	bodiesErr := e.eraseBodies(ctx)
	err = s.db.Purge(ctx, tablesWithSecrets()...)
	e.result.Overwritten = err == nil && !s.db.Postgres()
	if e.result.InFlight > 0 {
		err = errors.Join(err, fmt.Errorf("%w, so %d that match must be erased once they have their proofs",
			ErrInFlight, e.result.InFlight))
	}
	return e.result, errors.Join(e.damage, bodiesErr, err)
}

// An erasure is one call of [Store.Erase].
type erasure struct {
	*Store
	opts   EraseOptions
	filter Filter
	result Erased

	runs   map[int64]bool // the numbers of those that have a matching step
	damage error          // the first that was found, which may hide a match
}

func (e *erasure) prepare(ctx context.Context) error {
	o := &e.opts
	selectors := []bool{o.Buyer != digest.Hash{}, o.Agent != "", o.Run != "", !o.Before.IsZero()}
	switch {
	case len(slices.DeleteFunc(selectors, func(set bool) bool { return !set })) != 1:
		return errors.New("select the proofs to erase by exactly one of buyer, agent, run and time")
	case time.Until(o.Before) > maxAhead:
		return errors.New("the time to erase before is in the future, and so would select every proof")
	case !o.Before.IsZero() && o.Before.Unix() <= 0:
		return errors.New("the time to erase before is earlier than any proof")
	case o.ForgetRuns && o.Buyer != digest.Hash{}:
		return errors.New("a buyer has no runs to forget: erase its proofs, and then select each run by its name")
	}
	e.filter = Filter{Buyer: o.Buyer, Agent: o.Agent, Run: o.Run}
	if !o.Before.IsZero() {
		e.filter.Until = o.Before.Add(-time.Nanosecond)
	}
	return e.chooseBodyDirs(ctx)
}

// awaitCalls gives the matching calls in flight a few seconds to get their proofs, and counts those that do not.
// It comes before the proofs are read, so that no call is missed as it turns into one.
func (e *erasure) awaitCalls(ctx context.Context) error {
	runs, err := e.runsCalled(ctx, e.opts.Run)
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	intents, err := read(ctx, e.Store, queries.intentRows)
	if err != nil {
		return err
	}
	var ids []string
	for _, intent := range intents {
		facts, err := intent.Facts()
		facts.Time = time.Now() // its proof will be dated no earlier
		if (runs == nil || findRun(runs, intent.run) != nil) && (err != nil || e.filter.accepts(&intent, &facts)) {
			ids = append(ids, intent.ID)
		}
	}
	for deadline := time.Now().Add(inFlightWait); len(ids) > 0 && !e.opts.DryRun && time.Now().Before(deadline); {
		sleep(ctx, endPollInterval, nil)
		ids, err = read(ctx, e.Store, func(q queries) ([]string, error) { return q.intentsAmong(ids) })
		if err != nil {
			return err
		}
	}
	e.result.InFlight = len(ids)
	return nil
}

func (e *erasure) eraseProofs(ctx context.Context) error {
	var withBodies, without []int64
	flush := func() error {
		count := int64(len(withBodies) + len(without))
		if !e.opts.DryRun && count > 0 {
			err := e.writeAndYield(ctx, func(q queries) error {
				return cmp.Or(q.erase(withBodies, erasedButBodies), q.erase(without, erasedWhole))
			})
			if err != nil {
				return err
			}
		}
		e.result.Proofs += count
		withBodies, without = nil, nil
		return nil
	}
	for row, err := range (&reading{Store: e.Store}).candidates(ctx, &e.filter) {
		var match bool
		if err == nil {
			match, err = e.matches(row)
		}
		switch {
		case errors.Is(err, errDamaged):
			e.damage = cmp.Or(e.damage, err)
		case err != nil && !errors.Is(err, ErrNotFound): // no run has that name, or has it any more
			return err
		}
		if !match {
			continue
		}
		e.runs[row.run] = true
		switch {
		case !row.mayHaveBodies():
			without = append(without, row.seq)
		case row.bodyDir == 0 && len(e.result.BodyDirs)+len(e.result.SkippedBodyDirs) == 0:
			without = append(without, row.seq)
			e.result.Unrecorded++
		default:
			withBodies = append(withBodies, row.seq)
		}
		if len(withBodies)+len(without) < erasePage {
			continue
		}
		if err := flush(); err != nil {
			return err
		}
	}
	return flush()
}

// matches is [Filter.matches], but lets a damaged proof be erased by its buyer.
func (e *erasure) matches(row *proofRow) (bool, error) {
	if e.opts.Buyer != (digest.Hash{}) {
		return row.Buyer == e.opts.Buyer, nil
	}
	return e.filter.matches(row)
}

// settleRuns forgets the runs that it should and can, and notes the names of the others.
func (e *erasure) settleRuns(ctx context.Context) error {
	selected, err := e.selectedRuns(ctx)
	if err != nil {
		return err
	}
	for _, r := range selected {
		e.runs[r.seq] = true
		if e.opts.ForgetRuns && !e.opts.DryRun && r.Ended != "" {
			if err := e.forget(ctx, r.seq); err != nil {
				return err
			}
		}
	}
	e.result.RunNames, err = read(ctx, e.Store, func(q queries) ([]string, error) {
		return q.runNames(slices.Collect(maps.Keys(e.runs)))
	})
	return err
}

// selectedRuns finds runs by the options alone, so also those whose steps an earlier call erased.
func (e *erasure) selectedRuns(ctx context.Context) (runs []listedRun, err error) {
	var named RunFilter
	switch {
	case e.opts.Run != "":
		runs, err = e.runsCalled(ctx, e.opts.Run)
		if errors.Is(err, ErrNotFound) {
			return nil, nil
		}
		return runs, err
	case e.opts.Agent != "":
		named.Name = new(run.NameOf(e.opts.Agent))
	case !e.opts.ForgetRuns:
		return nil, nil
	}
	for r, err := range e.runRows(ctx, named) {
		if err != nil {
			return nil, err
		}
		if e.filter.has(r.LastStepAt) {
			runs = append(runs, r)
		}
	}
	return runs, nil
}

// forget erases the checkpoints and the name of an ended run, if no step of it is left.
// The name goes last, since the next attempt needs it to find the run.
func (e *erasure) forget(ctx context.Context, seq int64) error {
	inUse, err := read(ctx, e.Store, func(q queries) (bool, error) { return q.runHasStepsOrDrafts(seq) })
	if err != nil || inUse {
		return err
	}
	checkpoints, err := read(ctx, e.Store, func(q queries) ([]listedCheckpoint, error) { return q.checkpointsOf(seq) })
	if err != nil {
		return err
	}
	var proofs []int64
	for _, c := range checkpoints {
		proofs = append(proofs, c.proofSeq)
	}
	for page := range slices.Chunk(proofs, erasePage) {
		if err := e.writeAndYield(ctx, func(q queries) error { return q.erase(page, erasedWhole) }); err != nil {
			return err
		}
	}
	if err := e.writeAndYield(ctx, func(q queries) error { return q.forgetRunName(seq) }); err != nil {
		return err
	}
	e.result.ForgottenRuns++
	return nil
}
