package proof

import (
	"cmp"
	"iter"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/proofkit/proofkit/commit"
	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/internal/spec"
)

// fieldValue is what a proof keys by field name.
type fieldValue interface {
	digest.Prefixed | commit.Nonce | commit.Opening | canon.Value
}

// A byField is a JSON object that is keyed by field name. A nil one is empty.
type byField[T fieldValue] struct {
	has    spec.Set
	values [spec.NumFields]T
	// unknown is the first member name that is not that of a field.
	unknown *string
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

// unknownName returns a name that is not that of a field, quoted, or "".
func (b *byField[T]) unknownName() string {
	if b == nil || b.unknown == nil {
		return ""
	}
	return safetext.Quote(*b.unknown)
}

func (b *byField[T]) empty() bool { return b.fields() == 0 && b.unknownName() == "" }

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

func (b *byField[T]) MarshalJSONTo(enc *jsontext.Encoder) error {
	err := enc.WriteToken(jsontext.BeginObject)
	for f := range b.has.All() {
		err = cmp.Or(err, enc.WriteToken(jsontext.String(f.String())), json.MarshalEncode(enc, &b.values[f]))
	}
	return cmp.Or(err, enc.WriteToken(jsontext.EndObject))
}
