package proofkit

import (
	"bytes"
	"errors"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/zipfile"
)

// kind returns the kind of the input's document.
func (in *Input) kind() check.Kind {
	if in.isRunFile() {
		return check.KindRuns
	}
	return kindOf(in.Document)
}

func (in *Input) isRunFile() bool { return in.RunFile != nil || zipfile.HasSignature(in.Document) }

// kindOf returns the kind that a document's spec_version names. It reads no
// further than that member, and leaves every fault to the parser of the kind.
// A document with no version is an old proof, or an envelope that holds a proof.
func kindOf(document []byte) check.Kind {
	if !mayNameCertificate(document) {
		return check.KindProof
	}
	var version specVersion
	if text, err := jsonio.Text(document, jsonio.MaxBody); err == nil {
		_ = json.Unmarshal(text, &version, jsonio.Lenient)
	}
	if strings.HasPrefix(string(version), "certificate/") {
		return check.KindCertificate
	}
	return check.KindProof
}

// mayNameCertificate reports whether a document has "certificate/", or could spell it with an
// escape or in UTF-16. That rules out nearly every proof without reading it as JSON.
func mayNameCertificate(document []byte) bool {
	isUTF16 := len(document) > 0 && document[0] >= 0xfe
	if isUTF16 || bytes.Contains(document, []byte(`\u00`)) {
		return true
	}
	// A proof has far fewer slashes than it has of any of the word's letters.
	for part := range bytes.SplitSeq(document, []byte("/")) {
		if bytes.HasSuffix(bytes.TrimSuffix(part, []byte(`\`)), []byte("certificate")) {
			return true
		}
	}
	return false
}

// A specVersion reads itself from the top level of a document.
type specVersion string

var errVersionFound = errors.New("the rest of the document is not needed")

func (v *specVersion) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	in := jsonio.Reader{Dec: dec}
	for name := range in.Members() {
		if string(name) == "spec_version" {
			*v = specVersion(in.String())
			return errVersionFound
		}
	}
	return in.Err
}
