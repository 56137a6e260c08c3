package canon

import (
	"encoding"
	stdjson "encoding/json"
	"errors"
	"math"
	"reflect"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// A Value is one JSON value in canonical form, so equal values have equal
// bytes. A nil Value is absent, which is not the same as null.
type Value []byte

// MarshalJSON returns v, or null if v is absent. An encoder may escape its
// strings again; reading them back gives the same Value.
func (v Value) MarshalJSON() ([]byte, error) {
	if len(v) == 0 {
		return []byte("null"), nil
	}
	return v, nil
}

// UnmarshalJSON sets v to the canonical form of text.
func (v *Value) UnmarshalJSON(text []byte) error {
	return v.set(validate(text))
}

// UnmarshalJSONFrom sets v to the canonical form of the next value in dec,
// whose options decide whether duplicate names and lone surrogates are read.
func (v *Value) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	return v.set(dec.ReadValue())
}

// set sets v from the results of reading a value. On error, v is unchanged.
func (v *Value) set(value []byte, err error) error {
	if err != nil {
		return err
	}
	form, err := appendValid(make([]byte, 0, len(value)), value)
	if err == nil {
		*v = form
	}
	return err
}

// Marshal returns the canonical form of v, which it encodes as encoding/json
// does except that a float stays a float, as in Python: float64(1) gives 1.0,
// and int(1) gives 1.
//
// A [Value], a json.RawMessage, a json.Number and the output of a MarshalJSON
// method are taken as JSON text, so their spelling decides. Pass JSON that you
// received in one of those forms: decoding it into an interface turns every
// integer into a float.
//
// Use Marshal to rebuild a document that Python hashed. To hash what a Go
// program sends, pass the output of encoding/json to [Sum].
func Marshal(v any) (Value, error) {
	text, err := json.Marshal(v, marshalOptions())
	if err != nil {
		return nil, err
	}
	return Append(nil, text)
}

var marshalOptions = sync.OnceValue(func() json.Options {
	return json.JoinOptions(jsonv1.DefaultOptionsV1(), json.WithMarshalers(json.MarshalToFunc(marshalNumber)))
})

// marshalNumber is called with a pointer to each Go value. It writes floats, and
// returns errors.ErrUnsupported to leave any other value to the encoder.
func marshalNumber(enc *jsontext.Encoder, pointer any) error {
	switch p := pointer.(type) {
	case *stdjson.Number:
		return json.MarshalEncode(enc, jsonv1.Number(*p))
	case json.Marshaler, json.MarshalerTo, encoding.TextMarshaler, encoding.TextAppender:
		return errors.ErrUnsupported
	}
	v := reflect.ValueOf(pointer).Elem()
	if quoted, _ := json.GetOption(enc.Options(), json.StringifyNumbers); quoted || !v.CanFloat() {
		return errors.ErrUnsupported
	}
	if math.IsNaN(v.Float()) || math.IsInf(v.Float(), 0) {
		return errors.ErrUnsupported // the encoder has its own error for these
	}
	return enc.WriteValue(appendFloat(enc.AvailableBuffer(), v.Float(), v.Type().Bits()))
}
