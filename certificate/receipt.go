package certificate

import (
	"bytes"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/signature"
)

// messagePrefix separates a certificate's signature from any other that the same key makes.
const messagePrefix = "proofkit " + Version + "\n"

// maxReceiptNumbers bounds the work on members that the format does not define:
// a receipt full of numbers such as 5e-324 would take seconds.
const maxReceiptNumbers = 1000

type receipt struct {
	BodyDigest digest.Prefixed     `json:"body_digest"`
	IssuedAt   time.Time           `json:"issued_at"`
	PublicKey  signature.PublicKey `json:"public_key"`
	// hasOthers is whether it has members that the format does not define.
	hasOthers bool
}

// signedMessage returns the message to sign for the JSON text of a receipt.
// Unknown members are signed too.
func signedMessage(text []byte) ([]byte, error) {
	if err := checkNumbers(text); err != nil {
		return nil, err
	}
	// Not jcs.Transform: it sorts by insertion, so a large receipt would take it minutes.
	canonical := jsontext.Value(text).Clone()
	if canonical.Canonicalize() != nil {
		return nil, jsonio.Invalid("receipt", "holds half of a surrogate pair, which RFC 8785 forbids")
	}
	return append([]byte(messagePrefix), canonical...), nil
}

// checkNumbers refuses a receipt whose numbers RFC 8785 would change, or be slow to write.
func checkNumbers(text []byte) error {
	dec := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowInvalidUTF8(true))
	for count := 0; ; {
		token, err := dec.ReadToken()
		if err != nil {
			return nil //nolint:nilerr // the text has been parsed, so this is its end
		}
		if token.Kind() != '0' {
			continue
		}
		count++
		if count > maxReceiptNumbers {
			return jsonio.Invalid("receipt", "holds more than the limit of %d numbers", maxReceiptNumbers)
		}
		if !fitsFloat(token.String()) {
			return jsonio.Invalid("receipt",
				"RFC 8785 would round the number %s, so the signature would not cover it exactly",
				safetext.Clip(token.String(), 40))
		}
	}
}

// fitsFloat reports whether a number fits a 64-bit float and, if it is an integer, is not rounded by that.
func fitsFloat(number string) bool {
	f, err := strconv.ParseFloat(number, 64)
	return err == nil && (strings.ContainsAny(number, ".eE") || strconv.FormatFloat(f, 'f', -1, 64) == number)
}
