package jsonio

import (
	"errors"
	"fmt"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"
)

// tagged is read by its tags, and is the model for byHand, which is read with a [Reader].
type tagged struct {
	Text   string   `json:"text"`
	Number *int64   `json:"number"`
	Bytes  *Base64  `json:"bytes"`
	List   []Base64 `json:"list"`
	Raw    Raw      `json:"raw"`
}

type byHand tagged

func (h *byHand) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	r := &Reader{Dec: dec}
	r.Object(nil,
		Optional("text", &h.Text),
		Optional("number", &h.Number),
		Optional("bytes", &h.Bytes),
		Optional("list", List(r, &h.List, func(b *Base64) { r.Value(b) })),
		Optional("raw", &h.Raw))
	return r.Err
}

func FuzzReaderAgreesWithTags(f *testing.F) {
	for _, seed := range []string{
		`null`, `{"t\u0065xt":"\ud800\n","other":{"text":1},"number":-0,"bytes":"YQ==","list":["","YQ=="],"raw":[ 1.0 ]}`,
		`{"text":null,"number":null,"bytes":null,"list":null,"raw":null}`, `{"list":[]}`, `{"list":{}}`, `{"list":[1]}`,
		`{"raw":nul}`,
	} {
		f.Add([]byte(seed))
	}
	for input := range refusals {
		f.Add([]byte(input))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var model tagged
		var got byHand
		want, err := Read(data, &model), Read(data, &got)
		if err != nil && want == nil && errors.Is(err, ErrMember) && got.List != nil {
			return // a null in a list, which tags let through
		}
		if (err == nil) != (want == nil) || err == nil && !cmp.Equal(tagged(got), model) {
			t.Errorf("got %+v, %v, want %+v, %v", got, err, model, want)
		}
	})
}

// An outer needs an id, and may hold another.
type outer struct{ inner *outer }

func (o *outer) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	return Object(dec, Optional("inner", &o.inner), Optional("hand", new(byHand)),
		OptionalOf('t', "flag", new(Raw)), Required("id", new(*int64)))
}

func TestReaderNamesTheMember(t *testing.T) {
	for input, want := range map[string]string{
		`{"id":1,"inner":{"id":2,"inner":null}}`: "<nil>",
		`{"inner":{}}`:                           "inner.id: is missing",
		`{"inner":{"id":null}}`:                  "inner.id: is null",
		`{"id":1,"flag":false}`:                  "<nil>",
		`{"flag":1}`:                             "flag: is a number, want a boolean",
		`{"inner":[]}`:                           "inner: is an array, want an object",
		`{"inner":{"id":"1"}}`:                   "inner.id: is a string, want a whole number",
		`{"id":1e3}`:                             "id: is not a whole number of 64 bits",
		`{"hand":{"list":["",null]}}`:            "hand.list.1: is null",
		`{"hand":{"bytes":"!"}}`:                 "hand.bytes: not standard padded base64",
		`{"hand":{"x":1,"x":1}}`:                 "hand.x: appears twice, so readers could disagree on its value",
	} {
		if got := fmt.Sprint(Read([]byte(input), new(outer))); got != want {
			t.Errorf("%s: got %s, want %s", input, got, want)
		}
	}
}
