package registry

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"maps"
	"math"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proofkit/proofkit/certificate"
	"github.com/proofkit/proofkit/internal/certtest"
	"github.com/proofkit/proofkit/internal/sqlstore"
	"github.com/proofkit/proofkit/internal/sqlstore/sqltest"
	"github.com/proofkit/proofkit/internal/testenv"
)

func (s *site) wantNothingWritten() {
	s.t.Helper()
	var written int
	certtest.NoError(s.t, s.store.db.Read(s.t.Context(), func(tx *sqlstore.Tx) error {
		return tx.Row(`SELECT (SELECT count(*) FROM registry_rows) + (SELECT count(*) FROM registry_files)
			+ (SELECT count(*) FROM registry_cells) + (SELECT count(*) FROM registry_members)
			+ (SELECT count(*) FROM registry_usage)`).Scan(&written)
	}))
	certtest.Equal(s.t, written, 0)
}

func TestRefusedRequests(t *testing.T) {
	s := newSite(t, sqltest.SQLite(t))
	file := signed(t, "run", 1)
	for _, c := range []struct {
		method, target, key string
		status              int
		code, param         string
	}{
		{"POST", "certificates", "", 401, "unauthorized", ""},
		{"POST", "certificates?visibility=public", "unknown", 401, "unauthorized", ""},
		{"POST", "certificates", "browser", 401, "unauthorized", ""},
		{"GET", "certificates", "browser", 401, "unauthorized", ""},
		{"POST", "certificates", "free", 403, "paid_plan_required", ""},
		{"POST", "certificates?visibility=Listed", "ada", 400, "invalid_request", "visibility"},
		{"POST", "certificates?visibility=", "ada", 400, "invalid_request", "visibility"},
		{"POST", "certificates?visibility=listed&visibility=private", "ada", 400, "invalid_request", "visibility"},
		{"POST", "certificates?visibility=private;", "ada", 400, "invalid_request", "visibility"},
		{"POST", "certificates?visibility=listed&%zz", "ada", 400, "invalid_request", "visibility"},
		{"GET", "certificates?limit=0", "ada", 400, "invalid_request", "limit"},
		{"GET", "certificates?limit=ten", "ada", 400, "invalid_request", "limit"},
		{"GET", "certificates?after=%00", "ada", 400, "invalid_request", "after"},
		{"GET", "certificates?after=" + strings.Repeat("0", 64), "ada", 400, "invalid_request", "after"},
		{"GET", "certificates?limit=1&limit=2", "ada", 400, "invalid_request", "limit"},
		{"GET", "certificates?after=", "ada", 400, "invalid_request", "after"},
		{"DELETE", "certificates", "ada", 405, "method_not_allowed", ""},
		{"GET", "certificates/" + strings.Repeat("0", 64) + "/file", "", 401, "unauthorized", ""},
		{"GET", "certificates/x/file", "ada", 404, "not_found", ""},
		{"GET", "certificates/x/file/more", "ada", 404, "not_found", ""},
		{"POST", "certificates/x/file", "ada", 405, "method_not_allowed", ""},
		{"POST", "cells", "ada", 405, "method_not_allowed", ""},
		{"GET", "leaderboard", "ada", 404, "not_found", ""},
		{"POST", "certificates", "late outage", 500, "internal_error", ""},
		{"POST", "certificates", "outage", 500, "internal_error", ""},
		{"POST", "certificates", "/a key of no account", 500, "internal_error", ""},
	} {
		w := s.serve(c.method, Prefix+c.target, c.key, file)
		var body struct{ Error map[string]string }
		certtest.NoError(t, json.Unmarshal(w.Body.Bytes(), &body))
		e := body.Error
		if w.Code != c.status || len(e) != 3 || e["code"] != c.code || e["param"] != c.param ||
			strings.Contains(e["message"], "secret") {
			t.Errorf("%+v: %d %s", c, w.Code, w.Body)
		}
		certtest.Equal(t, w.Header().Get("WWW-Authenticate") == "Bearer", c.status == 401)
	}
	s.wantNothingWritten()
	certtest.Equal(t, s.rows("free"), nil)
	certtest.Equal(t, s.serve(http.MethodHead, cellsPath, "", nil).Code, http.StatusOK)
	s.handler = NewHandler(s.store, nil, nil)
	certtest.Equal(t, s.serve(http.MethodPost, certificatesPath, "ada", file).Code, http.StatusUnauthorized)
}

func TestStoreErrorIsLoggedAndChangesNothing(t *testing.T) {
	listed, private := signed(t, "listed", 1), signed(t, "private", 1)
	fresh := signed(t, "fresh", 1, func(b *certificate.Body) { b.Window = "another" })
	refuse := func(event string) string {
		return "CREATE TRIGGER fault BEFORE " + event + " BEGIN SELECT RAISE(ABORT, 'disk fault'); END"
	}
	const damage = `UPDATE registry_rows SET record = '{'`
	for _, c := range []struct {
		fault, target string
		file          []byte // sent if not nil
		logged        string
	}{
		{refuse("INSERT ON registry_rows"), "certificates", fresh, "disk fault"},
		{refuse("INSERT ON registry_files"), "certificates?visibility=listed", fresh, "disk fault"},
		{refuse("INSERT ON registry_members"), "certificates?visibility=listed", fresh, "disk fault"},
		{refuse("INSERT ON registry_cells"), "certificates?visibility=listed", fresh, "disk fault"},
		{refuse("UPDATE ON registry_rows"), "certificates?visibility=listed", private, "disk fault"},
		{refuse("UPDATE ON registry_cells"), "certificates?visibility=private", listed, "disk fault"},
		{damage, "certificates?visibility=private", listed, "breaks off"},
		{damage, "certificates", nil, "breaks off"},
		{"ALTER TABLE registry_rows DROP COLUMN record", "certificates", listed, "record"},
		{
			"ALTER TABLE registry_rows RENAME COLUMN id TO gone", "certificates?after=" + strings.Repeat("0", 64), nil,
			"no such column",
		},
		{"ALTER TABLE registry_cells DROP COLUMN arms", "cells", nil, "arms"},
	} {
		d := sqltest.SQLite(t)
		s, db := newSite(t, d), d.Open(t)
		s.submit("ada", listed, Listed, true)
		s.submit("ada", private, Private, true)
		var log strings.Builder
		s.handler = NewHandler(s.store, byName{}, slog.New(slog.NewTextHandler(&log, nil)))
		_, err := db.ExecContext(t.Context(), c.fault)
		certtest.NoError(t, err)
		method := http.MethodGet
		if c.file != nil {
			method = http.MethodPost
		}
		w := s.serve(method, Prefix+c.target, "ada", c.file)
		if w.Code != 500 || !strings.Contains(log.String(), c.logged) {
			t.Errorf("%s: %d %s%s", c.fault, w.Code, w.Body, &log)
		}
		var state string
		certtest.NoError(t, db.QueryRowContext(t.Context(), `SELECT (SELECT group_concat(visibility) FROM registry_rows)
			|| (SELECT count(*) FROM registry_files)
			|| (SELECT group_concat(listed) FROM registry_cells)
			|| (SELECT group_concat(listed) FROM registry_members)`).Scan(&state))
		certtest.Equal(t, state, "listed,private211,1")
	}
}

func TestRefusedUploadIsReadUnlessItWaits(t *testing.T) {
	s := newSite(t, sqltest.SQLite(t))
	for expect, want := range map[string]int{"": maxDiscarded, "100-continue": 0} {
		var upload endless
		r := httptest.NewRequest(http.MethodPost, certificatesPath, &upload)
		r.Header.Set("Expect", expect)
		s.handler.ServeHTTP(httptest.NewRecorder(), r)
		certtest.Equal(t, upload.read, want)
	}
	for _, c := range []struct {
		path   string
		body   io.Reader
		status int
	}{{certificatesPath, iotest.ErrReader(io.ErrUnexpectedEOF), 400}, {Prefix, nil, 404}} {
		r, err := http.NewRequestWithContext(t.Context(), http.MethodPost, c.path, c.body)
		certtest.NoError(t, err)
		r.Header.Set("Authorization", "Bearer ada")
		w := httptest.NewRecorder()
		s.handler.ServeHTTP(w, r)
		certtest.Equal(t, w.Code, c.status)
	}
}

func TestEach422MatchesTheVerifier(t *testing.T) {
	good, other := string(signed(t, "run", 1)), string(signed(t, "other", 1))
	sqltest.Each(t, func(t *testing.T, d sqltest.Database) {
		s := newSite(t, d)
		for class, file := range map[string]string{
			"malformed":           good[1:],
			"unsupported_version": strings.Replace(good, "certificate/1", "certificate/2", 1),
			"too_large":           good + strings.Repeat(" ", 3*certificate.MaxSize),
			"body_digest":         strings.Replace(good, "-0.4", "-0.3", 1),
			"receipt_body":        certtest.Splice(other, "receipt", good),
			"signature":           certtest.Splice(other, "signature", good),
		} {
			_, report := certificate.Verify(t.Context(), []byte(file), certificate.Options{})
			certtest.Equal(t, report.FailureClass, class)
			_, _, err := s.as("ada").Submit(t.Context(), []byte(file), Listed)
			got, _ := errors.AsType[*Error](err)
			want := &Error{Status: 422, Code: "certificate_unverifiable", Message: report.Detail, Param: class}
			certtest.Equal(t, got, want)
		}
		s.wantNothingWritten()
	})
}

// endless is an upload that never ends.
type endless struct{ read int }

func (e *endless) Read(p []byte) (int, error) {
	e.read += len(p)
	return len(p), nil
}

func TestUploadsAreBounded(t *testing.T) {
	s := newSite(t, sqltest.SQLite(t))
	for length, most := range map[int64]int{-1: certificate.MaxSize + 1 + maxDiscarded, 1 << 30: 0} {
		var upload endless
		r, w := httptest.NewRequest(http.MethodPost, certificatesPath, &upload), httptest.NewRecorder()
		r.ContentLength = length
		r.Header.Set("Authorization", "Bearer ada")
		s.handler.ServeHTTP(w, r)
		if w.Code != 422 || !strings.Contains(w.Body.String(), `"too_large"`) || upload.read > most {
			t.Errorf("read %d bytes, and answered %d %s", upload.read, w.Code, w.Body)
		}
	}
	file := signed(t, "run", 1)
	s.submit("ada", append(file, bytes.Repeat([]byte(" "), certificate.MaxSize-len(file))...), "", true)
}

func TestCurl(t *testing.T) {
	curl := testenv.Program(t, "curl")
	s := newSite(t, sqltest.SQLite(t))
	send := func(flag string) (body, status string) {
		out, err := exec.CommandContext(t.Context(), curl, "-q", "-sS", "--noproxy", "*", "-w", "%{http_code}",
			"-X", "POST", s.url+"/v1/registry/certificates?visibility=listed", "-H", "Authorization: Bearer ada",
			"-H", "Content-Type: application/json", flag, "@"+certtest.Path("certificate.json")).Output()
		certtest.NoError(t, err)
		body, status, _ = strings.Cut(string(out), "\n")
		return body, status
	}
	body, status := send("-d")
	if status != "422" || !strings.Contains(body, "--data-binary") || !strings.Contains(body, `"param":"body_digest"`) {
		t.Errorf("-d: %s %s", status, body)
	}
	body, status = send("--data-binary")
	certtest.Equal(t, status, "201")
	var row map[string]json.RawMessage
	certtest.NoError(t, json.Unmarshal([]byte(body), &row))
	certtest.Equal(t, strings.Join(slices.Sorted(maps.Keys(row)), " "),
		"account arm_deltas arms fingerprint id key_id positive_control registered_at valid visibility window")
	certtest.Equal(t, s.serve(http.MethodGet, "/v1/registry/cells", "", nil).Body.String(),
		`{"cells":[{"window":"2023-01-01/2023-03-31","arms":"masked,renamed,shifted,true_date",`+
			`"listed":1,"fingerprints":1,"accounts":1,"quorum":false,"needs":{"listed":5,"fingerprints":3}}]}`+"\n")
}

func TestClientSendsItsKeyOnlyToTheRegistry(t *testing.T) {
	var asked []string
	client := &Client{URL: "http://registry.invalid", APIKey: "secret", HTTPClient: &http.Client{
		Transport: roundTrip(func(r *http.Request) (*http.Response, error) {
			asked = append(asked, r.URL.Path+" "+r.Header.Get("Authorization"))
			return &http.Response{StatusCode: http.StatusTemporaryRedirect,
				Header: http.Header{"Location": {"/elsewhere"}}, Body: http.NoBody}, nil
		}),
	}}
	if _, _, err := client.Submit(t.Context(), nil, ""); err == nil || !strings.Contains(err.Error(), "https") {
		t.Errorf("over plain http: %v", err)
	}
	client.URL = "https://registry.invalid/"
	_, _, submitErr := client.Submit(t.Context(), nil, "")
	if _, err := client.Cells(t.Context()); err == nil || submitErr == nil {
		t.Error("a redirect passed for an answer")
	}
	certtest.Equal(t, asked, []string{certificatesPath + " Bearer secret", cellsPath + " "})
}

func TestClientRefusesOtherServices(t *testing.T) {
	for _, text := range []string{`{}`, `<html>`, `{"cells": 1, "id": 1, "certificates": [], "next": "again"}`} {
		client := &Client{URL: "https://registry.invalid",
			HTTPClient: &http.Client{Transport: roundTrip(func(*http.Request) (*http.Response, error) {
				return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(text))}, nil
			})}}
		var errs [3]error
		_, _, errs[0] = client.Submit(t.Context(), nil, "")
		_, errs[1] = client.Cells(t.Context())
		for _, err := range client.Rows(t.Context()) {
			errs[2] = err
		}
		for _, err := range errs {
			if !errors.Is(err, errNotRegistry) {
				t.Errorf("%s: %v", text, err)
			}
		}
	}
}

type roundTrip func(*http.Request) (*http.Response, error)

func (f roundTrip) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func FuzzHandler(f *testing.F) {
	file := signed(f, "run", 1)
	f.Add(true, "visibility=listed", file)
	f.Add(true, "visibility=private", file[1:])
	f.Add(false, "limit=1&after="+strings.Repeat("0", 64), []byte{})
	store, err := OpenStore(f.Context(), sqltest.Database{Driver: "sqlite", DSN: ":memory:"}.Open(f))
	certtest.NoError(f, err)
	s := site{handler: NewServer(store, Options{Auth: byName{}, RequestsPerMinute: math.MaxInt32})}
	f.Fuzz(func(t *testing.T, post bool, query string, body []byte) {
		r, w := httptest.NewRequest(http.MethodGet, certificatesPath, bytes.NewReader(body)), httptest.NewRecorder()
		r.URL.RawQuery = query
		if post {
			r.Method = http.MethodPost
		}
		r.Header.Set("Authorization", "Bearer ada")
		s.handler.ServeHTTP(w, r)
		c, report := certificate.Verify(t.Context(), body, certificate.Options{})
		switch {
		case w.Code >= 500, !jsontext.Value(w.Body.Bytes()).IsValid(), post && w.Code < 300 && c == nil,
			w.Code == 422 && c == nil && !strings.Contains(w.Body.String(), `"param":"`+report.FailureClass+`"`):
			t.Fatalf("%d %s", w.Code, w.Body)
		}
	})
}

func TestCancelledRequestIsNotCalledUnverifiable(t *testing.T) {
	s := newSite(t, sqltest.SQLite(t))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	r := httptest.NewRequestWithContext(ctx, http.MethodPost, certificatesPath,
		bytes.NewReader(certtest.Read(t, "certificate.json")))
	r.Header.Set("Authorization", "Bearer ada")
	w := httptest.NewRecorder()
	s.handler.ServeHTTP(w, r)
	certtest.Equal(t, w.Code, http.StatusInternalServerError)
	certtest.Equal(t, len(s.rows("ada")), 0)
}
