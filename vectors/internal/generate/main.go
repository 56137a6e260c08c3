// Command generate adds to the conformance suite the vectors that it lacks.
//
//	go run ./internal/generate DIR
//
// The suite is a record, so a vector or file that is there already is never
// rewritten, and an expectation that differs from the recorded one is an error.
// Expectations are written from the rules: nothing here reads a verifier's report.
package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/proofkit/proofkit/internal/jsonio"
	"github.com/proofkit/proofkit/vectors/internal/format"
)

func main() {
	err := errors.New("usage: generate DIR")
	if len(os.Args) == 2 {
		err = generate(os.Args[1])
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func generate(dir string) error {
	r := &record{dir: dir, added: map[string][]byte{}}
	w := newWorld(r)
	r.manifest("proofs.json", format.Manifest{About: "Proofs, verified offline."},
		w.honest, w.undecided, w.forgedContent, w.forgedSignatures, w.forgedWitnesses, w.exchanges, w.malformed,
		w.tokenEncodings)
	r.manifest("proofs-3.1.json", format.Manifest{About: "Proofs of version 3.1, verified offline."},
		w.inLatestVersion(world.shapes, world.honestKeys, world.honestWitnesses, world.undecided,
			world.forgedContent, world.forgedSignatures, world.forgedWitnesses, world.exchanges, world.malformed,
			world.tokenEncodings, world.requirements, world.keptBodies), w.lossyBodies)
	r.manifest("runs.json", format.Manifest{About: "Run files, verified offline."},
		w.honestRuns, w.undecidedRuns, w.forgedRuns)
	r.manifest("online.json", format.Manifest{About: "Proofs whose verification asks an issuer or a log."},
		w.online, w.inLatestVersion(world.fetchedEntries, world.fetchedKeys))
	r.manifest("signers.json", format.Manifest{About: "Certificates, given to a verifier that also takes proofs."},
		w.signers)
	r.manifest("certificates.json", format.Manifest{
		About:            "Certificates, given to a verifier of certificates.",
		CertificatesOnly: true,
	}, w.certificates)
	return r.save()
}

// A record is the suite on disk, and what this run adds to it.
type record struct {
	dir   string
	added map[string][]byte // by path
	files []string          // the added paths that vectors may share, oldest first
	err   error
}

// read returns a file of the suite, or nil.
func (r *record) read(path string) []byte {
	if data, ok := r.added[path]; ok {
		return data
	}
	data, err := os.ReadFile(filepath.Join(r.dir, path))
	if !errors.Is(err, fs.ErrNotExist) {
		r.err = errors.Join(r.err, err)
	}
	return data
}

// keep returns the recorded file at path, which is content if there is none yet.
func (r *record) keep(path string, content []byte) []byte {
	if old := r.read(path); old != nil {
		return old
	}
	r.added[path] = content
	return content
}

// store returns the path of a file with content: an equal one from this run, or a new one.
func (r *record) store(path string, content []byte) string {
	if content == nil {
		return ""
	}
	if i := slices.IndexFunc(r.files, func(other string) bool { return bytes.Equal(r.added[other], content) }); i >= 0 {
		return r.files[i]
	}
	if !bytes.Equal(r.keep(path, content), content) {
		r.err = errors.Join(r.err, fmt.Errorf("%s exists already, and is not the file of this new vector", path))
	}
	if _, ok := r.added[path]; ok {
		r.files = append(r.files, path)
	}
	return path
}

// manifest appends to a manifest the vectors of the groups that it lacks.
func (r *record) manifest(path string, m format.Manifest, groups ...func(*list)) {
	m.Format = format.Label
	if old := r.read(path); old != nil {
		parsed, err := format.Parse(old)
		if err != nil {
			r.err = errors.Join(r.err, fmt.Errorf("%s: %w", path, err))
			return
		}
		m = *parsed
	}
	var drafts list
	for _, group := range groups {
		group(&drafts)
	}
	before := len(m.Vectors)
	for _, d := range drafts {
		switch i := slices.IndexFunc(m.Vectors, func(v format.Vector) bool { return v.Name == d.Name }); {
		case i < 0:
			m.Vectors = append(m.Vectors, d.stored(r))
		case i >= before:
			r.err = errors.Join(r.err, fmt.Errorf("%s: two vectors are named %s", path, d.Name))
		case !reflect.DeepEqual(m.Vectors[i].Expect, d.Expect):
			r.err = errors.Join(r.err, fmt.Errorf("%s: %s is on record with another expectation", path, d.Name))
		}
	}
	if len(m.Vectors) > before {
		r.added[path] = append(must(jsonio.Marshal(m, jsonio.Indented, json.Deterministic(true))), '\n')
	}
}

// save writes what was added, unless anything went wrong.
func (r *record) save() error {
	if r.err != nil {
		return r.err
	}
	for path, content := range r.added {
		path = filepath.Join(r.dir, path)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, content, 0o644)); err != nil {
			return err
		}
	}
	return nil
}
