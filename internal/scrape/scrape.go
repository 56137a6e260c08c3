// Package scrape is what proofkitd serves on --metrics-listen.
package scrape

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// An Endpoint serves metrics at /metrics. Register a command's own metrics with it.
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
func (e *Endpoint) RegisterCertificate(expiry func() time.Time) error {
	return e.Register(prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "proofkit_tls_certificate_expiry_timestamp_seconds",
		Help: "When the TLS certificate in use expires, in Unix time.",
	}, func() float64 { return float64(expiry().Unix()) }))
}
