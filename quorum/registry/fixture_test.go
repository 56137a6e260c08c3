package registry

import (
	"bytes"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/proofkit/proofkit/certificate"
	"github.com/proofkit/proofkit/internal/certtest"
	"github.com/proofkit/proofkit/internal/sqlstore/sqltest"
	"github.com/proofkit/proofkit/quorum"
)

// byName accepts any key of the form "account" or "account/key id".
type byName struct{}

func (byName) Authenticate(r *http.Request) (Caller, error) {
	key := strings.TrimSpace(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer"))
	account, _, _ := strings.Cut(key, "/")
	switch key {
	case "", "unknown":
		return Caller{}, ErrUnauthenticated
	case "browser":
		return Caller{Account: "ada", Paid: true}, nil
	case "outage":
		return Caller{}, errors.New("secret cause")
	case "late outage":
		return Caller{account, key, true}, errors.New("secret cause")
	}
	return Caller{account, key, account != "free"}, nil
}

// A site is a registry on loopback, with its own connection pool.
type site struct {
	t       testing.TB
	store   *Store
	handler http.Handler
	url     string
}

func newSite(t testing.TB, d sqltest.Database) *site {
	t.Helper()
	return newSiteWith(t, d, Options{})
}

// newSiteWith also checks that each request has an outcome that metrics expect.
func newSiteWith(t testing.TB, d sqltest.Database, opts Options) *site {
	t.Helper()
	store, err := OpenStore(t.Context(), d.Open(t))
	certtest.NoError(t, err)
	outcomes := Outcomes()
	opts.Auth = byName{}
	opts.OnRequest = func(e Event) {
		if !slices.Contains(outcomes[e.Route], e.Outcome) {
			t.Errorf("Outcomes lacks %+v", e)
		}
	}
	handler := NewServer(store, opts)
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return &site{t, store, handler, server.URL}
}

func (s *site) as(key string) *Client { return &Client{URL: s.url, APIKey: key} }

func (s *site) submit(key string, file []byte, v Visibility, wantCreated bool) Row {
	s.t.Helper()
	row, created, err := s.as(key).Submit(s.t.Context(), file, v)
	if err != nil || created != wantCreated {
		s.t.Fatalf("created = %v, want %v: %v", created, wantCreated, err)
	}
	return row
}

func (s *site) rows(key string) (rows []Row) {
	s.t.Helper()
	for row, err := range s.as(key).Rows(s.t.Context()) {
		certtest.NoError(s.t, err)
		rows = append(rows, row)
	}
	return rows
}

func (s *site) cells() []quorum.Standing {
	s.t.Helper()
	cells, err := s.as("").Cells(s.t.Context())
	certtest.NoError(s.t, err)
	return cells
}

func (s *site) wantCounts(listed, fingerprints, accounts int, reached bool) {
	s.t.Helper()
	certtest.Equal(s.t, s.cells(), []quorum.Standing{{
		Cell:     quorum.Cell{Window: "2023-01-01/2023-03-31", Arms: "masked,shifted,true_date"},
		Counts:   quorum.Counts{Listed: listed, Fingerprints: fingerprints},
		Accounts: accounts, Quorum: reached, Needs: quorum.Counts{Listed: 5, Fingerprints: 3},
	}})
}

func (s *site) serve(method, target, key string, body []byte) *httptest.ResponseRecorder {
	r := httptest.NewRequest(method, target, bytes.NewReader(body))
	if key != "" {
		r.Header.Set("Authorization", "Bearer "+key)
	}
	w := httptest.NewRecorder()
	s.handler.ServeHTTP(w, r)
	return w
}

func signOptions(seed byte) certificate.SignOptions {
	return certificate.SignOptions{
		Key:        certtest.Key(seed),
		ServedRows: strings.NewReader("rows"), Transcript: strings.NewReader("transcript"),
	}
}

// signed returns a certificate of the named run, signed with the key of seed.
func signed(t testing.TB, run string, seed byte, edits ...func(*certificate.Body)) []byte {
	t.Helper()
	body := certificate.Body{
		RunID: run, Harness: "test", Model: "test", Valid: true,
		Window: "2023-01-01/2023-03-31", Arms: []string{"true_date", "shifted", "masked"},
		ArmDeltas: []certificate.ArmDelta{
			{Arm: "shifted", Baseline: "true_date", Metric: "sharpe", N: 62, Delta: -0.4, Low: -0.7, High: -0.1},
		},
		PositiveControl: certificate.PositiveControl{Name: "planted_leak", Detected: true, Score: 0.9},
	}
	for _, edit := range edits {
		edit(&body)
	}
	file, err := certificate.Sign(t.Context(), body, signOptions(seed))
	certtest.NoError(t, err)
	return file
}
