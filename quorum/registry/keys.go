package registry

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/privatefile"
	"github.com/proofkit/proofkit/internal/safetext"
)

const (
	maxName    = 200
	maxKeyFile = jsonio.MaxBody
)

// A KeyEntry is one element of a keys file. It does not hold the API key itself.
type KeyEntry struct {
	KeyID   string      `json:"key_id"`
	Account string      `json:"account"`
	SHA256  digest.Hash `json:"key_sha256"`
	Paid    bool        `json:"paid"`
}

// AddKey makes an API key and adds its entry to the keys file at path, which
// it creates with mode 0600 if needed. The file is replaced atomically, so a
// server can be reading it. The key itself is not stored.
//
// Concurrent calls wait for a lock on path + ".lock", so that none loses another's key.
func AddKey(path, account string, paid bool) (apiKey string, entry KeyEntry, err error) {
	if err := checkName("account", account); err != nil {
		return "", KeyEntry{}, err
	}
	apiKey = "pk_" + rand.Text()
	entry = KeyEntry{"key_" + strings.ToLower(rand.Text()[:12]), account, digest.Sum([]byte(apiKey)), paid}
	err = editKeys(path, func(old keys) ([]jsonio.Raw, error) {
		added, err := jsonio.Marshal(entry)
		return append(old.texts, added), err
	})
	if err != nil {
		return "", KeyEntry{}, err
	}
	return apiKey, entry, nil
}

// ListKeys returns the entries of the keys file at path, in order.
func ListKeys(path string) ([]KeyEntry, error) {
	k, err := readKeys(path)
	return k.entries, err
}

// RevokeKey removes the entry with that key id from the keys file at path, and returns it.
// If a file that was written by hand has several, it removes them all. It locks and
// replaces the file as [AddKey] does. The account's rows stay.
func RevokeKey(path, keyID string) (revoked []KeyEntry, err error) {
	if _, err := os.Stat(path); err != nil {
		return nil, err
	}
	err = editKeys(path, func(old keys) (kept []jsonio.Raw, err error) {
		for i, entry := range old.entries {
			if entry.KeyID == keyID {
				revoked = append(revoked, entry)
			} else {
				kept = append(kept, old.texts[i])
			}
		}
		if revoked == nil { // the id is not quoted, since it may be the API key itself
			return nil, fmt.Errorf("keys file %s has no key with that id", path)
		}
		return kept, nil
	})
	if err != nil {
		return nil, err
	}
	return revoked, nil
}

// editKeys replaces the entries of the keys file at path with those that edit returns. A missing file has none.
func editKeys(path string, edit func(old keys) ([]jsonio.Raw, error)) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	unlock, err := privatefile.Lock(context.Background(), path+".lock", time.Minute)
	if err != nil {
		return err
	}
	defer unlock() //nolint:errcheck // the file is saved by then, so a new key must be returned
	old, err := readKeys(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	entries, err := edit(old)
	if err != nil {
		return err
	}
	text, err := jsonio.Marshal(entries, jsonio.Indented)
	if err != nil {
		return err
	}
	return privatefile.Save(path, privatefile.Options{KeepPerm: true}, func(w io.Writer) error {
		if file, ok := w.(*os.File); ok && old.info != nil {
			copyOwner(file, old.info)
		}
		_, err := w.Write(append(text, '\n'))
		return err
	})
}

// A KeyFile is an [Authenticator] that knows the bearer keys in a JSON array of
// [KeyEntry]. It follows changes to the file, so adding or revoking a key needs
// no restart. While the file is unreadable it rejects every key.
type KeyFile struct {
	// Logger, if it is set before the first use, gets the id and the account of each key
	// that is added or revoked. That is at the first request or health check after the change.
	Logger *slog.Logger

	path string
	mu   sync.Mutex
	keys keys
}

// OpenKeyFile reads a keys file.
func OpenKeyFile(path string) (*KeyFile, error) {
	keys, err := readKeys(path)
	if err != nil {
		return nil, err
	}
	return &KeyFile{path: path, keys: keys}, nil
}

// Authenticate returns the owner of the key in the Authorization header.
func (f *KeyFile) Authenticate(r *http.Request) (Caller, error) {
	scheme, key, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	key = strings.TrimSpace(key)
	if !strings.EqualFold(scheme, "Bearer") || key == "" {
		return Caller{}, ErrUnauthenticated
	}
	k, err := f.current()
	if err != nil {
		return Caller{}, err
	}
	// The lookup is by hash, so its timing tells nothing about a key.
	caller, ok := k.callers[digest.Sum([]byte(key))]
	if !ok {
		return Caller{}, ErrUnauthenticated
	}
	return caller, nil
}

// Check returns an error while the file is missing or broken. That includes a file
// that had keys and is now blank, as a failed deployment leaves it.
func (f *KeyFile) Check() error {
	k, err := f.current()
	if err == nil && k.truncated {
		return fmt.Errorf("keys file %s had keys and is now blank: write [] if it should have none", f.path)
	}
	return err
}

// current returns the keys, and reads the file again if it has changed.
func (f *KeyFile) current() (keys, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.keys.isCurrent(f.path) {
		k, err := readKeys(f.path)
		if err != nil {
			return keys{}, err
		}
		k.truncated = k.callers == nil && (len(f.keys.callers) > 0 || f.keys.truncated)
		f.logMissing("API key revoked", f.keys, k)
		f.logMissing("API key added", k, f.keys)
		f.keys = k
	}
	return f.keys, nil
}

// logMissing logs each entry of one version that the other lacks.
func (f *KeyFile) logMissing(message string, version, other keys) {
	for _, e := range version.entries {
		if f.Logger != nil && other.callers[e.SHA256] != version.callers[e.SHA256] {
			f.Logger.Info(message,
				"account", safetext.Escape(e.Account), "key_id", safetext.Escape(e.KeyID), "paid", e.Paid)
		}
	}
}

// keys is one version of a keys file.
type keys struct {
	info      fs.FileInfo
	entries   []KeyEntry
	texts     []jsonio.Raw           // of the entries, with any members that the operator added
	callers   map[digest.Hash]Caller // nil if the file is blank
	truncated bool                   // it is blank, and the version before had keys
}

// isCurrent reports whether the file at path is still the version that k was read from.
func (k *keys) isCurrent(path string) bool {
	now, err := os.Stat(path)
	return err == nil && os.SameFile(k.info, now) && k.info.ModTime().Equal(now.ModTime()) && k.info.Size() == now.Size()
}

func readKeys(path string) (k keys, err error) {
	file, err := os.Open(path)
	if err != nil {
		return keys{}, err
	}
	defer file.Close()
	if k.info, err = file.Stat(); err != nil {
		return keys{}, err
	}
	data, err := jsonio.ReadAll(file, maxKeyFile)
	if err == nil {
		err = k.parse(data)
	}
	if err != nil {
		return keys{}, fmt.Errorf("keys file %s: %w", path, err)
	}
	return k, nil
}

func (k *keys) parse(data []byte) error {
	text, err := jsonio.Text(data, maxKeyFile)
	if err != nil || len(text) == 0 { // a file fresh from touch or mktemp has no keys yet
		return err
	}
	if err := cmp.Or(jsonio.Unmarshal(text, &k.entries), jsonio.Unmarshal(text, &k.texts)); err != nil {
		return err
	}
	k.callers = make(map[digest.Hash]Caller, len(k.entries))
	for i, e := range k.entries {
		err := cmp.Or(checkName("key_id", e.KeyID), checkName("account", e.Account))
		if _, taken := k.callers[e.SHA256]; taken {
			err = errors.New("key_sha256 repeats an earlier entry")
		} else if err == nil && e.SHA256 == (digest.Hash{}) {
			err = errors.New("key_sha256 is missing")
		}
		if err != nil {
			return fmt.Errorf("entry %d: %w", i+1, err)
		}
		k.callers[e.SHA256] = Caller{e.Account, e.KeyID, e.Paid}
	}
	return nil
}

func checkName(what, name string) error {
	switch {
	case name == "":
		return fmt.Errorf("%s is missing", what)
	case len(name) > maxName || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return fmt.Errorf("%s %s is not UTF-8 of at most %d bytes without control characters",
			what, safetext.Quote(name), maxName)
	}
	return nil
}
