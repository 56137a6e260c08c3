package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/proofkit/proofkit/internal/certtest"
	"github.com/proofkit/proofkit/internal/sqlstore/sqltest"
)

func TestRateLimiter(t *testing.T) {
	limiter := newRateLimiter(4)
	start := time.Now()
	for i, step := range []struct {
		account  string
		at, wait int // in seconds
	}{
		{"ada", 0, 0}, {"ada", 0, 0}, {"ada", 0, 0}, {"ada", 0, 0}, {"ada", 0, 15}, {"bea", 0, 0},
		{"ada", 10, 5}, {"ada", 15, 0}, {"ada", 15, 15},
		// The sweep after a minute keeps a bucket that is not full.
		{"ada", 61, 0}, {"ada", 61, 0}, {"ada", 61, 0}, {"ada", 61, 14},
	} {
		var wait time.Duration
		err := limiter.take(step.account, start.Add(time.Duration(step.at)*time.Second))
		if refused, ok := errors.AsType[*Error](err); ok {
			wait = refused.RetryAfter
		}
		if wait != time.Duration(step.wait)*time.Second {
			t.Errorf("step %d: told to wait %v", i, wait)
		}
	}
	certtest.Equal(t, len(limiter.buckets), 1)
}

func TestRateLimitCoversAllKeysOfAnAccount(t *testing.T) {
	s := newSiteWith(t, sqltest.SQLite(t), Options{RequestsPerMinute: 1})
	certtest.Equal(t, s.rows("ada/first"), nil)
	_, _, err := s.as("ada/second").Submit(t.Context(), signed(t, "run", 1), Listed)
	refused, _ := errors.AsType[*Error](err)
	if refused == nil || refused.Status != 429 || refused.Code != CodeRateLimited || refused.RetryAfter < time.Second {
		t.Errorf("got %#v", err)
	}
	s.wantNothingWritten()
	certtest.Equal(t, s.rows("bea"), nil)
	certtest.Equal(t, s.serve(http.MethodGet, cellsPath, "ada", nil).Code, http.StatusOK)
}

func TestClientFinishesAListAtTheRateLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, err := OpenStore(t.Context(), sqltest.SQLite(t).Open(t))
		certtest.NoError(t, err)
		s := site{t: t, store: store, handler: NewServer(store, Options{Auth: byName{}, RequestsPerMinute: 1})}
		want := len(s.insertCopies(Row{Account: "ada"}, 2*maxPageRows+1))
		client := Client{URL: "https://registry.invalid", APIKey: "ada", HTTPClient: &http.Client{
			Transport: roundTrip(func(r *http.Request) (*http.Response, error) {
				w := httptest.NewRecorder()
				s.handler.ServeHTTP(w, r)
				return w.Result(), nil
			}),
		}}
		got := 0
		for _, err := range client.Rows(t.Context()) {
			certtest.NoError(t, err)
			got++
		}
		certtest.Equal(t, got, want)
	})
}

// An unreadWriter is the connection of a client that reads nothing until resume is closed.
type unreadWriter struct {
	*httptest.ResponseRecorder
	resume chan struct{}
}

func (w unreadWriter) Write(p []byte) (int, error) {
	<-w.resume
	return w.ResponseRecorder.Write(p)
}

func TestSlowReadersOfAnAccountWaitForEachOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, err := OpenStore(t.Context(), sqltest.SQLite(t).Open(t))
		certtest.NoError(t, err)
		s := site{t: t, store: store, handler: NewHandler(store, byName{}, nil)}
		filePath := certificatesPath + "/" + s.insertCopies(Row{Account: "ada"}, 1)[0].ID.String() + "/file"
		get := func(w http.ResponseWriter, path string) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			r := httptest.NewRequestWithContext(ctx, http.MethodGet, path, nil)
			r.Header.Set("Authorization", "Bearer ada")
			s.handler.ServeHTTP(w, r)
		}
		resume := make(chan struct{})
		for range maxDownloads {
			go get(unreadWriter{httptest.NewRecorder(), resume}, filePath)
			synctest.Wait()
		}
		time.Sleep(2 * time.Minute) // so that the next request sweeps the buckets
		certtest.Equal(t, s.serve(http.MethodGet, certificatesPath, "bea", nil).Code, http.StatusOK)
		certtest.Equal(t, s.serve(http.MethodPost, certificatesPath, "ada", signed(t, "run", 1)).Code, http.StatusCreated)
		late, served := httptest.NewRecorder(), httptest.NewRecorder()
		get(late, certificatesPath)
		close(resume)
		get(served, certificatesPath)
		certtest.Equal(t, []int{late.Code, served.Code}, []int{http.StatusTooManyRequests, http.StatusOK})
	})
}

func TestStorageLimitIsExactAcrossReplicas(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, d sqltest.Database) {
		// The files are padded to one length, since a time of signing varies in its digits.
		file := func(n int) []byte { return fmt.Appendf(nil, "%-2000s", signed(t, fmt.Sprint(n), 1)) }
		s := newSite(t, d)
		first := file(0)
		row := s.submit("ada", first, Listed, true)
		one, err := s.store.Stats(t.Context())
		certtest.NoError(t, err)

		opts := Options{StorageBytes: 5 * one.Bytes}
		replicas := []*site{newSiteWith(t, d, opts), newSiteWith(t, d, opts)}
		statuses := make([]int, 20)
		var all sync.WaitGroup
		for i := range statuses {
			next := file(i + 1)
			all.Go(func() {
				statuses[i] = replicas[i%2].serve(http.MethodPost, certificatesPath+"?visibility=listed", "ada", next).Code
			})
		}
		all.Wait()
		slices.Sort(statuses)
		certtest.Equal(t, statuses, append(slices.Repeat([]int{201}, 4), slices.Repeat([]int{403}, 16)...))
		s.wantCounts(5, 1, 1, false)

		// A full account can still unlist, does not hold up another, and gets room from a removal.
		replicas[0].submit("ada", first, Private, false)
		replicas[0].submit("bea", file(30), Listed, true)
		_, err = openAdmin(t, d).Remove(t.Context(), row.ID)
		certtest.NoError(t, err)
		replicas[1].submit("ada", file(31), Listed, true)
		s.wantRecountChangesNothing(d)
	})
}
