package proof

import (
	"iter"
	"reflect"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/commit"
	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/internal/spec"
)

// A version is a spec_version that the table has.
type version string

func (v *version) UnmarshalText(label []byte) error {
	if _, ok := spec.Lookup(string(label)); !ok || len(label) == 0 {
		return check.Malformedf(check.ReasonUnsupportedVersion,
			"spec_version: %s is not a known version of a proof (the latest is %s)", safetext.Quote(string(label)), spec.Latest)
	}
	*v = version(label)
	return nil
}

// Plain values are held in canonical form, which is how they are compared,
// hashed and reported. For each of these types, null is absent.
type (
	loose      canon.Value // any type
	text       canon.Value // a string
	flag       canon.Value // a boolean
	hashOrNone canon.Value // a hash, held as bare hex, or the empty string
)

func (v loose) MarshalJSON() ([]byte, error)      { return v, nil }
func (v text) MarshalJSON() ([]byte, error)       { return v, nil }
func (v flag) MarshalJSON() ([]byte, error)       { return v, nil }
func (v hashOrNone) MarshalJSON() ([]byte, error) { return v, nil }

func (v *loose) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() == 'n' {
		return dec.SkipValue()
	}
	return (*canon.Value)(v).UnmarshalJSONFrom(dec)
}

func (v *text) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if kind := dec.PeekKind(); kind != '"' && kind != 'n' {
		return wrongKind[string](dec)
	}
	return (*loose)(v).UnmarshalJSONFrom(dec)
}

func (v *flag) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if kind := dec.PeekKind(); kind != 't' && kind != 'f' && kind != 'n' {
		return wrongKind[bool](dec)
	}
	return (*loose)(v).UnmarshalJSONFrom(dec)
}

func (v *hashOrNone) UnmarshalText(text []byte) error {
	if len(text) == 0 {
		*v = hashOrNone(`""`)
		return nil
	}
	var hash digest.Hash
	if err := hash.UnmarshalText(text); err != nil {
		return err
	}
	*v = hashOrNone(hashValue(hash))
	return nil
}

// hashValue returns a hash as it is committed: a string of bare hex.
func hashValue(hash digest.Hash) canon.Value {
	value, _ := hash.AppendText(append(make([]byte, 0, 2*len(hash)+2), '"'))
	return append(value, '"')
}

// wrongKind returns the error for a next value that is not a Want.
func wrongKind[Want any](dec *jsontext.Decoder) error {
	kind := dec.PeekKind()
	if err := dec.SkipValue(); err != nil {
		return err
	}
	return &json.SemanticError{JSONPointer: dec.StackPointer(), JSONKind: kind, GoType: reflect.TypeFor[Want]()}
}

// fieldValue is what a proof keys by field name.
type fieldValue interface {
	digest.Prefixed | commit.Nonce | commit.Opening | canon.Value
}

// A byField is a JSON object that is keyed by field name. A nil one is empty.
type byField[T fieldValue] struct {
	has    spec.Set
	values [spec.NumFields]T
	// strays is the names that are not those of fields.
	strays []string
}

func (b *byField[T]) fields() spec.Set {
	if b == nil {
		return 0
	}
	return b.has
}

func (b *byField[T]) set(f spec.Field, value T) {
	b.has.Add(f)
	b.values[f] = value
}

func (b *byField[T]) all() iter.Seq2[spec.Field, T] {
	return func(yield func(spec.Field, T) bool) {
		for f := range b.fields().All() {
			if !yield(f, b.values[f]) {
				return
			}
		}
	}
}

// stray returns a name that is not that of a field, quoted, or "".
func (b *byField[T]) stray() string {
	if b == nil || len(b.strays) == 0 {
		return ""
	}
	return safetext.Quote(b.strays[0])
}

func (b *byField[T]) empty() bool { return b.fields() == 0 && b.stray() == "" }

// union returns b with the fields that only other has.
func (b *byField[T]) union(other *byField[T]) *byField[T] {
	if b == nil {
		return other
	}
	both := *b
	for f, value := range other.all() {
		if !b.has.Has(f) {
			both.set(f, value)
		}
	}
	return &both
}

func (b *byField[T]) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() != '{' {
		return wrongKind[struct{}](dec)
	}
	if _, err := dec.ReadToken(); err != nil {
		return err
	}
	_, nullCounts := any(&b.values[0]).(*canon.Value) // null can be committed
	for dec.PeekKind() != '}' {
		token, err := dec.ReadToken()
		if err != nil {
			return err
		}
		name := token.String()
		f, known := spec.FieldNamed(name)
		switch {
		case !nullCounts && dec.PeekKind() == 'n':
			err = dec.SkipValue()
		case known:
			b.has.Add(f)
			err = json.UnmarshalDecode(dec, &b.values[f])
		default:
			b.strays = append(b.strays, strings.Clone(name))
			err = dec.SkipValue()
		}
		if err != nil {
			return err
		}
	}
	_, err := dec.ReadToken()
	return err
}

func (b *byField[T]) MarshalJSONTo(enc *jsontext.Encoder) error {
	if err := enc.WriteToken(jsontext.BeginObject); err != nil {
		return err
	}
	for f := range b.has.All() {
		if err := enc.WriteToken(jsontext.String(f.String())); err != nil {
			return err
		}
		if err := json.MarshalEncode(enc, &b.values[f]); err != nil {
			return err
		}
	}
	return enc.WriteToken(jsontext.EndObject)
}
