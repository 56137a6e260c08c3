package issue

import (
	"bytes"
	"encoding"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/proofkit/proofkit/commit/canon"
	"github.com/proofkit/proofkit/commit/digest"
	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/proof/exchange"
)

// reservedType starts the type member of every document that proofkit defines.
const reservedType = "proofkit."

// completeHash sets hash to the hash of body, or of data if there is no body.
// If hash is set already, it must be that hash.
func completeHash(hash *digest.Hash, body any, data canon.Value) error {
	form := data
	if data != nil {
		// Data is read back in canonical form, so any other form would lose its hash.
		canonical, err := canon.Append(make([]byte, 0, len(data)), data)
		if err != nil || !bytes.Equal(canonical, data) {
			return errors.New("its data is not canonical JSON")
		}
		if kind := typeOf(data); strings.HasPrefix(kind, reservedType) && kind != exchange.Type {
			return fmt.Errorf(`the "type" of its data starts with %q, and is not %s`, reservedType, exchange.Type)
		}
	}
	if body != nil {
		var err error
		if form, err = canonicalBody(body); err != nil {
			return err
		}
	}
	if form == nil {
		return nil
	}
	sum := digest.Sum(form)
	if *hash != (digest.Hash{}) && *hash != sum {
		return errors.New("it does not have the stated hash")
	}
	*hash = sum
	return nil
}

// canonicalBody returns the canonical form of the JSON that body is sent as.
func canonicalBody(body any) (canon.Value, error) {
	text, err := bodyText(body)
	if err != nil {
		return nil, err
	}
	form, err := canon.Append(nil, text)
	if err != nil {
		return nil, notJSON(err)
	}
	if strings.HasPrefix(typeOf(form), reservedType) {
		return nil, fmt.Errorf(`its "type" starts with %q, so it could be presented as a document that stands `+
			"for another body; record it with package proofhttp, or nest it in an object of your own", reservedType)
	}
	return form, nil
}

// bodyText returns body itself if it is bytes, and otherwise what encoding/json makes of it.
func bodyText(body any) ([]byte, error) {
	content := reflect.Indirect(reflect.ValueOf(body))
	isBytes := content.Kind() == reflect.Slice && content.Type().Elem() == reflect.TypeFor[byte]()
	switch body.(type) {
	case stdjson.RawMessage, jsontext.Value, canon.Value:
		isBytes = !content.IsNil() // these types define nil as null
	case stdjson.Marshaler, encoding.TextMarshaler:
		isBytes = false // a type such as net.IP
	case io.Reader:
		return nil, fmt.Errorf("a %T is a stream: read it, and pass the bytes", body)
	}
	if !isBytes {
		return stdjson.Marshal(body)
	}
	// A verifier reads a body in the same way. Package canon limits the size.
	text, err := jsonio.Text(content.Bytes(), math.MaxInt32)
	if err != nil {
		return nil, notJSON(err)
	}
	return text, nil
}

func notJSON(cause error) error {
	return fmt.Errorf("it cannot be hashed as JSON (%w); to seal any other body, record it with package proofhttp, "+
		"or put a document of package exchange in RequestData or ResponseData", cause)
}

// typeOf returns the type member of a canonical form, as it is written there, if that may be reserved.
func typeOf(form canon.Value) string {
	if form[0] != '{' || !bytes.Contains(form, []byte(`"type":"`+reservedType)) {
		return ""
	}
	var top struct {
		Type jsontext.Value `json:"type"`
	}
	// To the decoder, names that differ only in lone surrogates are duplicates.
	if json.Unmarshal(form, &top, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)) != nil {
		return reservedType
	}
	return strings.TrimSuffix(strings.TrimPrefix(string(top.Type), `"`), `"`)
}
