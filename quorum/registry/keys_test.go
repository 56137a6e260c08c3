package registry

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/certtest"
)

var entryText = fmt.Sprintf(`{"key_id": "k1", "account": "a1", "key_sha256": "%s", "paid": true, "note": "kept"}`,
	digest.Sum([]byte("secret")))

func authenticate(f *KeyFile, header string) (Caller, error) {
	return f.Authenticate(&http.Request{Header: http.Header{"Authorization": {header}, "Cookie": {"session=secret"}}})
}

func TestKeyFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "keys.json")
	saved, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("[\r\n" + entryText + "\r\n]\r\n")
	certtest.NoError(t, err)
	certtest.NoError(t, os.WriteFile(path, []byte(saved), 0o600))
	file, err := OpenKeyFile(path)
	certtest.NoError(t, err)
	for _, header := range []string{
		"", "Bearer", "Bearer ", "Bearer other", "Basic secret", "secret",
		"Bearer " + digest.Sum([]byte("secret")).String(),
	} {
		if _, err := authenticate(file, header); !errors.Is(err, ErrUnauthenticated) {
			t.Errorf("%q: %v", header, err)
		}
	}

	key, entry, err := AddKey(path, "a2", false)
	certtest.NoError(t, err)
	for header, want := range map[string]Caller{
		"bearer  secret": {"a1", "k1", true}, "Bearer " + key: {"a2", entry.KeyID, false},
	} {
		got, err := authenticate(file, header)
		certtest.NoError(t, err)
		certtest.Equal(t, got, want)
	}
	if text, _ := os.ReadFile(path); strings.Contains(string(text), key) || !strings.Contains(string(text), "kept") {
		t.Errorf("the file is now %s", text)
	}

	for _, revoked := range []string{"[ broken", "[]"} {
		certtest.NoError(t, os.WriteFile(path, []byte(revoked), 0o600))
		if _, err := authenticate(file, "Bearer "+key); err == nil {
			t.Errorf("%s admits a key", revoked)
		}
	}
}

func TestAddKeyMakesAPrivateFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "keys.json")
	if _, _, err := AddKey(path, "a\nb", true); err == nil {
		t.Error("took an account with a line feed")
	}
	_, _, err := AddKey(path, "a", true)
	certtest.NoError(t, err)
	if info, err := os.Stat(path); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("%v, %v", info, err)
	}
}

func TestConcurrentAddKeyLosesNoKey(t *testing.T) {
	path := filepath.Join(t.TempDir(), "keys.json")
	var adders sync.WaitGroup
	for range 8 {
		adders.Go(func() {
			if _, _, err := AddKey(path, "a", true); err != nil {
				t.Error(err)
			}
		})
	}
	adders.Wait()
	kept, err := readKeys(path)
	certtest.NoError(t, err)
	certtest.Equal(t, len(kept.entries), 8)
}

func TestBadKeyFileIsRefusedAndLeftAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "keys.json")
	for text, words := range map[string]string{
		entryText:                               "not an array",
		"[" + entryText + "," + entryText + "]": "entry 2: key_sha256",
		`[{"key_id": "k", "account": "a"}]`:     "key_sha256 is missing",
		`[null]`:                                "key_id is missing",
		`[{"key_sha256": "secret"}]`:            "hex",
	} {
		certtest.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		_, openErr := OpenKeyFile(path)
		_, _, addErr := AddKey(path, "a", true)
		after, _ := os.ReadFile(path)
		if string(after) != text || !strings.Contains(fmt.Sprint(openErr), words) ||
			!strings.Contains(fmt.Sprint(addErr), words) {
			t.Errorf("%s: %v; %v", text, openErr, addErr)
		}
	}
}

func FuzzKeys(f *testing.F) {
	f.Add([]byte("[" + entryText + "]"))
	f.Fuzz(func(t *testing.T, data []byte) {
		var k keys
		if k.parse(data) == nil && len(k.callers) != len(k.entries) {
			t.Fatalf("%d callers from %d entries", len(k.callers), len(k.entries))
		}
	})
}

func TestEachKindOfChangeRevokesAKey(t *testing.T) {
	keysOf := func(key string) []byte {
		return fmt.Appendf(nil, `[{"key_id":"k","account":"a","key_sha256":"%s"}]`, digest.Sum([]byte(key)))
	}
	then := time.Now().Add(-time.Hour)
	write := func(path string, content []byte, at time.Time) error {
		return errors.Join(os.WriteFile(path, content, 0o600), os.Chtimes(path, at, at))
	}
	for name, c := range map[string]struct {
		change func(path string) error
		want   error
	}{
		"only the time": {func(path string) error { return write(path, keysOf(""), time.Now()) }, ErrUnauthenticated},
		"only the size": {func(path string) error { return write(path, nil, then) }, ErrUnauthenticated},
		"only the file": {func(path string) error {
			return errors.Join(write(path+".new", keysOf(""), then), os.Rename(path+".new", path))
		}, ErrUnauthenticated},
		"removed": {os.Remove, os.ErrNotExist},
	} {
		path := filepath.Join(t.TempDir(), "keys.json")
		certtest.NoError(t, write(path, keysOf("old"), then))
		keys, err := OpenKeyFile(path)
		certtest.NoError(t, err)
		admit := func(key string) error {
			_, err := authenticate(keys, "Bearer "+key)
			return err
		}
		certtest.NoError(t, admit("old"))
		certtest.NoError(t, c.change(path))
		if err := admit("old"); !errors.Is(err, c.want) {
			t.Errorf("%s: %v", name, err)
		}
		// The hash of an unset shell variable must not authenticate anyone.
		if err := admit(""); !errors.Is(err, ErrUnauthenticated) {
			t.Errorf("%s, with no key: %v", name, err)
		}
	}
}

func TestAddKeyRefusesBadAccounts(t *testing.T) {
	for _, account := range []string{"", "a\n", "\xff", strings.Repeat("a", maxName+1)} {
		if _, _, err := AddKey(filepath.Join(t.TempDir(), "keys.json"), account, true); err == nil {
			t.Errorf("added a key for %q", account)
		}
	}
}

func TestAddKeyKeepsALinkAndTheMode(t *testing.T) {
	dir := t.TempDir()
	target, link := filepath.Join(dir, "keys.json"), filepath.Join(dir, "link.json")
	certtest.NoError(t, errors.Join(os.WriteFile(target, nil, 0o600), os.Chmod(target, 0o640)))
	if err := os.Symlink(target, link); err != nil || runtime.GOOS == "windows" {
		t.Skip("this system has no symbolic links or no modes")
	}
	_, _, err := AddKey(link, "ada", true)
	certtest.NoError(t, err)
	kept, err := readKeys(target)
	certtest.NoError(t, err)
	certtest.Equal(t, len(kept.entries), 1)
	certtest.Equal(t, kept.info.Mode(), 0o640)
}

func TestRevokeKeyKeepsTheOtherEntriesWhole(t *testing.T) {
	path := filepath.Join(t.TempDir(), "keys.json")
	entry := func(id, digit string) string {
		hash := strings.Repeat(digit, 64)
		return `{"key_id":"` + id + `","account":"lab","key_sha256":"` + hash + `","note":"` + digit + `"}`
	}
	text := "\ufeff[" + entry("k1", "1") + ",\r\n" + entry("k2", "2") + "," + entry("k1", "3") + "]"
	certtest.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	revoked, err := RevokeKey(path, "k1")
	certtest.NoError(t, err)
	certtest.Equal(t, len(revoked), 2)
	saved, err := os.ReadFile(path)
	certtest.NoError(t, err)
	certtest.Equal(t, strings.Join(strings.Fields(string(saved)), ""), "["+entry("k2", "2")+"]")

	_, err = RevokeKey(path, "k2")
	certtest.NoError(t, err)
	left, err := ListKeys(path)
	certtest.NoError(t, err)
	certtest.Equal(t, len(left), 0)
}
