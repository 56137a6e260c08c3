package statedir

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/proofkit/proofkit/proof/issue"
)

// Erase is [issue.Store.Erase], and also searches the bodies that are kept inside the state directory.
// It leaves alone those inside another copy of that directory, such as the original of a backup.
func (s *Store) Erase(ctx context.Context, opts issue.EraseOptions) (issue.Erased, error) {
	known, err := s.BodyDirs(ctx)
	if err != nil {
		return issue.Erased{}, err
	}
	for _, path := range known {
		if s.isAnothers(path) {
			opts.SkipBodyDirs = append(slices.Clip(opts.SkipBodyDirs), path)
		}
	}
	opts.BodyDirs = s.withOwnBodies(opts.BodyDirs)
	return s.Store.Erase(ctx, opts)
}

// ExportRuns is [issue.Store.ExportRuns], and also searches the bodies that are kept inside the state directory.
func (s *Store) ExportRuns(ctx context.Context, path string, opts issue.ExportOptions) (issue.Exported, error) {
	opts.BodyDirs = s.withOwnBodies(opts.BodyDirs)
	return s.Store.ExportRuns(ctx, path, opts)
}

// withOwnBodies adds the state directory's [BodyDir], and its other subdirectories that have bodies. The
// store does not know their paths if the directory was moved, is a backup, or is from the first release.
func (s *Store) withOwnBodies(dirs []string) []string {
	dirs = slices.Clip(dirs)
	if s.dir == "" {
		return dirs
	}
	entries, _ := os.ReadDir(string(s.dir)) // bodies that are not found are reported as such
	for _, entry := range entries {
		path := s.dir.path(entry.Name())
		if info, err := os.Stat(path); err == nil && info.IsDir() && (path == BodyDir(string(s.dir)) || hasBodies(path)) {
			dirs = append(dirs, path)
		}
	}
	return dirs
}

// hasBodies looks only at the first files of a directory, which may have millions.
func hasBodies(path string) bool {
	listing, err := os.Open(path)
	if err != nil {
		return false
	}
	defer listing.Close()
	names, _ := listing.Readdirnames(1024) // with an error there are fewer
	return slices.ContainsFunc(names, func(name string) bool {
		return strings.HasPrefix(name, "prf_") && slices.Contains([]string{".request", ".response"}, filepath.Ext(name))
	})
}

// isAnothers reports whether an absolute path is inside a state directory that has a copy of this store.
func (s *Store) isAnothers(path string) bool {
	own, _ := s.dir.identity() // OpenStore has read it
	for ; own != nil && !isSameFile(path, string(s.dir)); path = filepath.Dir(path) {
		if id, _ := dir(path).identity(); id != nil {
			_, err := os.Stat(dir(path).path(storeFile))
			return err == nil && *id == *own
		}
		if filepath.Dir(path) == path {
			break
		}
	}
	return false
}

// contains reports whether the absolute path is the directory or is below it.
func (d dir) contains(path string) bool {
	parent := filepath.Dir(path)
	return isSameFile(path, string(d)) || parent != path && d.contains(parent)
}

func isSameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
