package exchange_test

import (
	"net/url"
	"testing"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/proof/exchange"
)

func TestTarget(t *testing.T) {
	const key, api = "sk-0123456789abcdef0", "https://api.test"
	hashed := "sha256:" + digest.Sum([]byte(key)).String()
	parse := func(text string) *url.URL {
		u, err := url.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		return u
	}
	for _, test := range []struct{ base, path, want string }{
		{"", "", ""},
		{"", "/a%2Fb/" + key, "/a%2Fb/" + key},
		{"/" + key + "/v2", "/" + key + "/v2/" + key + "1", "/" + hashed + "/v2/" + key + "1"},
		{"/" + key[1:], "/" + key[1:], "/" + key[1:]},
		{"/only-letters-in-a-long-name", "/only-letters-in-a-long-name", "/only-letters-in-a-long-name"},
		{"/01234567890123456789", "/01234567890123456789", "/01234567890123456789"},
		{"", "/" + hashed, "/sha256%3A" + hashed[len("sha256:"):]},
	} {
		sent := parse("https://user:password@api.test" + test.path + "#fragment")
		request := exchange.Request{Target: exchange.Target(sent, parse(api+test.base))}
		if request.Target != api+test.want || !request.IsTo(sent) {
			t.Errorf("%+v: recorded %s, and IsTo is %v", test, request.Target, request.IsTo(sent))
		}
	}

	redacted := exchange.Request{Target: api + "/" + hashed}
	if !redacted.IsTo(parse(redacted.Target)) || redacted.IsTo(parse(api+"/"+key+"1")) {
		t.Error("a hashed credential does not match its hash, or matches another")
	}
	imitation := exchange.Request{Target: exchange.Target(parse(api+"/"+hashed), nil)}
	if imitation.IsTo(parse(api + "/" + key)) {
		t.Error("a call to the hash of a segment passes for a call to the segment")
	}
}
