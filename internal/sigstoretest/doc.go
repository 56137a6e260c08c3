// Package sigstoretest benchmarks proofkit beside sigstore-go, which also verifies a signature with a
// timestamp and a log entry. It is a module of its own, so that sigstore-go is no dependency of the library.
package sigstoretest
