package metrics

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/proofkit/proofkit/internal/scrape"
	"github.com/proofkit/proofkit/proof/issue"
)

func TestScrapesOutliveAStoreThatHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reads atomic.Int32
		answers := make(chan struct{})
		endpoint := scrape.NewEndpoint()
		endpoint.MustRegister(newStoreCollector(func(context.Context) (issue.Stats, error) {
			reads.Add(1)
			<-answers
			return issue.Stats{OpenRuns: 3}, nil
		}))
		get := func() string {
			w := httptest.NewRecorder()
			endpoint.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/metrics", nil))
			return w.Body.String()
		}
		for range 3 {
			began := time.Now()
			text := get()
			if time.Since(began) != storeTimeout || !strings.Contains(text, "proofkit_store_up 0") ||
				strings.Contains(text, "proofkit_open_runs") || !strings.Contains(text, "go_goroutines") {
				t.Fatalf("after %v:\n%s", time.Since(began), text)
			}
		}
		if reads.Load() != 1 {
			t.Errorf("%d reads wait for the store", reads.Load())
		}
		close(answers)
		if text := get(); !strings.Contains(text, "proofkit_store_up 1") || !strings.Contains(text, "open_runs 3") {
			t.Errorf("once the store answers:\n%s", text)
		}
	})
}
