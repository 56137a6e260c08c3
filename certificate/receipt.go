package certificate

import (
	"bytes"
	"errors"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/internal/safetext"
	"github.com/proofkit/proofkit/signature"
)

// messagePrefix keeps a certificate's signature from passing for any other that its key makes.
const messagePrefix = "proofkit " + Version + "\n"

type receipt struct {
	BodyDigest digest.Prefixed     `json:"body_digest"`
	IssuedAt   time.Time           `json:"issued_at"`
	PublicKey  signature.PublicKey `json:"public_key"`
}

// signedMessage returns what is signed for the JSON text of a receipt, whose
// unknown members count like the others.
func signedMessage(text []byte) ([]byte, error) {
	// Not jcs.Transform: it sorts by insertion, so a large receipt would take it minutes.
	canonical := jsontext.Value(text).Clone()
	if canonical.Canonicalize() != nil {
		return nil, jsonio.Invalid("receipt", "holds half of a surrogate pair, which RFC 8785 forbids")
	}
	dec := jsontext.NewDecoder(bytes.NewBuffer(text))
	for {
		token, err := dec.ReadToken()
		switch {
		case errors.Is(err, io.EOF):
			return append([]byte(messagePrefix), canonical...), nil
		case err != nil:
			return nil, err
		case token.Kind() == '0' && !survives(token.String()):
			return nil, jsonio.Invalid("receipt", "RFC 8785 would round the number %s, so the signature would not fix it", safetext.Clip(token.String(), 40))
		}
	}
}

// survives reports whether a number fits a 64-bit float and, if it is an integer, keeps its digits there.
func survives(number string) bool {
	f, err := strconv.ParseFloat(number, 64)
	return err == nil && (strings.ContainsAny(number, ".eE") || strconv.FormatFloat(f, 'f', -1, 64) == number)
}
