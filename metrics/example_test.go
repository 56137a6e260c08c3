package metrics_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/proofkit/proofkit/metrics"
	"github.com/proofkit/proofkit/proof/issue/statedir"
	"github.com/proofkit/proofkit/proof/proofhttp"
)

// A program that has metrics already passes its own registry, such as
// prometheus.DefaultRegisterer. A real one also leaves out Dev, and handles each error.
func Example() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "state")
	defer os.RemoveAll(dir)

	registry := prometheus.NewRegistry()
	opts := statedir.Options{Location: statedir.Location{Dir: dir}, Dev: true}
	opts.Issuer.Observer, _ = metrics.NewObserver(registry)
	issuer, _ := statedir.Start(ctx, opts)
	defer issuer.Close(ctx)
	_ = metrics.RegisterStore(registry, issuer.Issuer)

	api := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer api.Close()
	client := &http.Client{Transport: &proofhttp.Transport{Issuer: issuer}}
	if response, err := client.Get(api.URL); err == nil {
		response.Body.Close()
	}

	scrape := httptest.NewRecorder()
	handler := promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	handler.ServeHTTP(scrape, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for line := range strings.Lines(scrape.Body.String()) {
		if strings.Contains(line, `"answered"`) || strings.HasPrefix(line, "proofkit_open_runs") {
			fmt.Print(line)
		}
	}
	// Output:
	// proofkit_calls_total{outcome="answered"} 1
	// proofkit_open_runs 1
}
