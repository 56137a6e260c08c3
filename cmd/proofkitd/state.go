package main

import (
	"bytes"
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
	"github.com/proofkit/proofkit/internal/keyfile"
	"github.com/proofkit/proofkit/internal/privatefile"
	"github.com/proofkit/proofkit/signature"
)

// The files of a state directory.
const (
	identityFile     = "state.json"
	lockFile         = "lock"
	storeFile        = "proofs.db"
	trustFile        = "trust.json"
	signingKeyFile   = keyfile.Signing
	rekorKeyFile     = keyfile.Rekor
	devAuthorityFile = "dev-tsa.pem"
	devLogKeyFile    = "dev-log.key"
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

func (d stateDir) keys(fresh bool) keyfile.Dir { return keyfile.Dir{Path: string(d), Fresh: fresh} }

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
		return nil, fmt.Errorf("%s: %w", d.path(identityFile), err)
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
	if err := privatefile.MakeDir(string(d)); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(string(d))
	if err != nil {
		return nil, err
	}
	if err := d.makePrivate(entries, log); err != nil {
		return nil, err
	}
	if release, err = d.lock(ctx); err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), privatefile.Partial) { // from a crash; it may hold a key
			os.Remove(d.path(entry.Name()))
		}
	}
	return release, nil
}

// makePrivate gives the directory mode 0700, and takes from other users any
// file of the server's that a restore or a copy has left open to them.
func (d stateDir) makePrivate(entries []fs.DirEntry, log *slog.Logger) error {
	info, err := os.Stat(string(d))
	if err != nil || runtime.GOOS == "windows" { // which has no modes
		return err
	}
	// Closing the likes of /tmp or /var/lib would stop other programs.
	shared := info.Mode()&fs.ModeSticky != 0 || slices.ContainsFunc(entries, isOpenDir)
	if info.Mode().Perm() != 0o700 && (shared || os.Chmod(string(d), 0o700) != nil) {
		if info.Mode()&0o002 != 0 {
			return fmt.Errorf("every user can write to %s: name a new directory inside it", d)
		}
		log.Warn("the state directory is shared, so only the server's files are private: give it a directory of its own", "state", string(d))
	}
	for _, entry := range entries {
		if entry.Type().IsRegular() && isOurs(entry.Name()) {
			if err := privatefile.Restrict(d.path(entry.Name())); err != nil {
				return err
			}
		}
	}
	return nil
}

// isOpenDir reports whether entry is a directory that other users may enter.
func isOpenDir(entry fs.DirEntry) bool {
	info, err := entry.Info()
	return err == nil && info.IsDir() && info.Mode()&0o011 != 0
}

func isOurs(name string) bool {
	return strings.HasPrefix(name, storeFile) || slices.Contains([]string{
		identityFile, lockFile, trustFile, signingKeyFile, rekorKeyFile, devAuthorityFile, devLogKeyFile,
	}, name)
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

func (d stateDir) write(name string, data []byte) error {
	return privatefile.Write(d.path(name), bytes.NewReader(data))
}
