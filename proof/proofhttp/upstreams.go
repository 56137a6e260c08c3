package proofhttp

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/proofkit/proofkit/proof/exchange"
)

// directPrefix, followed by an upstream's index, leads to that upstream with the rest
// of the path taken literally. A redirect uses it where the upstream's own prefix
// would lead elsewhere: to /mcp/ under the upstream /mcp, or to a path that the proxy routes itself.
const directPrefix = "/.proofkit/upstream/"

// Upstreams are the APIs behind a proxy, each under its own prefix. Get them from [ParseUpstreams].
type Upstreams struct{ list []*upstream }

type upstream struct {
	index  int
	prefix string // escaped, with no slash at its end; empty for the default upstream
	url    *url.URL
	path   string // of url: escaped, with no slash at its end
}

// ParseUpstreams reads upstreams, each a base URL or /PREFIX=URL. A request goes to
// the upstream with the longest prefix that matches whole segments of its path,
// and the prefix is taken off. A URL alone takes all other requests.
func ParseUpstreams(specs ...string) (Upstreams, error) {
	var all Upstreams
	for i, spec := range specs {
		u, err := parseUpstream(spec)
		if err != nil {
			return Upstreams{}, err
		}
		if slices.ContainsFunc(all.list, func(other *upstream) bool { return other.prefix == u.prefix }) {
			if u.prefix == "" {
				return Upstreams{}, errors.New("two upstreams have no prefix: give all but one as /PREFIX=URL")
			}
			return Upstreams{}, fmt.Errorf("two upstreams have the prefix %s", u.prefix)
		}
		u.index = i
		all.list = append(all.list, u)
	}
	return all, nil
}

// parseUpstream never repeats the URL in an error, since it may hold a secret.
func parseUpstream(spec string) (*upstream, error) {
	prefix, address := "", spec
	if strings.HasPrefix(spec, "/") {
		prefix, address, _ = strings.Cut(spec, "=")
		prefix = strings.TrimRight(prefix, "/")
	}
	base, err := url.Parse(address)
	switch {
	case err != nil || base.Hostname() == "" || base.Scheme != "http" && base.Scheme != "https":
		return nil, errors.New("the upstream is not an http or https URL such as https://api.example.com, or /PREFIX=URL")
	case base.User != nil:
		return nil, errors.New("the upstream URL has user info: clients must send their credentials in a header")
	case !isPlainPath(prefix):
		return nil, errors.New("the prefix of an upstream is not a plain path such as /pay or /api/v2")
	}
	return &upstream{prefix: prefix, url: base, path: strings.TrimSuffix(escapedPath(base), "/")}, nil
}

// isPlainPath reports whether clients send path as it is spelled, and it is not the proxy's own.
func isPlainPath(path string) bool {
	for _, segment := range strings.Split(path, "/")[1:] {
		if segment == "" || strings.Trim(segment, ".") == "" || url.PathEscape(segment) != segment {
			return false
		}
	}
	return !strings.HasPrefix(path+"/", "/.proofkit/")
}

// escapedPath returns the path of u as it was spelled. For one byte that should have
// been escaped, net/url would escape the whole path anew, and %2F would become a slash.
func escapedPath(u *url.URL) string {
	if escaped := u.EscapedPath(); u.RawPath == "" || escaped == u.RawPath {
		return escaped
	}
	segments := strings.Split(u.RawPath, "/")
	for i, segment := range segments {
		segment, _ = url.PathUnescape(segment) // parsing has done so already
		segments[i] = url.PathEscape(segment)
	}
	return strings.Join(segments, "/")
}

// cutSegments returns what follows prefix in path, if that is nothing or starts with a slash.
func cutSegments(path, prefix string) (rest string, ok bool) {
	rest, ok = strings.CutPrefix(path, prefix)
	return rest, ok && (rest == "" || rest[0] == '/')
}

// route returns the upstream that a path of the proxy leads to, or nil, and the path there.
func (all Upstreams) route(path string) (found *upstream, upstreamPath string) {
	var foundRest string
	for _, u := range all.list {
		if rest, ok := cutSegments(path, u.directPrefix()); ok {
			return u, u.path + rest
		}
		if rest, ok := cutSegments(path, u.prefix); ok && (found == nil || len(u.prefix) > len(found.prefix)) {
			found, foundRest = u, rest
		}
	}
	switch {
	case found == nil:
		return nil, ""
	case foundRest == "" || foundRest == "/":
		return found, escapedPath(found.url) // exactly, with no slash added
	}
	return found, found.path + foundRest
}

func (u *upstream) directPrefix() string { return directPrefix + strconv.Itoa(u.index) }

// urlOf returns the URL with an escaped path at u, and the query of u followed by that of request.
func (u *upstream) urlOf(path string, request *url.URL) *url.URL {
	target := &url.URL{Scheme: u.url.Scheme, Host: u.url.Host, RawPath: cmp.Or(path, "/")}
	target.Path, _ = url.PathUnescape(target.RawPath) // it is made of escaped paths
	target.ForceQuery = request.ForceQuery
	target.RawQuery = u.url.RawQuery + request.RawQuery
	if u.url.RawQuery != "" && request.RawQuery != "" {
		target.RawQuery = u.url.RawQuery + "&" + request.RawQuery
	}
	return target
}

// reverse returns the path, query and fragment at the proxy that lead to target, or
// nil if it is in no upstream. Of several that hold it, preferred comes first, and then the most specific.
func (all Upstreams) reverse(target *url.URL, preferred *upstream) *url.URL {
	path := cmp.Or(escapedPath(target), "/")
	var found *upstream
	for _, u := range all.list {
		if _, ok := cutSegments(path, u.path); !ok || !u.isOriginOf(target) {
			continue
		}
		if found == nil || u == preferred || found != preferred && len(u.path) > len(found.path) {
			found = u
		}
	}
	if found == nil {
		return nil
	}
	rest := path[len(found.path):]
	local := cmp.Or(found.prefix+rest, "/")
	routed, routedPath := all.route(local)
	ownRoute, _ := match(local)
	// A Location that starts with two slashes would name a host.
	if routed != found || cmp.Or(routedPath, "/") != path || ownRoute.serve != nil || strings.HasPrefix(local, "//") {
		local = found.directPrefix() + rest
	}
	link := &url.URL{RawPath: local, RawQuery: found.withoutOwnQuery(target.RawQuery)}
	link.Path, _ = url.PathUnescape(local) // it is made of escaped paths
	link.Fragment = target.Fragment
	link.RawFragment = target.RawFragment
	return link
}

// isOriginOf reports whether target is on the server of u. A server behind a TLS
// terminator, or one that was sent X-Forwarded-Proto, often names itself with the wrong scheme.
func (u *upstream) isOriginOf(target *url.URL) bool {
	if target.Scheme != "http" && target.Scheme != "https" {
		return false
	}
	_, ours, _ := strings.Cut(exchange.Origin(u.url), "://")
	_, theirs, _ := strings.Cut(exchange.Origin(target), "://")
	// From port 80 to port 443 is a real move, and rewriting it would make a loop.
	upgrade := u.url.Scheme == "http" && target.Scheme == "https" && cmp.Or(u.url.Port(), "80") == "80"
	return ours == theirs && !upgrade
}

// withoutOwnQuery removes from a query the parameters that the proxy adds to every call to u. They may be secret.
func (u *upstream) withoutOwnQuery(query string) string {
	if u.url.RawQuery == "" {
		return query
	}
	own := strings.Split(u.url.RawQuery, "&")
	others := slices.DeleteFunc(strings.Split(query, "&"), func(pair string) bool { return slices.Contains(own, pair) })
	return strings.Join(others, "&")
}
