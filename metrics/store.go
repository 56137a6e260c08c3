package metrics

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/proofkit/proofkit/internal/flight"
	"github.com/proofkit/proofkit/proof/issue"
)

// RegisterStore registers the metrics of the unfinished work in an issuer's store,
// which are the same at every replica. Each scrape reads them. If that fails or
// takes over 2 seconds, the scrape goes on without them, and proofkit_store_up is 0.
func RegisterStore(r prometheus.Registerer, issuer *issue.Issuer) error {
	return r.Register(newStoreCollector(issuer.Stats))
}

type storeCollector struct {
	stats   func(context.Context) (issue.Stats, error)
	reading flight.Group[issue.Stats] // so that scrapes do not pile up on a store that hangs

	up, callsInFlight, openRuns, waitingProofs, waitingAge, backlog, backlogAge *prometheus.Desc
}

func newStoreCollector(stats func(context.Context) (issue.Stats, error)) *storeCollector {
	describe := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc(namespace+"_"+name, help, labels, nil)
	}
	return &storeCollector{
		stats:         stats,
		up:            describe("store_up", "Whether this scrape could read the store."),
		callsInFlight: describe("calls_in_flight", "Calls that have begun and have no proof yet."),
		openRuns:      describe("open_runs", "Runs that still take calls."),
		waitingProofs: describe("waiting_proofs", "Proofs that have no witness at all, with those of the open batch."),
		waitingAge:    describe("waiting_age_seconds", "The age of the oldest proof that has no witness at all."),
		backlog:       describe("witness_backlog_batches", "Closed batches that lack this witness.", "witness"),
		backlogAge: describe("witness_backlog_age_seconds",
			"How long ago the oldest batch that lacks this witness closed.", "witness"),
	}
}

func (c *storeCollector) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{
		c.up, c.callsInFlight, c.openRuns, c.waitingProofs, c.waitingAge, c.backlog, c.backlogAge,
	} {
		descs <- desc
	}
}

func (c *storeCollector) Collect(metrics chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		metrics <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	stats, err := c.read()
	if err != nil {
		gauge(c.up, 0)
		return
	}
	gauge(c.up, 1)
	gauge(c.callsInFlight, float64(stats.CallsInFlight))
	gauge(c.openRuns, float64(stats.OpenRuns))
	gauge(c.waitingProofs, float64(stats.Proofs))
	gauge(c.waitingAge, secondsSince(stats.Since))
	for kind, backlog := range stats.Witnesses {
		gauge(c.backlog, float64(backlog.Batches), string(kind))
		gauge(c.backlogAge, secondsSince(backlog.Since), string(kind))
	}
}

// read returns in time even if the database's driver ignores its context.
func (c *storeCollector) read() (issue.Stats, error) {
	ctx, cancel := context.WithTimeout(context.Background(), storeTimeout)
	defer cancel()
	return c.reading.Do(ctx, "", func(ctx context.Context) (issue.Stats, error) {
		ctx, cancel := context.WithTimeout(ctx, storeTimeout)
		defer cancel()
		return c.stats(ctx)
	})
}

// secondsSince returns 0 for the zero time.
func secondsSince(t time.Time) float64 {
	if t.IsZero() {
		return 0
	}
	return max(time.Since(t).Seconds(), 0)
}
