package certificate

import (
	"bytes"
	"encoding"
	stdjson "encoding/json"
	"errors"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/proofkit/proofkit/internal/jsonio"
)

// UnmarshalJSONFrom reads d.text, which is what dec holds. Struct tags could
// not tell a member that is missing or null from one that is zero.
func (d *document) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	r := &reader{jsonio.Reader{Dec: dec}, d.text}
	witness := func() { d.anchored = true; r.skip() }
	r.object(nil,
		required("spec_version", &d.version),
		required("body", func() { d.bodyText = r.span(func() { r.body(&d.body) }) }),
		required("body_digest", &d.seal.BodyDigest),
		required("receipt", func() { d.receiptText = r.span(func() { r.receipt(&d.seal.Receipt) }) }),
		required("signature", &d.seal.Signature),
		// A fault in a witness concerns only those who check it.
		optional("timestamp_authority", witness),
		optional("transparency_log", witness))
	return r.Err
}

func (r *reader) receipt(c *receipt) {
	r.object(nil, required("body_digest", &c.BodyDigest), required("issued_at", &c.IssuedAt), required("public_key", &c.PublicKey))
}

func (r *reader) body(b *Body) {
	file := func(f *File) func() {
		return func() { r.object(nil, required("sha256", &f.SHA256), required("bytes", &f.Bytes)) }
	}
	r.object(&b.Extra,
		required("run_id", &b.RunID),
		required("harness", &b.Harness),
		required("model", &b.Model),
		required("window", func() { r.name(&b.Window) }),
		required("arms", list(r, &b.Arms, r.name)),
		required("valid", &b.Valid),
		optional("invalid_reasons", list(r, &b.InvalidReasons, func(s *string) { r.value(s) })),
		required("arm_deltas", list(r, &b.ArmDeltas, func(d *ArmDelta) {
			r.object(nil, required("arm", &d.Arm), required("baseline", &d.Baseline), required("metric", &d.Metric),
				required("n", &d.N), required("delta", &d.Delta), required("low", &d.Low), required("high", &d.High))
		})),
		required("positive_control", func() {
			c := &b.PositiveControl
			r.object(nil, required("name", &c.Name), required("detected", &c.Detected), required("score", &c.Score))
		}),
		optional("date_probe", func() {
			b.DateProbe = new(DateProbe)
			r.object(nil, required("trials", &b.DateProbe.Trials), required("recovered", &b.DateProbe.Recovered))
		}),
		optional("audit_findings", list(r, &b.AuditFindings, func(f *Finding) {
			r.object(nil, required("rule", &f.Rule), required("quote", &f.Quote), required("step", &f.Step))
		})),
		required("files", func() {
			r.object(nil, required("served_rows", file(&b.Files.ServedRows)), required("transcript", file(&b.Files.Transcript)))
		}))
}

// A reader goes through the text of a file once.
type reader struct {
	jsonio.Reader
	text []byte
}

// A member says where the value of a name goes: see [reader.value].
type member struct {
	name     string
	into     any
	optional bool // it may be missing or null
}

func required(name string, into any) member { return member{name, into, false} }
func optional(name string, into any) member { return member{name, into, true} }

// object reads members, and keeps any others in rest unless that is nil.
func (r *reader) object(rest *map[string]stdjson.RawMessage, members ...member) {
	var seen uint64
	for name := range r.Members() {
		switch i := slices.IndexFunc(members, func(m member) bool { return m.name == string(name) }); {
		case i >= 0:
			if seen |= 1 << i; !members[i].optional || !r.Null() {
				r.value(members[i].into)
			}
		case rest == nil:
			r.skip()
		default:
			if *rest == nil {
				*rest = make(map[string]stdjson.RawMessage)
			}
			(*rest)[string(name)] = bytes.Clone(r.span(r.skip))
		}
	}
	for i, m := range members {
		if seen&(1<<i) == 0 && !m.optional {
			r.Lacks(m.name)
		}
	}
}

// list returns the function that reads an array into elements.
func list[T any](r *reader, elements *[]T, read func(*T)) func() {
	return func() {
		if !r.Is('[') {
			return
		}
		*elements = []T{}
		for r.token(); r.Err == nil && r.Dec.PeekKind() != ']'; {
			*elements = append(*elements, *new(T))
			r.value(func() { read(&(*elements)[len(*elements)-1]) })
		}
		r.token()
	}
}

// value reads a value that is not null, through a pointer or by calling a function.
func (r *reader) value(into any) {
	if r.Null() {
		r.token()
		r.fault(errors.New("is null"))
		return
	}
	switch into := into.(type) {
	case func():
		into()
	case *string:
		*into = r.String()
	case *bool:
		*into = r.Is('t') && r.token().Kind() == 't'
	case *int64:
		r.fault(parseWhole(r.span(r.skip), into))
	case *float64:
		var err error
		if *into, err = strconv.ParseFloat(string(r.span(r.skip)), 64); err != nil {
			r.fault(errors.New("is not a number that fits a 64-bit float"))
		}
	default:
		r.Text(into.(encoding.TextUnmarshaler))
	}
}

// parseWhole takes 62.0 for 62, since data frames write counts that way.
func parseWhole(text []byte, n *int64) (err error) {
	whole, fraction, _ := bytes.Cut(text, []byte("."))
	if *n, err = strconv.ParseInt(string(whole), 10, 64); err != nil || len(bytes.Trim(fraction, "0")) > 0 {
		return errors.New("is not a whole number of 64 bits, in plain digits")
	}
	return nil
}

// name reads a string with no lone surrogate, which decoding replaces. Names
// that differ must not end up in one cell.
func (r *reader) name(into *string) {
	if !jsontext.Value(r.span(func() { *into = r.String() })).IsValid() {
		r.fault(errors.New("holds half of a surrogate pair"))
	}
}

// skip passes over a value. Only such a value can nest too deep.
func (r *reader) skip() {
	depth := r.Dec.StackDepth()
	for r.token(); r.Err == nil && r.Dec.StackDepth() > depth; r.token() {
		if r.Dec.StackDepth() > jsonio.MaxDepth {
			r.fault(errors.New("nests too deep"))
		}
	}
}

// span returns the text of the value that read consumes.
func (r *reader) span(read func()) []byte {
	start := r.Dec.InputOffset()
	read()
	return bytes.TrimLeft(r.text[start:r.Dec.InputOffset()], " \t\r\n:,")
}

func (r *reader) token() (token jsontext.Token) {
	if r.Err == nil {
		token, r.Err = r.Dec.ReadToken()
	}
	return token
}

// fault blames err, if it is one, on the value just read. The first fault stands.
func (r *reader) fault(err error) {
	if r.Err == nil && err != nil {
		r.Err = &json.SemanticError{JSONPointer: r.Dec.StackPointer(), Err: err}
	}
}
