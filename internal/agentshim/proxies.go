package agentshim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/proofkit/proofkit/proof/issue/statedir"
	"github.com/proofkit/proofkit/proof/proofhttp"
)

const (
	loopback      = "127.0.0.1"
	headerTimeout = 10 * time.Second
)

// An upstream is an API, and the variable in which the agent looks for its address.
type upstream struct{ variable, url string }

// defaultUpstreams has the base URLs of the official SDKs. Only OpenAI's includes /v1.
func defaultUpstreams() []string {
	return []string{
		"OPENAI_BASE_URL=" + cmp.Or(os.Getenv("OPENAI_BASE_URL"), "https://api.openai.com/v1"),
		"ANTHROPIC_BASE_URL=" + cmp.Or(os.Getenv("ANTHROPIC_BASE_URL"), "https://api.anthropic.com"),
	}
}

// parseUpstreams never repeats a URL in an error, since it may hold a secret.
func parseUpstreams(specs []string) (list []upstream, err error) {
	if len(specs) == 0 {
		specs = defaultUpstreams()
	}
	for _, spec := range specs {
		variable, address, ok := strings.Cut(spec, "=")
		if !ok || variable == "" || strings.ContainsAny(variable, ":/ ") || strings.HasPrefix(address, "/") {
			return nil, errors.New("an upstream is VAR=URL, such as OPENAI_BASE_URL=https://api.openai.com/v1")
		}
		if _, err := proofhttp.ParseUpstreams(address); err != nil {
			return nil, fmt.Errorf("%s: %w", variable, err)
		}
		if slices.ContainsFunc(list, func(u upstream) bool { return u.variable == variable }) {
			return nil, fmt.Errorf("two upstreams have the variable %s", variable)
		}
		list = append(list, upstream{variable, address})
	}
	return list, nil
}

// startProxies gives each upstream a port of its own, so that its address has no
// path which a client could drop when it joins another to it.
func (s *session) startProxies(upstreams []upstream) error {
	keep, err := proofhttp.KeepIn(statedir.BodyDir(s.opts.State.Dir))
	if err != nil {
		return err
	}
	transport := &proofhttp.Transport{Issuer: s.issuer.Issuer, Keep: keep}
	for i, own := range upstreams {
		// The others are there for redirects, which would otherwise lead around the recorder.
		specs := []string{own.url}
		for j, other := range upstreams {
			if j != i {
				specs = append(specs, fmt.Sprintf("/.upstream-%d=%s", j, other.url))
			}
		}
		routes, err := proofhttp.ParseUpstreams(specs...)
		if err != nil {
			return err
		}
		proxy, err := proofhttp.NewMultiProxy(routes, transport, s.log)
		if err != nil {
			return err
		}
		address, err := s.serve(proxy, len(upstreams))
		if err != nil {
			return err
		}
		if u, err := url.Parse(own.url); err == nil && strings.HasSuffix(u.Path, "/") {
			address += "/" // the agent may rely on it when it appends a path
		}
		s.environ = append(s.environ, own.variable+"="+address)
	}
	return nil
}

// serve returns the base URL of a new server whose calls are all in the session's run.
func (s *session) serve(proxy http.Handler, servers int) (string, error) {
	listener, err := net.Listen("tcp", loopback+":0")
	if err != nil {
		return "", err
	}
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			r.Header.Del(proofhttp.RunHeader)
			proxy.ServeHTTP(w, r)
		}),
		BaseContext:       func(net.Listener) context.Context { return s.held.Context(context.Background()) },
		ReadHeaderTimeout: headerTimeout,
		ErrorLog:          slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
	}
	listener = proofhttp.LimitListener(server, listener, servers)
	go server.Serve(listener) //nolint:errcheck // it ends when the server is closed
	s.cleanups = append(s.cleanups, func() { server.Close() })
	return "http://" + listener.Addr().String(), nil
}

// bypassProxies returns the variables that keep an HTTP proxy from being asked for our loopback address.
func bypassProxies() []string {
	if cmp.Or(os.Getenv("HTTP_PROXY"), os.Getenv("http_proxy"), os.Getenv("ALL_PROXY"), os.Getenv("all_proxy")) == "" {
		return nil
	}
	var environ []string
	for name, other := range map[string]string{"NO_PROXY": "no_proxy", "no_proxy": "NO_PROXY"} {
		hosts := cmp.Or(os.Getenv(name), os.Getenv(other))
		if hosts != "*" { // which means every host only if it is alone
			hosts = strings.TrimPrefix(hosts+","+loopback, ",")
		}
		environ = append(environ, name+"="+hosts)
	}
	return environ
}
