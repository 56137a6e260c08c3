package main

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/proofkit/proofkit/internal/proctest"
	"github.com/proofkit/proofkit/internal/sqlstore/sqltest"
	"github.com/proofkit/proofkit/internal/testenv"
)

// metrics returns the value of each series, by its name and labels.
func (s *server) metrics() map[string]float64 {
	s.t.Helper()
	r := must(send("http://"+s.Logged(`service=metrics address=(\S+)\n`)+"/metrics", nil))
	values := map[string]float64{}
	for line := range strings.Lines(string(r.body)) {
		if fields := strings.Fields(line); strings.HasPrefix(line, "proofkit_") {
			values[fields[0]] = must(strconv.ParseFloat(fields[1], 64))
		}
	}
	return values
}

func (s *server) metricIs(series string, want float64) {
	s.t.Helper()
	proctest.Eventually(s.t, func() error {
		if got, found := s.metrics()[series]; !found || got != want {
			return fmt.Errorf("%s is %v (found: %t), want %v", series, got, found, want)
		}
		return nil
	})
}

var metricName = regexp.MustCompile(`^proofkit_(\w+?)(_bucket|_sum|_count)?(\{|$)`)

func TestMetricsOfTheProxy(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db sqltest.Database) {
		release := make(chan struct{})
		dropping := serveHTTP(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
		w := newWitnesses(t)
		s := start(t, w.args(newState(t), echo(t), "--db", db.DSN, "--batch-size", "3", "--metrics-listen", ":0",
			"--upstream", "/drop="+dropping, "--upstream", "/stream="+streamer(t, release))...)
		before := s.metrics()
		manual := string(must(os.ReadFile(filepath.Join(testenv.Root(), "docs", "operating.md"))))
		for series, value := range before {
			if name := metricName.FindStringSubmatch(series)[1]; !strings.Contains(manual, "`"+name) {
				t.Errorf("the manual lacks %s", name)
			}
			if (value != 0) != (series == "proofkit_store_up") {
				t.Errorf("at the start, %s is %v", series, value)
			}
		}

		w.set(down, healthy)
		s.call()
		s.expect(http.StatusBadGateway, "/drop", []byte("{}"), "X-Proofkit-Run", "another")
		s.expect(http.StatusNotImplemented, "/", nil, "Upgrade", "websocket", "Connection", "upgrade")
		rest := openStream(t, s)
		s.metricIs("proofkit_calls_in_flight", 1)
		s.metricIs("proofkit_waiting_proofs", 2)
		close(release)
		must(rest())
		s.metricIs(`proofkit_calls_total{outcome="answered"}`, 2)
		s.metricIs(`proofkit_calls_total{outcome="no_response"}`, 1)
		s.metricIs(`proofkit_refusals_total{reason="upgrade_refused"}`, 1)
		s.metricIs("proofkit_commit_duration_seconds_count", 6)
		s.metricIs("proofkit_open_runs", 2)
		s.metricIs("proofkit_waiting_proofs", 0)
		s.metricIs(`proofkit_witness_backlog_batches{witness="timestamp"}`, 1)
		s.Logged("no timestamp yet")
		after := s.metrics()
		if after[`proofkit_witness_backlog_age_seconds{witness="timestamp"}`] <= 0 ||
			after[`proofkit_witness_backlog_age_seconds{witness="log_entry"}`] != 0 ||
			after[`proofkit_witness_failures_total{witness="timestamp"}`] < 1 || len(after) != len(before) {
			t.Errorf("with the authority down, and %d series at the start, the metrics are %v", len(before), after)
		}
		w.set(healthy, healthy)
		s.metricIs(`proofkit_witness_backlog_age_seconds{witness="timestamp"}`, 0)
		s.stop()
	})
}

func TestLogLinesNameTheCall(t *testing.T) {
	t.Parallel()
	const (
		traceID     = "4bf92f3577b34da6a3ce929d0e0e4736"
		traceparent = "00-" + traceID + "-00f067aa0ba902b7-01"
		token       = "bot123456789-hunter2-abcdefgh"
	)
	upstream, stream := echo(t), streamer(t, nil)
	args := devArgs(newState(t), upstream, "--upstream", "/stream="+stream, "--verbose", "--metrics-listen", ":0")
	s := start(t, args...)
	id := s.expect(http.StatusOK, "/"+token+"/send?key=hunter2", nil, "Traceparent", traceparent).proofID
	s.Logged(`proof_id=` + id + ` target=` + upstream + `/sha256:[0-9a-f]{64}/send trace_id=` + traceID + ` status=200`)
	s.expect(http.StatusNotImplemented, "/ws", nil, "Traceparent", traceparent, "Upgrade", "websocket")
	s.Logged(`"call refused" target=` + upstream + `/ws trace_id=` + traceID)
	id = s.expect(http.StatusOK, "/", nil, "Traceparent", "hunter2").proofID
	s.Logged(`proof_id=` + id + ` target=\S+ status=200`)
	if strings.Contains(s.Log(), "hunter2") {
		t.Error("the log has a secret")
	}

	rest := openStream(t, s)
	s.Kill()
	cutOff, _ := rest()
	s = start(t, args...)
	s.Logged(`interrupted" proof_id=` + cutOff.proofID + ` target=` + stream)
	s.metricIs(`proofkit_calls_total{outcome="interrupted"}`, 1)
}
