package proofhttp

import (
	"net/http"
	"strings"
)

// needsUpgrade reports whether a request asks for another protocol than HTTP.
// One that only offers to carry HTTP in another way is whole without that: on
// plain connections Java's client offers h2c, and Apache's offers TLS.
func needsUpgrade(header http.Header) bool {
	for offer := range strings.SplitSeq(strings.Join(header["Upgrade"], ","), ",") {
		name, _, _ := strings.Cut(strings.ToLower(strings.TrimSpace(offer)), "/")
		if name != "" && name != "h2c" && name != "tls" {
			return true
		}
	}
	return false
}

// declineUpgrade returns header without an offer to upgrade. If it has one, that is a copy.
func declineUpgrade(header http.Header) http.Header {
	if header["Upgrade"] == nil {
		return header
	}
	header = header.Clone()
	for _, name := range [...]string{"Upgrade", "Connection", "Http2-Settings"} {
		header.Del(name)
	}
	return header
}
