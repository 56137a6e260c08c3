//go:build linux && !race

package systemtest

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/proofkit/proofkit/internal/proctest"
	"github.com/proofkit/proofkit/internal/versus"
)

// chat is the body of each request and response: 1 KiB of JSON.
var chat = []byte(`{"model": "m", "messages": [` +
	strings.Repeat(`{"role": "user", "content": "`+strings.Repeat("lorem ipsum ", 11)+`"}, `, 6) + `null]}`)

func chatServer(b *testing.B) *httptest.Server {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // the caller reports a call that broke
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(chat)
	}))
	b.Cleanup(server.Close)
	return server
}

// load returns a function that makes so many calls to url.
func load(b *testing.B, url string, callers, calls int) func() {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: callers}}
	b.Cleanup(client.CloseIdleConnections)
	call := func() error {
		response, err := client.Post(url+"/v1/chat", "application/json", bytes.NewReader(chat))
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if n, err := io.Copy(io.Discard, response.Body); err != nil || n != int64(len(chat)) {
			return fmt.Errorf("status %d with %d bytes: %w", response.StatusCode, n, err)
		}
		return nil
	}
	return func() {
		var made atomic.Int64
		var group errgroup.Group
		for range callers {
			group.Go(func() (err error) {
				for err == nil && made.Add(1) <= int64(calls) {
					err = call()
				}
				return err
			})
		}
		ok(b, group.Wait())
	}
}

// BenchmarkProxyVersusRelease runs both proxies as commands, with their stores in TMPDIR. With 64 callers
// the goal is 1x the release. With one it is 2x, for the time that is added to a direct call.
func BenchmarkProxyVersusRelease(b *testing.B) {
	ok(b, build())
	released := buildReleased(b, checkOutRelease(b), "proofkitd")
	upstream := chatServer(b).URL
	start := func(b *testing.B, program string, keepBodies bool) (url string) {
		dir := b.TempDir()
		cmd := exec.Command(program, "proxy", "--dev", "--listen", "127.0.0.1:0", "--upstream", upstream,
			"--state", filepath.Join(dir, "state"))
		if keepBodies {
			cmd.Args = append(cmd.Args, "--keep-bodies", filepath.Join(dir, "bodies"))
		}
		proxy := proctest.Start(b, cmd)
		b.Cleanup(func() {
			proxy.Signal(syscall.SIGTERM)
			proxy.Wait()
			used := cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
			b.Logf("%s used %v of CPU", filepath.Base(program), used.Round(time.Millisecond))
		})
		return "http://" + proxy.Logged(listening)
	}
	for _, keepBodies := range []bool{false, true} {
		b.Run(fmt.Sprintf("callers=64/bodies=%t", keepBodies), func(b *testing.B) {
			const calls = 2000
			before := load(b, start(b, released, keepBodies), 64, calls)
			versus.Run(b, "release", before, calls, load(b, start(b, proofkitd, keepBodies), 64, calls))
		})
	}
	b.Run("callers=1", func(b *testing.B) {
		const calls = 100
		var direct, before, now time.Duration
		loads := map[*time.Duration]func(){
			&direct: load(b, upstream, 1, calls),
			&before: load(b, start(b, released, false), 1, calls),
			&now:    load(b, start(b, proofkitd, false), 1, calls),
		}
		for b.Loop() {
			for total, makeCalls := range loads {
				began := time.Now()
				makeCalls()
				*total += time.Since(began)
			}
		}
		b.ReportMetric(float64(now-direct)/float64(b.N*calls), "ns/op")
		b.ReportMetric(float64(now-direct)/float64(before-direct), "x-release")
	})
}
