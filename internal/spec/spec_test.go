package spec_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/internal/spec"
)

func TestLookup(t *testing.T) {
	for want, labels := range map[spec.Rules][]string{
		{Algorithm: spec.Concatenation, Required: spec.Core}:               {"", "1.0", "1.1", "2.0", "2.0.0"},
		{Algorithm: spec.CanonicalJSON, Required: spec.Core}:               {"1.2", "2.1", "2.1.0"},
		{Algorithm: spec.Commitments, Required: spec.Core}:                 {"3.0", "3.0.9"},
		{Algorithm: spec.Commitments, Required: spec.Core | spec.Identity}: {spec.Latest, "3.1.1", "3.1.10"},
		{}: {"3", "1.3", "3.2", "3.10", "03.1", "v3.1", "3.1 ", "3.1.", "3.1.x", "3.1.1x1", "3.1.-1", "3.1.1.1", ".1",
			"..1", "3.1." + strings.Repeat("1", 1000)},
	} {
		for _, label := range labels {
			if got, ok := spec.Lookup(label); got != want || ok != (want != spec.Rules{}) {
				t.Errorf("%.20q: got %v, %v", label, got, ok)
			}
		}
	}
}

func TestFieldsAreInOrderOfName(t *testing.T) {
	var names []string
	for f := range spec.Every.All() {
		named, ok := spec.FieldNamed(f.String())
		if !ok || named != f || spec.Core.Has(f) == (spec.Optional|spec.Identity).Has(f) {
			t.Errorf("%v is looked up as %v, or is not in one group", f, named)
		}
		names = append(names, f.String())
	}
	if !slices.IsSorted(names) || len(names) != spec.NumFields || spec.Every.Len() != len(names) ||
		spec.Every.String() != strings.Join(names, ", ") {
		t.Errorf("the fields are %v", spec.Every)
	}
	for range spec.Every.All() {
		break // an iterator that goes on panics
	}
	if _, ok := spec.FieldNamed("Seller"); ok {
		t.Error("a name matched in another case")
	}
}

func TestSelectAndPreimage(t *testing.T) {
	values := func(upstream, receipt string) *spec.Values {
		return &spec.Values{
			spec.RequestHash:           canon.String("q"),
			spec.ResponseHash:          canon.String("r"),
			spec.TransactionID:         canon.String("x"),
			spec.Timestamp:             canon.String("t"),
			spec.BuyerFingerprint:      canon.String(""),
			spec.Seller:                canon.String("é"),
			spec.UpstreamTimestamp:     canon.Value(upstream),
			spec.ReceiptContentHash:    canon.Value(receipt),
			spec.AgentIdentityVerified: canon.Value("false"),
			spec.IdentityConsistent:    canon.Value("false"),
		}
	}
	const core = `"request_hash":"q","response_hash":"r","seller":"\u00e9","timestamp":"t","transaction_id":"x"`
	for _, c := range []struct {
		label  string
		values *spec.Values
		want   string
	}{
		{"2.0", values(`"u"`, `"c"`), "qrxtéuc"},
		{"2.0", values(`""`, `null`), "qrxté"},
		{"2.1", values(`"u"`, `"c"`),
			`{"buyer_fingerprint":"","receipt_content_hash":"c",` + core + `,"upstream_timestamp":"u"}`},
		{"2.1", values(`""`, `null`), `{"buyer_fingerprint":"",` + core + `}`},
	} {
		rules, _ := spec.Lookup(c.label)
		if got := rules.Preimage(rules.Select(c.values)); string(got) != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.label, got, c.want)
		}
	}
	latest, _ := spec.Lookup(spec.Latest)
	got := latest.Select(&spec.Values{spec.AgentIdentityVerified: canon.Value("true")})
	if got.Present() != spec.Identity || string(got[spec.AgentIdentityVerified]) != "true" {
		t.Errorf("a verified identity alone is bound as %s", *got)
	}
	bound := latest.Select(values(`""`, `""`))
	for f, want := range map[spec.Field]string{
		spec.AgentIdentity: "null", spec.AgentIdentityVerified: "null", spec.IdentityConsistent: "false",
	} {
		if string(bound[f]) != want || bound.Present() != spec.Core|spec.Identity {
			t.Errorf("%v is bound as %s, among %v", f, bound[f], bound.Present())
		}
	}
}

func TestShape(t *testing.T) {
	hash, label := strings.Repeat("ab", 32), strings.Repeat("a", 63)
	for f, c := range map[spec.Field]struct{ good, bad []string }{
		spec.TransactionID: {[]string{"pi_AZaz09-"}, []string{"", "a b", "a.b", "é", "/", ":", "@", "[", "`", "{"}},
		spec.Timestamp: {[]string{"2026-09-23T07:21:44Z", "2026-09-23T07:21:44.123456+00:00"},
			[]string{"", "2026-09-23", "x2026-09-23T07:21:44Z", "2026-09-23T07:21:44Za"}},
		spec.Seller: {
			[]string{"localhost", "a-b_c.example.", "127.0.0.1", "bücher.example", label + "." + label},
			[]string{"", ".", "a..b", "a:443", "a b", label + "a", "a." + hash}},
		spec.UpstreamTimestamp: {[]string{"Mon, 02 Nov 2026 09:00:00 GMT"},
			[]string{"", "on, 02 Nov 2026 09:00:00 GMT", "Mon, 02 Nov 2026 09:00:00 GMT" + hash}},
		spec.BuyerFingerprint: {[]string{hash},
			[]string{"", hash[1:], hash + "a", strings.ToUpper(hash), "sha256:" + hash}},
		spec.ReceiptContentHash: {[]string{hash}, []string{"x"}},
	} {
		for i, text := range slices.Concat(c.good, c.bad) {
			if want, ok := spec.Shape(f, text); ok != (i < len(c.good)) || want == "" {
				t.Errorf("%v %q: got %q, %v", f, text, want, ok)
			}
		}
	}
}

func TestText(t *testing.T) {
	if text, ok := spec.Text(canon.Value(`"\u00e9\n"`)); !ok || text != "é\n" {
		t.Errorf("got %q, %v", text, ok)
	}
	for _, value := range []string{"", "null", "1", `"\ud800"`} {
		if text, ok := spec.Text(canon.Value(value)); ok || text != "" {
			t.Errorf("%s is the text %q", value, text)
		}
	}
}

func TestIsEmpty(t *testing.T) {
	for text, want := range map[string]bool{
		"": true, `""`: true, "null": true, "0": false, "false": false, `" "`: false,
	} {
		if spec.IsEmpty([]byte(text)) != want {
			t.Errorf("IsEmpty(%s) is not %v", text, want)
		}
	}
}
