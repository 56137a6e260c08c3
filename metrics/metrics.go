// Package metrics reports on proofkit's servers to Prometheus. It is the only
// package of the library that imports Prometheus: the others offer typed hooks,
// which cost nothing while they are not set.
//
// Every name starts with "proofkit_". Every label has a fixed set of values, and
// each series is there, at zero, before the first event.
package metrics

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

const (
	namespace = "proofkit"
	// storeTimeout is how long a scrape waits for a store. Prometheus gives up after 10 seconds by default.
	storeTimeout = 2 * time.Second
)

// An Endpoint serves metrics at /metrics, for a program that has no Prometheus registry of its own.
type Endpoint struct {
	prometheus.Registerer
	http.Handler
}

// NewEndpoint returns an endpoint that has the usual metrics of Go and of the process.
func NewEndpoint() *Endpoint {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	return &Endpoint{Registerer: registry, Handler: routes}
}

// RegisterCertificate reports when a server's TLS certificate expires. It calls expiry at each scrape.
func RegisterCertificate(r prometheus.Registerer, expiry func() time.Time) error {
	return r.Register(prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Namespace: namespace, Name: "tls_certificate_expiry_timestamp_seconds",
		Help: "When the TLS certificate in use expires, in Unix time.",
	}, func() float64 { return float64(expiry().Unix()) }))
}
