package metrics

import (
	"context"
	"errors"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/proofkit/proofkit/quorum/registry"
)

const registrySubsystem = "registry"

// RegisterRegistry reports on a registry of certificates. It reads the store's totals at
// each scrape, and returns the function to set as [registry.Options.OnRequest].
func RegisterRegistry(r prometheus.Registerer, store *registry.Store) (onRequest func(registry.Event), err error) {
	requests := prometheus.NewCounterVec(prometheus.CounterOpts{
		Namespace: namespace, Subsystem: registrySubsystem, Name: "requests_total",
		Help: "Requests by route and outcome. The outcome of a refusal is its error code.",
	}, []string{"route", "outcome"})
	durations := prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Namespace: namespace, Subsystem: registrySubsystem, Name: "request_duration_seconds",
		Help:    "How long requests took, with the time to receive and send them.",
		Buckets: prometheus.ExponentialBuckets(0.001, 4, 8),
	}, []string{"route"})
	for route, outcomes := range registry.Outcomes() {
		durations.WithLabelValues(route)
		for _, outcome := range outcomes {
			requests.WithLabelValues(route, outcome)
		}
	}
	if err := errors.Join(r.Register(requests), r.Register(durations), r.Register(newRegistryTotals(store))); err != nil {
		return nil, err
	}
	return func(e registry.Event) {
		requests.WithLabelValues(e.Route, e.Outcome).Inc()
		durations.WithLabelValues(e.Route).Observe(e.Duration.Seconds())
	}, nil
}

// registryTotals collects what is in the store, which is the same for all replicas.
type registryTotals struct {
	store                                                    *registry.Store
	up, rows, listed, cells, bytes, maxAccountBytes, removed *prometheus.Desc
}

func newRegistryTotals(store *registry.Store) *registryTotals {
	desc := func(name, help string) *prometheus.Desc {
		return prometheus.NewDesc(prometheus.BuildFQName(namespace, registrySubsystem, name), help, nil, nil)
	}
	return &registryTotals{
		store:           store,
		up:              desc("store_up", "Whether the store answered this scrape. If not, its totals are left out."),
		rows:            desc("rows", "Registered certificates, private ones included."),
		listed:          desc("listed_rows", "Certificates that are counted in a cell."),
		cells:           desc("cells", "Cells that have a listed certificate."),
		bytes:           desc("stored_bytes", "The size of all files and rows."),
		maxAccountBytes: desc("max_account_stored_bytes", "The size of the files and rows of the largest account."),
		removed:         desc("removed_rows_total", "Certificates that an operator has removed."),
	}
}

func (t *registryTotals) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{t.up, t.rows, t.listed, t.cells, t.bytes, t.maxAccountBytes, t.removed} {
		out <- desc
	}
}

func (t *registryTotals) Collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value int64) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value))
	}
	ctx, cancel := context.WithTimeout(context.Background(), storeTimeout)
	defer cancel()
	stats, err := t.store.Stats(ctx)
	if err != nil {
		gauge(t.up, 0)
		return
	}
	gauge(t.up, 1)
	gauge(t.rows, stats.Rows)
	gauge(t.listed, stats.Listed)
	gauge(t.cells, stats.Cells)
	gauge(t.bytes, stats.Bytes)
	gauge(t.maxAccountBytes, stats.MaxAccountBytes)
	out <- prometheus.MustNewConstMetric(t.removed, prometheus.CounterValue, float64(stats.Removed))
}
