package main

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/proctest"
	"github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/internal/testenv"
	"github.com/proofkit/proofkit/internal/versus"
)

// A rig is the built command, in a directory with the trust file of a world.
type rig struct {
	*testing.B
	dir   string
	world *prooftest.World
}

func newRig(b *testing.B) rig {
	r := rig{b, b.TempDir(), prooftest.NewRealisticWorld()}
	r.build("proofkit", ".")
	r.write("trust.json", prooftest.Must(r.world.Trust().MarshalJSON()))
	return r
}

func (r rig) path(name string) string { return filepath.Join(r.dir, name) }

func (r rig) build(name, source string) {
	build := exec.Command("go", "build", "-o", r.path(name), source)
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		r.Fatalf("%v: %s", err, out)
	}
}

func (r rig) write(name string, data []byte) {
	if err := os.WriteFile(r.path(name), data, 0o600); err != nil {
		r.Fatal(err)
	}
}

// writeProofs writes JSON Lines of n proofs in batches of 100.
func (r rig) writeProofs(name string, n int) {
	file := prooftest.Must(os.Create(r.path(name)))
	defer file.Close()
	w := bufio.NewWriter(file)
	for range n / 100 {
		for _, text := range r.world.PublicBatch(100) {
			fmt.Fprintf(w, "%s\n", text)
		}
	}
	if err := w.Flush(); err != nil {
		r.Fatal(err)
	}
}

func (r rig) audit(name string) *exec.Cmd {
	return exec.Command(r.path("proofkit"), "verify", "--offline", "--json", "--min-witnesses", "2",
		"--trust", r.path("trust.json"), r.path(name))
}

func (r rig) run(cmd *exec.Cmd) {
	if err := cmd.Run(); err != nil {
		r.Fatal(err)
	}
}

// The goal is at most 6 times an empty Go program.
func BenchmarkProcessOneFile(b *testing.B) {
	realProof := testenv.Shared(b, "data/arkforge/proof_proveit_gel.json")
	r := newRig(b)
	r.write("empty.go", []byte("package main\n\nfunc main() {}\n"))
	r.build("empty", r.path("empty.go"))
	r.write("proof.json", r.world.PublicBatch(100)[0])
	empty := func() { r.run(exec.Command(r.path("empty"))) }
	b.Run("real-proof", func(b *testing.B) {
		versus.Run(b, "empty", empty, 1, func() {
			r.run(exec.Command(r.path("proofkit"), "verify", "--offline", realProof))
		})
	})
	b.Run("trust-file-two-witnesses", func(b *testing.B) {
		versus.Run(b, "empty", empty, 1, func() { r.run(r.audit("proof.json")) })
	})
}

// The goals are at most one signature's time on one core, and 1/1.7 of that on two.
func BenchmarkProcessManyProofs(b *testing.B) {
	const proofs = 20_000
	r := newRig(b)
	r.writeProofs("proofs.jsonl", proofs)
	on := func(cores string) func() {
		return func() {
			audit := r.audit("proofs.jsonl")
			audit.Env = append(os.Environ(), "GOMAXPROCS="+cores)
			r.run(audit)
		}
	}
	b.Run("one-core", func(b *testing.B) { versus.Run(b, "ed25519", versus.Ed25519(proofs), proofs, on("1")) })
	b.Run("two-cores", func(b *testing.B) { versus.Run(b, "one-core", on("1"), proofs, on("2")) })
}

// An audit holds one large envelope at a time, so its peak memory must not grow with their number.
func BenchmarkProcessEnvelopes(b *testing.B) {
	const size = jsonio.MaxBody - 1<<16
	r := newRig(b)
	for _, shape := range []struct{ name, element string }{
		{"mixed", `{"id":1234567,"price":41.25,"note":"café \"quoted\"\n","tags":["a","b"],"open":true},`},
		{"escapes", `"` + strings.Repeat("é", 1000) + `",`},
	} {
		b.Run(shape.name, func(b *testing.B) {
			body := "[" + strings.Repeat(shape.element, size/len(shape.element)) + "0]"
			proof := r.world.ProofOf("3.1", prooftest.Fields().With("response_hash", prooftest.HashJSON(body)))
			line := append(prooftest.Envelope(proof, body).JSON(), '\n')
			r.write("one.jsonl", line)
			r.write("many.jsonl", bytes.Repeat(line, 8))
			var one, many float64
			for b.Loop() {
				one = max(one, proctest.PeakMemory(b, r.audit("one.jsonl")))
				many = max(many, proctest.PeakMemory(b, r.audit("many.jsonl")))
			}
			b.ReportMetric(many/(1<<20), "peak-MiB")
			b.ReportMetric(many/one, "x-one-envelope")
		})
	}
}

// The goals are linear time, and at most 64 MiB and 100 bytes for each proof.
// A million proofs take 8 GB of temporary space, so -short leaves them out.
func BenchmarkProcessMillion(b *testing.B) {
	r := newRig(b)
	for _, proofs := range []int{100_000, 1_000_000} {
		b.Run(strconv.Itoa(proofs), func(b *testing.B) {
			if testing.Short() && proofs > 100_000 {
				b.Skip("takes minutes")
			}
			r.writeProofs("proofs.jsonl", proofs)
			var peak float64
			for b.Loop() {
				peak = max(peak, proctest.PeakMemory(b, r.audit("proofs.jsonl")))
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*proofs), "ns/op")
			b.ReportMetric(peak/(1<<20), "peak-MiB")
			b.ReportMetric(peak/float64(64<<20+100*proofs), "x-allowed-memory")
		})
	}
}
