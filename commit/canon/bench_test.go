package canon_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/gowebpki/jcs"

	"github.com/proofkit/proofkit/commit/canon"
)

// mixed returns about size bytes of records such as an API serves.
func mixed(size int) []byte {
	r := rand.New(rand.NewPCG(3, 4))
	notes := []string{
		"Delivered to the front desk and signed for", "Livré à l'accueil, 東京 😀",
		`line one\nline \"two\" \u00e9`,
	}
	text := []byte(`{"items": [`)
	for i := 0; len(text) < size; i++ {
		text = fmt.Appendf(text, `{"id": %d, "name": "item %x", "price": %.2f, "score": %v, "active": %t, "note": "%s", `+
			`"tags": ["red", "large", null], "owner": {"user_id": %d, "email": "user%d@example.com"}}, `,
			i, r.Uint32(), 1000*r.Float64(), r.Float64(), i%2 == 0, notes[i%len(notes)], r.Int32(), i)
	}
	return append(text, `{}]}`...)
}

func benchmarkAppend(b *testing.B, text []byte) {
	b.SetBytes(int64(len(text)))
	b.ReportAllocs()
	for b.Loop() {
		if _, err := canon.Append(nil, text); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkCanon(b *testing.B) {
	text := mixed(1 << 20)
	b.Run("canon", func(b *testing.B) { benchmarkAppend(b, text) })
	b.Run("jcs", func(b *testing.B) {
		b.SetBytes(int64(len(text)))
		for b.Loop() {
			if _, err := jcs.Transform(text); err != nil {
				b.Fatal(err)
			}
		}
	})
}

// BenchmarkShapes shows whether the rate holds as each hard shape grows.
func BenchmarkShapes(b *testing.B) {
	repeat := func(opening, item, closing string) func(int) []byte {
		return func(size int) []byte { return []byte(opening + strings.Repeat(item, size/len(item)) + closing) }
	}
	for _, shape := range []struct {
		name string
		text func(size int) []byte
	}{
		{"mixed", mixed},
		{"keys", func(size int) []byte { // 100,000 and 1,000,000 of them
			text := []byte("{")
			for _, i := range rand.New(rand.NewPCG(5, 6)).Perm(size / 30) {
				text = fmt.Appendf(text, `"customer_%08d":%9d,`, i, i)
			}
			return append(text, `"":0}`...)
		}},
		{"one-key", repeat("{", `"":0,`, `"":1}`)},
		{"small-objects", repeat("[", `{"b":0,"a":0},`, "0]")},
		{"escapes", repeat(`"`, `\n\u00E9é\ud83d\ude00\/😀`, `"`)},
		{"deep", repeat(strings.Repeat(`{"b":`, canon.MaxDepth)+`"`, "x",
			`"`+strings.Repeat(`,"a":0}`, canon.MaxDepth))},
		{"integer", repeat("", "7", "")},
		{"float", repeat("0.", "7", "")},
		{"subnormals", repeat("[", "5e-324,", "0]")},
		{"near-halfway", repeat("[", "1.0000000000000001079e-300,1.00000000000000012685613e+300,", "0]")},
		{"floats", repeat("[", "5e-24,", "0]")},
		{"long-keys", func(size int) []byte { return fmt.Appendf(nil, `{"%[1]sb":0,"%[1]sa":0}`, zeros(size/2)) }},
	} {
		for _, megabytes := range []int{3, 30} {
			b.Run(fmt.Sprintf("%s/%dMB", shape.name, megabytes),
				func(b *testing.B) { benchmarkAppend(b, shape.text(megabytes*1e6)) })
		}
	}
}

func BenchmarkSmall(b *testing.B) {
	b.Run("String", func(b *testing.B) {
		for b.Loop() {
			canon.String("api.example.com")
		}
	})
	b.Run("UnmarshalJSON", func(b *testing.B) {
		var v canon.Value
		text := []byte(`"api.example.com"`)
		for b.Loop() {
			if err := v.UnmarshalJSON(text); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("15-values/canon", benchmarkValues[canon.Value])
	b.Run("15-values/raw", benchmarkValues[jsontext.Value])
}

func benchmarkValues[V any](b *testing.B) {
	text := []byte("[" + strings.Repeat(`"api.example.com",true,null,`, 4) + `"bound",true,null]`)
	for b.Loop() {
		var values [15]V
		if err := json.Unmarshal(text, &values); err != nil {
			b.Fatal(err)
		}
	}
}
