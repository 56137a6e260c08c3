package proofhttp_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/proofkit/proofkit/proof/proofhttp"
)

// jsonOf returns a chat of about size bytes.
func jsonOf(size int) []byte {
	text := []byte(`{"model": "m", "temperature": 0.7, "messages": [`)
	for i := 0; len(text) < size-40; i++ {
		text = fmt.Appendf(text, `{"role": "user", "index": %d, "content": "%s"}, `, i,
			strings.Repeat("lorem ipsum ", 10))
	}
	return append(text, "null]}"...)
}

// beside runs one load through a bare reverse proxy and through ours, with its store in memory if it can be.
func beside(b *testing.B, callers int, request []byte, upstream http.HandlerFunc) {
	server := httptest.NewServer(upstream)
	defer server.Close()
	dir, err := os.MkdirTemp("/dev/shm", "proofkit-")
	if err != nil {
		dir = b.TempDir()
	}
	defer os.RemoveAll(dir)
	issuer, closeIssuer := devIssuer(dir)
	defer closeIssuer()

	bare := httputil.NewSingleHostReverseProxy(must(url.Parse(server.URL)))
	bare.Transport = &http.Transport{MaxIdleConnsPerHost: callers}
	next := must(proofhttp.NewProxy(server.URL, &proofhttp.Transport{Issuer: issuer, OwnerHeader: "Authorization"}, nil))
	var baseline float64
	b.Run("bare", func(b *testing.B) { baseline = load(b, callers, request, fullDuplex(bare)) })
	b.Run("proofs", func(b *testing.B) {
		if rate := load(b, callers, request, &proofhttp.Handler{Issuer: issuer, Next: next}); baseline > 0 {
			b.ReportMetric(100*rate/baseline, "%-of-bare")
		}
	})
}

// fullDuplex keeps the server from closing a request's body when the response
// starts, which breaks a bare proxy's call if it has not yet seen that body's end.
func fullDuplex(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).EnableFullDuplex() // a real connection has it
		next.ServeHTTP(w, r)
	})
}

// load makes b.N calls, and returns how many it made a second.
func load(b *testing.B, callers int, request []byte, proxy http.Handler) float64 {
	front := httptest.NewServer(proxy)
	defer front.Close()
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: callers}}
	defer client.CloseIdleConnections()
	var calls atomic.Int64
	var group sync.WaitGroup
	b.ReportAllocs()
	b.ResetTimer()
	for range callers {
		group.Go(func() {
			for calls.Add(1) <= int64(b.N) {
				req := must(http.NewRequest(http.MethodPost, front.URL+"/v1/chat", bytes.NewReader(request)))
				req.Header.Set("Content-Type", jsonType)
				req.Header.Set("Authorization", "Bearer key")
				resp, err := client.Do(req)
				if err != nil {
					b.Error(err)
					return
				}
				_, err = io.Copy(io.Discard, resp.Body)
				if resp.Body.Close(); err != nil || resp.StatusCode != http.StatusOK {
					b.Errorf("status %d: %v", resp.StatusCode, err)
					return
				}
			}
		})
	}
	group.Wait()
	b.StopTimer()
	rate := float64(b.N) / b.Elapsed().Seconds()
	b.ReportMetric(rate, "calls/s")
	return rate
}

func benchmarkJSON(b *testing.B, callers, size int) {
	body := jsonOf(size)
	beside(b, callers, body, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", jsonType)
		_, _ = w.Write(body)
	})
}

func BenchmarkProxy(b *testing.B) { benchmarkJSON(b, 64, 1<<10) }

func BenchmarkJSON30MiB(b *testing.B) { benchmarkJSON(b, 1, 30<<20) }

func BenchmarkStream1GiB(b *testing.B) {
	block := bytes.Repeat([]byte("data: 0123456789abcdef01234567\n\n"), 1<<15)
	beside(b, 1, nil, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		for range (1 << 30) / len(block) {
			_, _ = w.Write(block)
		}
	})
}
