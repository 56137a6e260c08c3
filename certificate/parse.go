package certificate

import (
	"bytes"
	"errors"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json"

	"github.com/proofkit/proofkit/check"
	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/signature"
)

// maxName is the most bytes in a window or the name of an arm.
const maxName = 200

// A document is a file that keeps the rules of the format. Nothing in it has been checked yet.
type document struct {
	text    []byte // the file, less a byte order mark
	raw     rawMembers
	body    Body
	seal    seal
	id      digest.Hash
	message []byte // what the signature should be of
}

// rawMembers is the members that are needed as they were written. The
// witnesses are among them so that a fault in one concerns only those who check it.
type rawMembers struct {
	Version   *string    `json:"spec_version"`
	Body      jsonio.Raw `json:"body"`
	Receipt   jsonio.Raw `json:"receipt"`
	Timestamp jsonio.Raw `json:"timestamp_authority"`
	Log       jsonio.Raw `json:"transparency_log"`
}

// A seal is the members that follow the body.
type seal struct {
	BodyDigest digest.Prefixed     `json:"body_digest"`
	Receipt    receipt             `json:"receipt"`
	Signature  signature.Signature `json:"signature"`
}

// parse reads a file. Its errors are malformed [*check.Error] values.
func parse(data []byte) (*document, error) {
	text, err := textOf(data)
	if err != nil {
		return nil, err
	}
	d := &document{text: text}
	if err := jsonio.Unmarshal(text, &d.raw); err != nil {
		return nil, err
	}
	switch v := d.raw.Version; {
	case v == nil:
		return nil, jsonio.Invalid("spec_version", "is missing, so this is not a certificate")
	case *v != Version:
		return nil, check.Malformedf(check.ReasonUnsupportedVersion, "spec_version is %s, and the only known version of a certificate is %q", safetext.Quote(*v), Version)
	}
	var typed struct {
		Body Body `json:"body"`
		Seal seal `json:",embed"`
	}
	if err := jsonio.Unmarshal(text, &typed, wholeNumbers()); err != nil {
		return nil, err
	}
	d.body, d.seal = typed.Body, typed.Seal
	if err := checkShape(text); err != nil {
		return nil, err
	}
	if err := d.body.checkRules(); err != nil {
		return nil, err
	}
	if d.id, err = canon.Sum(d.raw.Body); err != nil {
		return nil, jsonio.Invalid("body", "%v", err)
	}
	if d.message, err = signedMessage(d.raw.Receipt); err != nil {
		return nil, err
	}
	return d, nil
}

// wholeNumbers is the option that reads 62.0 as 62, since data frames write counts that way.
var wholeNumbers = sync.OnceValue(func() json.Options {
	return json.WithUnmarshalers(json.UnmarshalFunc(func(text []byte, n *int64) (err error) {
		if string(text) == "null" {
			return nil // left to checkShape
		}
		whole, fraction, _ := strings.Cut(string(text), ".")
		if *n, err = strconv.ParseInt(whole, 10, 64); err != nil || strings.Trim(fraction, "0") != "" {
			return errors.New("is not a whole number of 64 bits, in plain digits")
		}
		return nil
	}))
})

// textOf applies the limits. It converts no encoding, since the digest is of the bytes.
func textOf(data []byte) ([]byte, error) {
	if len(data) > MaxSize {
		return nil, jsonio.TooLarge(MaxSize)
	}
	const remedy = "; a certificate is UTF-8 and is signed byte for byte, so use the file as it was first written"
	if bytes.HasPrefix(data, []byte{0xff, 0xfe}) || bytes.HasPrefix(data, []byte{0xfe, 0xff}) {
		return nil, check.Malformedf(check.ReasonNotJSON, "the file was saved as UTF-16"+remedy)
	}
	if !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		return nil, check.Malformedf(check.ReasonNotJSON, "the file is not UTF-8 text (it may be UTF-16, a code page or binary)"+remedy)
	}
	text := bytes.TrimPrefix(data, []byte("\ufeff"))
	return text, jsonio.CheckDepth(text)
}

// checkRules applies the rules that types alone do not.
func (b *Body) checkRules() error {
	if err := checkName("body.window", b.Window); err != nil {
		return err
	}
	if len(b.Arms) == 0 {
		return jsonio.Invalid("body.arms", "is empty, and a run has at least one arm")
	}
	seen := make(map[string]bool, len(b.Arms))
	for _, arm := range b.Arms {
		switch {
		case arm == "":
			return jsonio.Invalid("body.arms", "holds an empty name")
		case strings.Contains(arm, ","):
			return jsonio.Invalid("body.arms", "%s holds a comma", safetext.Quote(arm))
		case seen[arm]:
			return jsonio.Invalid("body.arms", "%s stands twice", safetext.Quote(arm))
		}
		if err := checkName("body.arms", arm); err != nil {
			return err
		}
		seen[arm] = true
	}
	if b.Files.ServedRows.Bytes < 0 || b.Files.Transcript.Bytes < 0 {
		return jsonio.Invalid("body.files", "gives a negative number of bytes")
	}
	return nil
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
