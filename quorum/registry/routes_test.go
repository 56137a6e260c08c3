package registry

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/certtest"
	"github.com/proofkit/proofkit/internal/sqlstore"
	"github.com/proofkit/proofkit/internal/sqlstore/sqltest"
)

func TestOnlyTheOwnerGetsTheFile(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, d sqltest.Database) {
		s := newSite(t, d)
		file := append([]byte("\ufeff"), append(signed(t, "run", 1), "\r\n"...)...)
		row := s.submit("ada/first", file, Listed, true)
		got, err := s.as("ada/second").File(t.Context(), row.ID)
		certtest.NoError(t, err)
		certtest.Equal(t, got, file)

		get := func(id digest.Hash) *httptest.ResponseRecorder {
			return s.serve(http.MethodGet, certificatesPath+"/"+id.String()+"/file", "eve", nil)
		}
		others, none := get(row.ID), get(digest.Hash{1})
		certtest.Equal(t, others.Code, http.StatusNotFound)
		certtest.Equal(t, others.Body.String(), none.Body.String())
		certtest.Equal(t, others.Header(), none.Header())

		certtest.NoError(t, s.store.db.Write(t.Context(), func(tx *sqlstore.Tx) error {
			_, err := tx.Exec(`UPDATE registry_files SET file = $1`, signed(t, "other", 1))
			return err
		}))
		if _, err := s.as("ada").File(t.Context(), row.ID); err == nil {
			t.Error("the client took another certificate for the one that it asked for")
		}
	})
}

func TestHealthDoesNotReadTheCells(t *testing.T) {
	d := sqltest.SQLite(t)
	s := newSite(t, d)
	execSQL(t, d, `DROP TABLE registry_cells`)
	certtest.Equal(t, s.serve(http.MethodGet, healthPath, "", nil).Body.String(), `{"status":"ok"}`+"\n")
	execSQL(t, d, `DROP TABLE registry_state`)
	w := s.serve(http.MethodGet, healthPath, "", nil)
	certtest.Equal(t, w.Code, http.StatusServiceUnavailable)
	certtest.Equal(t, w.Body.String(), `{"status":"store_unavailable"}`+"\n")
}
