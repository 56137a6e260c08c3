package registry

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"unique"

	"github.com/proofkit/proofkit/certificate"
	"github.com/proofkit/proofkit/internal/certtest"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/sqlstore/sqltest"
	"github.com/proofkit/proofkit/quorum"
)

func (s *site) revalidate(path, etag string) *httptest.ResponseRecorder {
	r := httptest.NewRequest(http.MethodGet, path, nil)
	r.Header.Set("If-None-Match", etag)
	w := httptest.NewRecorder()
	s.handler.ServeHTTP(w, r)
	return w
}

func TestETagFollowsTheCellsOnEveryReplica(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, d sqltest.Database) {
		a, b := newSite(t, d), newSite(t, d)
		for _, path := range []string{cellsPath, pagePath} {
			etag := a.serve(http.MethodGet, path, "", nil).Header().Get("ETag")
			file := signed(t, path, 1)
			a.submit("ada", file, Private, true)
			for _, known := range []string{etag, "W/" + etag, `"other", ` + etag, "*"} {
				if w := b.revalidate(path, known); w.Code != 304 || w.Body.Len() > 0 || w.Header().Get("ETag") != etag {
					t.Errorf("%s with %s: %d %v", path, known, w.Code, w.Header())
				}
			}
			a.submit("ada", file, Listed, false)
			if w := b.revalidate(path, etag); w.Code != 200 || w.Header().Get("ETag") == etag {
				t.Errorf("%s after a write: %d %v", path, w.Code, w.Header())
			}
		}
	})
}

func TestEachWriterSeesItsOwnWriteOnAnotherReplica(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, d sqltest.Database) {
		a, b := newSite(t, d), newSite(t, d)
		var all sync.WaitGroup
		for i := range 24 {
			window := fmt.Sprintf("window %02d", i)
			file := signed(t, "run", 1, func(b *certificate.Body) { b.Window = window })
			all.Go(func() {
				a.serve(http.MethodPost, certificatesPath+"?visibility=listed", "ada", file)
				if !strings.Contains(b.serve(http.MethodGet, cellsPath, "", nil).Body.String(), window) {
					t.Errorf("the cells lack %s", window)
				}
			})
		}
		all.Wait()
	})
}

func TestReadersShareOneLoad(t *testing.T) {
	s := newSite(t, sqltest.SQLite(t))
	s.submit("ada", signed(t, "run", 1), Listed, true)
	var all sync.WaitGroup
	for range 50 {
		all.Go(func() { s.serve(http.MethodGet, cellsPath, "", nil) })
	}
	all.Wait()
	certtest.Equal(t, s.handler.(*handler).cells.loads.Load(), 1)
}

func TestVersionsOfABoardShareTheirText(t *testing.T) {
	cells := make([]quorum.Standing, 3000)
	for i := range cells {
		cells[i].Window = fmt.Sprintf("window %04d", i)
	}
	cells[7].Arms = strings.Repeat("large", 100_000)
	var last *board
	for _, format := range []boardFormat{pageFormat(), jsonFormat()} {
		held := map[unique.Handle[string]]bool{}
		total := 0
		for version := range 20 {
			cells[8].Listed++
			cells = slices.Insert(cells, 100*(version+1), quorum.Standing{Cell: quorum.Cell{Window: fmt.Sprint(version)}})
			last = format.encode(cells)
			for _, chunk := range last.chunks {
				if !held[chunk] {
					total += len(chunk.Value())
				}
				held[chunk] = true
			}
		}
		if total > 2*last.size {
			t.Errorf("20 versions of %d bytes of %s hold %d", last.size, format.contentType, total)
		}
	}
	var text strings.Builder
	for _, chunk := range last.chunks {
		text.WriteString(chunk.Value())
	}
	want, err := jsonio.Marshal(cellsResponse{cells})
	certtest.NoError(t, err)
	if text.String() != string(want)+"\n" || text.Len() != last.size {
		t.Error("the chunks do not add up to the JSON of the cells")
	}
}

func TestOnlyTheCellsAllowOtherOrigins(t *testing.T) {
	s := newSite(t, sqltest.SQLite(t))
	const origin = "Access-Control-Allow-Origin"
	for _, w := range []*httptest.ResponseRecorder{s.revalidate(cellsPath, ""), s.revalidate(cellsPath, "*")} {
		certtest.Equal(t, w.Header().Get(origin), "*")
		certtest.Equal(t, w.Header().Get("Access-Control-Expose-Headers"), "ETag")
	}
	preflight := s.serve(http.MethodOptions, cellsPath, "", nil)
	certtest.Equal(t, preflight.Code, http.StatusNoContent)
	certtest.Equal(t, preflight.Header().Get(origin), "*")
	certtest.Equal(t, s.serve(http.MethodGet, certificatesPath, "ada", nil).Header().Get(origin), "")
}

func TestPageKeepsTextAsText(t *testing.T) {
	s := newSite(t, sqltest.SQLite(t))
	if page := s.serve(http.MethodGet, "/", "", nil).Body.String(); !strings.Contains(page, "No certificate is listed") {
		t.Errorf("the empty page is %s", page)
	}
	s.submit("secret-lab", signed(t, "run", 1, func(b *certificate.Body) {
		b.Window = "<script>alert(1)</script>"
		b.Arms = []string{"&amp;", "shifted", "true_date", "\u202e"}
	}), Listed, true)
	w := s.serve(http.MethodGet, "/", "", nil)
	page := w.Body.String()
	const row = `<tr><td>&lt;script&gt;alert(1)&lt;/script&gt;<td>&amp;amp;,shifted,true_date,\u202e<td>1<td>1<td>1<td>no`
	if !strings.Contains(page, row) || strings.Contains(page, "<script") || strings.Contains(page, "secret-lab") {
		t.Errorf("the page is %s", page)
	}
	policy := w.Header().Get("Content-Security-Policy")
	if !strings.HasPrefix(policy, "default-src 'none'; style-src 'sha") {
		t.Errorf("the policy is %q", policy)
	}
}
