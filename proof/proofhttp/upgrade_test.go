package proofhttp_test

import (
	"net/http"
	"strings"
	"testing"
)

func TestAnOfferToUpgradeIsDeclined(t *testing.T) {
	for _, w := range []way{wrapped, proxied} {
		r := newRig(t, w, func(w http.ResponseWriter, r *http.Request) {
			offer := r.Header.Get("Upgrade") + r.Header.Get("Connection") + r.Header.Get("Http2-Settings")
			if offer != "" {
				t.Errorf("the upstream was offered %q", offer)
			}
			echo(w, r)
		})
		for offer, served := range map[string]bool{"h2c": true, "TLS/1.2": true, "H2C, TLS/1.3": true,
			"websocket": false, "h2c, websocket": false} {
			req := r.request(http.MethodPost, "/", strings.NewReader("hello"),
				"Connection", "Upgrade, HTTP2-Settings", "Upgrade", offer, "HTTP2-Settings", "AAEAAEAA")
			a := r.do(req)
			if (a.body == "hello") != served || (a.id() != "") != served || req.Header.Get("Upgrade") != offer {
				t.Fatalf("%s, %s: got %+v", w.name, offer, a)
			}
			if served {
				r.verify(a.id(), "hello", "hello")
			}
		}
	}
}
