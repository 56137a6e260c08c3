package proofhttp

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/proof/event"
	"github.com/proofkit/proofkit/proof/internal/recorder"
)

// checkRequest refuses a request that could not be proved.
func checkRequest(req *http.Request) *recorder.Refusal {
	switch {
	case req.Method == http.MethodConnect:
		return recorder.Refuse(event.ConnectRefused, "a CONNECT tunnel cannot be proved")
	case needsUpgrade(req.Header):
		return recorder.Refuse(event.UpgradeRefused, "an upgraded connection cannot be proved")
	case len(req.Header[RunHeader]) > 1:
		return recorder.Refuse(event.InvalidCall, "the header "+RunHeader+" is given more than once")
	}
	return nil
}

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

// upstreamHeader returns a copy of a request's header, as it is sent: without
// the run's name, an offer to upgrade, or an offer of an unusual content coding.
func upstreamHeader(header http.Header) http.Header {
	header = header.Clone()
	header.Del(RunHeader)
	if header["Upgrade"] != nil {
		for _, name := range [...]string{"Upgrade", "Connection", "Http2-Settings"} {
			header.Del(name)
		}
	}
	if offer := strings.Join(header["Accept-Encoding"], ","); offer != "" {
		offered := strings.Split(offer, ",")
		if usual := slices.DeleteFunc(offered, isUnusualCoding); len(usual) < len(offered) {
			header.Set("Accept-Encoding", cmp.Or(strings.TrimSpace(strings.Join(usual, ",")), "identity"))
		}
	}
	return header
}

// nameProof puts the id of a proof in a response's header, where a page of another origin can read it too.
func nameProof(header http.Header, id string) {
	header.Set(ProofHeader, id)
	if header.Get("Access-Control-Allow-Origin") != "" {
		const expose = "Access-Control-Expose-Headers"
		header.Set(expose, strings.Join(append(header[expose], ProofHeader), ", "))
	}
}

// isUnusualCoding reports whether an item of Accept-Encoding names a coding that
// not everyone can decompress who has to check the response against its proof.
func isUnusualCoding(item string) bool {
	coding, _, _ := strings.Cut(item, ";")
	switch strings.ToLower(strings.TrimSpace(coding)) {
	case "gzip", "x-gzip", "deflate", "identity":
		return false
	}
	return true
}

func traceparentOf(req *http.Request) string { return req.Header.Get("Traceparent") }

func formatOf(header http.Header) recorder.Format {
	media := mediaType(header)
	return recorder.Format{
		JSON:   media == "application/json" || media == "text/json" || strings.HasSuffix(media, "+json"),
		Coding: strings.Join(header["Content-Encoding"], ","),
	}
}

// mediaType returns the content type less its parameters, however ill-formed those are.
func mediaType(header http.Header) string {
	name, _, _ := strings.Cut(header.Get("Content-Type"), ";")
	return strings.ToLower(strings.TrimSpace(name))
}

// dateOf returns the Date header if it is a date. Any other text has no place in a public view.
func dateOf(header http.Header) string {
	const longest = len("Wednesday, 02-Jan-06 15:04:05 GMT")
	value := header.Get("Date")
	if len(value) > longest {
		return ""
	}
	if _, err := http.ParseTime(value); err != nil {
		return ""
	}
	return value
}

// ownerOf returns the fingerprint of the key in the named header.
func ownerOf(header http.Header, name string) digest.Hash {
	key := strings.TrimSpace(header.Get(name))
	// A bare "Bearer", as an unset variable leaves it, is nobody's key.
	if scheme, token, _ := strings.Cut(key, " "); strings.EqualFold(scheme, "Bearer") {
		key = strings.TrimSpace(token)
	}
	return fingerprint(key)
}

// fingerprint returns the hash of a key, or zero for none.
func fingerprint(key string) digest.Hash {
	if key == "" {
		return digest.Hash{}
	}
	return digest.Sum([]byte(key))
}
