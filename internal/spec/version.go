package spec

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/commit/digest"
)

// Latest is the version that is issued.
const Latest = "3.1"

// An Algorithm is a way to compute a chain hash. The names are those of the
// official vector files.
type Algorithm string

// The algorithms.
const (
	Concatenation Algorithm = ""
	CanonicalJSON Algorithm = "canonical_json"
	Commitments   Algorithm = "commitments"
)

// Rules is what one version binds, and how. Every version also binds those of
// the [Optional] fields that a proof has.
type Rules struct {
	Algorithm Algorithm
	Required  Set
}

// Labels are looked up, never compared: 2.0 is older than 1.2.
var versions = map[string]Rules{
	"":    {Concatenation, Core},
	"1.0": {Concatenation, Core},
	"1.1": {Concatenation, Core},
	"2.0": {Concatenation, Core},
	"1.2": {CanonicalJSON, Core},
	"2.1": {CanonicalJSON, Core},
	"3.0": {Commitments, Core},
	"3.1": {Commitments, Core | Identity},
}

// Lookup returns the rules of a spec_version. The empty label means a
// proof without one, and a patch number changes nothing.
func Lookup(label string) (Rules, bool) {
	if i := strings.LastIndexByte(label, '.'); strings.Count(label, ".") == 2 {
		if patch := label[i+1:]; patch == "" || len(patch) > 9 || strings.Trim(patch, "0123456789") != "" {
			return Rules{}, false
		}
		label = label[:i]
	}
	rules, ok := versions[label]
	return rules, ok
}

// Select returns those of values that the version binds: an optional field
// counts only where it is not empty, and a missing identity field is null.
func (r Rules) Select(values *Values) *Values {
	var bound Values
	for f := range (r.Required | Optional).All() {
		switch value := values[f]; {
		case Optional.Has(f) && IsEmpty(value):
		case Identity.Has(f) && value == nil, f == AgentIdentityVerified && string(value) == "false":
			bound[f] = canon.Value("null")
		default:
			bound[f] = value
		}
	}
	return &bound
}

// concatenated is the order in which the first versions join their fields.
var concatenated = []Field{
	RequestHash, ResponseHash, TransactionID, Timestamp, BuyerFingerprint, Seller, UpstreamTimestamp, ReceiptContentHash,
}

// Preimage returns the bytes whose SHA-256 is the chain hash of a version before 3.0.
func (r Rules) Preimage(bound *Values) []byte {
	text := make([]byte, 0, 512)
	if r.Algorithm == Concatenation {
		for _, f := range concatenated {
			part, _ := bound.Text(f)
			text = append(text, part...)
		}
		return text
	}
	separator := byte('{')
	for f := range bound.Present().All() {
		text = append(append(text, separator, '"'), f.String()...)
		text = append(append(text, '"', ':'), bound[f]...)
		separator = ','
	}
	return append(text, '}')
}

// IsEmpty reports whether value is absent, null or the empty string.
func IsEmpty(value canon.Value) bool {
	return len(value) == 0 || string(value) == `""` || string(value) == "null"
}

// Text returns value as a Go string, or false if it is not a string of valid Unicode.
func Text(value canon.Value) (string, bool) {
	text, err := jsontext.AppendUnquote(make([]byte, 0, 128), value)
	if err != nil {
		return "", false
	}
	return string(text), true
}

// HashValue returns a hash as it is committed: a string of bare hex.
func HashValue(hash digest.Hash) canon.Value {
	value, _ := hash.AppendText(append(make([]byte, 0, 2*len(hash)+2), '"'))
	return append(value, '"')
}

// Hash is the inverse of [HashValue]. Any other value gives the zero hash, which nothing has.
func Hash(value canon.Value) digest.Hash {
	text, _ := Text(value)
	hash, _ := digest.Parse(text)
	return hash
}
