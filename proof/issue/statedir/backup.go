package statedir

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/proofkit/proofkit/internal/keyfile"
	"github.com/proofkit/proofkit/internal/privatefile"
)

// BackupOptions configure [Store.Backup].
type BackupOptions struct {
	// BodyDirs are directories of kept bodies to copy, besides those inside the state directory.
	BodyDirs []string
}

// BackedUp says what a backup holds, and what it lacks.
type BackedUp struct {
	// Bodies counts the files of kept bodies that were copied.
	Bodies int64
	// OtherBodyDirs are directories of kept bodies that were not.
	OtherBodyDirs []string
	// OtherKeys are the keys that were not: the names in [Keys], and key files that the state directory lacks.
	OtherKeys []string
}

// Backup makes newDir, which must be empty or missing, a private state directory with the keys,
// the settings and one snapshot of a SQLite store. It works beside running issuers.
// The bodies that are kept inside the state directory go to the [BodyDir] of newDir.
//
// To restore it, start an issuer there and name no database: see [issue.EndedByRestore].
//
// The directory gets its name only when it is whole. A crash leaves a hidden one
// beside it, on which no issuer starts and which the next backup to newDir removes.
func (s *Store) Backup(ctx context.Context, newDir string, opts BackupOptions) (BackedUp, error) {
	if s.dir == "" {
		return BackedUp{}, errors.New("a backup needs a state directory in which an issuer has started")
	}
	newDir, err := filepath.Abs(newDir)
	if err != nil {
		return BackedUp{}, err
	}
	parent := filepath.Dir(newDir)
	if err := privatefile.MakeDir(parent); err != nil {
		return BackedUp{}, fmt.Errorf("the directory that is to hold the backup: %w", err)
	}
	partial := filepath.Join(parent, privatefile.Partial+filepath.Base(newDir))
	unlock, err := privatefile.Lock(ctx, partial+".lock", lockTimeout)
	if err != nil {
		return BackedUp{}, err
	}
	defer func() { _ = cmp.Or(unlock(), os.Remove(partial+".lock")) }() // a lock file that stays does no harm
	if err := vacate(newDir); err != nil {
		return BackedUp{}, err
	}
	if err := cmp.Or(os.RemoveAll(partial), os.Mkdir(partial, 0o700)); err != nil {
		return BackedUp{}, err
	}
	defer os.RemoveAll(partial)
	result, err := s.copyTo(ctx, dir(partial), opts)
	if err == nil {
		err = privatefile.SyncDir(partial)
	}
	if err == nil {
		err = os.Rename(partial, newDir)
	}
	if err != nil {
		return BackedUp{}, err
	}
	return result, privatefile.SyncDir(parent)
}

// vacate frees the name of an empty directory, and refuses any other that is taken.
func vacate(path string) error {
	info, err := os.Lstat(path)
	if err == nil && (!info.IsDir() || isSameFile(path, ".") || os.Remove(path) != nil) {
		return fmt.Errorf("%s is left as it is, and a backup needs a new name: %w", path, fs.ErrExist)
	}
	return nil
}

// copyTo fills an empty directory. With the identity first and the store's name last, no issuer starts on a part.
func (s *Store) copyTo(ctx context.Context, to dir, opts BackupOptions) (result BackedUp, err error) {
	if err := privatefile.Copy(s.dir.path(identityFile), to.path(identityFile)); err != nil {
		return result, err
	}
	snapshot := to.path(privatefile.Partial + storeFile)
	if err := s.Store.Backup(ctx, snapshot); err != nil {
		return result, err
	}
	if result, err = s.copyBodies(ctx, snapshot, BodyDir(string(to)), opts.BodyDirs); err != nil {
		return result, err
	}
	if err := s.dir.copySettings(to); err != nil {
		return result, err
	}
	if result.OtherKeys, err = to.otherKeys(); err != nil {
		return result, err
	}
	// If a key was replaced since the snapshot, the first start learns that from this file.
	if err := s.WriteTrustFile(ctx, to.path(trustFile)); err != nil {
		return result, err
	}
	return result, cmp.Or(os.RemoveAll(to.path(privatefile.WriteLock)), os.Rename(snapshot, to.path(storeFile)))
}

// otherKeys returns the keys that a start in the directory needs, and that are not its own.
func (d dir) otherKeys() (others []string, err error) {
	var names Keys
	if _, err := d.readJSON(keysFile, &names); err != nil {
		return nil, err
	}
	for _, key := range []struct{ name, file string }{{names.Signing, keyfile.Signing}, {names.Rekor, keyfile.Rekor}} {
		if _, err := os.Stat(d.path(key.file)); err != nil || key.name != "" {
			others = append(others, cmp.Or(key.name, key.file))
		}
	}
	return others, nil
}

// copySettings copies the keys and the other small files, but no lock and nothing of the store.
func (d dir) copySettings(to dir) error {
	entries, err := os.ReadDir(string(d))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := entry.Name()
		if !isOurs(name) && name != publicKeysFile || strings.HasPrefix(name, storeFile) ||
			slices.Contains([]string{identityFile, trustFile, lockFile, privatefile.WriteLock}, name) {
			continue
		}
		if err := privatefile.Copy(d.path(name), to.path(name)); err != nil {
			return err
		}
	}
	return nil
}

// copyBodies copies only the bodies of the snapshot's proofs, since an erasure there could find no others.
func (s *Store) copyBodies(ctx context.Context, snapshot, to string, named []string) (result BackedUp, err error) {
	copied, err := OpenStore(ctx, Location{DB: snapshot})
	if err != nil {
		return result, err
	}
	defer copied.Close()
	known, err := copied.BodyDirs(ctx)
	if err != nil {
		return result, err
	}
	for _, from := range named {
		if _, err := os.Stat(from); err != nil {
			return result, fmt.Errorf("the bodies to copy: %w", err)
		}
	}
	sources := s.withOwnBodies(named)
	for _, from := range known {
		_, err := os.Stat(from)
		switch {
		case err != nil || slices.ContainsFunc(sources, func(source string) bool { return isSameFile(from, source) }):
		case s.dir.contains(from):
			sources = append(sources, from)
		default:
			result.OtherBodyDirs = append(result.OtherBodyDirs, from)
		}
	}
	for _, from := range sources {
		count, err := copied.CopyBodies(ctx, from, to)
		if err != nil {
			return result, fmt.Errorf("copying the bodies in %s: %w", from, err)
		}
		result.Bodies += count
	}
	return result, nil
}
