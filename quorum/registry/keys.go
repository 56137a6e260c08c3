package registry

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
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
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	unlock, err := privatefile.Lock(context.Background(), path+".lock", time.Minute)
	if err != nil {
		return "", KeyEntry{}, err
	}
	defer unlock() //nolint:errcheck // the key is saved by then, so it must be returned
	apiKey = "pk_" + rand.Text()
	entry = KeyEntry{"key_" + strings.ToLower(rand.Text()[:12]), account, digest.Sum([]byte(apiKey)), paid}
	err = privatefile.Save(path, privatefile.Options{KeepPerm: true}, func(w io.Writer) error {
		return writeKeys(w, path, entry)
	})
	if err != nil {
		return "", KeyEntry{}, err
	}
	return apiKey, entry, nil
}

// writeKeys writes the entries at path, with any members that the operator added, and then entry.
func writeKeys(w io.Writer, path string, entry KeyEntry) error {
	old, err := readKeys(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	added, _ := jsonio.Marshal(entry) // strings and a boolean always encode
	text, err := jsonio.Marshal(append(old.entries, added), jsonio.Indented)
	if err == nil {
		_, err = w.Write(append(text, '\n'))
	}
	return err
}

// A KeyFile is an [Authenticator] that knows the bearer keys in a JSON array of
// [KeyEntry]. It follows changes to the file, so adding or revoking a key needs
// no restart. While the file is unreadable it rejects every key.
type KeyFile struct {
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
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.keys.isCurrent(f.path) {
		keys, err := readKeys(f.path)
		if err != nil {
			return Caller{}, err
		}
		f.keys = keys
	}
	// The lookup is by hash, so its timing tells nothing about a key.
	caller, ok := f.keys.callers[digest.Sum([]byte(key))]
	if !ok {
		return Caller{}, ErrUnauthenticated
	}
	return caller, nil
}

// keys is one version of a keys file.
type keys struct {
	info    fs.FileInfo
	entries []jsonio.Raw
	callers map[digest.Hash]Caller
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
	var entries []KeyEntry
	if err := cmp.Or(jsonio.Unmarshal(text, &entries), jsonio.Unmarshal(text, &k.entries)); err != nil {
		return err
	}
	k.callers = make(map[digest.Hash]Caller, len(entries))
	for i, e := range entries {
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
