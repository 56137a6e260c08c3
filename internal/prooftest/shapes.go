package prooftest

import (
	"encoding/json"
	"strings"
)

// A Shape is one of the forms in which users hold a proof.
type Shape struct {
	Name string
	Doc  Doc
	// Proves is the number of fields that it proves.
	Proves int
}

// Shapes returns a new witnessed proof of [Fields] in every form that its version has.
func (w *World) Shapes(version string) []Shape {
	owner := w.Proof(version)
	all, public := 7, 0
	if version == "3.1" {
		all, public = 11, 4
	}
	shapes := []Shape{
		{"owner", owner, all},
		{"public", Public(owner), public},
		{"payment", owner.Without("certification_fee").With("payment", owner["certification_fee"]), all},
		{"envelope", Envelope(owner, Response), all},
		{"log", Doc{"tool": "scan", "result": Envelope(Public(owner), Response)}, public},
	}
	if strings.HasPrefix(version, "3.") {
		shapes = append(shapes, Shape{"stored", Stored(owner), all})
	}
	if version == "" {
		shapes = append(shapes, Shape{"first", w.First(), all})
	}
	return shapes
}

// First returns one of the very first proofs, which had no parties.
func (w *World) First() Doc {
	return w.ProofOf("", Fields().With("buyer_fingerprint", "").With("seller", "")).Without("parties", "seller")
}

// Envelope returns a proxy's answer with a proof and the JSON text of a body.
func Envelope(proof Doc, body string) Doc {
	return Doc{"proof": proof, "service_response": Doc{"status_code": 200, "body": json.RawMessage(body)}}
}

// Twice returns the document's text with a second member, of any value, at a path that it has.
func (d Doc) Twice(path string, value any) []byte {
	const mark = "@twice"
	return []byte(strings.Replace(string(d.With(path+mark, value).JSON()), mark, "", 1))
}
