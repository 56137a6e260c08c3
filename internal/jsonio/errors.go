package jsonio

import (
	"errors"
	"fmt"
)

// The kinds of [Error], for use with [errors.Is].
var (
	ErrSyntax        = errors.New("not JSON")
	ErrOtherDocument = errors.New("JSON of another kind")
	ErrVersion       = errors.New("an unknown version of the format")
	ErrDuplicate     = errors.New("an object has one name twice")
	ErrMember        = errors.New("a member is missing or wrong")
	ErrTooLarge      = errors.New("over a size limit")
	ErrTooDeep       = errors.New("over a nesting limit")
)

// An Error says what is wrong with a document, in terms of the document.
type Error struct {
	kind    error
	message string
}

func (e *Error) Error() string { return e.message }

// Unwrap returns the kind of the error, such as [ErrSyntax].
func (e *Error) Unwrap() error { return e.kind }

// Errorf returns an [*Error] of a kind.
func Errorf(kind error, format string, args ...any) error {
	return &Error{kind, fmt.Sprintf(format, args...)}
}

// Invalid returns the error for a member that is missing or wrong. The path is
// written with dots, as in "hashes.chain".
func Invalid(path, format string, args ...any) error {
	return Errorf(ErrMember, "%s: %s", path, fmt.Sprintf(format, args...))
}

// TooLarge returns the error for a document of more than limit bytes.
func TooLarge(limit int) error {
	return Errorf(ErrTooLarge, "the document is larger than the limit of %d MiB", limit>>20)
}
