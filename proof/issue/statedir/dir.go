package statedir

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
	"time"

	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/keyfile"
	"github.com/proofkit/proofkit/internal/privatefile"
	"github.com/proofkit/proofkit/signature"
)

// The files of a state directory, apart from the issuer's two keys.
const (
	identityFile     = "state.json"
	keysFile         = "key-names.json"
	lockFile         = "lock"
	storeFile        = "proofs.db"
	trustFile        = "trust.json"
	witnessesFile    = "witnesses.json"
	devAuthorityFile = "dev-tsa.pem"
	devLogKeyFile    = "dev-log.key"
)

// lockTimeout is how long a start waits for a server that is just exiting.
const lockTimeout = 2 * time.Second

// A dir is the path of a state directory.
type dir string

func (d dir) path(name string) string { return filepath.Join(string(d), name) }

// An identity is what the first successful start decides forever.
type identity struct {
	Dev bool `json:"dev"`
	// FirstKey ties the directory to its store, whose history never drops a key.
	FirstKey signature.PublicKey `json:"first_key"`
}

// identity returns nil if there is no directory, or no issuer has started in it.
func (d dir) identity() (*identity, error) {
	if d == "" {
		return nil, nil
	}
	id := new(identity)
	if found, err := d.readJSON(identityFile, id); !found {
		return nil, err
	}
	return id, nil
}

// readJSON reports whether the file exists and could be read.
func (d dir) readJSON(name string, into any) (bool, error) {
	file, err := os.Open(d.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	defer file.Close()
	data, err := jsonio.ReadAll(file, jsonio.MaxDocument)
	if err == nil {
		err = jsonio.Read(data, into)
	}
	if err != nil {
		return false, fmt.Errorf("%s: %w", file.Name(), err)
	}
	return true, nil
}

// writeJSON saves a file unless it is up to date.
func (d dir) writeJSON(ctx context.Context, name string, value any) error {
	text, err := jsonio.Marshal(value, jsonio.Indented)
	text = append(text, '\n')
	if old, _ := os.ReadFile(d.path(name)); err != nil || bytes.Equal(old, text) {
		return err
	}
	return privatefile.Locked(ctx, string(d), func() error {
		return privatefile.Write(d.path(name), bytes.NewReader(text))
	})
}

// claim creates the directory if need be and makes it private. Unless shared is
// set, it keeps other servers out until unlock is called or the process dies.
func (d dir) claim(ctx context.Context, shared bool, log *slog.Logger) (unlock func() error, err error) {
	if err := privatefile.MakeDir(string(d)); err != nil {
		return nil, fmt.Errorf("the state directory: %w", err)
	}
	entries, err := os.ReadDir(string(d))
	if err == nil {
		err = d.makePrivate(entries, log)
	}
	// A crash can leave a partial file, which may hold a key. Writers hold the
	// write lock, so one that is still there under that lock is abandoned.
	for _, entry := range entries {
		if err == nil && strings.HasPrefix(entry.Name(), privatefile.Partial) {
			err = privatefile.Locked(ctx, string(d), func() error { return os.RemoveAll(d.path(entry.Name())) })
		}
	}
	if err != nil || shared {
		return func() error { return nil }, err
	}
	unlock, err = privatefile.Lock(ctx, d.path(lockFile), lockTimeout)
	if errors.Is(err, privatefile.ErrLocked) {
		err = fmt.Errorf("%s is in use by another server: each replica needs a state directory of its own", d)
	}
	return unlock, err
}

// makePrivate gives the directory mode 0700, and restricts any of the issuer's
// files that a restore or a copy has left readable by other users.
func (d dir) makePrivate(entries []fs.DirEntry, log *slog.Logger) error {
	info, err := os.Stat(string(d))
	if err != nil || runtime.GOOS == "windows" { // Windows has no modes
		return err
	}
	// Restricting a directory such as /tmp or /var/lib would break other programs.
	public := info.Mode()&fs.ModeSticky != 0 || slices.ContainsFunc(entries, isOpenDir)
	restricted := info.Mode().Perm() == 0o700
	if !restricted && !public {
		restricted = os.Chmod(string(d), 0o700) == nil
	}
	if !restricted {
		if info.Mode()&0o002 != 0 {
			return fmt.Errorf("every user can write to %s: name a new directory inside it", d)
		}
		log.Warn("the state directory is shared, so only the server's files are private: give it a directory of its own",
			"state", string(d))
	}
	for _, entry := range entries {
		if entry.Type().IsRegular() && isOurs(entry.Name()) {
			err = errors.Join(err, privatefile.Restrict(d.path(entry.Name())))
		}
	}
	return err
}

// isOpenDir reports whether entry is a directory that other users may enter.
func isOpenDir(entry fs.DirEntry) bool {
	info, err := entry.Info()
	return err == nil && info.IsDir() && info.Mode()&0o011 != 0
}

func isOurs(name string) bool {
	return strings.HasPrefix(name, storeFile) || slices.Contains([]string{
		identityFile, keysFile, lockFile, privatefile.WriteLock, trustFile, witnessesFile,
		keyfile.Signing, keyfile.Rekor, devAuthorityFile, devLogKeyFile,
	}, name)
}
