package issue_test

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"math"
	"math/big"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/proofkit/proofkit"
	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/proof"
	documents "github.com/proofkit/proofkit/proof/exchange"
	"github.com/proofkit/proofkit/proof/issue"
	"github.com/proofkit/proofkit/proof/issue/issuetest"
)

func newMemoryIssuer(t *testing.T) *issue.Issuer {
	db := prooftest.Must(sql.Open("sqlite", ":memory:"))
	issuer := prooftest.Must(issue.New(t.Context(), issuetest.Options(db)))
	t.Cleanup(func() {
		if err := issuer.Close(context.Background()); err != nil {
			t.Error(err)
		}
		db.Close()
	})
	return issuer
}

type (
	namedBytes []byte
	// hexBytes has an encoding of its own, which wins over its being bytes.
	hexBytes []byte
)

func (h hexBytes) MarshalJSON() ([]byte, error) { return json.Marshal(digest.Sum(h).String()) }

func TestSealedBodyMatchesTheBodyThatWasSent(t *testing.T) {
	const text = `{"amount": 100.0, "count": 3, "to": "é"}`
	type sample struct {
		value any
		sent  string
	}
	samples := []sample{
		{[]byte(text), text},
		{new([]byte(text)), text},
		{namedBytes(text), text},
		{json.RawMessage(text), text},
		{new(json.RawMessage(text)), text},
		{canon.Value(text), text},
		{[]byte("\ufeff" + text + "\r\n"), text},
		{[]byte("\xff\xfe[\x001\x00]\x00"), `[1]`},
	}
	for _, value := range []any{
		float64(100), float32(0.1), float32(16777216), 1e16, 1e20, 1e21, 1e-7, math.Copysign(0, -1),
		uint64(math.MaxUint64), json.Number("10.0"), big.NewInt(7), big.NewFloat(2),
		text, "<\xff\u2028>", time.Date(2026, 1, 2, 3, 4, 5, 6, time.UTC), time.Second,
		[]int(nil), map[string]int(nil), (*int)(nil), (*[]byte)(nil), json.RawMessage(nil),
		[2]byte{1, 2}, net.IPv4(127, 0, 0, 1), hexBytes("x"),
		map[string]any{"amount": 100.0, "blob": []byte(text), "raw": json.RawMessage(`1.0`)},
		struct {
			Amount float64 `json:"amount"`
			Fee    float64 `json:"fee,omitempty"`
			Quoted float64 `json:"quoted,string"`
			Secret string  `json:"-"`
		}{Amount: 100, Quoted: 2, Secret: "x"},
	} {
		samples = append(samples, sample{value, string(prooftest.Must(json.Marshal(value)))})
	}

	ctx, issuer := t.Context(), newMemoryIssuer(t)
	ids := make([]string, len(samples))
	for i, s := range samples {
		sealed, err := issuer.Seal(ctx, issue.Exchange{Request: s.value, Response: s.value})
		if err != nil {
			t.Fatalf("%T %s: %v", s.value, s.sent, err)
		}
		ids[i] = sealed.ID()
	}
	if err := issuer.Flush(ctx); err != nil {
		t.Fatal(err)
	}
	trusted := prooftest.Must(issuer.Trust(ctx))
	verifier := prooftest.Must(proofkit.NewVerifier(proofkit.Options{Trust: trusted, Offline: true}))
	for i, s := range samples {
		document := prooftest.Must(prooftest.Must(issuer.Wait(ctx, ids[i])).MarshalJSON())
		input := proofkit.Input{Document: document, Request: []byte(s.sent), Response: []byte(s.sent)}
		if _, err := verifier.Verify(ctx, input); err != nil {
			t.Errorf("%T %s: %v", s.value, s.sent, err)
		}
	}
}

func TestSealRefusesBodies(t *testing.T) {
	const document = `{"status":200,"type":"proofkit.http/1"}`
	issuer := newMemoryIssuer(t)
	for want, bodies := range map[string][]any{
		"to seal any other body": {
			[]byte("plain text"), []byte{}, []byte(nil), namedBytes("{} {}"), []byte("\x89PNG"),
			json.RawMessage(`{"a":`), json.RawMessage{}, []byte(`[NaN]`),
		},
		"pass the bytes": {bytes.NewBufferString("{}"), strings.NewReader("{}")},
		"unsupported":    {math.Inf(1), make(chan int)},
		"for another body": {
			[]byte(document), json.RawMessage(document), canon.Value(document), []byte("\ufeff" + document),
			map[string]string{"type": "proofkit.anything/2"},
			documents.Response{Type: documents.Type},
			[]byte(`{ "\u0074ype" : "proofkit\u002ehttp/1" }`),
			[]byte(`{"type":"order","type":"proofkit.http/1"}`),
			[]byte(`{"\ud800":1,"\ud801":2,"type":"proofkit.http/1"}`),
		},
	} {
		for _, body := range bodies {
			for _, e := range []issue.Exchange{{Request: body, Response: 1}, {Request: 1, Response: body}} {
				if _, err := issuer.Seal(t.Context(), e); err == nil || !strings.Contains(err.Error(), want) {
					t.Errorf("%T %q: got %v, want an error with %q", body, body, err, want)
				}
			}
		}
	}
}

func TestSealAcceptsBodiesThatOnlyMentionOurTypes(t *testing.T) {
	const document = `{"status":200,"type":"proofkit.http/1"}`
	issuer := newMemoryIssuer(t)
	for _, text := range []string{
		`[` + document + `]`,
		`{"inner":` + document + `,"type":"order"}`,
		`{"type":` + document + `}`,
		`{"Type":"proofkit.http/1","z":` + document + `}`,
		`{"type":"proofkit"}`,
	} {
		// The recorder passes its documents as data, which stays allowed.
		e := issue.Exchange{Request: []byte(text), Facts: proof.Facts{ResponseData: canon.Value(document)}}
		if _, err := issuer.Seal(t.Context(), e); err != nil {
			t.Errorf("%s: %v", text, err)
		}
	}
}
