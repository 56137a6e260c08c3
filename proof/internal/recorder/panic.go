package recorder

import (
	"fmt"
	"runtime/debug"
)

// A PanicError is a panic that [Catch] stopped.
type PanicError struct {
	Value any
	Stack []byte
}

func (e *PanicError) Error() string { return fmt.Sprintf("panic: %v\n%s", e.Value, e.Stack) }

// Catch runs code of the user's, and returns its panic as a [*PanicError].
// On a goroutine of the recorder's, a panic would end the process with every call in it.
func Catch(f func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = &PanicError{Value: value, Stack: debug.Stack()}
		}
	}()
	return f()
}
