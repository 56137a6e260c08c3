// Package stack sizes the stack of a new goroutine.
package stack

// Grow gives the calling goroutine a stack of 16 KiB. The runtime starts each with
// less, and doubles it by adjusting every frame, which is slow from deep inside a
// JSON encoder and nearly free at the start. Use it where one goroutine is started for each call.
//
//go:noinline
func Grow() {
	var frame [9 << 10]byte
	keep(frame[:])
}

//go:noinline
func keep([]byte) {}
