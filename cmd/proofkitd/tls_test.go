package main

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/proofkit/proofkit/internal/proctest"
	"github.com/proofkit/proofkit/internal/tlscert/tlstest"
	"github.com/proofkit/proofkit/proof/proofhttp"
)

// tlsFiles is a server's certificate and key on disk.
type tlsFiles struct {
	cert, key string
	roots     *x509.CertPool // with only the latest certificate
	expiry    time.Time
}

func newTLSFiles(t *testing.T) *tlsFiles {
	f := &tlsFiles{cert: filepath.Join(t.TempDir(), "tls.crt"), key: filepath.Join(t.TempDir(), "tls.key")}
	f.expiry = time.Now()
	f.renew(t)
	return f
}

func (f *tlsFiles) renew(t *testing.T) {
	f.expiry = f.expiry.Add(time.Hour)
	cert, key := tlstest.New(t, f.expiry)
	ok(t, os.WriteFile(f.cert, []byte(cert), 0o600))
	ok(t, os.WriteFile(f.key, []byte(key), 0o600))
	f.roots = x509.NewCertPool()
	f.roots.AppendCertsFromPEM([]byte(cert))
}

// start runs a server with TLS.
func (f *tlsFiles) start(t *testing.T, args ...string) *server {
	s := start(t, append(args, "--tls-cert", f.cert, "--tls-key", f.key)...)
	s.url = strings.Replace(s.url, "http:", "https:", 1)
	return s
}

func (f *tlsFiles) client(t *testing.T, http2 bool) *http.Client {
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: f.roots}, ForceAttemptHTTP2: http2}
	t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport, Timeout: patience}
}

// fetch gets a URL, and returns the response with its body read.
func fetch(c *http.Client, url string) (*http.Response, []byte, error) {
	response, err := c.Get(url)
	if err != nil {
		return nil, nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return response, body, err
}

func TestEveryListenerServesARenewedCertificate(t *testing.T) {
	t.Parallel()
	files, keys := newTLSFiles(t), filepath.Join(t.TempDir(), "keys.json")
	addKey(t, keys, "lab")
	registry := files.start(t, "registry", "--keys", keys, "--metrics-listen", ":0")
	proxy := files.start(t, devArgs(newState(t), echo(t), "--proofs-listen", ":0")...)
	urls := []string{registry.url, proxy.url, "https://" + proxy.Logged(`service=proofs address=(\S+)\n`)}
	for range 2 {
		for _, url := range urls {
			proctest.Eventually(t, func() error {
				response, _, err := fetch(files.client(t, true), url+"/healthz") //nolint:bodyclose // fetch does
				if err == nil && (response.StatusCode != http.StatusOK || response.ProtoMajor != 2) {
					t.Fatalf("%s: %s %s", url, response.Proto, response.Status)
				}
				return err
			})
		}
		registry.metricIs("proofkit_tls_certificate_expiry_timestamp_seconds", float64(files.expiry.Unix()))
		files.renew(t)
	}

	plain := strings.Replace(proxy.url, "https:", "http:", 1)
	if r, err := send(plain, nil); err == nil && r.status != http.StatusBadRequest {
		t.Errorf("plain HTTP got %d", r.status)
	}
	must(net.Dial("tcp", strings.TrimPrefix(plain, "http://"))).Close() // as a load balancer's probe
	proxy.stop()
	registry.stop()
	if strings.Contains(proxy.Log(), "level=ERROR") {
		t.Error("a client's failed handshake is logged as an error of the server")
	}
}

func TestWrongTLSFlagsCreateNothing(t *testing.T) {
	t.Parallel()
	files, state := newTLSFiles(t), newState(t)
	for _, server := range [][]string{devArgs(state, echo(t)), {"registry", "--keys", "keys.json"}} {
		refuses(t, "go together", append(server, "--tls-cert", files.cert)...)
		refuses(t, "the TLS key missing.key: ", append(server, "--tls-cert", files.cert, "--tls-key", "missing.key")...)
		refuses(t, "does not match", append(server, "--tls-cert", files.cert, "--tls-key", newTLSFiles(t).key)...)
	}
	if _, err := os.Stat(state); err == nil {
		t.Error("a wrong call made the state directory")
	}
}

func TestTheProxyUnderTLS(t *testing.T) {
	t.Parallel()
	for name, http2 := range map[string]bool{"HTTP/1.1": false, "HTTP/2": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			left := make(chan struct{})
			upstream := serveHTTP(t, func(w http.ResponseWriter, r *http.Request) {
				switch r.URL.Path {
				case "/moved":
					http.Redirect(w, r, "http://"+r.Host+"/here", http.StatusFound)
				case "/away":
					w.Header().Set("Location", r.URL.RawQuery)
					w.WriteHeader(http.StatusFound)
				case "/stream":
					fmt.Fprint(w, "data: first\n\n")
					_ = http.NewResponseController(w).Flush()
					<-r.Context().Done()
					close(left)
				default:
					body, _ := io.ReadAll(r.Body)
					fmt.Fprint(w, r.URL.Path, len(body))
				}
			})
			files, state := newTLSFiles(t), newState(t)
			s := files.start(t, devArgs(state, upstream)...)
			c := files.client(t, http2)

			response, body, err := fetch(c, s.url+"/moved") //nolint:bodyclose // fetch does
			if err != nil || response.Request.URL.String() != s.url+"/here" || response.ProtoAtLeast(2, 0) != http2 {
				t.Fatalf("a redirect into the upstream led to %+v (%v)", response, err)
			}
			calls := []reply{{proofID: response.Header.Get(proofhttp.ProofHeader), body: body}}

			upload := strings.Repeat("x", 3<<20)
			response, err = c.Post(s.url+"/upload", "text/plain", bufio.NewReader(strings.NewReader(upload)))
			ok(t, err)
			body = must(io.ReadAll(response.Body))
			response.Body.Close()
			calls = append(calls, reply{0, response.Header.Get(proofhttp.ProofHeader), []byte(upload), body})

			c.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
			plain := strings.Replace(s.url, "https:", "http:", 1)
			for _, location := range []string{s.url, plain} {
				response, err = c.Get(s.url + "/away?" + location + "/x")
				ok(t, err)
				response.Body.Close()
			}

			ctx, leave := context.WithCancel(t.Context())
			response, err = c.Do(must(http.NewRequestWithContext(ctx, http.MethodGet, s.url+"/stream", nil)))
			ok(t, err)
			leave()
			response.Body.Close()
			select {
			case <-left:
			case <-time.After(patience):
				t.Error("the upstream's call went on after its caller had left")
			}

			s.stop()
			audit(t, state, calls)
			owner := succeeds(t, "export", "--owner", "--state", state)
			if strings.Count(owner, `"truncated":true`) != 1 ||
				strings.Count(owner, `"redirect":`) != 1 || !strings.Contains(owner, `"redirect":"`+plain) {
				t.Errorf("want one truncated response, and only plain HTTP as a redirect away from the proxy:\n%s", owner)
			}
		})
	}
}
