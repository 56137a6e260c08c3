package main

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/sqlstore/sqltest"
	"github.com/proofkit/proofkit/quorum/registry"
)

func (s *server) submit(status int, key string, file []byte) (row registry.Row) {
	s.t.Helper()
	ok(s.t, jsonio.Read(s.expect(status, submitPath, file, "Authorization", "Bearer "+key).body, &row))
	return row
}

func (s *server) wantCells(want string) {
	s.t.Helper()
	wantIn(s.t, string(s.expect(http.StatusOK, "/v1/registry/cells", nil).body), want)
}

func wantIn(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("want %q in:\n%s", want, text)
		}
	}
}

func TestRegistryRevokesKeys(t *testing.T) {
	t.Parallel()
	keys := filepath.Join(t.TempDir(), "keys.json")
	refuses(t, "there is no keys file", "registry", "keys", "--keys", keys)
	refuses(t, "there is no keys file", "registry", "revoke-key", "--keys", keys, "k1")
	leaked, kept := addKey(t, keys, "lab"), addKey(t, keys, "lab\u202e")
	s := start(t, "registry", "--keys", keys)
	row := s.submit(http.StatusCreated, leaked, newCertificate(t, "run"))
	wantIn(t, succeeds(t, "registry", "keys", "--keys", keys), row.KeyID+"  true  lab\n", `lab\u202e`)
	wantIn(t, succeeds(t, "registry", "keys", "--keys", keys, "--json"),
		`{"key_id":"`+row.KeyID+`","account":"lab","paid":true}`+"\n")

	message := refuses(t, "no key with that id", "registry", "revoke-key", "--keys", keys, leaked)
	if strings.Contains(message, leaked) {
		t.Errorf("the API key is in %s", message)
	}
	wantIn(t, succeeds(t, "registry", "revoke-key", "--keys", keys, row.KeyID), "revoked "+row.KeyID)
	s.submit(http.StatusUnauthorized, leaked, newCertificate(t, "second"))
	s.submit(http.StatusCreated, kept, newCertificate(t, "second"))

	s.Logged(`msg="API key revoked" account=lab key_id=(` + row.KeyID + `)`)
	addKey(t, keys, "new", "--unpaid")
	s.expect(http.StatusOK, "/healthz", nil)
	s.Logged(`msg="API key added" account=new key_id=(\S+) paid=false`)
	if n := strings.Count(s.Log(), `msg="API key`); n != 2 {
		t.Errorf("%d changes of keys are in the log:\n%s", n, s.Log())
	}

	good := must(os.ReadFile(keys))
	for _, broken := range [][]byte{good[:20], nil} {
		ok(t, os.WriteFile(keys, broken, 0o600))
		wantIn(t, string(s.expect(http.StatusServiceUnavailable, "/healthz", nil).body), "keys_unavailable")
	}
	s.Logged(`level=ERROR .*outcome=keys_unavailable .*(keys file)`)
	ok(t, os.WriteFile(keys, good, 0o600))
	s.expect(http.StatusOK, "/healthz", nil)
}

func TestRegistryRemovesRows(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db sqltest.Database) {
		keys := filepath.Join(t.TempDir(), "keys.json")
		lab, spammer := addKey(t, keys, "lab"), addKey(t, keys, `spam " level=ERROR`)
		s := start(t, "registry", "--keys", keys, "--db", db.DSN, "--metrics-listen", ":0")
		replica := start(t, "registry", "--keys", keys, "--db", db.DSN)
		for n := range 4 {
			s.submit(http.StatusCreated, lab, newCertificate(t, fmt.Sprint(n)))
		}
		file := newCertificate(t, "spam")
		id := s.submit(http.StatusCreated, spammer, file).ID.String()
		s.submit(http.StatusConflict, lab, file)
		replica.wantCells(`"listed":5,"fingerprints":5,"accounts":2,"quorum":true`)
		wantIn(t, string(replica.expect(http.StatusOK, "/", nil).body), "<td>5<td>5<td>2<td>yes")

		head, err := http.Head(replica.url + "/v1/registry/cells")
		ok(t, err)
		ok(t, head.Body.Close())
		wantIn(t, head.Header.Get("Access-Control-Allow-Origin"), "*")
		s.expect(http.StatusNotModified, "/v1/registry/cells", nil, "If-None-Match", head.Header.Get("ETag"))

		filePath := "/v1/registry/certificates/" + id + "/file"
		replica.expect(http.StatusNotFound, filePath, nil, "Authorization", "Bearer "+lab)
		got := replica.expect(http.StatusOK, filePath, nil, "Authorization", "Bearer "+spammer)
		if !bytes.Equal(got.body, file) {
			t.Error("the owner got other bytes back")
		}

		all := succeeds(t, "registry", "rows", "--db", db.DSN)
		ofLab := succeeds(t, "registry", "rows", "--db", db.DSN, "--account", "lab", "--json")
		if strings.Count(all, "\n") != 6 || !strings.Contains(all, id) || strings.Count(ofLab, `"account":"lab"`) != 4 ||
			strings.Contains(ofLab, id) {
			t.Errorf("all rows:\n%sthose of one account:\n%s", all, ofLab)
		}

		refuses(t, "not the id of a row", "registry", "remove", "--db", db.DSN, id[:12])
		wantIn(t, succeeds(t, "registry", "remove", "--db", db.DSN, id), "removed "+id)
		refuses(t, "no row has the id", "registry", "remove", "--db", db.DSN, id)
		removals := succeeds(t, "registry", "removals", "--db", db.DSN)
		if !regexp.MustCompile(`^ID .*\n` + id + `  20\S+Z  key_\w+  "spam \\" level=ERROR"\n$`).MatchString(removals) {
			t.Errorf("the removals:\n%s", removals)
		}
		wantIn(t, succeeds(t, "registry", "removals", "--db", db.DSN, "--json"), `{"id":"`+id+`","account":"spam`)
		const withoutSpam = `"listed":4,"fingerprints":4,"accounts":1,"quorum":false`
		s.expect(http.StatusOK, "/v1/registry/cells", nil, "If-None-Match", head.Header.Get("ETag"))
		s.wantCells(withoutSpam)
		replica.wantCells(withoutSpam)
		replica.expect(http.StatusNotFound, filePath, nil, "Authorization", "Bearer "+spammer)

		replica.submit(http.StatusCreated, spammer, file)
		s.wantCells(`"quorum":true`)
		must(db.Open(t).Exec(`DELETE FROM registry_rows WHERE account <> 'lab'`))
		wantIn(t, succeeds(t, "registry", "recount", "--db", db.DSN), "rows: 4, listed: 4, cells: 1")
		s.wantCells(withoutSpam)

		scraped := must(send("http://"+s.Logged(`service=metrics address=(\S+)\n`)+"/metrics", nil))
		wantIn(t, string(scraped.body),
			`proofkit_registry_requests_total{outcome="created",route="submit"} 5`+"\n",
			`proofkit_registry_requests_total{outcome="certificate_already_registered",route="submit"} 1`+"\n",
			`proofkit_registry_requests_total{outcome="rate_limited",route="submit"} 0`+"\n",
			"proofkit_registry_rows 4\n", "proofkit_registry_cells 1\n", "proofkit_registry_removed_rows_total 1\n")
		s.stop()
		wantIn(t, s.Log(), `outcome=created account="spam \" level=ERROR" key_id=key_`, "id="+id+" visibility=listed",
			"outcome=certificate_already_registered account=lab")
		if strings.Contains(s.Log(), lab) {
			t.Error("the API key is in the log")
		}
	})
}

func TestRegistryLimits(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db sqltest.Database) {
		keys := filepath.Join(t.TempDir(), "keys.json")
		key := addKey(t, keys, "lab")
		refuses(t, "at least 1", "registry", "--keys", keys, "--account-rate", "0")
		refuses(t, "at least 1", "registry", "--keys", keys, "--account-storage", "-1")
		s := start(t, "registry", "--keys", keys, "--db", db.DSN, "--account-rate", "2", "--account-storage", "1")
		large := func(run string) []byte { return append(newCertificate(t, run), bytes.Repeat([]byte(" "), 600<<10)...) }
		first, second := large("first"), large("second")
		s.submit(http.StatusCreated, key, first)
		s.submit(http.StatusForbidden, key, second)
		s.submit(http.StatusTooManyRequests, key, first)
		s.stop()
		wantIn(t, s.Log(), "outcome=storage_limit_reached account=lab", "outcome=rate_limited account=lab")
	})
}

func TestRegistryBackup(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db sqltest.Database) {
		dir := t.TempDir()
		keys, backup := filepath.Join(dir, "keys.json"), filepath.Join(dir, "backup.db")
		key, file := addKey(t, keys, "lab"), newCertificate(t, "run")
		s := start(t, "registry", "--keys", keys, "--db", db.DSN)
		s.submit(http.StatusCreated, key, file)
		args := []string{"registry", "backup", "--db", db.DSN, "-o", backup}
		if db.Driver != "sqlite" {
			refuses(t, "pg_dump", args...)
			return
		}
		succeeds(t, args...)
		refuses(t, "exists", args...)
		refuses(t, "there is no store", "registry", "backup", "--keys", keys, "-o", backup+"2")
		if mode := must(os.Stat(backup)).Mode(); mode != 0o600 && runtime.GOOS != "windows" {
			t.Errorf("the backup has the mode %v", mode)
		}
		s.submit(http.StatusCreated, key, newCertificate(t, "later"))

		restored := start(t, "registry", "--keys", keys, "--db", backup)
		restored.wantCells(`"listed":1,`)
		restored.submit(http.StatusOK, key, file)
	})
}
