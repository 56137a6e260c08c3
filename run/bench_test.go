package run_test

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"runtime"
	"slices"
	"testing"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/internal/runtest"
	"github.com/proofkit/proofkit/internal/versus"
	"github.com/proofkit/proofkit/run"
)

// BenchmarkRunFile measures a step on one core, in a run with 1 KiB bodies each way and batches of 100.
func BenchmarkRunFile(b *testing.B) {
	const size, batch = 20_000, 100
	issuer := runtest.NewIssuer(prooftest.NewRealisticWorld())
	body := func() string {
		return fmt.Sprintf(`{"model":"m","messages":[{"role":"user","content":"%s"}]}`,
			slices.Repeat([]byte(rand.Text()+" "), 36))
	}
	r := runtest.NewRun("nightly")
	for len(r.Steps) < size {
		steps := make([]runtest.Step, batch)
		for i := range steps {
			steps[i] = issuer.Call(body(), body())
		}
		edit := Doc{}
		if len(r.Steps)+batch == size {
			edit["ended"] = "asked"
		}
		issuer.Batch(r, edit, steps...)
	}
	id := r.ID
	checkpoints, steps := stored(r)
	var file bytes.Buffer
	prooftest.Must(0, write(b, run.NewWriter(&file), id, checkpoints, steps))
	oneCore := func(name string, work func()) {
		b.Run(name, func(b *testing.B) {
			defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
			versus.Run(b, "ed25519", versus.Ed25519(size), size, work)
		})
	}

	oneCore("Write", func() { prooftest.Must(0, write(b, run.NewWriter(io.Discard), id, checkpoints, steps)) })
	for i := range steps {
		steps[i].Bodies = nil
	}
	oneCore("WriteWithoutBodies", func() { prooftest.Must(0, write(b, run.NewWriter(io.Discard), id, checkpoints, steps)) })
	checkpoints, steps = nil, nil // or the collector would scan them
	oneCore("Verify", func() {
		report := run.Verify(b.Context(), zipped(file.Bytes()), optionsOf(issuer))
		if report.Verdict != check.VerdictVerified {
			panic(report.Err())
		}
	})
	b.Logf("%d bytes a step", file.Len()/size)
}
