package jsonio

import (
	"bytes"
	"encoding"
	"errors"
	"io"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/proofkit/proofkit/internal/safetext"
)

// IsHTML reports whether text looks like a web page, which is what gateways
// send and browsers save in place of JSON.
func IsHTML(text []byte) bool {
	return bytes.HasPrefix(bytes.TrimSpace(text), []byte("<"))
}

// Explain rewords a decoding error in terms of the document, not of Go types.
func Explain(text []byte, err error) error {
	semantic, isSemantic := errors.AsType[*json.SemanticError](err)
	if why, ok := errors.AsType[*Error](err); ok {
		if isSemantic && semantic.JSONPointer != "" && errors.Is(why, ErrMember) {
			// A type that reads itself knows only the end of the path.
			return Errorf(ErrMember, "%s.%v", dotted(semantic.JSONPointer), why)
		}
		return why
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return explainSyntax(text, syntax)
	}
	if !isSemantic {
		return Errorf(ErrSyntax, "not JSON: %s", clip(err))
	}
	path := dotted(semantic.JSONPointer)
	switch want := wanted(semantic.GoType); {
	case errors.Is(semantic.Err, json.ErrUnknownName):
		return Invalid(path, "unknown member")
	case path == "" && semantic.Err == nil:
		return Errorf(ErrOtherDocument, "the document is %s, not %s", KindName(semantic.JSONKind), want)
	case semantic.Err == nil, want == "a string" && semantic.JSONKind != '"' && semantic.JSONKind != 0:
		return Invalid(path, "is %s, want %s", KindName(semantic.JSONKind), want)
	case semantic.JSONKind == '0' && want == wholeNumber:
		return Invalid(path, "is not %s of 64 bits", want)
	default:
		return Invalid(path, "%s", clip(semantic.Err))
	}
}

func explainSyntax(text []byte, err *jsontext.SyntacticError) error {
	switch {
	case errors.Is(err, jsontext.ErrDuplicateName):
		return Errorf(ErrDuplicate, "%s: appears twice, so readers could disagree on its value",
			dotted(err.JSONPointer))
	case len(bytes.TrimSpace(text)) == 0:
		return Errorf(ErrSyntax, "the document is empty")
	case IsHTML(text):
		return Errorf(ErrSyntax, "this is an HTML page, not JSON")
	case strings.Count(string(err.JSONPointer), "/") > maxBodyDepth:
		return Errorf(ErrTooDeep, "the document nests deeper than the limit of %d levels (%d in a body)",
			MaxDepth, maxBodyDepth)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return Errorf(ErrSyntax, "the JSON breaks off after %d bytes", len(text))
	default:
		at := min(int(err.ByteOffset), len(text))
		line := 1 + bytes.Count(text[:at], []byte("\n"))
		return Errorf(ErrSyntax, "not JSON: line %d: %s", line, SyntaxCause(text, at, err))
	}
}

// SyntaxCause says what is wrong at an offset of text. It knows the mistakes that
// tools and people commonly make, and otherwise gives the words of err.
func SyntaxCause(text []byte, at int, err *jsontext.SyntacticError) string {
	const space = " \t\r\n"
	before, rest := bytes.TrimRight(text[:at], space), text[at:]
	startsWith := func(text []byte, prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return bytes.HasPrefix(text, []byte(prefix)) })
	}
	// The decoder points at a trailing comma or at the bracket after it.
	afterComma, isComma := bytes.CutPrefix(rest, []byte(","))
	isComma = isComma || bytes.HasSuffix(before, []byte(","))
	switch {
	case startsWith(rest, "NaN", "Infinity", "-Infinity"):
		return "NaN and Infinity are not JSON, though Python writes them; write null or a string in their place"
	case isComma && startsWith(bytes.TrimLeft(afterComma, space), "}", "]"):
		return "there is a trailing comma after the last member or element"
	case startsWith(rest, "'", "None", "True", "False"):
		return "this is a value as Python prints it; write it with json.dumps"
	case startsWith(rest, "//", "/*"):
		return "JSON has no comments"
	}
	return clip(err.Err)
}

func clip(err error) string { return safetext.Escape(safetext.Clip(err.Error(), 200)) }

func dotted(p jsontext.Pointer) string {
	path := strings.ReplaceAll(strings.TrimPrefix(string(p), "/"), "/", ".")
	return safetext.Escape(safetext.Clip(path, 120))
}

// KindName names a kind of JSON value for a message.
func KindName(kind jsontext.Kind) string {
	switch kind {
	case '{':
		return "an object"
	case '[':
		return "an array"
	case '"':
		return "a string"
	case '0':
		return "a number"
	case 't', 'f':
		return "a boolean"
	default:
		return "null"
	}
}

const wholeNumber = "a whole number"

// wanted names the JSON that a Go type is read from.
func wanted(t reflect.Type) string {
	if t == nil {
		return "another type"
	}
	if reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) {
		return "a string"
	}
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "a boolean"
	case reflect.Int, reflect.Int64, reflect.Uint, reflect.Uint64:
		return wholeNumber
	case reflect.Float64:
		return "a number"
	case reflect.Slice, reflect.Array:
		return "an array"
	default:
		return "an object"
	}
}
