package registry

import (
	"net/http"
	"os"
	"testing"

	"github.com/proofkit/proofkit/certificate"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/certtest"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/sqlstore/sqltest"
	"github.com/proofkit/proofkit/quorum"
)

func fileOf(content []byte) certificate.File {
	return certificate.File{SHA256: digest.Sum(content), Bytes: int64(len(content))}
}

// loadSchema1 fills d with what the first release wrote, and returns the JSON of what its registry served.
func loadSchema1(t *testing.T, d sqltest.Database) []byte {
	read := func(name string) []byte {
		content, err := os.ReadFile("testdata/" + name)
		certtest.NoError(t, err)
		return content
	}
	if d.Driver == "sqlite" {
		certtest.NoError(t, os.WriteFile(d.DSN, read("schema-1.db"), 0o600))
		return read("schema-1.json")
	}
	execSQL(t, d, string(read("schema-1-postgres.sql")))
	return read("schema-1-postgres.json")
}

// The databases in testdata must open, whole, in every later release, so they are never regenerated.
func TestStoredDatabaseOpensWhole(t *testing.T) { sqltest.Each(t, testStoredDatabase) }

func testStoredDatabase(t *testing.T, d sqltest.Database) {
	var want struct {
		Rows []struct {
			Row  Row              `json:"row"`
			File certificate.File `json:"file"`
		} `json:"rows"`
		Cells []quorum.Standing `json:"cells"`
	}
	err := jsonio.Read(loadSchema1(t, d), &want)
	certtest.NoError(t, err)
	want.Cells[0].Accounts = 2
	want.Cells[1].Accounts = 1
	s := newSite(t, d)

	certtest.Equal(t, s.cells(), want.Cells)
	rows := append(s.rows("ada"), s.rows("bea")...)
	if len(rows) != 6 || len(want.Rows) != 6 {
		t.Fatalf("%d rows, and %d on record", len(rows), len(want.Rows))
	}
	files := make([][]byte, len(rows))
	for i, row := range rows {
		certtest.Equal(t, row, want.Rows[i].Row)
		files[i], err = s.store.File(t.Context(), row.ID)
		certtest.NoError(t, err)
		certtest.Equal(t, fileOf(files[i]), want.Rows[i].File)
		// The file still verifies, under the same id.
		certtest.Equal(t, s.submit(row.Account, files[i], "", false), row)
		certtest.Equal(t, s.serve(http.MethodPost, certificatesPath, "eve", files[i]).Code, http.StatusConflict)
	}

	// The counts continue from the stored ones: a key that they know, a new key, and a cell's last row.
	certtest.Equal(t, want.Cells[0].Counts, quorum.Counts{Listed: 4, Fingerprints: 2})
	added := s.submit("ada", signed(t, "new", 1), Listed, true)
	certtest.Equal(t, s.rows("ada"), append(rows[:3:3], added))
	s.submit("bea", files[5], Private, false)
	s.wantCounts(5, 2, 2, false)
	s.submit("bea", files[4], Listed, false)
	s.wantCounts(6, 3, 2, true)
	s.wantRecountChangesNothing(d)
}

func TestUpgradeCorrectsTheCountsOfDeletedRows(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, d sqltest.Database) {
		loadSchema1(t, d)
		execSQL(t, d, `DELETE FROM registry_rows WHERE account = 'bea'`)
		newSite(t, d).wantCounts(3, 2, 1, false)
	})
}

func TestAdminUpgradesOnlyToWrite(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, d sqltest.Database) {
		loadSchema1(t, d)
		version := func() (version int) {
			certtest.NoError(t, d.Open(t).QueryRow(`SELECT version FROM proofkit_schemas`).Scan(&version))
			return version
		}
		admin := openAdmin(t, d)
		var ids []digest.Hash
		for row, err := range admin.Rows(t.Context(), "bea") {
			certtest.NoError(t, err)
			ids = append(ids, row.ID)
		}
		if d.Driver == "sqlite" {
			certtest.NoError(t, admin.Backup(t.Context(), d.DSN+".copy"))
		}
		removals := func() int {
			all, err := admin.Removals(t.Context())
			certtest.NoError(t, err)
			return len(all)
		}
		certtest.Equal(t, removals(), 0)
		certtest.Equal(t, version(), 1)
		_, err := admin.Remove(t.Context(), ids...)
		certtest.NoError(t, err)
		certtest.Equal(t, removals(), len(ids))
		certtest.Equal(t, version(), 2)
		newSite(t, d).wantCounts(3, 2, 1, false)
	})
}

func TestOtherFileIsNoStore(t *testing.T) {
	d := sqltest.SQLite(t)
	certtest.NoError(t, os.WriteFile(d.DSN, certtest.Read(t, "certificate.json"), 0o600))
	if store, err := OpenStore(t.Context(), d.Open(t)); store != nil || err == nil {
		t.Errorf("got %v, %v", store, err)
	}
}
