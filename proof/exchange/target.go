package exchange

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/redact"
)

// Target returns u as a [Request] records it: without user info, query and fragment.
//
// If u was reached through a configured base URL, then each segment that is in
// the path of base and looks like a credential (20 or more characters, with
// letters and digits) is replaced by its hash, as "sha256:" and hex. Base may be nil.
func Target(u, base *url.URL) string {
	var configured []string
	if base != nil {
		configured = strings.Split(base.EscapedPath(), "/")
	}
	segments := strings.Split(u.EscapedPath(), "/")
	for i, segment := range segments {
		if hashed, ok := redact.Segment(segment); ok && slices.Contains(configured, segment) {
			segments[i] = hashed
		} else {
			segments[i] = escapeHash(segment)
		}
	}
	target := url.URL{Scheme: u.Scheme, Opaque: u.Opaque, Host: u.Host, RawPath: strings.Join(segments, "/")}
	target.Path, _ = url.PathUnescape(target.RawPath) // an escaped path is valid
	return target.String()
}

// escapeHash keeps a segment that was sent as "sha256:..." from passing for the credential with that hash.
func escapeHash(segment string) string {
	if hex, ok := strings.CutPrefix(segment, redact.HashPrefix); ok {
		return "sha256%3A" + hex
	}
	return segment
}

// IsTo reports whether the request went to u, with exactly the query of u or,
// if u has none, with none. The case of the host and a default port make no
// difference, and a credential in the path of u matches its recorded hash.
// A request with another Host header may have reached another service, so it did not go to u.
func (r *Request) IsTo(u *url.URL) bool {
	recorded, err := url.Parse(r.Target)
	if err != nil || Origin(recorded) != Origin(u) || !slices.EqualFunc(segments(recorded), segments(u), standsFor) {
		return false
	}
	if r.Host != "" && Origin(&url.URL{Scheme: u.Scheme, Host: r.Host}) != Origin(u) {
		return false
	}
	if r.Query == nil {
		return u.RawQuery == ""
	}
	return *r.Query == digest.Sum([]byte(u.RawQuery))
}

func standsFor(recorded, segment string) bool {
	if recorded == segment || recorded == escapeHash(segment) {
		return true
	}
	hashed, ok := redact.Segment(segment)
	return ok && recorded == hashed
}

// Origin returns the scheme and host of u, in lower case and without a default port.
func Origin(u *url.URL) string {
	host := strings.ToLower(u.Host)
	switch u.Scheme {
	case "http":
		host = strings.TrimSuffix(host, ":80")
	case "https":
		host = strings.TrimSuffix(host, ":443")
	}
	return u.Scheme + "://" + host
}

func segments(u *url.URL) []string { return strings.Split(cmp.Or(u.EscapedPath(), "/"), "/") }
