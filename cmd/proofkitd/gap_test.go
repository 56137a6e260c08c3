package main

import (
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/proofkit/proofkit/internal/sqlstore/sqltest"
)

// timeRequests puts a front before a witness, which notes when each request came, and fails the second.
func timeRequests(t *testing.T, w *witness) (arrivals func() []time.Time) {
	var mu sync.Mutex
	var times []time.Time
	behind := httputil.NewSingleHostReverseProxy(must(url.Parse(w.url)))
	w.url = serveHTTP(t, func(out http.ResponseWriter, r *http.Request) {
		mu.Lock()
		times = append(times, time.Now())
		fails := len(times) == 2
		mu.Unlock()
		if fails {
			http.Error(out, "busy", http.StatusBadGateway)
			return
		}
		behind.ServeHTTP(out, r)
	})
	return func() []time.Time {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(times)
	}
}

func TestReplicasShareAnAuthoritysGap(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db sqltest.Database) {
		const gap = 700 * time.Millisecond
		w, upstream := newWitnesses(t), echo(t)
		arrivals := timeRequests(t, w.authority)
		replica := func() *server {
			return start(t, w.args(newState(t), upstream, "--db", db.DSN, "--batch-size", "1", "--tsa-gap", gap.String())...)
		}
		first, second := replica(), replica()
		for _, s := range []*server{first, second, first, second} {
			s.call()
			time.Sleep(gap / 2)
		}
		first.finish()
		times := arrivals()
		if len(times) < 3 {
			t.Fatalf("the authority got %d requests, want one that failed and at least two more", len(times))
		}
		for n := 1; n < len(times); n++ {
			if apart := times[n].Sub(times[n-1]); apart < gap-time.Millisecond {
				t.Errorf("request %d came %v after the one before", n+1, apart)
			}
		}
	})
}

func TestAGapOutlastsARestartAndHoldsUpNothingElse(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db sqltest.Database) {
		w := newWitnesses(t)
		arrivals := timeRequests(t, w.authority)
		args := w.args(newState(t), echo(t), "--db", db.DSN, "--tsa-gap", "1h")
		s := start(t, args...)
		s.call()
		s.stop()

		s = start(t, args...)
		s.call()
		s.stop() // in far less than the gap
		log := s.Log()
		if len(arrivals()) != 1 || !strings.Contains(log, `witness="log entry"`) || strings.Contains(log, "no timestamp") {
			t.Errorf("after %d requests to the authority, want 1, a log entry and no warning of a failure", len(arrivals()))
		}
		s.Logged("still lack a witness")
	})
}
