// Package demo keeps the examples' handling of errors short.
package demo

import "log"

// Check ends the example if err is not nil.
func Check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Must returns value, or ends the example if err is not nil.
func Must[T any](value T, err error) T {
	Check(err)
	return value
}
