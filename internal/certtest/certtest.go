// Package certtest holds the fixtures and assertions that the tests of certificates and the registry share.
package certtest

import (
	"bytes"
	"crypto/ed25519"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/proofkit/proofkit/internal/testenv"
)

// Key returns the same Ed25519 key for each use of a seed.
func Key(seed byte) ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, ed25519.SeedSize))
}

// Path returns the path of a file in certificate/testdata.
func Path(name string) string { return filepath.Join(testenv.Root(), "certificate", "testdata", name) }

// Read returns a file in certificate/testdata.
func Read(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(Path(name))
	NoError(t, err)
	return data
}

// Splice returns the certificate head up to the named member, followed by tail from that member on.
func Splice(head, member, tail string) string {
	name := `"` + member + `"`
	return strings.Split(head, name)[0] + name + strings.Split(tail, name)[1]
}

// NoError ends the test if err is not nil.
func NoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal fails the test if got differs from want.
func Equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
