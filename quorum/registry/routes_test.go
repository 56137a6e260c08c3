package registry

import (
	"bytes"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/proofkit/proofkit/anchor"
	"github.com/proofkit/proofkit/certificate"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/certtest"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/internal/sqlstore"
	"github.com/proofkit/proofkit/internal/sqlstore/sqltest"
	"github.com/proofkit/proofkit/rekor"
	"github.com/proofkit/proofkit/tsa"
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

func TestCertificateWithAFailedWitnessIsNeverCounted(t *testing.T) {
	world := prooftest.NewWorld()
	authority, log := httptest.NewServer(world.Authority), httptest.NewServer(world.Log)
	defer authority.Close()
	defer log.Close()
	trusted := world.Trust()
	anchored, err := certificate.Anchor(t.Context(), signed(t, "anchored", 1), &anchor.Client{
		Timestamps: &tsa.Client{URLs: []string{authority.URL}, Authorities: trusted.Authorities},
		Log:        &rekor.Client{URL: log.URL, Logs: trusted.Logs},
	})
	certtest.NoError(t, err)
	var members map[string]jsonio.Raw
	certtest.NoError(t, jsonio.Read(anchored, &members))
	plain := signed(t, "plain", 1)
	with := func(name string, value []byte) []byte {
		return bytes.Replace(plain, []byte("{"), []byte(`{"`+name+`":`+string(value)+","), 1)
	}
	forged := map[string][]byte{
		"timestamp":        with("timestamp_authority", members["timestamp_authority"]),
		"transparency_log": with("transparency_log", members["transparency_log"]),
		"malformed":        with("transparency_log", []byte("7")),
	}

	// The witnesses are known to one registry, and unknown to the other.
	for _, opts := range []Options{{Trust: trusted}, {}} {
		s := newSiteWith(t, sqltest.SQLite(t), opts)
		refuses := func(key, param string, v Visibility) {
			t.Helper()
			_, _, err := s.as(key).Submit(t.Context(), forged[param], v)
			if refused, _ := errors.AsType[*Error](err); refused == nil || refused.Status != 422 || refused.Param != param {
				t.Errorf("%s as %s: %v", param, v, err)
			}
		}
		for param := range forged {
			refuses("ada", param, Listed)
			refuses("ada", param, Private)
		}
		s.wantNothingWritten()
		s.submit("ada", anchored, Listed, true)

		// Its owner can still unlist a row with such a file, but not list it.
		s.submit("ada", plain, Listed, true)
		refuses("eve", "timestamp", Private)
		s.submit("ada", forged["timestamp"], Private, false)
		refuses("ada", "timestamp", Listed)
		s.wantCounts(1, 1, 1, false)
	}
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
