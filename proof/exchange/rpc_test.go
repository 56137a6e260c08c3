package exchange

import (
	"strings"
	"testing"
)

func TestBodyRPC(t *testing.T) {
	const start = `{"jsonrpc":"2.0","method":`
	for body, want := range map[string]string{
		start + `"tools/call","params":{"uri":"x","name":"refund"}}`:      "tools/call refund",
		start + `"resources/read","params":{"name":"x","uri":"file:/a"}}`: "resources/read file:/a",
		start + `"tools/call","params":{"name":7}}`:                       "tools/call",
		start + `"sum","params":[1,2]}`:                                   "sum",
		`[` + start + `"a"},{"jsonrpc":"2.0","id":1},` + start + `"b"}]`:  "a|b",
		`{"json\u0072pc":"2.0","method":"ping"}`:                          "ping",
		start + `"ping","method":"tools/call"}`:                           "",
		`{"method":"ping","note":"jsonrpc"}`:                              "",
		`"jsonrpc" is not JSON`:                                           "",
	} {
		if got := strings.Join(NewBody([]byte(body)).RPC(), "|"); got != want {
			t.Errorf("%s: got %q, want %q", body, got, want)
		}
	}
}
