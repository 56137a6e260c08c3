package proofhttp

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/proof/exchange"
)

// maxOrigin is more than the origin of any real host takes.
const maxOrigin = 512

// A locationRewriter keeps the client that follows a Location behind the proxy, where it can.
type locationRewriter struct {
	upstreams Upstreams
	upstream  *upstream
	target    *url.URL      // that the response is from
	request   *http.Request // as the client sent it
}

// rewrite returns the origin that a redirect names, if that is away from the proxy.
func (l locationRewriter) rewrite(response *http.Response) (origin string) {
	text := response.Header.Get("Location")
	if text == "" {
		return ""
	}
	named, err := parseLocation(text)
	if err != nil {
		return ""
	}
	location := l.target.ResolveReference(named)
	if local := l.upstreams.reverse(location, l.upstream); local != nil {
		response.Header.Set("Location", local.String())
		return ""
	}
	if named.Host != "" && l.isProxy(named) {
		return ""
	}
	if !named.IsAbs() { // the client would resolve it against the proxy, and so call something else
		response.Header.Set("Location", l.absolute(named, location))
	}
	return redirectOrigin(response.StatusCode, location)
}

// redirectOrigin returns the origin of a Location as a proof records it, if status is that of a redirect.
func redirectOrigin(status int, location *url.URL) string {
	if status/100 != 3 {
		return ""
	}
	return strings.ToValidUTF8(safetext.Clip(exchange.Origin(location), maxOrigin), "\ufffd")
}

// parseLocation also reads what net/url refuses and other clients follow. Like
// them, it drops tabs, and takes a percent sign that starts no escape literally.
func parseLocation(text string) (*url.URL, error) {
	if location, err := url.Parse(text); err == nil {
		return location, nil
	}
	parts := strings.Split(strings.ReplaceAll(text, "\t", ""), "%")
	for i, part := range parts[1:] {
		if _, err := url.PathUnescape("%" + part); err != nil {
			parts[i+1] = "25" + part
		}
	}
	return url.Parse(strings.Join(parts, "%"))
}

// absolute spells out location. A path such as "../x" must not bring out a credential in the upstream's own.
func (l locationRewriter) absolute(named, location *url.URL) string {
	if named.Host != "" || strings.HasPrefix(named.Path, "/") {
		return location.String()
	}
	suffix := url.URL{RawQuery: named.RawQuery, Fragment: named.Fragment}
	return exchange.Target(location, l.upstream.url) + suffix.String()
}

// isProxy reports whether a URL names the host at which the client reached the proxy.
func (l locationRewriter) isProxy(named *url.URL) bool {
	forwarded, _, _ := strings.Cut(l.request.Header.Get("X-Forwarded-Host"), ",")
	if strings.EqualFold(named.Host, strings.TrimSpace(forwarded)) {
		return true
	}
	// A proxy that serves TLS itself is not what answers plain HTTP at its host.
	return strings.EqualFold(named.Host, l.request.Host) && (l.request.TLS == nil || named.Scheme != "http")
}
