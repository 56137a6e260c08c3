package metrics

import (
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/proofkit/proofkit/proof/event"
)

// An observer holds each series, so that an event costs no search by label.
type observer struct {
	calls           map[event.Outcome]prometheus.Counter
	refusals        map[event.Reason]prometheus.Counter
	witnessAttempts map[event.Witness]prometheus.Counter
	witnessFailures map[event.Witness]prometheus.Counter
	commitTime      prometheus.Histogram
	commitFailures  prometheus.Counter
}

// NewObserver registers the metrics of one process's calls, commits and requests to
// witnesses. Set the result as the Observer in the issuer's options. See also [RegisterStore].
func NewObserver(r prometheus.Registerer) (event.Observer, error) {
	o := &observer{
		commitTime: prometheus.NewHistogram(prometheus.HistogramOpts{
			Namespace: namespace, Name: "commit_duration_seconds",
			Help:    "How long a commit of intents and proofs took, with its retries. A call waits for two.",
			Buckets: []float64{.0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10},
		}),
		commitFailures: prometheus.NewCounter(prometheus.CounterOpts{
			Namespace: namespace, Name: "commit_failures_total", Help: "Commits of intents and proofs that failed.",
		}),
	}
	var errs [4]error
	o.calls, errs[0] = countersBy(r, "outcome", event.Outcomes(),
		"calls_total", "Calls that were recorded, by how they ended.")
	o.refusals, errs[1] = countersBy(r, "reason", event.Reasons(),
		"refusals_total", "Calls that were refused, and so not made.")
	o.witnessAttempts, errs[2] = countersBy(r, "witness", event.Witnesses(),
		"witness_attempts_total", "Attempts to obtain a witness of a batch.")
	o.witnessFailures, errs[3] = countersBy(r, "witness", event.Witnesses(),
		"witness_failures_total", "Attempts to obtain a witness of a batch that failed.")
	if err := errors.Join(errors.Join(errs[:]...), r.Register(o.commitTime), r.Register(o.commitFailures)); err != nil {
		return nil, err
	}
	return o, nil
}

// countersBy registers a counter with one series for each value of a label.
func countersBy[V ~string](
	r prometheus.Registerer, label string, values []V, name, help string,
) (map[V]prometheus.Counter, error) {
	vector := prometheus.NewCounterVec(prometheus.CounterOpts{Namespace: namespace, Name: name, Help: help}, []string{label})
	series := make(map[V]prometheus.Counter, len(values))
	for _, value := range values {
		series[value] = vector.WithLabelValues(string(value))
	}
	return series, r.Register(vector)
}

// count ignores a value that has no series, which keeps the labels bounded.
func count[V comparable](series map[V]prometheus.Counter, value V) {
	if counter, ok := series[value]; ok {
		counter.Inc()
	}
}

func (o *observer) CallEnded(outcome event.Outcome) { count(o.calls, outcome) }

func (o *observer) CallRefused(reason event.Reason) { count(o.refusals, reason) }

func (o *observer) Committed(elapsed time.Duration, err error) {
	o.commitTime.Observe(elapsed.Seconds())
	if err != nil {
		o.commitFailures.Inc()
	}
}

func (o *observer) WitnessAsked(kind event.Witness, err error) {
	count(o.witnessAttempts, kind)
	if err != nil {
		count(o.witnessFailures, kind)
	}
}
