package issue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/proofkit/proofkit/internal/plural"
	"github.com/proofkit/proofkit/internal/privatefile"
	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/proof/exchange"
)

// ErrBodiesNotFound says that erased proofs may have kept bodies, which are in no directory
// that was searched. See [EraseOptions.BodyDirs] and [EraseOptions.NoOtherBodies].
var ErrBodiesNotFound = errors.New("their bodies were not found")

// BodyDirs returns the absolute path of each directory in which a recorder has kept bodies.
// Those of schema version 1 are not known.
func (s *Store) BodyDirs(ctx context.Context) ([]string, error) {
	return read(ctx, s, queries.bodyDirPaths)
}

// chooseBodyDirs takes the named directories, which must exist, and those of the store's own that are not a
// copy's. A copy of a store has the paths of the original, whose proofs still need their bodies.
func (e *erasure) chooseBodyDirs(ctx context.Context) error {
	known, err := e.BodyDirs(ctx)
	if err := cmp.Or(err, checkBodyDirs(e.opts.BodyDirs)); err != nil {
		return err
	}
	originals, err := read(ctx, e.Store, queries.originalsBodyDirs)
	if err != nil {
		return err
	}
	result := &e.result
	for _, dir := range e.opts.BodyDirs {
		if dir, err = filepath.Abs(dir); err != nil {
			return err
		}
		if !slices.Contains(result.BodyDirs, dir) {
			result.BodyDirs = append(result.BodyDirs, dir)
		}
	}
	for _, dir := range known {
		switch {
		case slices.Contains(result.BodyDirs, dir):
		case slices.Contains(originals, dir) || slices.Contains(e.opts.SkipBodyDirs, dir):
			if _, err := os.Stat(dir); err == nil {
				result.SkippedBodyDirs = append(result.SkippedBodyDirs, dir)
			}
		default:
			result.BodyDirs = append(result.BodyDirs, dir)
		}
	}
	return nil
}

func checkBodyDirs(dirs []string) error {
	for _, dir := range dirs {
		if _, err := os.Stat(dir + string(filepath.Separator) + "."); err != nil || dir == "" {
			return fmt.Errorf("%s is not a directory that can be searched for bodies", safetext.Quote(dir))
		}
	}
	return nil
}

// mayHaveBodies reports whether it is suspicious to find no body of the proof.
func (row *proofRow) mayHaveBodies() bool {
	if row.bodyDir == 0 && row.run != 0 { // version 1 had no runs, and did not record whether bodies were kept
		return false
	}
	facts, err := row.Facts()
	response, isCall := exchange.ParseResponse(facts.ResponseData)
	return err != nil || isCall && response.Unanswered != exchange.Interrupted && response.Unanswered != exchange.NotSent
}

// A keptPage is some of the files in a directory of bodies.
type keptPage struct {
	// bodies has the names of each proof's files, by its id.
	bodies   map[string][]string
	partials []string
}

func (p keptPage) ids() []string { return slices.Collect(maps.Keys(p.bodies)) }

// eachKeptPage lists a directory, which may be missing or have millions of files.
func eachKeptPage(dir string, visit func(keptPage) error) error {
	listing, err := os.Open(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer listing.Close()
	for {
		names, err := listing.Readdirnames(erasePage)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		page := keptPage{bodies: make(map[string][]string)}
		for _, name := range names {
			id, side, _ := strings.Cut(name, ".")
			if (side == "request" || side == "response") && validID(id) {
				page.bodies[id] = append(page.bodies[id], name)
			} else if strings.HasPrefix(name, privatefile.Partial) {
				page.partials = append(page.partials, name)
			}
		}
		if err := visit(page); err != nil {
			return err
		}
	}
}

// eraseBodies removes the bodies of every erased proof, whenever that was erased. It goes
// by the files that are there, so it also finds copies, and those on another replica's disk.
func (e *erasure) eraseBodies(ctx context.Context) (errs error) {
	for _, dir := range e.result.BodyDirs {
		if err := e.eraseBodiesIn(ctx, dir); err != nil {
			errs = errors.Join(errs, fmt.Errorf("erasing the bodies in %s: %w", dir, err))
		}
	}
	if errs != nil {
		return errs
	}
	return e.checkBodiesAreGone(ctx)
}

func (e *erasure) eraseBodiesIn(ctx context.Context, dir string) error {
	err := eachKeptPage(dir, func(page keptPage) error {
		for _, name := range page.partials { // a crash left them, and nothing says whose they are
			privatefile.RemoveUnlessHeld(filepath.Join(dir, name))
		}
		rows, err := read(ctx, e.Store, func(q queries) ([]proofRow, error) { return q.rowStarts(page.ids()) })
		if err != nil {
			return err
		}
		rows = slices.DeleteFunc(rows, func(row proofRow) bool { return !row.isErased() })
		// This comes first, or after a crash the files would seem to have been moved.
		var found []int64
		for _, row := range rows {
			if string(row.Data) == erasedButBodies {
				found = append(found, row.seq)
			}
		}
		if err := e.noteBodiesGone(ctx, found); err != nil {
			return err
		}
		for _, row := range rows {
			for _, name := range page.bodies[row.ID] {
				if err := os.Remove(filepath.Join(dir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
					return err
				}
				e.result.Bodies++
			}
		}
		return nil
	})
	if err == nil {
		err = privatefile.SyncDir(dir)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (e *erasure) noteBodiesGone(ctx context.Context, seqs []int64) error {
	for page := range slices.Chunk(seqs, erasePage) {
		if err := e.writeAndYield(ctx, func(q queries) error { return q.erase(page, erasedWhole) }); err != nil {
			return err
		}
	}
	return nil
}

// checkBodiesAreGone fails while any erased proof still waits for its bodies to be found.
func (e *erasure) checkBodiesAreGone(ctx context.Context) error {
	open, err := read(ctx, e.Store, queries.openSpan)
	var unfound int
	for first := int64(0); first < open.end && err == nil; first += scanSpan {
		var seqs []int64
		seqs, err = read(ctx, e.Store, func(q queries) ([]int64, error) {
			return q.erasedButBodiesIn(span{first, first + scanSpan})
		})
		if err == nil && e.opts.NoOtherBodies {
			err = e.noteBodiesGone(ctx, seqs)
		} else {
			unfound += len(seqs)
		}
	}
	if err != nil || unfound == 0 {
		return err
	}
	return fmt.Errorf("bodies were or may have been kept for %s, and %w",
		plural.Count(unfound, "erased proof"), ErrBodiesNotFound)
}

// CopyBodies copies the bodies of the store's proofs and calls in flight from one directory to another,
// which it creates if need be. It replaces no file, and returns how many it copied.
func (s *Store) CopyBodies(ctx context.Context, from, to string) (copied int64, err error) {
	err = eachKeptPage(from, func(page keptPage) error {
		ids, err := read(ctx, s, func(q queries) ([]string, error) { return q.notErasedAmong(page.ids()) })
		if err == nil && len(ids) > 0 {
			err = privatefile.MakeDir(to)
		}
		if err != nil {
			return err
		}
		for _, id := range ids {
			for _, name := range page.bodies[id] {
				err := privatefile.Copy(filepath.Join(from, name), filepath.Join(to, name))
				if errors.Is(err, fs.ErrExist) || errors.Is(err, fs.ErrNotExist) { // it may have been erased meanwhile
					continue
				}
				if err != nil {
					return err
				}
				copied++
			}
		}
		return nil
	})
	if err != nil || copied == 0 {
		return copied, err
	}
	return copied, privatefile.SyncDir(to)
}
