package exchange_test

import (
	"io"
	"strings"
	"testing"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/proof/exchange"
)

func TestAMatchingResponseIsReadOnce(t *testing.T) {
	for text, lossy := range map[string]bool{
		`{"a":1}`:                                       false,
		`{"a":1,"_arkforge_attestation":{}}`:            false,
		`{"a":2,"a":1}`:                                 true,
		`{"a":1,"_arkforge_attestation":1e-400}`:        true,
		`{"a":1,"_arkforge_attestation":{"b":1,"b":2}}`: true,
		`{"_arkforge_attestation":1,"a":1,"\u005farkforge_attestation":2}`: true,
	} {
		reads := 0
		body := exchange.OpenBody(func() (io.ReadCloser, error) {
			reads++
			return io.NopCloser(strings.NewReader(text)), nil
		})
		if err := body.MatchResponse(digest.Sum([]byte(`{"a":1}`)), nil); err != nil {
			t.Errorf("%s: %v", text, err)
		}
		if body.Lossy() != lossy || exchange.NewBody([]byte(text)).Lossy() != lossy || reads != 1 {
			t.Errorf("%s: read %d times, lossy is %t; want once and %t", text, reads, body.Lossy(), lossy)
		}
	}
}
