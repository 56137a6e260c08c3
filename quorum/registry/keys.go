package registry

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/jsonio"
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
// it creates with mode 0600 if need be. The file is replaced in one step, so a
// server can be reading it. The key is stored nowhere.
func AddKey(path, account string, paid bool) (apiKey string, entry KeyEntry, err error) {
	if err := checkName("account", account); err != nil {
		return "", KeyEntry{}, err
	}
	apiKey = "pk_" + rand.Text()
	entry = KeyEntry{"key_" + strings.ToLower(rand.Text()[:12]), account, digest.Sum([]byte(apiKey)), paid}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	// The next version doubles as a lock, so that two calls cannot lose a key.
	next, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		err = fmt.Errorf("another key is being added; if none is, remove %s.new", path)
	}
	if err != nil {
		return "", KeyEntry{}, err
	}
	if err = errors.Join(copyKeys(next, path, entry), next.Close()); err == nil {
		err = os.Rename(next.Name(), path)
	}
	if err != nil {
		os.Remove(next.Name())
		return "", KeyEntry{}, err
	}
	return apiKey, entry, nil
}

// copyKeys writes the entries at path as they stand, notes of the operator's included, and one more.
func copyKeys(next *os.File, path string, entry KeyEntry) error {
	old, err := readKeys(path)
	if err == nil {
		err = next.Chmod(old.info.Mode().Perm())
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	added, err := jsonio.Marshal(entry)
	if err != nil {
		return err
	}
	text, err := jsonio.Marshal(append(old.entries, added), jsonio.Indented)
	if err != nil {
		return err
	}
	if _, err := next.Write(append(text, '\n')); err != nil {
		return err
	}
	return next.Sync()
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
