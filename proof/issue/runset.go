package issue

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/proofkit/proofkit/run"
)

// A runSet is the runs that one transaction adds calls and steps to. It reads
// them together, so that the statements do not grow with the callers.
type runSet struct {
	q       queries
	now     int64
	bySeq   map[int64]*runState
	byID    map[string]*runState
	byName  map[runName]*runState // open when they were read, and not held
	lastSeq int64                 // the highest in use, once a run has been begun
}

func newRunSet(q queries, now int64) *runSet {
	return &runSet{
		q: q, now: now,
		bySeq: make(map[int64]*runState), byID: make(map[string]*runState), byName: make(map[runName]*runState),
	}
}

// loadRunsOf reads the runs that the entries are in or ask for.
func loadRunsOf(q queries, now int64, entries []*entry) (*runSet, error) {
	var seqs []int64
	var ids, names []string
	for _, e := range entries {
		switch {
		case e.kind == sealIntent:
			seqs = append(seqs, e.run)
		case e.target.held:
			ids = append(ids, e.target.id)
		default:
			names = append(names, e.target.name)
		}
	}
	s := newRunSet(q, now)
	return s, cmp.Or(s.keep(q.openRunsNamed(names)), s.keep(q.runsByID(ids)), s.keep(q.runsBySeq(s.unknown(seqs))))
}

// unknown returns those of the runs that have not been read.
func (s *runSet) unknown(seqs []int64) []int64 {
	return slices.DeleteFunc(seqs, func(seq int64) bool { return s.bySeq[seq] != nil })
}

// keep takes the result of a query into the set.
func (s *runSet) keep(runs []*runState, err error) error {
	for _, r := range runs {
		if s.bySeq[r.seq] != nil {
			continue
		}
		s.bySeq[r.seq] = r
		s.byID[r.id] = r
		if r.holder == nobody && r.ending == "" {
			s.byName[r.runName] = r
		}
	}
	return err
}

// changed returns the runs to save, oldest first.
func (s *runSet) changed() []*runState {
	return slices.SortedFunc(maps.Values(s.bySeq), func(a, b *runState) int { return cmp.Compare(a.seq, b.seq) })
}

// add puts an intent or a proof in its run, or refuses the entry.
func (s *runSet) add(e *entry) error {
	if e.kind != sealIntent {
		if err := s.join(e); err != nil || e.err != nil {
			return err
		}
	}
	if !e.isProof() {
		return nil
	}
	r := s.bySeq[e.run]
	if r == nil {
		return fmt.Errorf("%w: the run of the intent %s is missing", errDamaged, e.ID)
	}
	e.step = r.steps + 1
	return r.appendStep(e, s.now)
}

// join admits a call to the run that it asks for, or refuses the entry.
func (s *runSet) join(e *entry) (err error) {
	r := s.byID[e.target.id]
	switch {
	case !e.target.held:
		r, err = s.open(runName{e.target.name, e.target.apart})
	case r == nil || r.holder == nobody:
		e.err = fmt.Errorf("%w, or was never held on this store", ErrRunEnded)
	case r.ending != "":
		e.err = fmt.Errorf("%w as %s", ErrRunEnded, r.ending)
	case e.target.apart:
		if err := s.keep(s.q.openRunsNamed([]string{r.name})); err != nil {
			return err
		}
		r, err = s.open(runName{r.name, true})
	case r.calls >= maxSteps:
		e.err = fmt.Errorf("%w: its run has the limit of %d steps", ErrInvalidCall, maxSteps)
	}
	if err != nil || e.err != nil {
		return err
	}
	r.admit(s.now)
	e.run = r.seq
	return nil
}

// open returns the open run of a name, which it begins if there is none.
func (s *runSet) open(name runName) (*runState, error) {
	before := s.byName[name]
	if before != nil {
		before.expire(s.now)
		if before.ending == "" {
			return before, nil
		}
	}
	r, err := s.begin(name)
	if err != nil {
		return nil, err
	}
	if before != nil { // its end is not saved yet
		r.follows = before.id
	}
	return r, s.keep([]*runState{r}, nil)
}

// begin returns a new run.
func (s *runSet) begin(name runName) (*runState, error) {
	lastSeq, follows, err := s.q.beforeNewRun(name)
	s.lastSeq = max(s.lastSeq, lastSeq) + 1
	return &runState{
		seq: s.lastSeq, id: run.NewID(), runName: name, follows: follows,
		beganAt: s.now, lastCallAt: s.now, bodies: true, checkpointAt: never, rescheduled: true,
	}, err
}

// endRuns ends those of the runs that are open. One that never had a call leaves nothing.
func (b *openBatch) endRuns(q queries, runs []*runState, why run.Ended) error {
	var used []*runState
	for _, r := range runs {
		r.expire(b.now)
		r.end(why)
		if r.calls > 0 {
			used = append(used, r)
		} else if err := q.deleteRun(r.seq); err != nil {
			return err
		}
	}
	return b.saveRuns(q, used)
}

// saveRuns stores runs, and notes when the first of them needs a checkpoint.
func (b *openBatch) saveRuns(q queries, runs []*runState) error {
	for _, r := range runs {
		b.checkpointAt = min(b.checkpointAt, r.checkpointAt)
	}
	return q.saveRuns(runs)
}
