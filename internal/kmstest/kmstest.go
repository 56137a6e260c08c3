// Package kmstest gives tests a KMS, as a plug-in that it builds.
package kmstest

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/proofkit/proofkit/internal/keyfile"
	"github.com/proofkit/proofkit/internal/privatefile"
	"github.com/proofkit/proofkit/internal/proctest"
	"github.com/proofkit/proofkit/internal/testenv"
)

// A Fault is how the KMS answers for a key.
type Fault string

// The faults.
const (
	Healthy Fault = ""
	Down    Fault = "down"
	Hang    Fault = "hang"
	Empty   Fault = "empty" // it answers with neither a result nor an error
)

// A KMS is the plug-in of the scheme test.
type KMS struct{ build func() error }

// Install adds dir to PATH, and returns a KMS that is built there at its first use. Call it before any test runs.
func Install(dir string) *KMS {
	if err := os.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH")); err != nil {
		panic(err)
	}
	const name = "sigstore-kms-test"
	program := filepath.Join(dir, name)
	if runtime.GOOS == "windows" {
		program += ".exe"
	}
	source := filepath.Join(testenv.Root(), "internal", "kmstest")
	return &KMS{sync.OnceValue(func() error { return proctest.Build(source, name, program) })}
}

// A Key is a key in the KMS.
type Key struct {
	// Reference names it, and File is where the KMS keeps it.
	Reference, File string

	t    testing.TB
	kind keyfile.Kind
}

// NewKey creates a key.
func (kms *KMS) NewKey(t testing.TB, kind keyfile.Kind) *Key {
	t.Helper()
	if err := kms.build(); err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(t.TempDir(), "key")
	key := &Key{Reference: "test://" + file, File: file, t: t, kind: kind}
	key.Rotate()
	return key
}

// Rotate puts a new key behind the reference.
func (k *Key) Rotate() {
	k.t.Helper()
	text, err := k.kind.Generate()
	if err != nil {
		k.t.Fatal(err)
	}
	k.write(k.File, text)
}

// Set decides how the KMS answers from now on.
func (k *Key) Set(fault Fault) {
	k.t.Helper()
	k.write(k.File+".fault", []byte(fault))
}

func (k *Key) write(path string, text []byte) {
	k.t.Helper()
	if err := privatefile.Write(path, bytes.NewReader(text)); err != nil {
		k.t.Fatal(err)
	}
}
