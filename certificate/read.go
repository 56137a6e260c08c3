package certificate

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proofkit/proofkit/internal/jsonio"
)

// UnmarshalJSONFrom reads the members of a certificate. The input of dec must be d.text.
func (d *document) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	r := &jsonio.Reader{Dec: dec}
	// keepText also keeps the value as it is written, since that is what was signed.
	keepText := func(text *[]byte, read func(*jsonio.Reader)) func() {
		return func() {
			start := dec.InputOffset()
			read(r)
			*text = bytes.TrimLeft(d.text[start:dec.InputOffset()], " \t\r\n:")
		}
	}
	// A witness is not read here: an error in it matters only to those who check it.
	witness := func() { d.anchored = true }
	r.Object(nil,
		jsonio.Required("spec_version", &d.version),
		jsonio.Required("body", keepText(&d.bodyText, d.body.read)),
		jsonio.Required("body_digest", &d.seal.BodyDigest),
		jsonio.Required("receipt", keepText(&d.receiptText, d.seal.Receipt.read)),
		jsonio.Required("signature", &d.seal.Signature),
		jsonio.Optional("timestamp_authority", witness),
		jsonio.Optional("transparency_log", witness))
	return r.Err
}

func (c *receipt) read(r *jsonio.Reader) {
	other := func(string) {
		c.hasOthers = true
		r.Raw()
	}
	r.Object(other,
		jsonio.Required("body_digest", &c.BodyDigest),
		jsonio.Required("issued_at", &c.IssuedAt),
		jsonio.Required("public_key", &c.PublicKey))
}

// ParseBody reads the JSON of a body, such as the field "body" of a report. It
// checks no signature, so trust the result only if the text is from a report's Proven.
func ParseBody(text []byte) (*Body, error) {
	body := new(Body)
	err := jsonio.Read(text, (*bodyReader)(body))
	if err = cmp.Or(err, body.checkRules()); err != nil {
		return nil, err
	}
	return body, nil
}

// A bodyReader keeps the strict reading of a body out of the methods of [Body], which callers decode as they like.
type bodyReader Body

func (b *bodyReader) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	r := &jsonio.Reader{Dec: dec}
	(*Body)(b).read(r)
	return r.Err
}

func (b *Body) read(r *jsonio.Reader) {
	extra := func(name string) {
		if b.Extra == nil {
			b.Extra = make(map[string]json.RawMessage)
		}
		value, _ := r.Raw().MarshalJSON() // it only turns nil into null
		b.Extra[name] = bytes.Clone(value)
	}
	// Decoding would replace a lone surrogate, and put different names in one cell.
	name := func(into *string) {
		if !r.Is('"') {
			return
		}
		text, err := jsontext.AppendUnquote(nil, r.Raw())
		if err != nil {
			r.Fail(errors.New("holds half of a surrogate pair"))
		}
		*into = string(text)
	}
	file := func(f *File) func() {
		return func() { r.Object(nil, jsonio.Required("sha256", &f.SHA256), jsonio.Required("bytes", &f.Bytes)) }
	}
	r.Object(extra,
		jsonio.Required("run_id", &b.RunID),
		jsonio.Required("harness", &b.Harness),
		jsonio.Required("model", &b.Model),
		jsonio.Required("window", func() { name(&b.Window) }),
		jsonio.Required("arms", jsonio.List(r, &b.Arms, name)),
		jsonio.Required("valid", &b.Valid),
		jsonio.Optional("invalid_reasons", jsonio.List(r, &b.InvalidReasons, func(s *string) { r.Value(s) })),
		jsonio.Required("arm_deltas", jsonio.List(r, &b.ArmDeltas, func(d *ArmDelta) {
			r.Object(nil,
				jsonio.Required("arm", &d.Arm),
				jsonio.Required("baseline", &d.Baseline),
				jsonio.Required("metric", &d.Metric),
				jsonio.Required("n", &d.N),
				jsonio.Required("delta", &d.Delta),
				jsonio.Required("low", &d.Low),
				jsonio.Required("high", &d.High))
		})),
		jsonio.Required("positive_control", func() {
			r.Object(nil,
				jsonio.Required("name", &b.PositiveControl.Name),
				jsonio.Required("detected", &b.PositiveControl.Detected),
				jsonio.Required("score", &b.PositiveControl.Score))
		}),
		jsonio.Optional("date_probe", func() {
			b.DateProbe = new(DateProbe)
			r.Object(nil,
				jsonio.Required("trials", &b.DateProbe.Trials),
				jsonio.Required("recovered", &b.DateProbe.Recovered))
		}),
		jsonio.Optional("audit_findings", jsonio.List(r, &b.AuditFindings, func(f *Finding) {
			r.Object(nil,
				jsonio.Required("rule", &f.Rule),
				jsonio.Required("quote", &f.Quote),
				jsonio.Required("step", &f.Step))
		})),
		jsonio.Required("files", func() {
			r.Object(nil,
				jsonio.Required("served_rows", file(&b.Files.ServedRows)),
				jsonio.Required("transcript", file(&b.Files.Transcript)))
		}))
}
