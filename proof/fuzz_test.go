package proof_test

import (
	"errors"
	"testing"

	"github.com/proofkit/proofkit/check"
	pt "github.com/proofkit/proofkit/internal/prooftest"
	"github.com/proofkit/proofkit/proof"
)

// Each fuzzing process has its own keys, so no seed may rely on being verified.

func FuzzParse(f *testing.F) {
	for _, version := range []string{"", "2.1", "3.1"} {
		for _, shape := range world.Shapes(version) {
			f.Add(shape.Doc.JSON())
		}
	}
	f.Add([]byte("\xff\xfe{\x00}\x00"))
	f.Add([]byte(`{"proof":{},"service_response":{"body":{"a":1,"a":"\ud800"}}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		expect(t, data, "")
		p, err := proof.Parse(data)
		if err != nil {
			if !errors.Is(err, check.ErrMalformed) {
				t.Fatalf("an error that is not malformed: %v", err)
			}
			return
		}
		if again, err := proof.Parse([]byte(textOf(p))); err != nil || again.ChainHash() != p.ChainHash() {
			t.Fatalf("%s does not read back: %v", textOf(p), err)
		}
		if public, err := p.Public(); err == nil {
			view := pt.ParseDoc([]byte(textOf(public)))
			if len(pt.Public(view).Merged(doc{"request_data": 1, "response_data": 1})) < len(view) {
				t.Fatalf("an owner's member in %s", textOf(public))
			}
		}
	})
}

func FuzzDisclosure(f *testing.F) {
	owner := world.Proof("3.1")
	public, truth := parse(pt.Public(owner)), verify(owner).Proven
	file := pt.Disclosure(owner, "seller", "request_hash").With("request_data", raw(pt.Request))
	for _, seed := range []doc{file, file["disclosed"].(doc), {"disclosed": nil}, owner} {
		f.Add(seed.JSON())
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, field := range expect(t, input{document: public, disclosure: data}, "").Proven {
			got, want := string(field.Value), string(truth.Get(field.Name))
			switch field.Name {
			case "request_data":
				got, want = pt.HashJSON(got), pt.HashJSON(pt.Request)
			case "response_data":
				got, want = pt.HashJSON(got), pt.HashJSON(pt.Response)
			}
			if got != want {
				t.Fatalf("%s is proven as %s, want %s", field.Name, got, want)
			}
		}
	})
}
