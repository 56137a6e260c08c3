package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/proofkit/proofkit/internal/cli"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/signature"
)

// The files of a state directory.
const (
	identityFile     = "state.json"
	lockFile         = "lock"
	storeFile        = "proofs.db"
	trustFile        = "trust.json"
	signingKeyFile   = "signing.key"
	rekorKeyFile     = "rekor.key"
	devAuthorityFile = "dev-tsa.pem"
	devLogKeyFile    = "dev-log.key"
	partialPrefix    = ".partial-" // of a file that is being written
)

// A stateDir is the directory of --state.
type stateDir string

// An identity is what the first start of a server settles for good.
type identity struct {
	Dev bool `json:"dev"`
	// FirstKey ties the directory to its store, whose history never drops a key.
	FirstKey signature.PublicKey `json:"first_key"`
}

func (d stateDir) path(name string) string { return filepath.Join(string(d), name) }

func (d stateDir) has(name string) bool {
	_, err := os.Lstat(d.path(name))
	return !errors.Is(err, fs.ErrNotExist)
}

// identity returns nil if no server has started on the directory.
func (d stateDir) identity() (*identity, error) {
	data, err := cli.ReadFile(d.path(identityFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	id := new(identity)
	if err := jsonio.Read(data, id); err != nil {
		return nil, fmt.Errorf("%s: %w", d.path(identityFile), jsonio.Cause(err))
	}
	return id, nil
}

func (d stateDir) setIdentity(id identity) error {
	text, err := jsonio.Marshal(id, jsonio.Indented)
	if err != nil {
		return err
	}
	return d.write(identityFile, append(text, '\n'))
}

// claim makes the directory if need be, and keeps other servers out of it until
// release is called or the process dies.
func (d stateDir) claim(ctx context.Context, log *slog.Logger) (release func(), err error) {
	if !d.has(".") {
		if err := os.MkdirAll(string(d), 0o700); err != nil {
			return nil, err
		}
		if err := syncDir(d.path("..")); err != nil {
			return nil, err
		}
	}
	entries, err := os.ReadDir(string(d))
	if err != nil {
		return nil, err
	}
	// A directory that is also used for something else is not ours to close.
	if slices.ContainsFunc(entries, isForeign) || os.Chmod(string(d), 0o700) != nil {
		if info, err := os.Stat(string(d)); err == nil && info.Mode().Perm() != 0o700 && runtime.GOOS != "windows" {
			log.Warn("the state directory is shared, so only its files are private: give the server a directory of its own", "state", string(d))
		}
	}
	if release, err = d.lock(ctx); err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), partialPrefix) { // from a crash; it may hold a key
			os.Remove(d.path(entry.Name()))
		}
	}
	return release, nil
}

func isForeign(entry fs.DirEntry) bool {
	ours := []string{
		identityFile, lockFile, storeFile, trustFile, signingKeyFile, rekorKeyFile,
		devAuthorityFile, devLogKeyFile, partialPrefix, "lost+found",
	}
	return !slices.ContainsFunc(ours, func(name string) bool { return strings.HasPrefix(entry.Name(), name) })
}

// lock holds a transaction on an empty SQLite file, which locks it on every
// system. It waits briefly, for a server that is just dying.
func (d stateDir) lock(ctx context.Context) (release func(), err error) {
	db, err := database{file: d.path(lockFile)}.create()
	if err != nil {
		return nil, err
	}
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	release = func() {
		conn.Close()
		db.Close()
	}
	if _, err := conn.ExecContext(ctx, "PRAGMA busy_timeout = 2000; PRAGMA journal_mode = OFF; BEGIN IMMEDIATE"); err != nil {
		release()
		if strings.Contains(err.Error(), "database is locked") {
			return nil, fmt.Errorf("%s is in use by another server: each replica needs a state directory of its own", d)
		}
		return nil, fmt.Errorf("locking %s: %w", d.path(lockFile), err)
	}
	return release, nil
}

// write replaces a file in one step. It is on disk by then, with mode 0600.
func (d stateDir) write(name string, data []byte) error {
	file, err := os.CreateTemp(string(d), partialPrefix)
	if err == nil {
		defer os.Remove(file.Name())
		_, err = file.Write(data)
		err = errors.Join(err, file.Sync(), file.Close())
	}
	if err == nil {
		err = os.Rename(file.Name(), d.path(name))
	}
	if err != nil {
		return fmt.Errorf("writing %s: %w", d.path(name), err)
	}
	return syncDir(string(d))
}

func syncDir(path string) error {
	if runtime.GOOS == "windows" { // which cannot sync a directory
		return nil
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
