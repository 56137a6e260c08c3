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

// The database in testdata must open, whole, in every later release, so it is
// never regenerated. The JSON beside it is what its registry served.
func TestStoredDatabaseOpensWhole(t *testing.T) {
	var want struct {
		Rows []struct {
			Row  Row              `json:"row"`
			File certificate.File `json:"file"`
		} `json:"rows"`
		Cells []quorum.Standing `json:"cells"`
	}
	text, err := os.ReadFile("testdata/schema-1.json")
	certtest.NoError(t, err)
	certtest.NoError(t, jsonio.Read(text, &want))
	stored, err := os.ReadFile("testdata/schema-1.db")
	certtest.NoError(t, err)
	d := sqltest.SQLite(t)
	certtest.NoError(t, os.WriteFile(d.DSN, stored, 0o600))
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
	s.wantCounts(5, 2, false)
	s.submit("bea", files[4], Listed, false)
	s.wantCounts(6, 3, true)
}

func TestOtherFileIsNoStore(t *testing.T) {
	d := sqltest.SQLite(t)
	certtest.NoError(t, os.WriteFile(d.DSN, certtest.Read(t, "certificate.json"), 0o600))
	if store, err := OpenStore(t.Context(), d.Open(t)); store != nil || err == nil {
		t.Errorf("got %v, %v", store, err)
	}
}
