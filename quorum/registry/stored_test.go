package registry

import (
	"net/http"
	"os"
	"testing"

	"github.com/proofkit/proofkit/certificate"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/sqlstore/sqltest"
	"github.com/proofkit/proofkit/quorum"
)

func fileOf(content []byte) certificate.File {
	return certificate.File{SHA256: digest.Sum(content), Bytes: int64(len(content))}
}

// The database in testdata must open, whole, in every later release, so it is
// never made anew. The JSON beside it is what its registry served.
func TestStoredDatabaseOpensWhole(t *testing.T) {
	var want struct {
		Rows []struct {
			Row  Row              `json:"row"`
			File certificate.File `json:"file"`
		} `json:"rows"`
		Cells []quorum.Standing `json:"cells"`
	}
	text, err := os.ReadFile("testdata/schema-1.json")
	must(t, err)
	must(t, jsonio.Read(text, &want))
	stored, err := os.ReadFile("testdata/schema-1.db")
	must(t, err)
	d := sqltest.SQLite(t)
	must(t, os.WriteFile(d.DSN, stored, 0o600))
	s := newSite(t, d)

	same(t, s.cells(), want.Cells)
	rows := append(s.rows("ada"), s.rows("bea")...)
	if len(rows) != 6 || len(want.Rows) != 6 {
		t.Fatalf("%d rows, and %d on record", len(rows), len(want.Rows))
	}
	files := make([][]byte, len(rows))
	for i, row := range rows {
		same(t, row, want.Rows[i].Row)
		files[i], err = s.store.File(t.Context(), row.ID)
		must(t, err)
		same(t, fileOf(files[i]), want.Rows[i].File)
		// The file still verifies, under the same id.
		same(t, s.submit(row.Account, files[i], "", false), row)
		same(t, s.serve(http.MethodPost, certificatesPath, "eve", files[i]).Code, http.StatusConflict)
	}

	// The counts go on from the stored ones: a key that they know, a new key, and a cell's last row.
	same(t, want.Cells[0].Counts, quorum.Counts{Listed: 4, Fingerprints: 2})
	added := s.submit("ada", signed(t, "new", 1), Listed, true)
	same(t, s.rows("ada"), append(rows[:3:3], added))
	s.submit("bea", files[5], Private, false)
	s.wantCounts(5, 2, false)
	s.submit("bea", files[4], Listed, false)
	s.wantCounts(6, 3, true)
}

func TestOtherFileIsNoStore(t *testing.T) {
	d := sqltest.SQLite(t)
	must(t, os.WriteFile(d.DSN, golden(t), 0o600))
	if store, err := OpenStore(t.Context(), d.Open(t)); store != nil || err == nil {
		t.Errorf("got %v, %v", store, err)
	}
}
