// Package doctest runs the commands in the README and the docs, and compiles their Go.
package doctest
