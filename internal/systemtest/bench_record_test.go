//go:build linux && !race

package systemtest

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/proofkit/proofkit/internal/proctest"
)

// recordAndReport times each stage of a run through the commands. The calls are
// made by this process, to the URL that it is given, while the agent waits.
func recordAndReport(b *testing.B, upstream string, steps int, makeCalls func(url string)) {
	ok(b, build())
	for b.Loop() {
		dir := b.TempDir()
		state, file := filepath.Join(dir, "state"), filepath.Join(dir, "run.zip")
		began := time.Now()
		lap := func(stage string) {
			b.ReportMetric(time.Since(began).Seconds(), "s-"+stage)
			began = time.Now()
		}
		record := exec.Command(proofkitd, "record", "--dev", "--state", state, "-o", file,
			"--upstream", "API="+upstream, "--", "sh", "-c", `echo "url=$API"; cat`)
		agentInput, err := record.StdinPipe()
		ok(b, err)
		recorder := proctest.Start(b, record)
		makeCalls(recorder.Logged(`url=(\S+)\n`))
		lap("calls")
		ok(b, agentInput.Close())
		for !recorder.Exited() { // for longer than Wait would
			time.Sleep(time.Millisecond)
		}
		recorder.Wait()
		lap("write")

		verify := func(flags ...string) *exec.Cmd {
			return exec.Command(proofkit, append([]string{
				"verify", "--offline", "--trust", filepath.Join(state, "trust.json"), file,
			}, flags...)...)
		}
		peak := proctest.PeakMemory(b, verify("--json"))
		lap("verify")
		reportPeak := proctest.PeakMemory(b, verify("--report", filepath.Join(dir, "report.html")))
		lap("report")
		b.ReportMetric(peak/(1<<20), "MiB-verify")
		b.ReportMetric(reportPeak/(1<<20), "MiB-report")
		b.ReportMetric(max(peak, reportPeak)/float64(64<<20+2<<10*steps), "x-allowed-memory")
	}
}

// The goal for memory is 64 MiB and 2 KiB a step.
// A million steps take 13 GB of temporary space, so -short leaves them out.
func BenchmarkRecordToReport(b *testing.B) {
	upstream := chatServer(b).URL
	for _, steps := range []int{1, 20_000, 100_000, 1_000_000} {
		b.Run(strconv.Itoa(steps), func(b *testing.B) {
			if testing.Short() && steps > 20_000 {
				b.Skip("takes minutes")
			}
			recordAndReport(b, upstream, steps, func(url string) { load(b, url, 64, steps)() })
		})
	}
}

func BenchmarkRecordLargeBody(b *testing.B) {
	block := bytes.Repeat(chat, 1<<20/len(chat)+1)[:1<<20]
	for _, mib := range []int{100, 1024} {
		b.Run(strconv.Itoa(mib)+"MiB", func(b *testing.B) {
			upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				for range mib {
					_, _ = w.Write(block) // the caller reports a call that broke
				}
			}))
			defer upstream.Close()
			recordAndReport(b, upstream.URL, 1, func(url string) {
				response, err := http.Get(url)
				ok(b, err)
				defer response.Body.Close()
				_, err = io.Copy(io.Discard, response.Body)
				ok(b, err)
			})
		})
	}
}
