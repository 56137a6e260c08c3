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
		"/", "//a//b/../c/./", "/a%2Fb?x=1;y=%zz&x=0", "/a?", "/v1/chat/completions",
		"/v1/proof", "/v1/proof/", "/v1/proofs/x",
		"/v1/proof/x/", "/v1/proof/x/other", "/v1/pubkey/", "/healthz/x", "/x/../healthz", "/v1%2Fpubkey",
	} {
		forwarded[path] = path
	}
	for sent, want := range forwarded {
		a := r.raw("GET " + sent + " HTTP/1.1\r\nHost: proxy\r\n\r\n")
		if a.status != http.StatusFound || a.body != host+want || a.id() == "" ||
			a.header["Content-Type"] != nil || a.header.Get("Access-Control-Allow-Origin") != "" {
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
	}, stallAfter(time.Second))
	const rest = " HTTP/1.1\r\nHost: proxy\r\nAuthorization: secret\r\n"
	tests := []struct {
		request string
		status  int
		begun   bool
	}{
		{"CONNECT " + strings.TrimPrefix(r.upstream, "http://") + rest + "\r\n", 405, false},
		{"GET /" + rest + "Connection: Upgrade\r\nUpgrade: secret\r\n\r\n", 501, false},
		{"GET opaque:secret" + rest + "\r\n", 400, false},
		{"GET http://other.test/secret" + rest + "\r\n", 400, false},
		{"GET /" + rest + "X-Proofkit-Run: " + strings.Repeat("x", 201) + "\r\n\r\n", 400, false},
		{"GET /" + rest + "X-Proofkit-Run: a\tb\r\n\r\n", 400, false},
		{"GET /" + rest + "X-Proofkit-Run: a\r\nX-Proofkit-Run: b\r\n\r\n", 400, false},
		{"POST /" + rest + "Content-Length: 10\r\n\r\nhalf", 400, false},
		{"POST /" + rest + "Transfer-Encoding: chunked\r\n\r\nsecret\r\n", 400, true},
		{"GET /silent?secret" + rest + "\r\n", 502, true},
		{"GET /rubbish" + rest + "\r\n", 502, true},
		{"GET /switches" + rest + "\r\n", 502, true},
	}
	for _, test := range tests {
		a := r.raw(test.request)
		if a.status != test.status || (a.id() != "") != test.begun ||
			!strings.HasPrefix(a.body, `{"error":{"code":`) || strings.Contains(a.body, "secret") {
			t.Errorf("%q: got %+v", test.request, a)
		}
		if test.begun && !strings.Contains(r.logged(), "proof_id="+a.id()+" target="+r.upstream) {
			t.Errorf("%q: no log line has the id and the target", test.request)
		}
	}
	if log := r.logged(); strings.Contains(log, "secret") || strings.Count(log, "\n") != len(tests) {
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

func TestWrongUpstreams(t *testing.T) {
	const good = "http://localhost/secret"
	for _, specs := range [][]string{
		{""}, {"localhost:80"}, {"ftp://localhost"}, {"http://"}, {"http://u:secret@localhost"}, {"http://secret %"},
		{"/pay"}, {"/pay="}, {"pay=" + good}, {"/a b=" + good},
		{"//a=" + good}, {"/a/..=" + good}, {"/.proofkit=" + good},
		{good, good}, {good, "/=" + good}, {"/pay=" + good, "/pay/=" + good},
	} {
		if _, err := proofhttp.ParseUpstreams(specs...); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v", specs, err)
		}
	}
	if _, err := proofhttp.NewMultiProxy(proofhttp.Upstreams{}, &proofhttp.Transport{Issuer: new(rig)}, nil); err == nil {
		t.Error("a proxy with no upstream was made")
	}
}

// multiRig is a proxy whose upstreams are never dialed: each answers with the URL
// that it was asked for, and redirects to the request's X-Location.
func multiRig(t *testing.T, specs ...string) *rig {
	r := newRig(t, wrapped, nil)
	base := baseFunc(func(req *http.Request) (*http.Response, error) {
		response := &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(req.URL.String()))}
		if location := req.Header.Get("X-Location"); location != "" {
			response.StatusCode = http.StatusTemporaryRedirect
			response.Header = http.Header{"Location": {location}}
		}
		return response, nil
	})
	transport := &proofhttp.Transport{Issuer: r.issuer, Base: base}
	next := must(proofhttp.NewMultiProxy(must(proofhttp.ParseUpstreams(specs...)), transport, nil))
	r.url = serve(t, proxied, &proofhttp.Handler{Issuer: r.issuer, Next: next}).URL
	r.client.Transport = nil
	return r
}

const credential = "sk-0123456789abcdef0123"

func TestProxyRoutes(t *testing.T) {
	r := multiRig(t, "http://model.test/mcp?key=k", "/pay=https://pay.test/v2/", "/pay/eu/=https://eu.test")
	for path, want := range map[string]string{
		"/":            "http://model.test/mcp?key=k",
		"/chat?a=1":    "http://model.test/mcp/chat?key=k&a=1",
		"/payload":     "http://model.test/mcp/payload?key=k",
		"/pay":         "https://pay.test/v2/",
		"/pay/a%2Fb/":  "https://pay.test/v2/a%2Fb/",
		"/pay/europe":  "https://pay.test/v2/europe",
		"/pay/eu":      "https://eu.test/",
		"/pay/eu/x?y=": "https://eu.test/x?y=",
	} {
		if a := r.get(path); a.body != want {
			t.Errorf("%s: got %+v, want %s", path, a, want)
		}
	}
	for sent, want := range map[string]string{
		"https://pay.test/v2/x": "https://pay.test/v2/x", "https://pay.test/v3": "invalid_target",
	} {
		if a := r.raw("GET " + sent + " HTTP/1.1\r\nHost: pay.test\r\n\r\n"); !strings.Contains(a.body, want) {
			t.Errorf("%s: got %+v", sent, a)
		}
	}
	if a := multiRig(t, "/pay=https://pay.test").get("/other"); a.status != http.StatusNotFound || a.id() != "" {
		t.Errorf("a path with no upstream got %+v", a)
	}
}

func TestProxyRedirects(t *testing.T) {
	r := multiRig(t, "http://model.test", "/mcp=https://tools.test/"+credential+"/mcp?key=k")
	const mcp = "https://tools.test/" + credential + "/mcp"
	// Each Location leads through the proxy to where the upstream meant.
	for _, test := range []struct{ from, location, want string }{
		{"/a", "http://MODEL.test:80/b?c=d", "http://model.test/b?c=d"},
		{"/a/b", "c", "http://model.test/a/c"},
		{"/a", "/", "http://model.test/"},
		{"/a", "http://model.test/a%2Fb/100%", "http://model.test/a%2Fb/100%25"},
		{"/a", "http://model.test/b\tc", "http://model.test/bc"},
		{"/a", "/mcp/x", "http://model.test/mcp/x"},
		{"/a", "/healthz", "http://model.test/healthz"},
		{"/a", "http://model.test//other.test/", "http://model.test//other.test/"},
		{"/a", mcp, mcp + "?key=k"},
		{"/mcp", mcp + "/?key=k", mcp + "/?key=k"},
		{"/mcp", "http://tools.test/" + credential + "/mcp/x?y=1", mcp + "/x?key=k&y=1"},
		{"/mcp/a", "b", mcp + "/b?key=k"},
	} {
		a := r.get(test.from, "X-Location", test.location)
		location := a.header.Get("Location")
		if !strings.HasPrefix(location, "/") || strings.HasPrefix(location, "//") ||
			strings.Contains(location, credential) || strings.Contains(location, "key=") {
			t.Fatalf("%+v: rewritten as %s", test, location)
		}
		if got := r.get(location); got.body != test.want || r.verify(a.id(), "", a.body).Response.Redirect != "" {
			t.Errorf("%+v: %s leads to %s, or was recorded as leading away", test, location, got.body)
		}
	}
	for _, test := range []struct{ from, location, passed, origin string }{
		{"/a", "https://u:p@Other.test:443/x?y", "https://u:p@Other.test:443/x?y", "https://other.test"},
		{"/a", "https://model.test/a", "https://model.test/a", "https://model.test"},
		{"/a", r.url + "/b", r.url + "/b", ""},
		{"/mcp", "/login", "https://tools.test/login", "https://tools.test"},
		{"/mcp", "login", "https://tools.test/sha256:" + sum(credential) + "/login", "https://tools.test"},
	} {
		a := r.get(test.from, "X-Location", test.location)
		origin := r.verify(a.id(), "", a.body).Response.Redirect
		if a.header.Get("Location") != test.passed || origin != test.origin {
			t.Errorf("%+v: passed on %s, and recorded %q", test, a.header.Get("Location"), origin)
		}
	}
}

func TestCredentialInTheUpstreamsPath(t *testing.T) {
	r := multiRig(t, "https://tools.test/"+credential+"/v2")
	const order = "/order-0123456789abcdef0123"
	a := r.get(order)
	v := r.verify(a.id(), "", "https://tools.test/"+credential+"/v2"+order)
	if v.Request.Target != "https://tools.test/sha256:"+sum(credential)+"/v2"+order ||
		strings.Contains(v.text, credential) {
		t.Errorf("recorded %s", v.text)
	}
}

func TestProxyHeaders(t *testing.T) {
	forwarding := []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Forwarded-Port"}
	r := newRig(t, proxied, func(w http.ResponseWriter, r *http.Request) {
		w.Header()["Access-Control-Allow-Origin"] = r.Header["Origin"]
		w.Header().Set("Access-Control-Expose-Headers", "Session")
		for _, name := range forwarding {
			send(w, r.Header.Get(name))
		}
	})
	header := []string{"Origin", "http://page.test"}
	for _, name := range forwarding {
		header = append(header, name, name)
	}
	a := r.get("/", header...)
	exposed := a.header.Get("Access-Control-Expose-Headers")
	if a.body != strings.Join(forwarding, "") || exposed != "Session, "+proofhttp.ProofHeader {
		t.Errorf("got %+v", a)
	}
	if a := r.get("/"); a.body != "" || a.header.Get("Access-Control-Expose-Headers") != "Session" {
		t.Errorf("with none of these headers: got %+v", a)
	}
}
