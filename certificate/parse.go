package certificate

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/filetype"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/signature"
)

// maxName is the maximum length in bytes of a window or an arm's name.
const maxName = 200

// A document is a well-formed certificate file. Nothing in it has been verified yet.
type document struct {
	text                  []byte // the file, without a byte order mark
	bodyText, receiptText []byte // exactly as written in text

	version  string
	body     Body
	seal     seal
	anchored bool // it has a timestamp or a log entry

	id      digest.Hash
	message []byte // what the signature must sign
}

// A seal holds the members that authenticate the body.
type seal struct {
	BodyDigest digest.Prefixed     `json:"body_digest"`
	Receipt    receipt             `json:"receipt"`
	Signature  signature.Signature `json:"signature"`
}

// parse reads a file and checks that it is well formed.
func parse(data []byte) (*document, error) {
	text, err := textOf(data)
	if err != nil {
		return nil, err
	}
	if err := jsonio.CheckDepth(text); err != nil {
		return nil, err
	}
	d := &document{text: text}
	if err := jsonio.Unmarshal(text, d); err != nil || d.version != Version {
		return nil, cmp.Or(checkVersion(text), err)
	}
	if err := d.body.checkRules(); err != nil {
		return nil, err
	}
	if d.id, err = canon.Sum(d.bodyText); err != nil {
		return nil, jsonio.Invalid("body", "%v", err)
	}
	if d.message, err = signedMessage(d.receiptText); err != nil {
		return nil, err
	}
	return d, nil
}

// checkVersion returns the errors that take priority over a bad member: text
// that is not JSON, and another version, which may have other members.
func checkVersion(text []byte) error {
	var head struct {
		Version *string `json:"spec_version"`
	}
	switch err := jsonio.Unmarshal(text, &head); {
	case err != nil:
		return err
	case head.Version == nil:
		return jsonio.Invalid("spec_version", "is missing, so this is not a certificate")
	case *head.Version != Version:
		return jsonio.Errorf(jsonio.ErrVersion, "spec_version is %s, and the only known version of a certificate is %q",
			safetext.Quote(*head.Version), Version)
	}
	return nil
}

// textOf checks the size and encoding of a file. It does not convert UTF-16, since the digest is of the bytes.
func textOf(data []byte) ([]byte, error) {
	if err := filetype.Refuse(data); err != nil {
		return nil, err
	}
	if len(data) > MaxSize {
		return nil, jsonio.TooLarge(MaxSize)
	}
	const remedy = "; a certificate is UTF-8 and is signed byte for byte, so use the file as it was first written"
	if bytes.HasPrefix(data, []byte{0xff, 0xfe}) || bytes.HasPrefix(data, []byte{0xfe, 0xff}) {
		return nil, jsonio.Errorf(jsonio.ErrSyntax, "the file was saved as UTF-16"+remedy)
	}
	if !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		return nil, jsonio.Errorf(jsonio.ErrSyntax,
			"the file is not UTF-8 text (it may be UTF-16, a code page or binary)"+remedy)
	}
	return bytes.TrimPrefix(data, []byte("\ufeff")), nil
}

// checkRules returns the first of [Body.brokenRules].
func (b *Body) checkRules() error {
	for _, fault := range b.brokenRules() {
		return fault
	}
	return nil
}

// brokenRules yields a path and an error for each breach of the format that the Go types allow.
func (b *Body) brokenRules() iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		stopped := false
		report := func(path string, fault error) { stopped = stopped || fault != nil && !yield(path, fault) }
		report("body.window", checkName("body.window", b.Window))
		if len(b.Arms) == 0 {
			report("body.arms", jsonio.Invalid("body.arms", "is empty, and a run has at least one arm"))
		}
		seen := make(map[string]bool, len(b.Arms))
		for n := 0; n < len(b.Arms) && !stopped; n++ {
			if fault := checkArm(b.Arms[n], seen); fault != nil {
				report(fmt.Sprint("body.arms.", n), fault)
			}
			seen[b.Arms[n]] = true
		}
		if b.Files.ServedRows.Bytes < 0 || b.Files.Transcript.Bytes < 0 {
			report("body.files", jsonio.Invalid("body.files", "gives a negative number of bytes"))
		}
	}
}

func checkArm(arm string, seen map[string]bool) error {
	switch {
	case arm == "":
		return jsonio.Invalid("body.arms", "holds an empty name")
	case strings.Contains(arm, ","):
		return jsonio.Invalid("body.arms", "%s holds a comma", safetext.Quote(arm))
	case seen[arm]:
		return jsonio.Invalid("body.arms", "%s appears twice", safetext.Quote(arm))
	}
	return checkName("body.arms", arm)
}

func checkName(path, name string) error {
	switch {
	case len(name) > maxName:
		return jsonio.Invalid(path, "%s is longer than the limit of %d bytes", safetext.Quote(name), maxName)
	case strings.ContainsFunc(name, unicode.IsControl):
		return jsonio.Invalid(path, "%s holds a control character", safetext.Quote(name))
	case !utf8.ValidString(name):
		return jsonio.Invalid(path, "%s is not UTF-8", safetext.Quote(name))
	}
	return nil
}
