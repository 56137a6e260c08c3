package proofhttp_test

import (
	"bufio"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/proofkit/proofkit/proof/proofhttp"
)

// raw sends text to the proxy as it is.
func (r *rig) raw(text string) answer {
	conn := must(net.Dial("tcp", strings.TrimPrefix(r.url, "http://")))
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(patience))
	must(io.WriteString(conn, text))
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return answer{err: err}
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return answer{resp.StatusCode, resp.Header, resp.Trailer, string(body), err}
}

func TestProxyForwardsPathsUntouched(t *testing.T) {
	r := newRig(t, proxied, func(w http.ResponseWriter, r *http.Request) {
		w.Header()["Content-Type"] = nil
		w.Header().Set("Connection", proofhttp.ProofHeader)
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(http.StatusFound)
		send(w, r.Host+r.RequestURI)
	})
	host := strings.TrimPrefix(r.upstream, "http://")
	forwarded := map[string]string{r.url + "/absolute": "/absolute", "/a%2Fb|c": "/a%2Fb%7Cc"}
	for _, path := range []string{
		"/", "//a//b/../c/./", "/a%2Fb?x=1;y=%zz&x=0", "/a?", "/v1/chat/completions", "/v1/proof", "/v1/proof/", "/v1/proofs/x",
		"/v1/proof/x/", "/v1/proof/x/other", "/v1/pubkey/", "/healthz/x", "/x/../healthz", "/v1%2Fpubkey",
	} {
		forwarded[path] = path
	}
	for sent, want := range forwarded {
		a := r.raw("GET " + sent + " HTTP/1.1\r\nHost: proxy\r\n\r\n")
		if a.status != http.StatusFound || a.body != host+want || a.id() == "" || a.header["Content-Type"] != nil || a.header.Get("Access-Control-Allow-Origin") != "" {
			t.Errorf("%s: got %+v", sent, a)
		}
	}
}

func TestProxyRefusals(t *testing.T) {
	t.Parallel()
	r := newRig(t, proxied, func(w http.ResponseWriter, r *http.Request) {
		if _, err := io.ReadAll(r.Body); err != nil {
			panic(http.ErrAbortHandler)
		}
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		must(io.WriteString(conn, map[string]string{
			"/rubbish":  "HTTP/1.1 200 OK\r\nsecret header\r\n\r\n",
			"/switches": "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: secret\r\n\r\n",
		}[r.URL.Path]))
	}, stallAfter(time.Second), beforeSeal(func() error { t.Error("no response, but a proof"); return nil }))
	const rest = " HTTP/1.1\r\nHost: proxy\r\nAuthorization: secret\r\n"
	for request, status := range map[string]int{
		"CONNECT " + strings.TrimPrefix(r.upstream, "http://") + rest + "\r\n": 405,
		"GET /" + rest + "Connection: Upgrade\r\nUpgrade: secret\r\n\r\n":      501,
		"GET opaque:secret" + rest + "\r\n":                                    400,
		"POST /" + rest + "Transfer-Encoding: chunked\r\n\r\nsecret\r\n":       400,
		"GET /silent?secret" + rest + "\r\n":                                   502,
		"GET /rubbish" + rest + "\r\n":                                         502,
		"GET /switches" + rest + "\r\n":                                        502,
	} {
		if a := r.raw(request); a.status != status || a.id() != "" || !strings.HasPrefix(a.body, `{"error":{"code":`) || strings.Contains(a.body, "secret") {
			t.Errorf("%q: got %+v", request, a)
		}
	}
	if a := r.raw("POST /" + rest + "Content-Length: 10\r\n\r\nhalf"); a.status < 400 || !strings.Contains(a.body, "stalled") {
		t.Errorf("a stalled upload got %+v", a)
	}
	if log := r.logged(); strings.Contains(log, "secret") || strings.Count(log, "no proof") != 8 {
		t.Errorf("logged %s", log)
	}
}

func TestProxyHTTP10(t *testing.T) {
	const request = "GET /events HTTP/1.0\r\n\r\n"
	r := newRig(t, proxied, shapes)
	a := r.raw(request)
	r.verify(a.id(), "", event)

	r = newRig(t, proxied, shapes, beforeSeal(func() error { return errors.New("disk full") }))
	if a := r.raw(request); a.err == nil && a.status != http.StatusFailedDependency {
		t.Errorf("a response with no proof ended cleanly: %+v", a)
	}
}

func TestNewProxyRefusesUpstream(t *testing.T) {
	for _, upstream := range []string{"", "localhost:80", "ftp://localhost", "http://", "http://u:secret@localhost", "http://secret %"} {
		if _, err := proofhttp.NewProxy(upstream, &proofhttp.Transport{Issuer: new(rig)}, nil); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v", upstream, err)
		}
	}
}
