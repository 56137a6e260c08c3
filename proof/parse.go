package proof

import (
	"errors"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/web"
	"github.com/proofkit/proofkit/proof/exchange"
)

// Parse reads a proof in any of its shapes: a public or an owner's view, a
// stored record, or a proxy's envelope, in UTF-8 or in UTF-16 with a byte order
// mark. It verifies nothing. Its error matches [check.ErrMalformed].
//
// A proof is at most 1 MiB and 64 levels deep. An envelope is at most 32 MiB,
// and the response body in it at most 1,000 levels deep.
func Parse(data []byte) (*Proof, error) { return new(Parser).Parse(data) }

// parseOther reads an envelope. If text is none, it returns the outcome of
// parseRecord, p and recordErr, or says what other kind of JSON it is.
func parseOther(text []byte, p *Proof, recordErr error) (*Proof, error) {
	var outer envelope
	outerErr := jsonio.Unmarshal(text, &outer)
	switch inner := outer.holder(); {
	case inner != nil && outerErr != nil:
		return nil, outerErr
	case inner != nil:
		return outer.open(text, inner)
	case outerErr != nil || outer.isDocument():
		return p, recordErr
	case web.ErrorMessage(text) != "":
		return nil, jsonio.Errorf(jsonio.ErrOtherDocument, "this is an API's error, not a proof: %s", web.ErrorMessage(text))
	case outer.ID != nil || !errors.Is(recordErr, jsonio.ErrMember):
		return nil, recordErr
	}
	return nil, jsonio.Errorf(jsonio.ErrOtherDocument, "this is not a proof: it has no hashes.chain")
}

// parseRecord reads a bare proof.
func parseRecord(text []byte) (*Proof, layout, error) {
	if len(text) > jsonio.MaxDocument {
		return nil, layout{}, jsonio.TooLarge(jsonio.MaxDocument)
	}
	if err := jsonio.CheckDepth(text); err != nil {
		return nil, layout{}, err
	}
	p := new(Proof)
	doc := recordReader{record: &p.record}
	if err := jsonio.Unmarshal(text, &doc); err != nil {
		return nil, layout{}, err
	}
	if err := p.record.checkForm(); err != nil {
		return nil, layout{}, err
	}
	return p, doc.layout, nil
}

// An envelope is a proxy's answer, or a client's log with one under "result".
type envelope struct {
	Proof    jsonio.Raw `json:"proof"`
	Response ifObject[struct {
		Body span `json:"body"`
	}] `json:"service_response"`
	Result ifObject[envelope] `json:"result"`

	// These tell a damaged proof from JSON of another kind.
	Hashes  jsonio.Raw `json:"hashes"`
	Version jsonio.Raw `json:"spec_version"`
	ID      jsonio.Raw `json:"proof_id"`
}

func (e *envelope) isDocument() bool { return e.Hashes != nil || e.Version != nil }

// holder returns the envelope that has the proof in it, or nil.
func (e *envelope) holder() *envelope {
	if e.Proof.IsObject() {
		return e
	}
	if e.Result.value != nil && e.Result.value.Proof.IsObject() {
		return e.Result.value
	}
	return nil
}

// open reads the proof in inner, which is e or its result.
func (e *envelope) open(text []byte, inner *envelope) (*Proof, error) {
	// With two documents in one, a reader could take the one that was not verified.
	further := inner.Result.value
	if e.isDocument() || inner.isDocument() || further != nil && (further.holder() != nil || further.isDocument()) {
		return nil, jsonio.Invalid("proof", "is next to another proof or a certificate, so the document is ambiguous")
	}
	var body span
	if inner.Response.value != nil {
		body = inner.Response.value.Body
	}
	// The body has a depth limit of its own, so a number takes its place here.
	rest := text
	if body.end > 0 {
		rest = slices.Concat(text[:body.start], []byte("0"), text[body.end:])
	}
	if err := jsonio.CheckDepth(rest); err != nil {
		return nil, err
	}
	p, _, err := parseRecord(inner.Proof)
	if err == nil && body.end > 0 {
		p.envelopeBody = exchange.NewBody(slices.Clone(text[body.start:body.end]))
	}
	return p, err
}

// An ifObject is a member that is unknown, and so ignored, unless it is an object.
type ifObject[T any] struct{ value *T }

func (o *ifObject[T]) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() != '{' {
		return dec.SkipValue()
	}
	o.value = new(T)
	return json.UnmarshalDecode(dec, o.value)
}

// A span is the place of a value in a text. It is zero for null. It reads itself as the body in an envelope.
type span struct{ start, end int64 }

func (s *span) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	// A body is the upstream's text, in which the last of two equal names wins.
	return json.UnmarshalDecode(dec, (*rawSpan)(s), jsontext.AllowDuplicateNames(true))
}

type rawSpan span

func (s *rawSpan) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	value, err := dec.ReadValue()
	if err == nil && value.Kind() != 'n' {
		*s = rawSpan{dec.InputOffset() - int64(len(value)), dec.InputOffset()}
	}
	return err
}
