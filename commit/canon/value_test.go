package canon_test

import (
	stdjson "encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/proofkit/proofkit/commit/canon"
)

type holder struct {
	V canon.Value `json:"v,omitzero"`
}

var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true),
	jsontext.PreserveRawStrings(true))

var codecs = map[string]struct {
	marshal   func(any) ([]byte, error)
	unmarshal func([]byte, any) error
}{
	"v1": {stdjson.Marshal, stdjson.Unmarshal},
	"v2": {
		func(v any) ([]byte, error) { return json.Marshal(v, lenient) },
		func(text []byte, v any) error { return json.Unmarshal(text, v, lenient) },
	},
}

func TestValueRoundTrips(t *testing.T) {
	for name, codec := range codecs {
		for _, c := range forms {
			var first, second holder
			text := []byte(`{"v":` + c.text + `}`)
			err := codec.unmarshal(text, &first)
			clear(text) // a Value must not share the input
			if err != nil || string(first.V) != c.want {
				t.Errorf("%s: %.60s was read as %.60s, %v", name, c.text, first.V, err)
			}
			text, err = codec.marshal(first)
			if err := errors.Join(err, codec.unmarshal(text, &second)); err != nil || string(second.V) != c.want {
				t.Errorf("%s: %.60s came back as %.60s, %v", name, c.want, second.V, err)
			}
		}
		if text, err := codec.marshal([]any{holder{}, canon.Value(nil)}); string(text) != `[{},null]` {
			t.Errorf("%s: absent values were written as %s, %v", name, text, err)
		}
	}
}

func TestValueRefusals(t *testing.T) {
	deep := strings.Repeat("[", canon.MaxDepth+1) + strings.Repeat("]", canon.MaxDepth+1)
	for _, c := range append(refusals, struct{ text, cause string }{text: deep}) {
		h := holder{V: canon.Value("7")}
		if err := h.V.UnmarshalJSON([]byte(c.text)); err == nil || string(h.V) != "7" {
			t.Errorf("UnmarshalJSON(%.40q) gave %.40s, %v", c.text, h.V, err)
		}
		for name, codec := range codecs {
			if err := codec.unmarshal([]byte(`{"v":`+c.text+`}`), &h); err == nil {
				t.Errorf("%s read %.40q", name, c.text)
			}
		}
	}
}

type (
	celsius float64
	percent float64
)

func (p percent) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "%g%%", float64(p)), nil }

func TestMarshal(t *testing.T) {
	one := 1.0
	for _, c := range []struct {
		value any
		want  string
	}{
		{nil, `null`},
		{one, `1.0`},
		{
			[]any{1, &one, math.Copysign(0, -1), 1e16, 1e21, uint64(math.MaxUint64)},
			`[1,1.0,-0.0,1e+16,1e+21,18446744073709551615]`,
		},
		{[]any{float32(0.1), float32(2), celsius(20), percent(5)}, `[0.1,2.0,20.0,"5%"]`},
		{map[string]any{"b": 0.0, "a": "<é\xff>", "c": []int(nil)}, `{"a":"<\u00e9\ufffd>","b":0.0,"c":null}`},
		{
			[]any{stdjson.Number("1"), stdjson.Number("1E2"), stdjson.Number("12345678901234567890123")},
			`[1,100.0,12345678901234567890123]`,
		},
		{stdjson.RawMessage(` {"b":1.0, "a":0, "a":"\ud800"}`), `{"a":"\ud800","b":1.0}`},
		{[]any{jsontext.Value(`1e0`), canon.Value(`"\udc00"`), canon.Value(nil)}, `[1.0,"\udc00",null]`},
		{struct {
			Wait   time.Duration
			Amount float64 `json:"amount"`
			Fee    float64 `json:"fee,omitempty"`
			Quoted float64 `json:"quoted,string"`
		}{Wait: 5, Quoted: 2}, `{"Wait":5,"amount":0.0,"quoted":"2"}`},
	} {
		if got, err := canon.Marshal(c.value); err != nil || string(got) != c.want {
			t.Errorf("Marshal(%#v) = %s, %v; want %s", c.value, got, err, c.want)
		}
	}
}

func TestMarshalRefusals(t *testing.T) {
	cycle := map[string]any{}
	cycle["self"] = cycle
	for i, value := range []any{
		math.NaN(), math.Inf(1), []float32{float32(math.Inf(-1))}, make(chan int), cycle,
		stdjson.RawMessage("\"\xff\""), stdjson.RawMessage(`{`), stdjson.Number("x"), stdjson.Number("1e400"),
	} {
		if got, err := canon.Marshal(value); err == nil || got != nil || len(err.Error()) > 250 {
			t.Errorf("value %d gave %s, %v; want a short error", i, got, err)
		}
	}
}
