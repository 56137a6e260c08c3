package issue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"slices"
	"time"

	"github.com/proofkit/proofkit/internal/privatefile"
	"github.com/proofkit/proofkit/proof"
	"github.com/proofkit/proofkit/run"
)

// ErrNoRun says that no run that has ended matches a filter.
var ErrNoRun = errors.New("no ended run matches")

// ExportOptions say what [Store.ExportRuns] puts in a run file. The zero value
// is every run that has ended, with the bodies that were kept.
type ExportOptions struct {
	// RunFilter selects the runs to show. With a period, the file also lists the
	// other runs that had a checkpoint meanwhile, which reveals their names and sizes.
	RunFilter
	// BodyDirs are searched for ID.request and ID.response before the directory in which they were kept.
	BodyDirs []string
	// Withhold has the ids of steps to show only by their chain hash, and without their bodies.
	Withhold []string

	// OnBodyLeftOut, if not nil, is called for each kept body that is missing or is not the recorded one.
	OnBodyLeftOut func(proofID string, err error)
	// OnStep, if not nil, is told how many steps have been written, and of how many.
	OnStep func(done, total int64)
}

// Exported describes a run file.
type Exported struct {
	// Runs are those that it shows, and Open those that match and are left out because they have not ended.
	Runs, Open []RunInfo
	// Steps counts the steps of Runs, and Erased those of them that are withheld because they were erased.
	Steps, Erased int64
	// Pending counts its proofs that have no witness yet. With any, the file verifies only as waiting.
	Pending int
	// BodiesLeftOut counts the calls of [ExportOptions.OnBodyLeftOut].
	BodiesLeftOut int
}

// ExportRuns writes a run file of the ended runs that match, with mode 0600. It
// replaces an earlier run file at path, and no other file.
//
// It never writes a file that would verify as failed or malformed: after any
// error, damage to the store included, path is as it was. If the error matches
// [ErrNoRun], the result still has the runs that are open.
func (s *Store) ExportRuns(ctx context.Context, path string, opts ExportOptions) (Exported, error) {
	e := &runExport{reading: reading{Store: s}, opts: opts, keptIn: make(map[int64]*bodyDirs)}
	if err := e.prepare(ctx, path); err != nil {
		return e.result, err
	}
	err := privatefile.Save(path, privatefile.Options{Follow: true}, func(out io.Writer) error { return e.write(ctx, out) })
	return e.result, err
}

// A runExport is one call of [Store.ExportRuns].
type runExport struct {
	reading
	opts   ExportOptions
	result Exported

	runs     []listedRun
	last     map[int64]int64     // the number of each run's last checkpoint
	withheld map[int64]bool      // by the number of the proof
	keptIn   map[int64]*bodyDirs // by the number of the directory
	retired  *retirements
	written  int64
}

func (e *runExport) prepare(ctx context.Context, path string) (err error) {
	if err := cmp.Or(CheckRunFilePath(path), checkBodyDirs(e.opts.BodyDirs)); err != nil {
		return err
	}
	for r, err := range e.runRows(ctx, e.opts.RunFilter) {
		switch {
		case err != nil:
			return err
		case r.Ended == "":
			e.result.Open = append(e.result.Open, r.RunInfo)
		default:
			e.runs = append(e.runs, r)
			e.result.Runs = append(e.result.Runs, r.RunInfo)
			e.result.Steps += r.Steps
		}
	}
	if len(e.runs) == 0 {
		return ErrNoRun
	}
	if err := e.findWithheld(ctx); err != nil {
		return err
	}
	e.retired, err = e.retirements(ctx)
	return err
}

// CheckRunFilePath returns the error that [Store.ExportRuns] would have for a path,
// so that a caller can find out before a long run. Only a run file is ever replaced,
// which keeps a typing error from destroying a key, the store or another ZIP file.
func CheckRunFilePath(path string) error {
	info, err := os.Stat(path)
	switch {
	case path == "":
		return errors.New("the name of the run file is empty")
	case err == nil && info.IsDir():
		return fmt.Errorf("the run file %s is a directory", path)
	case err == nil && !info.Mode().IsRegular(): // a pipe or a device
		return nil
	case err == nil && info.Size() > 0:
		if err := checkIsRunFile(path, info.Size()); err != nil {
			return err
		}
	}
	dryRun := errors.New("nothing is saved")
	err = privatefile.Save(path, privatefile.Options{Follow: true}, func(io.Writer) error { return dryRun })
	if errors.Is(err, dryRun) {
		return nil
	}
	return err
}

func checkIsRunFile(path string, size int64) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if !run.IsZIP(file, size) {
		return fmt.Errorf("%s exists and is not a run file, so it is left as it is", path)
	}
	return nil
}

// findWithheld refuses an id that is no step of the file, since a typing error would otherwise reveal the step.
func (e *runExport) findWithheld(ctx context.Context) error {
	e.withheld = make(map[int64]bool)
	for _, id := range e.opts.Withhold {
		row, err := e.row(ctx, id)
		if err != nil {
			return fmt.Errorf("withholding a step: %w", err)
		}
		if row.step == 0 || findRun(e.runs, row.run) == nil {
			return fmt.Errorf("the proof %s cannot be withheld, because it is not a step of these runs", id)
		}
		e.withheld[row.seq] = true
	}
	return nil
}

func (e *runExport) write(ctx context.Context, out io.Writer) error {
	w := run.NewWriter(out)
	w.OnBodyLeftOut = func(proofID string, err error) {
		e.result.BodiesLeftOut++
		if e.opts.OnBodyLeftOut != nil {
			e.opts.OnBodyLeftOut(proofID, err)
		}
	}
	checkpoints, err := e.chooseCheckpoints(ctx)
	if err != nil {
		return err
	}
	if err := w.WriteCheckpoints(ctx, e.checkpoints(ctx, checkpoints)); err != nil {
		return err
	}
	for n := range e.runs {
		if err := w.WriteRun(ctx, e.runs[n].ID, e.storedSteps(ctx, &e.runs[n])); err != nil {
			return err
		}
	}
	return w.Close()
}

// chooseCheckpoints returns those of the runs to show and, with a period, all between them.
func (e *runExport) chooseCheckpoints(ctx context.Context) ([]listedCheckpoint, error) {
	var all []listedCheckpoint
	e.last = make(map[int64]int64)
	for _, r := range e.runs {
		own, err := read(ctx, e.Store, func(q queries) ([]listedCheckpoint, error) { return q.checkpointsOf(r.seq) })
		if err != nil {
			return nil, err
		}
		if len(own) == 0 {
			return nil, fmt.Errorf("%w: run %s has ended, and has no checkpoint", errDamaged, r.ID)
		}
		e.last[r.seq] = own[len(own)-1].number
		all = append(all, own...)
	}
	slices.SortFunc(all, func(a, b listedCheckpoint) int { return cmp.Compare(a.number, b.number) })
	if !e.opts.isSet() {
		return all, nil
	}
	between := span{all[0].number, all[len(all)-1].number + 1}
	return read(ctx, e.Store, func(q queries) ([]listedCheckpoint, error) { return q.checkpointsIn(between) })
}

func (e *runExport) checkpoints(ctx context.Context, list []listedCheckpoint) iter.Seq2[*proof.Proof, error] {
	return func(yield func(*proof.Proof, error) bool) {
		for _, c := range list {
			if !yield(e.checkpoint(ctx, c)) {
				return
			}
		}
	}
}

// checkpoint returns the proof of a checkpoint, which must say what the tables say of it and its run.
func (e *runExport) checkpoint(ctx context.Context, c listedCheckpoint) (*proof.Proof, error) {
	row, err := read(ctx, e.Store, func(q queries) (proofRow, error) { return q.checkpointProof(c) })
	if err != nil {
		return nil, err
	}
	if row.isErased() {
		return nil, fmt.Errorf("checkpoint %d was %w, and its run is not forgotten yet: repeat that erasure",
			c.number, ErrErased)
	}
	facts, err := row.Facts()
	if err != nil {
		return nil, row.damaged(err)
	}
	signed, err := run.ParseCheckpoint(facts.RequestData)
	agrees := err == nil && facts.Seller == run.Seller && signed.Number == c.number
	if r := findRun(e.runs, c.run); r != nil {
		isEnd := c.number == e.last[r.seq] && r.Ended != EndedByRestore
		agrees = agrees && signed.Run == r.ID && signed.Name == r.Name &&
			(!isEnd || signed.Ended == r.Ended && signed.Steps == r.Steps)
	}
	if !agrees {
		return nil, fmt.Errorf("%w: checkpoint %d is not that of its run, or the run's last is missing",
			errDamaged, c.number)
	}
	return e.proof(ctx, &row)
}

// proof returns the owner's view of a row that goes into the file.
func (e *runExport) proof(ctx context.Context, row *proofRow) (*proof.Proof, error) {
	p, err := e.owner(ctx, row)
	if err != nil {
		return nil, err
	}
	if p.Pending() {
		e.result.Pending++
		return p, nil
	}
	return p, e.retired.check(ctx, row, p)
}

func (e *runExport) storedSteps(ctx context.Context, r *listedRun) iter.Seq2[run.StoredStep, error] {
	return func(yield func(run.StoredStep, error) bool) {
		for row, err := range e.steps(ctx, r) {
			var step run.StoredStep
			if err == nil {
				step, err = e.storedStep(ctx, row)
			}
			if !yield(step, err) {
				return
			}
			e.written++
			if e.opts.OnStep != nil {
				e.opts.OnStep(e.written, e.result.Steps)
			}
		}
	}
}

func (e *runExport) storedStep(ctx context.Context, row *proofRow) (step run.StoredStep, err error) {
	if row.isErased() {
		e.result.Erased++
	}
	if e.withheld[row.seq] || row.isErased() {
		return run.StoredStep{Withheld: row.ChainHash}, nil
	}
	step.Proof, err = e.proof(ctx, row)
	if err != nil {
		return step, err
	}
	step.Bodies, err = e.bodiesOf(ctx, row)
	return step, err
}

// bodiesOf returns where a step's bodies may be, or nil.
func (e *runExport) bodiesOf(ctx context.Context, row *proofRow) (fs.FS, error) {
	dirs := e.keptIn[row.bodyDir]
	if dirs == nil {
		dirs = new(bodyDirs(slices.Clone(e.opts.BodyDirs)))
		if row.bodyDir != 0 {
			kept, err := read(ctx, e.Store, func(q queries) (string, error) { return q.bodyDirPath(row.bodyDir) })
			if err != nil {
				return nil, err
			}
			*dirs = append(*dirs, kept)
		}
		e.keptIn[row.bodyDir] = dirs
	}
	if len(*dirs) == 0 {
		return nil, nil
	}
	return dirs, nil
}

// bodyDirs is a search path, whose files are those of the first directory that has them.
type bodyDirs []string

func (dirs *bodyDirs) Open(name string) (file fs.File, err error) {
	for _, dir := range *dirs {
		file, err = os.DirFS(dir).Open(name)
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return file, err
}

// secondWitnessWait is how long [Run.WriteFile] waits for witnesses that the file can do without.
const secondWitnessWait = 2 * time.Second

// WriteFile writes the run's file with its bodies, as [Store.ExportRuns] does.
// Call [Run.End] first. If no call was made in the run, the error matches
// [ErrNoRun]. If it matches [ErrWaiting], the file is written but lacks a
// witness: write it again later.
func (r *Run) WriteFile(ctx context.Context, path string) error {
	i := r.issuer
	// End returns at the first witness, and the second is mostly just behind it.
	brief, cancel := context.WithTimeout(ctx, secondWitnessWait)
	defer cancel()
	_ = i.await(brief, func() (bool, error) {
		return read(brief, i.Store, func(q queries) (bool, error) { return q.runHasAllWitnesses(r.id) })
	})
	exported, err := i.ExportRuns(ctx, path, ExportOptions{
		RunFilter: RunFilter{ID: r.id},
		OnBodyLeftOut: func(proofID string, err error) {
			i.log.WarnContext(ctx, "a run file lacks a body", "proof", proofID, "error", err)
		},
	})
	switch {
	case len(exported.Open) > 0:
		return fmt.Errorf("run %s has not ended", r.id)
	case err == nil && exported.Pending > 0:
		return fmt.Errorf("%s is %w", path, ErrWaiting)
	}
	return err
}
