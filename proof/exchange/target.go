package exchange

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/proofkit/proofkit/commit/digest"
)

// IsTo reports whether the request went to u, with exactly the query of u or,
// if u has none, with none. The case of the host and a default port make no difference.
func (r *Request) IsTo(u *url.URL) bool {
	recorded, err := url.Parse(r.Target)
	if err != nil || origin(recorded) != origin(u) || path(recorded) != path(u) {
		return false
	}
	if r.Query == nil {
		return u.RawQuery == ""
	}
	return *r.Query == digest.Sum([]byte(u.RawQuery))
}

func origin(u *url.URL) string {
	host := strings.ToLower(u.Host)
	switch u.Scheme {
	case "http":
		host = strings.TrimSuffix(host, ":80")
	case "https":
		host = strings.TrimSuffix(host, ":443")
	}
	return u.Scheme + "://" + host
}

func path(u *url.URL) string { return cmp.Or(u.EscapedPath(), "/") }
