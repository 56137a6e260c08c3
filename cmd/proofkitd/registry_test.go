package main

import (
	"bytes"
	"crypto/ed25519"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/proofkit/proofkit/certificate"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/certtest"
	"github.com/proofkit/proofkit/internal/sqlstore/sqltest"
	"github.com/proofkit/proofkit/quorum/registry"
)

const submitPath = "/v1/registry/certificates?visibility=listed"

func addKey(t *testing.T, keys, account string, more ...string) string {
	t.Helper()
	return strings.TrimSpace(succeeds(t,
		append([]string{"registry", "add-key", "--keys", keys, "--account", account}, more...)...))
}

// newCertificate returns the golden certificate as another run, signed by a new key.
func newCertificate(t *testing.T, run string) []byte {
	golden := certtest.Read(t, "certificate.json")
	verified, _ := certificate.Verify(t.Context(), golden, certificate.Options{})
	body := verified.Body
	body.RunID = run
	_, key, _ := ed25519.GenerateKey(nil)
	return must(certificate.Sign(t.Context(), body, certificate.SignOptions{Key: key}))
}

func TestRegistryKeys(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	keys, file := filepath.Join(dir, "keys.json"), newCertificate(t, "run")
	key := addKey(t, keys, "lab")
	text := must(os.ReadFile(keys))
	if bytes.Contains(text, []byte(key)) || !bytes.Contains(text, []byte(digest.Sum([]byte(key)).String())) {
		t.Errorf("for the key %s the file has %s", key, text)
	}
	s := start(t, "registry", "--keys", keys, "--verbose")
	s.expect(http.StatusUnauthorized, submitPath, file)
	s.expect(http.StatusCreated, submitPath, file, "Authorization", "Bearer "+key)
	s.expect(http.StatusConflict, submitPath, file, "Authorization", "Bearer "+addKey(t, keys, "other"))
	s.expect(http.StatusForbidden, submitPath, file, "Authorization", "Bearer "+addKey(t, keys, "free", "--unpaid"))
	s.Kill()
	if strings.Contains(s.Log()+string(read(dir, registryFile))+string(read(dir, registryFile+"-wal")), key) {
		t.Error("the API key is in the log or the store")
	}

	// With no --db, the row is still there.
	s = start(t, "registry", "--keys", keys)
	s.expect(http.StatusOK, submitPath, file, "Authorization", "Bearer "+key)
	s.stop()
}

func TestRegistryRowsSurviveSIGKILL(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db sqltest.Database) {
		keys := filepath.Join(t.TempDir(), "keys.json")
		key := addKey(t, keys, "lab")
		args := []string{"registry", "--keys", keys, "--db", db.DSN}
		var mu sync.Mutex
		var registered [][]byte
		for round := range 3 {
			s := start(t, args...)
			var senders sync.WaitGroup
			for sender := range 4 {
				senders.Go(func() {
					for n := 0; ; n++ {
						file := newCertificate(t, fmt.Sprint(round, sender, n))
						r, err := send(s.url+submitPath, file, "Authorization", "Bearer "+key)
						if err != nil || r.status != http.StatusCreated {
							return
						}
						mu.Lock()
						registered = append(registered, file)
						if len(registered) >= 12*(round+1) {
							s.Kill()
						}
						mu.Unlock()
					}
				})
			}
			senders.Wait()
		}
		s := start(t, args...)
		for _, file := range registered {
			s.expect(http.StatusOK, submitPath, file, "Authorization", "Bearer "+key)
		}
		cells := must((&registry.Client{URL: s.url}).Cells(t.Context()))
		var rows int
		ok(t, db.Open(t).QueryRow(`SELECT count(*) FROM registry_files`).Scan(&rows))
		if len(registered) < 36 || len(cells) != 1 || cells[0].Listed != rows || cells[0].Fingerprints != rows {
			t.Errorf("%d certificates were answered and %d stored, and the cells are %+v", len(registered), rows, cells)
		}
	})
}
