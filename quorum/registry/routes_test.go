package registry

import (
	"bytes"
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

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

func TestLogHasNoKeyThatIsSentAsAnID(t *testing.T) {
	var log strings.Builder
	s := newSiteWith(t, sqltest.SQLite(t), Options{Logger: slog.New(slog.NewTextHandler(&log, nil))})
	key := digest.Sum(nil).String()
	s.serve(http.MethodGet, certificatesPath+"/"+key+"/file", "ada", nil)
	if strings.Contains(log.String(), key) || !strings.Contains(log.String(), "outcome=not_found") {
		t.Errorf("the log is %s", &log)
	}
}

func TestCanceledWriteIsLogged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, err := OpenStore(t.Context(), sqltest.SQLite(t).Open(t))
		certtest.NoError(t, err)
		var log strings.Builder
		handler := NewHandler(store, byName{}, slog.New(slog.NewTextHandler(&log, nil)))
		ctx, cancel := context.WithCancel(t.Context())
		r := httptest.NewRequestWithContext(ctx, http.MethodPost, certificatesPath, bytes.NewReader(signed(t, "run", 1)))
		r.Header.Set("Authorization", "Bearer ada")
		certtest.NoError(t, store.db.Write(t.Context(), func(*sqlstore.Tx) error { // keeps the request waiting
			time.AfterFunc(time.Second, cancel)
			handler.ServeHTTP(httptest.NewRecorder(), r)
			return nil
		}))
		if !strings.Contains(log.String(), "outcome=canceled account=ada key_id=ada id=") {
			t.Errorf("the log is %s", &log)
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
