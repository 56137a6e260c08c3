package proofhttp_test

import (
	"log/slog"
	"net/http"
	"regexp"
	"testing"

	"github.com/proofkit/proofkit/proof/proofhttp"
)

func TestEachFaceLogsTheProofTargetAndTrace(t *testing.T) {
	const traceID = "4bf92f3577b34da6a3ce929d0e0e4736"
	withLog := func(r *rig, transport *proofhttp.Transport) {
		transport.Logger = slog.New(slog.NewTextHandler(r, &slog.HandlerOptions{Level: slog.LevelDebug}))
	}
	for name, r := range map[string]*rig{
		"transport":  newRig(t, wrapped, echo, withLog),
		"proxy":      newRig(t, proxied, echo),
		"middleware": newShop(t, way{}, echo).rig,
	} {
		header := []string{"Traceparent", "00-" + traceID + "-00f067aa0ba902b7-01"}
		id := r.get("/bot123456789-abcdefghijk/send?key=secret", header...).id()
		upgrade := r.request(http.MethodGet, "/ws", nil, append(header, "Upgrade", "ws")...)
		if response, err := r.client.Do(upgrade); err == nil {
			response.Body.Close()
		}
		for _, want := range []string{
			`proof_id=` + id + ` target=\S+/sha256:[0-9a-f]{64}/send trace_id=` + traceID,
			`"call refused" target=\S+/ws trace_id=` + traceID,
		} {
			if !regexp.MustCompile(want).MatchString(r.logged()) {
				t.Errorf("the log of the %s lacks %s:\n%s", name, want, r.logged())
			}
		}
	}
}
